"""What the log notes of a file operation, so that a resume can replay or settle it."""

import os
from typing import TYPE_CHECKING, Any

from ptc_runtime.files.digest import digest

if TYPE_CHECKING:
    from ptc_runtime.call import Call
    from ptc_runtime.files.workspace import Workspace
    from ptc_runtime.tool import Tool

READS = ("read", "fs.read")
KEPT_READS = "reads"


def is_file_tool(tool: Tool) -> bool:
    """A user's tool may have the name of a built-in one."""
    return (
        tool.serial and tool.confined and (tool.name in ("read", "write", "edit") or tool.name[:3] == "fs.")
    )


def label_of(call: Call, log_id: str) -> str:
    """Names a call's changes in the undo journal, which several logs may share. A replay gives the same."""
    return f"{log_id} {call.parent}.{call.ticket}" if call.ticket else f"{log_id} {call.id}"


def is_journalled(call: Call, workspace: Workspace) -> bool:
    """Undo covers the workspace, and not the temp folder or what full access opens up."""
    if workspace.root is None:
        return False
    for key in ("path", "destination"):
        if isinstance(path := call.valid.get(key), str):
            if ".." in path:
                path = os.path.normpath(os.path.join(workspace.root, path))
            if workspace.relative(path)[:1] != "/":
                return True
    return False


def target_state(call: Call, workspace: Workspace) -> list[int]:
    """The inode and size of what the call would change, or nothing if that is not there."""
    path = call.valid.get("destination") or call.valid["path"]
    try:
        info = workspace.stat(path, follow=call.name in ("fs.write_at", "edit"))
    except OSError:
        return []
    return [info.st_ino, info.st_size]


def content_bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else value.encode("utf-8", "surrogatepass")


def content_digest(value: Any) -> str:
    return digest(content_bytes(value))
