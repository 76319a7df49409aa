"""The viewer's files, joined so that a page takes few requests, or none."""

import re
from pathlib import Path

STATIC = Path(__file__).with_name("static")

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)


def joined_styles(*own: str) -> str:
    """The viewer's style sheets, and then a page's own."""
    names = ("base", "session", "trajectory", "calls", "charts", *own)
    return "".join((STATIC / "styles" / f"{name}.css").read_text("utf-8") for name in names)


def joined_script(entry: str) -> str:
    """Each module becomes a function, after those it imports. Only named imports and exports are handled."""
    names: dict[Path, str] = {}
    parts = []

    def add(path: Path) -> str:
        if path not in names:
            text = path.read_text("utf-8")
            body = _IMPORT.sub(
                lambda found: f"const {found[1]} = {add((path.parent / found[2]).resolve())};", text
            )
            exported = ", ".join(name for _, name in _EXPORT.findall(body))
            body = _EXPORT.sub(r"\1", body)
            names[path] = f"module{len(names)}"
            parts.append(f"const {names[path]} = (() => {{\n{body}return {{ {exported} }};\n}})();\n")
        return names[path]

    add((STATIC / entry).resolve())
    return "".join(parts)
