"""Adjusts a module when a script first imports it, so that rarely used ones stay out of memory."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_adjustments: dict[str, list[Callable[[Any], None]]] = {}


def on_import(name: str, adjust: Callable[[Any], None]) -> None:
    """Calls `adjust(module)` now if the module is loaded, or else as soon as it is."""
    if name in sys.modules:
        adjust(sys.modules[name])
        return
    if not _adjustments:
        sys.meta_path.insert(0, _AdjustingFinder())
    _adjustments.setdefault(name, []).append(adjust)


def find_after(finder: object, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """What the finders that come after `finder` make of a module."""
    for other in sys.meta_path[sys.meta_path.index(finder) + 1 :]:  # type: ignore[arg-type]
        if (spec := other.find_spec(name, path)) is not None:
            return spec
    return None


class _AdjustingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = find_after(self, name, path) if name in _adjustments else None
        if spec is not None:
            spec.loader = _AdjustingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _AdjustingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        for adjust in _adjustments[module.__name__]:
            adjust(module)
