"""`ptc mcp`: an MCP server on stdin and stdout."""

import argparse
import os
import signal
import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, TextIO

from ptc.cli import options

if TYPE_CHECKING:
    from ptc_runtime.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_settings(parser)


def run(args: argparse.Namespace) -> int:
    requests, replies = _take_standard_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # How clients end a server.
    import anyio

    from ptc.cli.console import Console
    from ptc.mcp_server import McpFront
    from ptc.sandbox import Sandbox
    from ptc_runtime.background import wait_for

    details = options.origin_of(args) | {"title": "MCP server"}
    settings = _without_this_server(options.settings_from(args))
    with Sandbox(workspace=args.workspace, settings=settings, session=True, details=details) as box:
        assert box.runtime.log
        Console().watch(box.runtime)
        wait_for(box.runtime.open())
        wait_for(McpFront(box.runtime).serve(_lines(requests), anyio.wrap_file(replies)))
        box.runtime.log.write({"type": "end", "status": "done"})
    return 0


def _without_this_server(settings: Settings) -> Settings:
    """A client's own config file also lists the command that is now running."""
    from msgspec.structs import replace

    own = sys.argv[1:]

    def is_this(command: object = None, args: object = None, **_: object) -> bool:
        words = [str(word) for word in (command, *args)] if isinstance(args, list) else []
        return words[-len(own) :] == own and any(os.path.basename(word) == "ptc" for word in words)

    servers = {name: entry for name, entry in settings.mcp_servers.items() if not is_this(**entry)}
    return replace(settings, mcp_servers=servers)


def _take_standard_streams() -> tuple[TextIO, TextIO]:
    """Before any plugin is imported: from here on, whatever else is printed goes to stderr."""
    requests = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8", closefd=False)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


async def _lines(stream: TextIO) -> AsyncIterator[str]:
    """The SDK's own reader can't be cancelled, so a signal would wait for the client's next line."""
    from ptc_runtime.background import on_thread

    while line := await on_thread(stream.readline):
        yield line
