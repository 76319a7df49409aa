"""Tools as the Python declarations that a model reads before it writes a script."""

from ptc_runtime.stubs.declarations import STUB_HEADER, shape, signature, stubs
from ptc_runtime.stubs.prompt import over_budget, tool_prompt

__all__ = ["STUB_HEADER", "over_budget", "shape", "signature", "stubs", "tool_prompt"]
