"""Gives a thread that stands for a process its own copy of the script's global variables, as fork does."""

import copy
import gc
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ptc_guest.stdlib.threads import scheduler
from ptc_guest.stdlib.threads.scheduler import Strand


class Memory:
    """The variables of one process, while another's are in `__main__`."""

    def __init__(self, process: Any, variables: dict[str, Any]) -> None:
        self.process = process
        self.variables = variables


_first = Memory(None, {})


def current_process() -> Any:
    """None in the script's own process."""
    return (scheduler.stack[-1].memory or _first).process


def fork(process: Any, *carried: Any) -> list[Any]:
    """Make the current thread a process of its own. Returns its copies of what it carries over."""
    namespace = vars(sys.modules["__main__"])
    functions = [f for f in gc.get_referrers(namespace) if type(f) is FunctionType]
    used = {name for function in functions for name in _names_in(function.__code__)}
    copies: dict[int, Any] = {}
    variables = {name: _copy(value, copies) if name in used else value for name, value in namespace.items()}
    strand = scheduler.stack[-1]
    parent, strand.memory = strand.memory, Memory(process, variables)
    _exchange(parent or _first, strand.memory)
    return [_copy(value, copies) for value in carried]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    known = len(copies)
    try:
        return copy.deepcopy(value, copies)
    except TypeError, copy.Error:  # modules, files and the like, which processes share too
        for half_made in list(copies)[known:]:
            del copies[half_made]
        return value


def _exchange(leaving: Memory, entering: Memory) -> None:
    namespace = vars(sys.modules["__main__"])
    leaving.variables = dict(namespace)
    namespace.clear()
    namespace.update(entering.variables)
    entering.variables = {}


def _on_switch(leaving: Strand, entering: Strand) -> None:
    if leaving.memory is not entering.memory:
        _exchange(leaving.memory or _first, entering.memory or _first)


def install() -> None:
    scheduler.on_switch.append(_on_switch)
