"""Lets other threads run while plain code, such as the main thread, spins in a `while` loop."""

import opcode
import sys
from types import CodeType
from typing import Any

from ptc_guest.stdlib.callers import is_library
from ptc_guest.stdlib.threads import calls, scheduler

_TOOL = 4  # one of the ids that Python leaves unassigned
_monitoring: Any = sys.monitoring


def _watch() -> None:
    if not _monitoring.get_events(_TOOL):
        _monitoring.set_events(_TOOL, _monitoring.events.JUMP)


def _on_jump(code: CodeType, source: int, target: int) -> Any:
    if not scheduler.alive:
        _monitoring.set_events(_TOOL, 0)
        return None
    if target > source or calls.is_twin(code) or is_library(sys._getframe(1).f_globals):
        return _monitoring.DISABLE
    while code.co_code[target] == opcode.EXTENDED_ARG:
        target += 2
    if code.co_code[target] == opcode.opmap["FOR_ITER"]:
        return _monitoring.DISABLE
    if calls.tick() and scheduler.is_slice_over():
        scheduler.run_ready()
    return None


def install() -> None:
    _monitoring.use_tool_id(_TOOL, "threads")
    _monitoring.register_callback(_TOOL, _monitoring.events.JUMP, _on_jump)
    scheduler.on_pause.append(_watch)
