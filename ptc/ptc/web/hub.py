"""The sessions that this server holds open, and what can be done to any session."""

import asyncio
import functools
from collections.abc import Callable
from contextlib import closing

from ptc.agent import Agent
from ptc.cli import restoring
from ptc.web.launch import Launch
from ptc.web.live import Conflict, LiveSession
from ptc.web.shapes import NewSession, Undone
from ptc_runtime.sessions.log import SessionLog, is_in_use
from ptc_runtime.sessions.store import StoredSession
from ptc_runtime.sessions.summary import read_summary
from ptc_runtime.undo.diffs import summarise
from ptc_runtime.undo.finished import plan_undo

MOST_OPEN = 16


class Hub:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.live: dict[str, LiveSession] = {}
        self.is_stopping = False
        self._opening = asyncio.Lock()

    async def start(self, wish: NewSession) -> str:
        def make_agent(**hooks: object) -> Agent:
            workspace, settings = self.launch.settings_for(wish)
            details = self.launch.details | {"task": wish.prompt, "title": wish.prompt[:1000]}
            return Agent(workspace=workspace, settings=settings, details=details, **hooks)  # type: ignore[arg-type]

        async with self._opening:
            return await self._open(make_agent, wish.prompt)

    async def send(self, session: StoredSession, text: str) -> None:
        async with self._opening:
            if (live := self.live.get(session.id)) and not live.is_closing:
                return live.send(text)
            await self._release(session)
            await self._open(functools.partial(Agent.resume, session.id), text)

    async def resume(self, session: StoredSession) -> None:
        """An interrupted script goes on from the log, so the session is opened afresh."""
        async with self._opening:
            if (await asyncio.to_thread(read_summary, session.folder)).status == "done":
                raise Conflict("Nothing to resume: the last turn has finished.")
            await self._release(session)
            await self._open(functools.partial(Agent.resume, session.id), None)

    async def undo(self, session: StoredSession, force: bool) -> Undone:
        async with self._opening:
            await self._release(session)
            return await asyncio.to_thread(_undo, session, force)

    def driven(self, session: StoredSession) -> LiveSession:
        if session.id not in self.live:
            raise Conflict("This server is not running that session.")
        return self.live[session.id]

    async def close(self) -> None:
        async with self._opening:
            await asyncio.gather(*(live.close() for live in self.live.values()))

    async def _open(self, make_agent: Callable[..., Agent], message: str | None) -> str:
        if len(self.live) >= MOST_OPEN:
            idle = next((live for live in self.live.values() if not live.is_busy), None)
            if idle is None:
                raise Conflict(f"{MOST_OPEN} sessions are working already. Wait for one, or cancel it.")
            await idle.close()
        live = await asyncio.to_thread(LiveSession, make_agent)
        self.live[live.log.id] = live
        live.begin(message)
        live.life.add_done_callback(lambda _: self.live.pop(live.log.id))
        return live.log.id

    async def _release(self, session: StoredSession) -> None:
        if live := self.live.get(session.id):
            if live.is_busy:
                raise Conflict("The agent is still working. Wait for it, or cancel.")
            await live.close()
        elif is_in_use(session.folder):
            raise Conflict("The session is open in another process.")


def _undo(target: StoredSession, force: bool) -> Undone:
    attempt = restoring.interrupted_attempt("undo", target)
    with closing(SessionLog(target.folder)):  # Its lock keeps a resume away.
        plan, history = plan_undo(target.folder, force, attempt.folder if attempt else None)
        undo_id = restoring.record("undo", target, plan, attempt) if plan.steps or attempt else None
    partly = sorted({step.path for step in plan.steps} & history.edited_between)
    return Undone(id=undo_id, changes=summarise(plan.steps), conflicts=plan.conflicts, partly=partly)
