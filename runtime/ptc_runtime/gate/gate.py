"""The steps of one call. The scheduler decides when, and on which thread, they are taken."""

import difflib
from collections.abc import Callable, Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

from ptc_runtime.call import Call
from ptc_runtime.errors import ToolError
from ptc_runtime.tool import Tool
from ptc_sandbox.packing import pack

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

Lookup = Callable[[str], Tool]


class Gate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._session = runtime.session

    def admit(
        self,
        find: Lookup,
        name: str,
        positional: Sequence[Any],
        named: dict[str, Any],
        parent: int | None,
        ticket: int,
    ) -> Call:
        """Validate and check permission. A refused call comes back with its error set."""
        session = self._session
        call = Call(next(session.ids), name, named, parent, ticket)
        if session.recorder:
            call.check = session.recorder.fingerprint(name, positional, named)
        try:
            tool = call.tool = find(name)
            call.name = tool.name
            try:
                call.args = tool.bind(positional, named)
                call.valid = tool.validate(call.args)
            except ValueError as problem:
                raise tool.bad_arguments(problem) from None
            session.permissions.check(self._runtime, tool, call)
        except Exception as error:
            call.error = ToolError.wrapping(error, call.name)
        if session.resumption:
            session.resumption.adopt(call, self._runtime)
        return call

    async def approve(self, call: Call) -> None:
        try:
            await self._session.permissions.approve(call)
        except Exception as error:
            call.error = ToolError.wrapping(error, call.name)
        call.needs_approval = False

    def invoke(self, call: Call) -> Any:
        """Record the intent, then run the tool. An async tool returns its coroutine."""
        if call.is_replayed:
            return _nothing() if call.tool.is_async else None  # type: ignore[union-attr]
        session = self._session
        for hook in session.before_call:
            hook(call)
        call.started = monotonic()
        if session.recorder:
            session.recorder.call_started(call, self._runtime)
        return call.tool.invoke(self._runtime, call.id, call.valid)  # type: ignore[union-attr]

    def finish(self, call: Call, value: Any, error: BaseException | None) -> None:
        """Settle the outcome, as the guest will get it, and record it. Once for every admitted call."""
        if call.is_replayed:
            return
        session = self._session
        call.value = value
        if error is not None:
            call.error = ToolError.wrapping(error, call.name)
        try:
            for hook in session.after_call:
                hook(call)
            if call.error is None:
                call.value, call.packed = pack(call.value)
        except Exception as late:
            call.error = ToolError.wrapping(late, call.name)
        if call.error is not None:
            call.value = None
        if session.recorder:
            session.recorder.call_finished(call, self._runtime)


async def _nothing() -> None:
    """A replayed call has its outcome already."""


def unknown_tool(name: str, tools: dict[str, Tool]) -> ToolError:
    from ptc_runtime.stubs import signature

    close = difflib.get_close_matches(name, tools, 3, 0.5) or [each for each in tools if each in name][:3]
    names = ", ".join(list(tools)[:40]) + (", ..." if len(tools) > 40 else "")
    advice = f" Did you mean {' or '.join(signature(tools[each]) for each in close)}?" if close else ""
    return ToolError(f"There is no such tool.{advice} The tools are: {names or 'none'}", "unknown_tool", name)
