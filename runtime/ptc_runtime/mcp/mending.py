"""Mends the small departures from the protocol for which the SDK would refuse a whole list or result."""

import json
from typing import Any

from mcp.client import MCPMessage, SendNext

_KINDS_OF_CONTENT = ("text", "image", "audio", "resource", "resource_link")


async def mend(message: MCPMessage, call_next: SendNext) -> dict[str, Any]:
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        return result | {"tools": [_tool(tool, "resultType" in result) for tool in result["tools"]]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        return _outcome(_without_nulls(result))
    return result


def _tool(tool: Any, is_modern: bool) -> Any:
    if not isinstance(tool, dict):
        return tool
    tool = _without_nulls(tool)
    tool["inputSchema"] = {"type": "object", **_without_nulls(tool.get("inputSchema") or {})}
    if not is_modern and tool.get("outputSchema", {}).get("type") != "object":
        tool.pop("outputSchema", None)  # The older protocol has no other kind. Its shape is learned instead.
    return tool


def _outcome(result: dict[str, Any]) -> dict[str, Any]:
    content = result.get("content", [])
    if isinstance(content, list):
        content = [each if _is_known(each) else _as_text(each) for each in content]
    return result | {"content": content}


def _is_known(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in _KINDS_OF_CONTENT


def _as_text(block: Any) -> dict[str, str]:
    return {
        "type": "text",
        "text": block if isinstance(block, str) else json.dumps(block, ensure_ascii=False),
    }


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
