"""Python spellings for tool and parameter names that Python forbids."""

import keyword
import re
import unicodedata
from collections.abc import Iterable


def python_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a distinct identifier. A name that is already one keeps its spelling."""
    names = list(names)
    taken = {name for name in names if _identifier(name) == name}
    spellings = {name: name for name in taken}
    for name in sorted(set(names) - taken):
        spelling = _identifier(name)
        while spelling in taken:
            spelling += "_"
        taken.add(spelling)
        spellings[name] = spelling
    return {name: spellings[name] for name in names}


def _identifier(name: str) -> str:
    # The parser normalises identifiers, and mangles those that start with two underscores.
    name = "".join(c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
    name = re.sub(r"^__+", "_", name)
    if not name.isidentifier():
        name = f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name
