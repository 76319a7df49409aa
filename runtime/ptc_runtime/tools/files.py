"""The file tools: read, write and edit."""

from typing import Any, TypedDict

from ptc_runtime.errors import ToolError
from ptc_runtime.files import text as texts
from ptc_runtime.files.replace import replace_text
from ptc_runtime.tool import Context, tool

_PAGE_LINES = 2000
_PAGE_BYTES = 24_000
_BYTES_SHOWN = 256


class Written(TypedDict):
    path: str
    bytes: int


class Edited(TypedDict):
    path: str
    replacements: int


def _show_page(value: str | bytes, args: dict[str, Any]) -> str:
    if isinstance(value, bytes):
        return f"{len(value)} bytes, starting with {value[:_BYTES_SHOWN].hex(' ')}"
    first = int(args.get("offset") or 1)
    lines = texts.lines_of(value)
    if not lines:
        return "(empty file)" if first == 1 else f"(the file ends before line {first})"
    page: list[str] = []
    room = _PAGE_BYTES
    for number, line in enumerate(lines[:_PAGE_LINES], first):
        shown = f"{number}\t" + line.rstrip("\r\n")
        room -= len(shown.encode(errors="replace")) + 1
        if room < 0 and page:
            break
        page.append(shown)
    if left := len(lines) - len(page):
        page.append(f"({left} more lines; go on with offset={first + len(page)})")
    return "\n".join(page)


@tool(read_only=True, serial=True, confined=True, render=_show_page)
def read(
    ctx: Context, path: str, offset: int | None = None, limit: int | None = None, encoding: str | None = None
) -> str | bytes:
    """A file's text, or `limit` lines from line `offset` (1-based). encoding="binary" gives bytes."""
    if (offset or 0) < 0 or (limit or 0) < 0:
        raise ToolError("offset and limit can't be negative; the first line is 1", "bad_arguments")
    skip = offset - 1 if offset else 0
    if encoding == texts.BINARY:
        if skip or limit is not None:
            raise ToolError("offset and limit count lines, which a binary read doesn't have", "bad_arguments")
        return ctx.runtime.workspace.read_bytes(path)
    text = texts.text_of_file(ctx.runtime.workspace.read_bytes(path), encoding, path)
    if not skip and limit is None:
        return text
    return "".join(texts.lines_of(text)[skip:][:limit])


@tool(serial=True, confined=True, render=lambda done, _: f"Wrote {done['bytes']} bytes to {done['path']}")
def write(ctx: Context, path: str, content: bytes | str, encoding: str | None = None) -> Written:
    """Create or replace a file, making its folders. A script may give bytes."""
    workspace = ctx.runtime.workspace
    if isinstance(content, bytes):
        data = content
    elif encoding:
        data = texts.encode(content, encoding)
    else:
        data = texts.encode_like(workspace.first_bytes(path), content, None)
    workspace.write_bytes(path, data, parents=True)
    return {"path": workspace.relative(path), "bytes": len(data)}


@tool(serial=True, confined=True, render=lambda done, _: f"Replaced {done['replacements']} in {done['path']}")
def edit(
    ctx: Context, path: str, old: str, new: str, replace_all: bool = False, encoding: str | None = None
) -> Edited:
    """Replace the exact text `old`, which must occur once unless `replace_all`."""
    if not old:
        raise ToolError("`old` is empty. To create or replace a whole file, use write.", "bad_arguments")
    workspace = ctx.runtime.workspace
    data = workspace.read_bytes(path)
    text = texts.text_of_file(data, encoding, path)
    if texts.encode_like(data, text, encoding) != data:
        raise ToolError(f"Saving {path} in this `encoding` would alter bytes outside the edit. Use write.")
    edited, count = replace_text(text, old, new)
    if count == 0:
        raise ToolError(f"`old` does not occur in {path}. It must match exactly, spaces included.")
    if count > 1 and not replace_all:
        raise ToolError(f"`old` occurs {count} times in {path}. Add text around it, or set replace_all.")
    workspace.write_bytes(path, texts.encode_like(data, edited, encoding))
    return {"path": workspace.relative(path), "replacements": count}
