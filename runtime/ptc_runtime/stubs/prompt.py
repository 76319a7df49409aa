"""Fits the tools' declarations into a budget of bytes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ptc_runtime.names import python_names
from ptc_runtime.stubs.declarations import stubs
from ptc_runtime.tools import BUILT_IN

if TYPE_CHECKING:
    from ptc_runtime.tool import Tool

DISCOVERY_TOOLS = ("search_tools", "describe_tools")

_LISTING_HEAD = (
    "# {count} more tools follow; x_{{a, b}} means tools.x_a and tools.x_b. Find one with "
    "tools.search_tools, and print tools.describe_tools for its parameters before you call it."
)


def over_budget(tools: Iterable[Tool], budget_bytes: int) -> bool:
    tools = list(tools)
    return not all(map(_always_declared, tools)) and _size(stubs(tools)) > budget_bytes


def tool_prompt(tools: Iterable[Tool], budget_bytes: int) -> str:
    """Every stub, or past the budget the built-in ones, as many others as fit, and the names of the rest."""
    tools = list(tools)
    whole = stubs(tools)
    others = [tool for tool in tools if not _always_declared(tool)]
    if _size(whole) <= budget_bytes or not others:
        return whole
    spellings = python_names(tool.name for tool in tools)
    declared = [tool for tool in tools if _always_declared(tool)]
    room = budget_bytes - _size(stubs(declared, spellings)) - 1
    listing_room = room
    room -= _size(_listing([spellings[tool.name] for tool in others], listing_room))
    listed = []
    for tool in others:
        cost = _size(stubs([tool])) + 1
        if cost <= room:
            room -= cost
            declared.append(tool)
        else:
            listed.append(spellings[tool.name])
    text = stubs(declared, spellings)
    return f"{text}\n{_listing(listed, budget_bytes - _size(text) - 1)}".strip()


def _listing(names: list[str], room: int) -> str:
    """Names by prefix. The largest groups shrink to a count until it fits, and then go."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.partition("_")[0] + "_" if "_" in name else name, []).append(name)
    lines = {prefix: _group_line(prefix, members) for prefix, members in groups.items()}
    head = _LISTING_HEAD.format(count=len(names))
    excess = _size("\n".join([head, *lines.values()])) - room
    for prefix in sorted(groups, key=lambda prefix: -len(groups[prefix])):
        if excess > 0 and len(groups[prefix]) > 2:
            counted = f"# {prefix}* ({len(groups[prefix])} tools)"
            excess -= _size(lines[prefix]) - _size(counted)
            lines[prefix] = counted
    while excess > 0 and lines:
        excess -= _size(lines.popitem()[1]) + 1
    return "\n".join([head, *lines.values()])


def _group_line(prefix: str, names: list[str]) -> str:
    if len(names) == 1:
        return f"# {names[0]}"
    return f"# {prefix}{{{', '.join(name.removeprefix(prefix) for name in names)}}}"


def _always_declared(tool: Tool) -> bool:
    return tool.name in BUILT_IN or tool.name in DISCOVERY_TOOLS


def _size(text: str) -> int:
    return len(text.encode())
