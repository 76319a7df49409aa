"""Programmatic tool calling: a model's Python scripts call your tools from a real CPython sandbox."""

import importlib
from typing import TYPE_CHECKING, Any

# Loaded on first use, so that the command line and the pytest plugin start quickly.
_HOMES = {
    "Agent": "ptc.agent",
    "Answer": "ptc.agent",
    "Call": "ptc_runtime.call",
    "Context": "ptc_runtime.tool",
    "Injection": "ptc_runtime.plugin",
    "Limits": "ptc_runtime.settings",
    "Plugin": "ptc_runtime.plugin",
    "PtcError": "ptc_runtime.errors",
    "Question": "ptc_runtime.person",
    "Result": "ptc_runtime.scripts.result",
    "Rule": "ptc_runtime.settings",
    "Sandbox": "ptc.sandbox",
    "ScriptedModel": "ptc_runtime.models.scripted",
    "Tool": "ptc_runtime.tool",
    "ToolError": "ptc_runtime.errors",
    "tool": "ptc_runtime.tool",
}

if TYPE_CHECKING:
    from ptc.agent import Agent as Agent
    from ptc.agent import Answer as Answer
    from ptc.sandbox import Sandbox as Sandbox
    from ptc_runtime.call import Call as Call
    from ptc_runtime.errors import PtcError as PtcError
    from ptc_runtime.errors import ToolError as ToolError
    from ptc_runtime.models.scripted import ScriptedModel as ScriptedModel
    from ptc_runtime.person import Question as Question
    from ptc_runtime.plugin import Injection as Injection
    from ptc_runtime.plugin import Plugin as Plugin
    from ptc_runtime.scripts.result import Result as Result
    from ptc_runtime.settings import Limits as Limits
    from ptc_runtime.settings import Rule as Rule
    from ptc_runtime.tool import Context as Context
    from ptc_runtime.tool import Tool as Tool
    from ptc_runtime.tool import tool as tool
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'ptc' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
