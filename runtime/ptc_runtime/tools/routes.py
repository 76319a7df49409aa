"""The hidden tools behind a script's `open()` and `os`.

Each takes a path and holds no handle, so a call means the same when a session is resumed.
"""

import errno
import os
from collections.abc import Callable
from typing import Any

from ptc_runtime.tool import Context, Tool, tool
from ptc_runtime.tools.codecs import codec_step as codec_step  # loaded with the other routes

MAX_READ = 16 << 20


def _route(name: str, of: str) -> Callable[[Callable[..., Any]], Tool]:
    return tool(name=f"fs.{name}", route_of=of, read_only=of != "write", serial=True, confined=True)


@_route("temp", of="")
def temp_folder(ctx: Context) -> str:
    return ctx.runtime.workspace.temp


@_route("grouping", of="")
def announce_grouping(ctx: Context, path: str) -> None:
    ctx.runtime.notify(
        f"Commits to {path} come too fast to save each, so they are saved in groups. If a run is killed, "
        "as by a timeout, its latest commits may be missing. Use fewer, larger transactions."
    )


@_route("read", of="read")
def read_range(ctx: Context, path: str, offset: int, size: int) -> bytes:
    if offset < 0 or not 0 <= size <= MAX_READ:
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), path)
    return ctx.runtime.workspace.read_bytes(path, offset, size)


@_route("stat", of="read")
def status(ctx: Context, path: str, follow: bool = True) -> list[int] | None:
    """None for a missing file: asking whether one exists is no failure."""
    try:
        found = ctx.runtime.workspace.stat(path, follow)
    except FileNotFoundError:
        return None
    return [*found[:7], found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns]


@_route("list", of="read")
def list_folder(ctx: Context, path: str) -> dict[str, str]:
    return dict(ctx.runtime.workspace.scandir(path))


@_route("readlink", of="read")
def read_link(ctx: Context, path: str) -> str:
    return ctx.runtime.workspace.readlink(path)


@_route("open", of="write")
def open_for_writing(
    ctx: Context, path: str, mode: int = 0o666, create: bool = True, exclusive: bool = False
) -> int:
    """Fails as opening the file would, and returns its size. Truncating waits for the new content."""
    workspace = ctx.runtime.workspace
    if not create:
        workspace.stat(path)
    elif path.endswith("/"):
        workspace.stat(os.path.join(os.path.dirname(path.rstrip("/")), "."))
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    workspace.create(path, mode, exclusive)
    return 0 if exclusive else workspace.stat(path).st_size


@_route("write", of="write")
def replace_content(ctx: Context, path: str, data: bytes) -> None:
    ctx.runtime.workspace.write_bytes(path, data)


@_route("write_at", of="write")
def write_range(ctx: Context, path: str, offset: int | None, data: bytes) -> int:
    """Appends if `offset` is None. Returns where the data ends."""
    workspace = ctx.runtime.workspace
    workspace.write_at(path, offset, data)
    return workspace.stat(path).st_size if offset is None else offset + len(data)


@_route("truncate", of="write")
def truncate(ctx: Context, path: str, size: int) -> None:
    ctx.runtime.workspace.truncate(path, size)


@_route("mkdir", of="write")
def make_folder(ctx: Context, path: str, mode: int = 0o777) -> None:
    ctx.runtime.workspace.mkdir(path.rstrip("/") or path, mode)


@_route("rmdir", of="write")
def remove_folder(ctx: Context, path: str) -> None:
    ctx.runtime.workspace.rmdir(path)


@_route("unlink", of="write")
def unlink(ctx: Context, path: str) -> None:
    ctx.runtime.workspace.unlink(path)


@_route("rename", of="write")
def rename(ctx: Context, path: str, destination: str) -> None:
    ctx.runtime.workspace.rename(path, destination)


@_route("symlink", of="write")
def symlink(ctx: Context, path: str, target: str) -> None:
    ctx.runtime.workspace.symlink(target, path)


@_route("link", of="write")
def hard_link(ctx: Context, path: str, destination: str) -> None:
    ctx.runtime.workspace.link(path, destination)


@_route("chmod", of="write")
def change_mode(ctx: Context, path: str, mode: int) -> None:
    ctx.runtime.workspace.chmod(path, mode)


@_route("utime", of="write")
def change_times(ctx: Context, path: str, atime_ns: int, mtime_ns: int) -> None:
    ctx.runtime.workspace.utime(path, atime_ns, mtime_ns)
