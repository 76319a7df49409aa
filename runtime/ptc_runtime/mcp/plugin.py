"""Mounts the tools of `settings.mcp_servers`, and keeps the model up to date with them."""

import asyncio
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ptc_runtime.errors import PtcError
from ptc_runtime.mcp.config import server_config
from ptc_runtime.mcp.loop import on_own_loop
from ptc_runtime.mcp.server import Server
from ptc_runtime.mcp.tool import McpTool
from ptc_runtime.names import python_names
from ptc_runtime.plugin import Injection, Plugin
from ptc_runtime.stubs import tool_prompt
from ptc_runtime.stubs.prompt import DISCOVERY_TOOLS

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime


class McpServers(Plugin):
    """The prompt is never edited, so that it stays cached: news is appended to the conversation."""

    def __init__(self) -> None:
        self._servers: list[Server] = []
        self._mounted: dict[tuple[str, str], McpTool] = {}
        self._names: dict[tuple[str, str], str] = {}
        self._spellings = {"run_code", *DISCOVERY_TOOLS}
        self._in_prompt: dict[str, McpTool] = {}
        self._told: dict[str, McpTool] = {}
        self._new_shapes: dict[str, McpTool] = {}

    async def setup(self, runtime: Runtime) -> None:
        self._runtime = runtime
        await on_own_loop(self._connect())
        self._in_prompt = self._told = self._current()

    async def teardown(self, runtime: Runtime) -> None:
        await on_own_loop(self._disconnect())

    async def after_run(self, runtime: Runtime) -> None:
        for server in self._servers:
            if server.may_have_changed:
                await on_own_loop(server.list_again())

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        shapes, self._new_shapes = self._new_shapes, {}
        current, told = self._current(), self._told
        self._told = current
        if runtime.settings.presentation == "native":
            return ()  # It sees each result whole, and each request carries the current tools.
        lines = [tool.result_note for tool in shapes.values()]
        spellings = python_names([*runtime.tools, *told])
        if gone := [f"tools.{spellings[name]}" for name in told if name not in current]:
            lines.append(f"These tools no longer exist: {', '.join(gone)}")
        if changed := [tool for name, tool in current.items() if told.get(name) is not tool]:
            lines += ["New or changed tools:", tool_prompt(changed, runtime.settings.context.stub_bytes)]
        return [Injection("mcp", "\n".join(lines))] if lines else ()

    def forget_context(self) -> None:
        self._told = self._in_prompt
        self._new_shapes = {name: tool for name, tool in self._current().items() if tool.result_note}

    async def _connect(self) -> None:
        entries = self._runtime.settings.mcp_servers
        configs = {name: server_config(name, entry) for name, entry in entries.items()}
        self._servers = [
            Server(name, config, self._mount, self._runtime.notify)
            for name, config in configs.items()
            if not config.disabled
        ]
        try:
            await self._start_servers()
        except BaseException:
            await self._disconnect()
            raise

    async def _disconnect(self) -> None:
        servers, self._servers = self._servers, []
        await asyncio.gather(*(server.close() for server in servers))

    async def _start_servers(self) -> None:
        outcomes = await asyncio.gather(*(server.start() for server in self._servers), return_exceptions=True)
        failures = [str(outcome) for outcome in outcomes if outcome is not None]
        if failures and len(failures) == len(outcomes):
            raise PtcError("\n".join(failures))
        for failure in failures:
            self._runtime.notify(failure)
        for server in self._servers:
            self._mount(server)
            server.watch()

    def _current(self) -> dict[str, McpTool]:
        return {tool.name: tool for tool in list(self._mounted.values())}

    def _mount(self, server: Server) -> None:
        offered = {
            (server.name, each.name): each for each in server.listing if server.config.offers(each.name)
        }
        for key, tool in list(self._mounted.items()):
            if tool.server is server and offered.get(key) != tool.definition:
                self._runtime.remove_tool(self._mounted.pop(key).name)
        # A name that needs no change goes to its owner before any look-alike can take it.
        for key in sorted(offered, key=lambda key: not "_".join(key).isidentifier()):
            if key not in self._names:
                self._names[key] = self._free_name(*key)
        for key, definition in offered.items():
            if key not in self._mounted:
                self._mounted[key] = McpTool(self._names[key], server, definition, self._note_shape)
                self._runtime.add_tool(self._mounted[key])

    def _free_name(self, server: str, tool: str) -> str:
        """A name stays with its tool for the session, so that a script never reaches another by it."""
        stem = re.sub(r"[^\w-]", "_", f"{server}_{tool}")
        name, number = stem, 1
        while self._is_taken(name):
            number += 1
            name = f"{stem}_{number}"
        if number > 1:
            self._runtime.notify(
                f"The tool {tool} of MCP server {server} is called {name}: its name was taken."
            )
        self._spellings.add(_spelling(name))
        return name

    def _is_taken(self, name: str) -> bool:
        spelling = _spelling(name)
        return spelling in self._spellings or not self._runtime.tools.keys().isdisjoint((name, spelling))

    def _note_shape(self, tool: McpTool) -> None:
        self._new_shapes[tool.name] = tool


def _spelling(name: str) -> str:
    return python_names([name])[name]
