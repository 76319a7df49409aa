"""Follows a session by reading its log, so it makes no difference which process is writing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, cast

import msgspec

from ptc.web.display import shown
from ptc.web.hub import Hub
from ptc.web.shapes import SessionState, SessionSummary
from ptc.web.trace import Page, as_json, read_page
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.log import is_in_use
from ptc_runtime.sessions.store import StoredSession, is_undone
from ptc_runtime.sessions.summary import Summary, read_summary

_BUSY_POLL_SECONDS = 0.05
_IDLE_POLL_SECONDS = 0.25
_FIRST_PAGE_BYTES = 2_000_000
_LARGEST_PAGE_BYTES = 32_000_000


def described(summary: Summary, hub: Hub) -> SessionSummary:
    """Of a session that it holds, the server knows more than the log does."""
    fields = msgspec.to_builtins(summary) | {"title": shown(summary.title)}
    if live := hub.live.get(summary.id):
        if live.is_busy:
            fields["status"] = "waiting" if live.question else "running"
        elif summary.status == "running":
            fields["status"] = "interrupted"
    return cast(SessionSummary, fields)


class Watcher:
    def __init__(self, session: StoredSession, hub: Hub) -> None:
        self._session = session
        self._hub = hub
        self._logged: tuple[Summary, bool] | None = None

    async def state(self) -> SessionState:
        session = self._session
        if self._logged is None:
            self._logged = await asyncio.to_thread(
                lambda: (read_summary(session.folder), is_undone(session.id))
            )
        summary, undone = self._logged
        live = self._hub.live.get(session.id)
        is_elsewhere = not live and is_in_use(session.folder)
        if is_elsewhere and summary.status == "interrupted":
            summary = msgspec.structs.replace(summary, status="running")
        return SessionState(
            summary=described(summary, self._hub),
            holder="server" if live else "other" if is_elsewhere else "nobody",
            undone=undone,
            draft=live.draft if live else None,
            question=live.question if live else None,
        )

    async def page(self, after: int) -> Page:
        if live := self._hub.live.get(self._session.id):
            with contextlib.suppress(OSError):  # The session reports a full disk itself.
                live.log.flush()
        # The page is drawn again for each one, so a long log comes in fewer, larger pieces.
        size = min(max(after, _FIRST_PAGE_BYTES), _LARGEST_PAGE_BYTES)
        return await asyncio.to_thread(read_page, self._session.folder, after, size)

    async def events(self, after: int) -> AsyncIterator[bytes]:
        sent: SessionState | None = None
        while not self._hub.is_stopping:
            try:
                was_busy = self._is_busy()
                page = await self.page(after)
                if any(entry["agent"] is None for entry in page["entries"]):
                    self._logged = None
                state = await self.state()
            except (PtcError, OSError) as error:
                yield _event({"problem": shown(str(error))})
                return
            # A turn that ended just now has more in its log, which must be sent with the news of its end.
            is_behind = page["more"] or (was_busy and not self._is_busy())
            news: dict[str, Any] = {"page": page} if page["next"] != after else {}
            if state != sent and not (sent and is_behind):
                news["state"] = sent = state
            if news:
                yield _event(news)
            after = page["next"]
            if not is_behind:
                is_running = state["summary"]["status"] == "running"
                pause = _BUSY_POLL_SECONDS if is_running else _IDLE_POLL_SECONDS
                await asyncio.sleep(max(pause, min(after / _LARGEST_PAGE_BYTES, 1)))

    def _is_busy(self) -> bool:
        live = self._hub.live.get(self._session.id)
        return live.is_busy if live else is_in_use(self._session.folder)


def _event(news: dict[str, Any]) -> bytes:
    return b"data: %s\n\n" % as_json(news)
