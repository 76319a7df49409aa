"""Runs a script again, giving it the answers and the clock readings that it had the first time."""

import copy
import pickle
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ptc_guest.frames import RESULT
from ptc_runtime.call import Call, spelled
from ptc_runtime.errors import ToolError
from ptc_runtime.resume import CannotResume
from ptc_runtime.resume.past import LoggedCall, LoggedRun, load_event
from ptc_runtime.resume.tape import Step, steps
from ptc_runtime.resume.values import unflattened
from ptc_runtime.scripts.exchange import answer_parts
from ptc_runtime.scripts.result import Trace
from ptc_runtime.sessions.fingerprint import fingerprint
from ptc_runtime.sessions.log import read_lines
from ptc_sandbox.messages import Done, Request, Stopped, Turn

if TYPE_CHECKING:
    from ptc_runtime.resume.resumption import Resumption
    from ptc_runtime.runtime import Runtime
    from ptc_sandbox.execution import Execution

_TIME_MARGIN = 4


class Replay:
    """Nothing here has an effect. `play` raises CannotResume if the script does not do what it did."""

    def __init__(self, resumption: Resumption, runtime: Runtime, run: LoggedRun) -> None:
        self._resumption = resumption
        self._runtime = runtime
        self._log = log = resumption.log
        self.run = run
        self.event = load_event(log, next(read_lines(log.folder, run.start))[1], run.start)
        self._asked: dict[int, Request] = {}
        self._logged: dict[int, LoggedCall] = {}
        self._cancelled: set[int] = set()

    def check_possible(self, image: str) -> None:
        if "lost" in self.event:
            raise CannotResume("its input could not be stored, or held an API key that has since changed")
        if self.event["image"] != image and not self._resumption.force:
            raise CannotResume(
                f"it ran on the sandbox image {self.event['image']}, and this is {image}, where sets may "
                "have another order (--force replays it all the same, and stops if its calls differ)"
            )

    async def play(self, execution: Execution, trace: Trace) -> Turn | Done:
        """Returns the script's first message that the log has no answer to, with all its open calls."""
        tape = steps(self._log, self.run)
        step = next(tape)
        timeout = self._runtime.settings.limits.timeout
        execution.allow(timeout if step.answer is None else timeout * _TIME_MARGIN)
        execution.begin(self._setup(step.clock))
        while step.answer is not None:
            try:
                message = await execution.next(self._runtime.agent_id is None)
            except Stopped as stop:
                raise CannotResume(f"its replay was stopped: {stop.error.message}") from None
            self._compare(message, step, trace)
            calls = [self._answered(ticket) for ticket in step.answer]
            step = next(tape)
            parts = answer_parts(calls, trace)
            if step.clock:
                readings = pickle.dumps(step.clock, 5)
                parts[:0] = RESULT.pack(0, True, len(readings)), readings
            execution.allow(timeout if step.answer is None else timeout * _TIME_MARGIN)
            execution.answer(parts)
        message = await execution.next(False)
        self._compare(message, step, trace)
        return message if isinstance(message, Done) else self._hand_over(message, trace)

    async def play_to_end(self, execution: Execution) -> None:
        """For a run that finished."""
        try:
            ending = await self.play(execution, Trace())
        except Stopped as stop:
            raise CannotResume(f"its replay was stopped: {stop.error.message}") from None
        if not isinstance(ending, Done):
            raise _diverged("it goes on where the log has it end")
        if (ending.error and ending.error.kind) != (self.run.error and self.run.error["kind"]):
            raise _diverged(
                f"it now {f'fails with {ending.error.message[:200]}' if ending.error else 'succeeds'}"
            )
        if self.run.printed not in (None, hash(execution.stdout.decode("utf-8", "surrogateescape"))):
            self._runtime.notify(
                "An earlier script was replayed to bring back its variables. It made the same calls but "
                "printed something else, so check any variable that depends on an object's address."
            )

    def _setup(self, clock: list[int]) -> dict[str, Any]:
        event = self.event
        return {
            "code": event["code"],
            "cwd": self._runtime.workspace.root,
            "tools": self.run.tools,
            "seed": bytes.fromhex(event["seed"]),
            "reseed": event["reseed"],
            "record_clock": True,
            "clock": clock,
            **unflattened(event["setup"]),
        }

    def _compare(self, message: Turn | Done, step: Step, trace: Trace) -> None:
        if isinstance(message, Turn):
            self._asked.update((request[0], request) for request in message.calls)
            self._cancelled.update(message.cancelled)
            trace.count += len(message.calls)
            trace.bytes_sent += message.size
        elif step.answer is not None:
            ending = f" with {message.error.message[:200]}" if message.error else ""
            raise _diverged(f"it ended{ending} after {trace.count:,} calls, where the log goes on")
        for logged in step.begun:
            event = logged.event
            request = self._asked.get(event["ticket"])
            if request is None or fingerprint(*request[1:]) != event["check"]:
                now = _spelled(request) if request else "not made"
                then = spelled(event["name"], unflattened(event["args"]), 60)
                raise _diverged(f"call {event['ticket']:,} was {then[:300]}, and is now {now[:300]}")
            self._logged[event["ticket"]] = logged
        if message.clock and step.answer is not None:
            raise _diverged(f"it read the clock more often than before, after {trace.count:,} calls")

    def _answered(self, ticket: int) -> Call:
        if ticket not in self._logged:
            raise _diverged(f"call {ticket:,} is missing from the log")
        logged, (_, name, positional, named) = self._logged.pop(ticket), self._asked.pop(ticket)
        self._cancelled.discard(ticket)
        call = Call(logged.event["id"], logged.event["name"], named, self.run.id, ticket)
        with suppress(ToolError, ValueError):
            call.tool = self._runtime.find_for_script(name)
            call.args = call.tool.bind(positional, named)
        self._resumption.outcomes.replay(call, logged, self._runtime)
        return call

    def _hand_over(self, turn: Turn, trace: Trace) -> Turn:
        """Calls that the script has given up on are not made."""
        still_open = [request for ticket, request in self._asked.items() if ticket not in self._cancelled]
        for ticket, *_ in still_open:
            logged = self._resumption.open_calls[self.run.id, ticket] = self._logged.get(ticket)
            if logged and logged.result and "lost" in logged.result and "effect" in logged.event:
                self._answered(ticket)  # which says why it can't be
        trace.count -= len(still_open)
        return copy.replace(turn, calls=still_open, cancelled=[])


def _diverged(how: str) -> CannotResume:
    return CannotResume(f"the replay diverged from the log: {how}")


def _spelled(request: Request) -> str:
    _, name, positional, named = request
    return spelled(name, {f"#{place}": value for place, value in enumerate(positional, 1)} | named, 60)
