"""Test doubles and assertions for plugin authors. The fixtures are in `ptc.testing.plugin`."""

import importlib
from typing import TYPE_CHECKING, Any

# Loaded on first use, since pytest imports this package in every project of the environment.
_HOMES = {
    "ScriptedModel": "ptc_runtime.models.scripted",
    "ScriptedServer": "ptc_runtime.models.server",
    "ToolCaller": "ptc.testing.caller",
    "Trace": "ptc.testing.trace",
    "call": "ptc_runtime.models.scripted",
}

if TYPE_CHECKING:
    from ptc.testing.caller import ToolCaller as ToolCaller
    from ptc.testing.trace import Trace as Trace
    from ptc_runtime.models.scripted import ScriptedModel as ScriptedModel
    from ptc_runtime.models.scripted import call as call
    from ptc_runtime.models.server import ScriptedServer as ScriptedServer
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'ptc.testing' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)
