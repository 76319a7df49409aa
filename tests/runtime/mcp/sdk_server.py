"""A server on the official SDK. Its arguments are a transport and a port; with none it uses stdio."""

import sys

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("sdk", log_level="ERROR")


class Node(BaseModel):
    label: str
    children: list[Node] = []


@server.tool()
def mirror(node: Node) -> Node:
    return Node(label=node.label, children=[mirror(child) for child in reversed(node.children)])


@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers[name]


@server.tool(structured_output=False)
def repeat(text: str, times: int) -> str:
    return text * times


@server.tool()
async def grow(ctx: Context) -> None:
    server.add_tool(lambda: "here", name="grown", structured_output=False)
    await ctx.notify_tools_changed()


@server.tool()
async def sprout(ctx: Context) -> None:
    server.add_tool(lambda: "here", name="sprouted", structured_output=False)
    await ctx.session.send_tool_list_changed()


if len(sys.argv) > 1:
    server.run(sys.argv[1], port=int(sys.argv[2]))
else:
    server.run()
