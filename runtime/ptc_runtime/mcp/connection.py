"""One life of a connection to a server. A task of its own holds it, as the SDK's task groups require."""

import asyncio
import logging
import math
from contextlib import suppress
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from msgspec.structs import replace
from pydantic import ValidationError

from ptc_runtime.errors import PtcError
from ptc_runtime.mcp.config import ServerConfig
from ptc_runtime.mcp.mending import mend
from ptc_runtime.mcp.transport import Clues, open_transport

MAX_TOOLS = 10_000

# Without a handler, each stray line on a server's stdout would print a traceback.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    """`tools_changed` is set when the server says so; whoever lists them again clears it."""

    client: Client

    def __init__(self, config: ServerConfig, tools_changed: asyncio.Event) -> None:
        self._config = config
        self._tools_changed = tools_changed
        self.clues = Clues()
        self._failure = "it closed the connection"
        self._has_shaken_hands = False
        self._scope = anyio.CancelScope()
        self._settled = asyncio.Event()
        self._ended = asyncio.Event()
        self.first_listing: list[types.Tool] | None = None
        self._task = asyncio.create_task(self._hold())

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    async def ready(self) -> None:
        """Raises PtcError with the cause if the server did not start."""
        await self._settled.wait()
        if self.first_listing is None:
            raise PtcError(self.cause())

    def end(self) -> None:
        self._ended.set()

    async def close(self) -> None:
        self.end()
        if not self._settled.is_set():
            self._scope.cancel()
        await asyncio.wait([self._task])

    def cause(self) -> str:
        return self._config.without_secrets(f"{self._failure}{self.clues}")

    async def list_tools(self) -> list[types.Tool]:
        tools: dict[str, types.Tool] = {}
        cursors: set[str] = set()
        cursor = None
        while True:
            known = len(tools)
            try:
                page = await self.client.list_tools(cursor=cursor)
            except MCPError as error:
                if cursor != "" or isinstance(error, ConnectionClosedError):
                    raise
                return list(tools.values())
            tools |= {tool.name: tool for tool in page.tools}
            # An empty cursor is a cursor, though some servers mean the end by it.
            if page.next_cursor is None or (cursor == "" and len(tools) == known):
                return list(tools.values())
            cursor = page.next_cursor
            if max(len(tools), len(cursors)) > MAX_TOOLS or (cursor and cursor in cursors):
                raise PtcError(f"its list of tools goes round in circles, or past {MAX_TOOLS:,} tools")
            cursors.add(cursor)

    async def _hold(self) -> None:
        self._scope.deadline = anyio.current_time() + self._config.startup_timeout
        try:
            with self._scope:
                await self._serve_in_any_era()
            if self._scope.cancelled_caught:
                self._failure = f"it did not answer in {self._config.startup_timeout:g} s (startupTimeout)"
        except Exception as error:
            self._failure = describe(error)
        finally:
            self.end()
            self._settled.set()

    async def _serve_in_any_era(self) -> None:
        """Some older servers exit on the newer protocol's first request, and some URLs speak only SSE."""
        config = self._config
        try:
            await self._serve(config, "legacy" if config.type.lower() == "sse" else "auto")
        except Exception as first:
            if self._has_shaken_hands:
                raise
            if not config.command and not config.type and self.clues.http_status in (400, 404, 405):
                config = replace(config, type="sse")
            elif not (config.command and self.ended):
                raise
            self._ended.clear()
            try:
                await self._serve(config, "legacy")
            except Exception:
                if config.command or self._has_shaken_hands:
                    raise
                raise first from None

    async def _serve(self, config: ServerConfig, mode: str) -> None:
        self.client = Client(
            open_transport(config, self.clues, self.end),
            mode=mode,
            message_handler=self._on_message,
            middleware=[mend],
            cache=None,
            validate_tool_results=False,
        )
        async with self.client, anyio.create_task_group() as tasks:
            self._has_shaken_hands = True
            offered = self.client.server_capabilities.tools
            if offered and offered.list_changed:
                await tasks.start(self._listen)
            try:
                self.first_listing = await self.list_tools()
            except MCPError as error:
                if offered or error.code != types.METHOD_NOT_FOUND:
                    raise
                self.first_listing = []
            self._scope.deadline = math.inf
            self._settled.set()
            await self._ended.wait()
            tasks.cancel_scope.cancel()
            self._scope.deadline = anyio.current_time() + 5  # A hung server must not hold up the close.

    async def _listen(self, task_status: anyio.abc.TaskStatus[None]) -> None:
        """Newer servers announce changes only on a subscription; older ones reach `_on_message`."""
        subscribed = False
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with self.client.listen(tools_list_changed=True) as events:
                subscribed = True
                task_status.started()
                async for _ in events:
                    self._tools_changed.set()
        if not subscribed:
            task_status.started()

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools_changed.set()


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError):
        return describe(error.__cause__) if error.__cause__ else "it closed the connection"
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"its answer breaks the protocol, at {'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, PtcError | MCPError):
        return str(error)
    return f"{type(error).__name__}: {error}"
