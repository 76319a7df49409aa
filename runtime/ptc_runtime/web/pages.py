"""Turns a download into text that a model can read."""

import asyncio
import contextlib
import re
import sys
from asyncio.subprocess import PIPE

import webencodings

from ptc_runtime.errors import ToolError
from ptc_runtime.web.fetcher import Download

CONVERSION_TIMEOUT = 30
_TEXTUAL = re.compile(r"^text/|[/+](json|ndjson|x-ndjson|xml|yaml|x-yaml|toml|javascript|csv|x-sh)$")
_HTML = ("text/html", "application/xhtml+xml")


async def page_text(download: Download, raw: bool, converters: asyncio.Semaphore) -> str:
    if download.media_type in _HTML and not raw:
        async with converters:
            return await _markdown(download)
    text: str = webencodings.decode(download.body, webencodings.lookup(download.charset or "") or "utf-8")[0]
    unlabelled = download.media_type in ("", "application/octet-stream") and not re.search(
        "[\0\ufffd]", text[:4096]
    )
    if not (unlabelled or download.media_type in _HTML or _TEXTUAL.search(download.media_type)):
        raise ToolError(f"{download.url} is {download.media_type or 'binary'}, not text")
    return text


async def _markdown(download: Download) -> str:
    """Some malformed pages take minutes to parse, and only a process can be stopped."""
    charset = re.sub(r"[^\w:.-]", "", download.charset or "", flags=re.ASCII)
    # -P keeps the current folder, which an agent may write to, off the import path.
    command = [sys.executable, "-P", "-m", "ptc_runtime.web.to_markdown", download.url, charset]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd="/")
    try:
        async with asyncio.timeout(CONVERSION_TIMEOUT):
            text, errors = await process.communicate(download.body)
    except TimeoutError:
        raise ToolError(f"{download.url} takes too long to convert. Pass raw=True.", "timeout") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise ToolError(f"{download.url} could not be converted ({cause}). Pass raw=True.")
    return text.decode()
