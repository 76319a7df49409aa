"""A configured server: keeps it connected, and calls its tools."""

import asyncio
from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.mcp.config import ServerConfig
from ptc_runtime.mcp.connection import Connection, describe

HUNG_AFTER_SECONDS = 5.0
_RESTART_PAUSE_SECONDS = 1.0


class Server:
    """A call that was sent is never repeated. The call after a crash or a hang starts the server again."""

    def __init__(
        self,
        name: str,
        config: ServerConfig,
        on_listing: Callable[[Server], None],
        notify: Callable[[str], None],
    ) -> None:
        self.name = name
        self.config = config
        self.listing: list[types.Tool] = []
        self._on_listing = on_listing
        self._notify = notify
        self._tools_changed = asyncio.Event()
        self._listing_lock = asyncio.Lock()
        self._connection = Connection(config, self._tools_changed)
        self._watcher: asyncio.Task[None] | None = None
        self._recovery: asyncio.Task[None] | None = None
        self._in_flight = 0
        self._abandoned_a_call = False
        self._was_called = False
        self._next_restart = 0.0

    async def start(self) -> None:
        try:
            await self._connection.ready()
        except PtcError as error:
            raise PtcError(f"MCP server {self.name} did not start: {error}") from None
        self.listing = self._connection.first_listing or []

    def watch(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def close(self) -> None:
        tasks = [task for task in (self._watcher, self._recovery) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, self._connection.close(), return_exceptions=True)

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        try:
            try:
                result = await self._send(tool, arguments)
            except SessionNotFoundError:  # The server refused it unread, so it is safe to send again.
                result = await self._send(tool, arguments)
        except MCPError as error:
            kind: Any = "bad_arguments" if error.code == types.INVALID_PARAMS else "failed"
            raise ToolError(error.message + self._connection.clues.http_refusal, kind) from None
        except ValidationError as error:
            raise ToolError(f"MCP server {self.name} may have done it, but {describe(error)}") from None
        self._was_called = True
        await self.refresh()  # A tool that this call added can be the script's next call.
        return result

    @property
    def may_have_changed(self) -> bool:
        """The newer protocol drops the announcements of a server that was written for the older."""
        if not self._was_called or self._abandoned_a_call or self._connection.ended:
            return False
        return self._connection.client.protocol_version not in HANDSHAKE_PROTOCOL_VERSIONS

    async def list_again(self) -> None:
        self._was_called = False
        self._tools_changed.set()
        await self.refresh()

    async def refresh(self) -> None:
        """Take in a change of tools that the server has announced."""
        async with self._listing_lock:
            if not self._tools_changed.is_set():
                return
            self._tools_changed.clear()
            try:
                async with asyncio.timeout(self.config.startup_timeout):
                    self.listing = await self._connection.list_tools()
            except asyncio.CancelledError:
                self._tools_changed.set()
                raise
            except Exception as error:
                self._notify(f"MCP server {self.name} failed to list its changed tools: {describe(error)}")
            else:
                self._on_listing(self)

    async def _send(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        connection = await self._live_connection()
        self._in_flight += 1
        try:
            return await connection.client.call_tool(tool, arguments)
        except SessionNotFoundError:
            connection.end()
            raise
        except ConnectionClosedError:
            await connection.close()
            raise ToolError(
                f"MCP server {self.name} stopped during the call, which may or may not have taken effect: "
                f"{connection.cause()}"
            ) from None
        except asyncio.CancelledError:
            self._abandoned_a_call = True
            raise
        finally:
            self._in_flight -= 1

    async def _live_connection(self) -> Connection:
        suspect = self._abandoned_a_call and not self._in_flight
        if self._recovery is None and (suspect or self._connection.ended):
            self._recovery = asyncio.create_task(self._recover())
        if self._recovery is not None:
            await asyncio.wait([self._recovery])  # It goes on if this call is cancelled.
        if self._connection.ended:
            raise ToolError(f"MCP server {self.name} is not running: {self._connection.cause()}")
        return self._connection

    async def _recover(self) -> None:
        try:
            self._abandoned_a_call = False
            if self._connection.ended or not await self._answers():
                await self._restart()
        finally:
            self._recovery = None

    async def _answers(self) -> bool:
        try:
            async with asyncio.timeout(HUNG_AFTER_SECONDS):
                await self._connection.client.list_tools()
        except TimeoutError, ConnectionClosedError:
            return False
        except Exception:  # A complaint is an answer too.
            pass
        return True

    async def _restart(self) -> None:
        clock = asyncio.get_running_loop().time
        await self._connection.close()
        if clock() < self._next_restart:
            return
        self._connection = Connection(self.config, self._tools_changed)
        try:
            await self.start()
        except PtcError:
            self._next_restart = clock() + _RESTART_PAUSE_SECONDS
            return
        self._notify(f"MCP server {self.name} was started again; what it held in memory may be gone.")
        self._on_listing(self)

    async def _watch(self) -> None:
        while await self._tools_changed.wait():
            await self.refresh()
