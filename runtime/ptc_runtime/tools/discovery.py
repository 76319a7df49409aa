"""Lets a script find and read the tools that the prompt had no room to declare."""

from typing import TYPE_CHECKING

from ptc_runtime.errors import ToolError
from ptc_runtime.names import python_names
from ptc_runtime.stubs import stubs
from ptc_runtime.stubs.prompt import DISCOVERY_TOOLS
from ptc_runtime.tool import Context, Tool, tool
from ptc_runtime.wording import one_line

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_SUMMARY_LENGTH = 160


class _Catalog:
    """The index of a runtime's tools, rebuilt when they change."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tools: list[Tool] | None = None

    def search(self, query: str, limit: int) -> list[Tool]:
        from ptc_runtime.search.keyword import KeywordIndex

        tools = [tool for tool in self._runtime.tools.values() if tool.name not in DISCOVERY_TOOLS]
        if tools != self._tools:
            documents = [(t.name, " ".join([t.description, *t.parameter_names])) for t in tools]
            self._index, self._tools = KeywordIndex(documents), tools
        return [tools[position] for position, _ in self._index.search(query, limit)]


@tool(read_only=True, serial=True)
def search_tools(ctx: Context, query: str, limit: int = 8) -> list[dict[str, str]]:
    """Find tools by what they do. Gives each one's name and description, best first."""
    spellings = python_names(ctx.runtime.tools)
    return [
        {"name": spellings[found.name], "description": one_line(found.description)[:_SUMMARY_LENGTH]}
        for found in ctx.runtime.state(_Catalog).search(query, max(limit, 0))
    ]


@tool(read_only=True, serial=True)
def describe_tools(ctx: Context, names: list[str] | str) -> str:
    """The full declarations of the named tools."""
    tools = ctx.runtime.tools
    by_spelling = {spelling: tools[name] for name, spelling in python_names(tools).items()} | tools
    chosen = []
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        name = name.removeprefix("tools.")
        if name not in by_spelling:
            close = ", ".join(found["name"] for found in search_tools(ctx, name, 3))
            raise ToolError(f"There is no tool {name!r}." + (close and f" Closest: {close}"), "not_found")
        chosen.append(by_spelling[name])
    notes = [f"# {note}" for found in chosen if (note := getattr(found, "result_note", ""))]
    return "\n".join([stubs(chosen, among=tools), *notes])
