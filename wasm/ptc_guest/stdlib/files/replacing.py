"""Puts a replacement wherever the original is already held."""

import sys
from types import FunctionType, ModuleType
from typing import Any

# The originals stay here, for the library's own files and a native worker's own descriptors.
_LEFT_ALONE = ("posix", "_io", "_sqlite3")


def replace(module: ModuleType, replacements: dict[str, Any]) -> None:
    """Sets the module's attributes, and the copies that `from module import name` has made of them."""
    by_identity = {}
    originals = []
    for name, replacement in replacements.items():
        # Like a built-in, it must not become a method when a class holds it.
        unbound = staticmethod(replacement) if isinstance(replacement, FunctionType) else replacement
        if hasattr(module, name):
            originals.append(getattr(module, name))
            by_identity[id(originals[-1])] = unbound
        setattr(module, name, unbound)
    for name, holder in list(sys.modules.items()):
        if name not in _LEFT_ALONE and isinstance(holder, ModuleType) and not name.startswith("ptc_"):
            names = vars(holder)
            names.update({key: by_identity[id(old)] for key, old in names.items() if id(old) in by_identity})
