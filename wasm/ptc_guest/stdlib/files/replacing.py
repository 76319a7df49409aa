"""Puts a replacement wherever the original is already held."""

import sys
from types import FunctionType, ModuleType
from typing import Any

# The originals stay here, for the library's own files and a native worker's own descriptors.
_LEFT_ALONE = ("posix", "_io", "_sqlite3")


class _BuiltIn(staticmethod):  # type: ignore[type-arg]
    """Like a built-in function, it is pickled by name and does not become a method when a class holds it."""

    def __reduce__(self) -> Any:
        return vars(self)["__name__"]

    def __repr__(self) -> str:
        return f"<built-in function {vars(self)['__name__']}>"


def replace(module: ModuleType, replacements: dict[str, Any]) -> None:
    """Sets the module's attributes, and the copies that `from module import name` has made of them."""
    by_identity = {}
    originals = []
    for name, replacement in replacements.items():
        if isinstance(replacement, FunctionType):
            replacement = _BuiltIn(replacement)
            vars(replacement).update(__module__=module.__name__, __name__=name, __qualname__=name)
        if hasattr(module, name):
            originals.append(getattr(module, name))
            by_identity[id(originals[-1])] = replacement
        setattr(module, name, replacement)
    for name, holder in list(sys.modules.items()):
        if name not in _LEFT_ALONE and isinstance(holder, ModuleType) and not name.startswith("ptc_"):
            names = vars(holder)
            names.update({key: by_identity[id(old)] for key, old in names.items() if id(old) in by_identity})
