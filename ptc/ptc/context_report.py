"""What a new session's first request would hold, worked out without a model or a session."""

from typing import Any

from ptc_runtime.agent.loop import AgentLoop
from ptc_runtime.context import context_plugins
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.models.scripted import ScriptedModel
from ptc_runtime.models.wire import encode
from ptc_runtime.runtime import Runtime
from ptc_runtime.settings import Settings


async def first_request(settings: Settings, workspace: str, task: str) -> dict[str, Any]:
    """`parts` describes `messages` and `tools`, which are exactly what would be sent."""
    model = ScriptedModel([""])
    runtime = Runtime(settings, Workspace(workspace), context_plugins(settings), model=model)
    try:
        await runtime.open()
        loop = AgentLoop(runtime)
        await loop.tell(task)
        await loop.prepare_request()
        left_out = [
            {"source": source, "reason": reason}
            for plugin in runtime.plugins
            for source, reason in getattr(plugin, "left_out", list)()
        ]
    finally:
        await runtime.close()
    messages, definitions = loop.conversation.messages, loop.conversation.tools
    parts = [
        {"position": position, "role": message["role"], "source": source, "bytes": len(encode(message))}
        for position, (message, source) in enumerate(zip(messages, loop.conversation.sources, strict=True))
    ]
    parts += [
        {"position": None, "role": "tool", "source": each["function"]["name"], "bytes": len(encode(each))}
        for each in definitions
    ]
    size = len(encode({"messages": messages, "tools": definitions}))
    return {"bytes": size, "parts": parts, "left_out": left_out, "messages": messages, "tools": definitions}
