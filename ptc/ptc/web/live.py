"""One agent that the browser drives. Everything here runs on the server's event loop."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from time import monotonic

from ptc.agent import Agent
from ptc.web.display import LONGEST_TEXT, shown, spread
from ptc.web.shapes import Draft, OpenQuestion
from ptc_guest.values import flatten
from ptc_runtime.errors import PtcError
from ptc_runtime.person import Question
from ptc_runtime.sessions.log import Event

IDLE_SECONDS = 900
_POLL_SECONDS = 0.2


class Conflict(PtcError):
    """The session is in no state for what was asked."""


class LiveSession:
    """It closes itself after a long pause, or in any pause when another command wants the session."""

    def __init__(self, make_agent: Callable[..., Agent]) -> None:
        """This may be called on any thread. `make_agent` takes `ask` and `on_delta`."""
        self.question: OpenQuestion | None = None
        self.is_busy = False
        self.is_closing = False
        self._pieces: list[tuple[str, str]] = []
        self._answer: asyncio.Future[str] | None = None
        self._turn: asyncio.Task[object] | None = None
        self._message: str | None = None
        self._woken = asyncio.Event()
        self._agent = make_agent(ask=self._ask, on_delta=self._on_delta)
        assert self._agent.runtime.log
        self.log = self._agent.runtime.log
        self.log.listeners.append(self._on_event)

    def begin(self, message: str | None) -> None:
        """With None for a message, finish the turn that was interrupted."""
        self._start_turn(message)
        self.life = asyncio.create_task(self._live())

    def send(self, message: str) -> None:
        if self.is_busy:
            raise Conflict("The agent is still working. Wait for it, or cancel.")
        self.is_busy, self._message = True, message
        self._woken.set()

    def answer(self, question_id: str, answer: str) -> None:
        question = self.question
        if not (question and self._answer) or question["id"] != question_id or self._answer.done():
            raise Conflict("That question is no longer open.")
        if question["tool"] and answer not in question["options"]:
            raise PtcError(f"The answer must be one of: {', '.join(question['options'])}")
        self._answer.set_result(answer)

    async def cancel(self) -> None:
        """Returns once the turn has stopped."""
        if self._message is not None:
            self.is_busy, self._message = False, None
        elif turn := self._turn:
            if not turn.cancelling():  # A second one would cut its cleaning up short.
                turn.cancel()
            await asyncio.wait([turn])

    async def close(self) -> None:
        self.is_closing = True
        self._woken.set()
        await self.cancel()
        await asyncio.wait([self.life])

    @property
    def draft(self) -> Draft | None:
        def joined(wanted: str) -> str:
            return shown("".join(text for kind, text in self._pieces if kind == wanted))

        if not self._pieces:
            return None
        return Draft(text=joined("text"), reasoning=joined("reasoning"), retry=joined("retry"))

    def _start_turn(self, message: str | None) -> None:
        self.is_busy = True
        self._turn = asyncio.create_task(self._agent.arun(message))
        self._turn.add_done_callback(self._on_turn_end)

    def _on_turn_end(self, turn: asyncio.Task[object]) -> None:
        """The session's log has the failure, which is where the page reads it."""
        self.is_busy, self._pieces = False, []
        if not turn.cancelled() and not isinstance(error := turn.exception(), PtcError | None):
            logging.getLogger("ptc").error("Session %s failed", self.log.id, exc_info=error)

    async def _live(self) -> None:
        try:
            while True:
                assert self._turn
                await asyncio.wait([self._turn])
                await self._await_user()
                if self.is_closing or self._message is None:
                    return
                self._start_turn(self._message)
                self._message = None
        finally:
            self.is_closing, self.is_busy = True, False
            await self._agent.aclose()

    async def _await_user(self) -> None:
        waiting = contextlib.ExitStack()  # Both of its ends look through the workspace, so they get a thread.
        await asyncio.to_thread(waiting.enter_context, self._agent.runtime.workspace.awaiting_user())
        try:
            is_wanted = waiting.enter_context(self.log.on_offer())
            deadline = monotonic() + IDLE_SECONDS
            while self._message is None and not self.is_closing:
                self.is_closing = is_wanted() or monotonic() > deadline
                self._woken.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), 0 if self.is_closing else _POLL_SECONDS)
        finally:
            await asyncio.to_thread(waiting.close)

    async def _ask(self, question: Question) -> str:
        call = question.call
        named = call.args.items() if call else ()
        self._answer = asyncio.get_running_loop().create_future()
        self.question = OpenQuestion(
            id=secrets.token_hex(8),
            text=shown(question.text),
            options=[shown(option) for option in question.options],
            tool=shown(call.name) if call else None,
            arguments=[(shown(name), spread(flatten(value), LONGEST_TEXT)) for name, value in named],
        )
        try:
            return await self._answer
        finally:
            self.question = None

    def _on_delta(self, kind: str, text: str) -> None:
        if kind == "retry" or (self._pieces and self._pieces[0][0] == "retry"):
            self._pieces = []
        self._pieces.append((kind, text))

    def _on_event(self, event: Event) -> None:
        if event.get("source") == "model" and event["agent"] is None:
            self._pieces = []
