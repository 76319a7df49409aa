"""The `tools` object of a script."""

import sys
from asyncio import CancelledError, Future, events
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from ptc_guest import link
from ptc_guest.link import ToolError
from ptc_guest.loop import calls_with_effects, note_failure

_unstarted: dict[int, tuple[Any, str, int]] = {}
_numbers = count()


class UnknownTool(ToolError, AttributeError):
    """An AttributeError as well, for `hasattr`."""

    __module__, __qualname__ = "builtins", "ToolError"


async def _call(number: int, name: str, read_only: bool, positional: Any, named: Any) -> Any:
    _unstarted.pop(number, None)
    loop: Any = events.get_running_loop()
    if loop.has_nothing_else_to_do():
        try:
            return link.call_with(name, positional, named)
        except ToolError:
            note_failure()
            raise
    future: Future[Any] = Future(loop=loop)

    def settle(ok: bool, value: Any) -> None:
        if not future.done():
            (future.set_result if ok else future.set_exception)(value)

    ticket = link.queue(name, positional, named, settle)
    if not read_only:
        calls_with_effects.add(future)
    try:
        return await future
    except CancelledError:
        link.cancel(ticket)
        raise
    except ToolError:
        note_failure()
        raise
    finally:
        calls_with_effects.discard(future)


def _function(name: str, read_only: bool) -> Callable[..., Coroutine[Any, Any, Any]]:
    def start(*positional: Any, **named: Any) -> Coroutine[Any, Any, Any]:
        number = next(_numbers)
        coroutine: Any = _call(number, name, read_only, positional, named)
        coroutine.__name__ = coroutine.__qualname__ = label
        _unstarted[number] = (coroutine, label, sys._getframe(1).f_lineno)
        return coroutine  # type: ignore[no-any-return]

    label = start.__qualname__ = f"tools.{name}"
    start.__name__ = name
    return start


class Tools:
    """Each tool is an async function: `await tools.read("notes.txt")`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in _offered:
            try:  # It may have been added during this run; if not, the host says what there is.
                _offered[name] = link.call("tools.find", name=name)
            except ToolError as error:
                message = error.message.replace("tools.find", name, 1)
                unknown = UnknownTool(message, error.kind, name)
                unknown.obj = object()  # Otherwise the traceback adds a suggestion to the host's.
                raise unknown from None
        function = vars(self)[name] = _function(name, _offered[name])
        return function

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __contains__(self, name: str) -> bool:
        return name in _offered

    def __iter__(self) -> Any:
        return iter(sorted(_offered))

    def __dir__(self) -> list[str]:
        return list(_offered)

    def __repr__(self) -> str:
        return f"<tools: {', '.join(self)}>"


tools = Tools()
_offered: dict[str, bool] = {}


def begin_run(setup: dict[str, Any]) -> None:
    if setup["tools"] != _offered:
        vars(tools).clear()
        _offered.clear()
        _offered.update(setup["tools"])


def take_forgotten() -> list[tuple[str, int]]:
    """The name and line of each call that was written but never awaited."""
    forgotten = [entry for entry in _unstarted.values() if entry[0].cr_frame is not None]
    _unstarted.clear()
    for coroutine, _, _ in forgotten:
        coroutine.close()
    return [(label, line) for _, label, line in forgotten]
