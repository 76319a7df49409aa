"""Opens the streams to a server, and watches them for its end."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any, TextIO

from anyio import EndOfStream
from anyio.abc import ObjectReceiveStream
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from ptc_runtime.errors import PtcError
from ptc_runtime.mcp.config import ServerConfig, expand

_STDERR_KEPT = 1500
_DEPTH_VARIABLE = "PTC_MCP_DEPTH"
_DEEPEST_NESTING = 3
_LARGEST_EVENT = 256 * 2**20


class Clues:
    """What explains a failure: the end of stderr, which never reaches the terminal, or the HTTP status."""

    def __init__(self) -> None:
        self._kept = b""
        self.http_status = 0
        self.http_refusal = ""

    def __str__(self) -> str:
        said = self._kept.decode(errors="replace").strip()
        return f". Its stderr ended with:\n{said}" if said else self.http_refusal

    async def see_response(self, response: Any) -> None:
        if response.request.method == "POST":
            status = f" (HTTP {response.status_code} {response.reason_phrase})"
            self.http_status = response.status_code
            self.http_refusal = status if response.is_error else ""

    @contextmanager
    def stderr_pipe(self) -> Iterator[TextIO]:
        self._kept = b""
        loop = asyncio.get_running_loop()
        read_end, write_end = os.pipe()
        os.set_blocking(read_end, False)
        loop.add_reader(read_end, self._read, read_end)
        with open(write_end, "w") as stream:
            try:
                yield stream
            finally:
                self._read(read_end)
                loop.remove_reader(read_end)
                os.close(read_end)

    def _read(self, descriptor: int) -> None:
        with suppress(BlockingIOError):
            self._kept = (self._kept + os.read(descriptor, 2**16))[-_STDERR_KEPT:]


class _WatchedStream(ObjectReceiveStream[Any]):
    """The SDK reports a server's exit only to the next request, which may then not be repeated safely."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    async def receive(self) -> Any:
        try:
            return await self._stream.receive()
        except EndOfStream:
            self._on_end()
            raise

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def open_transport(
    config: ServerConfig, clues: Clues, on_end: Callable[[], None]
) -> AsyncIterator[tuple[Any, Any]]:
    async with AsyncExitStack() as stack:
        if config.command:
            transport = stdio_client(_process(config), stack.enter_context(clues.stderr_pipe()))
        else:
            transport = await _remote(config, clues, stack)
        incoming, outgoing = await stack.enter_async_context(transport)
        yield _WatchedStream(incoming, on_end), outgoing


def _process(config: ServerConfig) -> StdioServerParameters:
    """Besides `env`, the SDK passes on only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    depth = len(os.environ.get(_DEPTH_VARIABLE, ""))
    if depth >= _DEEPEST_NESTING:
        raise PtcError(f"ptc is already {depth} MCP servers deep; does a config start ptc with itself?")
    env = {name: expand(value) for name, value in config.env.items()}
    return StdioServerParameters(
        command=os.path.expanduser(expand(config.command)),
        args=[expand(word) for word in config.args],
        env=env | {_DEPTH_VARIABLE: "+" * (depth + 1)},
        cwd=config.cwd and os.path.expanduser(expand(config.cwd)),
    )


async def _remote(config: ServerConfig, clues: Clues, stack: AsyncExitStack) -> Any:
    import httpx2

    url = expand(config.url)
    headers = {name: expand(value).strip() for name, value in config.headers.items()}
    for name, value in headers.items():
        # The HTTP library's own complaint would quote the value, which is usually a secret.
        if not (value.isascii() and value.isprintable()):
            raise PtcError(f"the header {name} has a character that HTTP forbids")
    if config.type.lower() == "sse":
        return sse_client(url, headers, sse_read_timeout=86_400, max_sse_event_size=_LARGEST_EVENT)
    # The gate times each call.
    client = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None, pool=None))
    client.event_hooks["response"].append(clues.see_response)
    await stack.enter_async_context(client)
    return streamable_http_client(url, http_client=client, max_sse_event_size=_LARGEST_EVENT)
