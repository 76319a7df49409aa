"""Serves a runtime's tools over MCP: `run_code`, or each tool natively, as the preset says."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ToolsListChanged
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from ptc_runtime.agent.presentation import Presentation
from ptc_runtime.news import News
from ptc_runtime.plugin_loader import load_plugin

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime
    from ptc_runtime.sessions.log import Event

# Some clients cut a long description, so the way to the rest comes before the stubs.
_IF_CUT = "If this text is cut short, use tools.search_tools(query) and tools.describe_tools(names)."


class McpFront:
    """The runtime must be open and keep a log."""

    def __init__(self, runtime: Runtime) -> None:
        assert runtime.log
        self._runtime = runtime
        self._presentation = Presentation(runtime)
        self._script_guide = ""
        if self._presentation.uses_scripts:
            for finder in load_plugin("ptc_runtime.tools.discovery").tools:
                runtime.add_tool(finder)
            self._script_guide = f"\n{_IF_CUT}\n{self._presentation.prompt()}"
        self._announced = self._presentation.offered
        self._failed_runs: set[int] = set()
        self._changes = InMemorySubscriptionBus()
        runtime.log.listeners.append(self._on_event)

    async def serve(self, stdin: Any, stdout: Any) -> None:
        """Until the client closes `stdin`."""
        server = Server(
            "ptc",
            version=version("ptc"),
            instructions=f"The tools work in {self._runtime.workspace.root}.",
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._changes),
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server(stdin, stdout) as (incoming, outgoing):
            await server.run(incoming, outgoing, options)

    async def _list_tools(self, context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool.description + (self._script_guide if name == "run_code" else ""),
                    input_schema=tool.parameters,
                    annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
                )
                for name, tool in self._presentation.offered.items()
            ]
        )

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = self._presentation.admit(params.name, params.arguments)
        texts = await self._presentation.answer([call]) + await self._runtime.state(News).take()
        failed = not call.ok or call.id in self._failed_runs
        self._failed_runs.discard(call.id)
        await self._announce_changes(context)
        return types.CallToolResult(content=[types.TextContent(text=text) for text in texts], is_error=failed)

    async def _announce_changes(self, context: ServerRequestContext[Any]) -> None:
        offered = self._presentation.offered
        if offered == self._announced:
            return
        self._announced = offered
        if context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
            await context.session.send_tool_list_changed()
        else:
            await self._changes.publish(ToolsListChanged())

    def _on_event(self, event: Event) -> None:
        if event["type"] == "run_end" and event["error"]:
            self._failed_runs.add(event["id"])
