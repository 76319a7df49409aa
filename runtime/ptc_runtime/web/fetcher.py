"""GET requests in which every hop is approved, resolved once, checked, and made to that very address."""

import asyncio
import re
import socket
import time
from collections.abc import Awaitable, Callable
from functools import cache
from ipaddress import ip_address
from typing import Any, NamedTuple

import httpx2

from ptc_runtime.errors import ToolError
from ptc_runtime.settings import Web
from ptc_runtime.web.addresses import as_address, is_listed, is_public

MAX_BYTES = 5_000_000
MAX_REDIRECTS = 5
MAX_URL_CHARACTERS = 8000
TIMEOUT = 30
CONNECT_TIMEOUT = 8
_HOST = re.compile(r"[a-z\d._:-]+")


class Download(NamedTuple):
    url: str
    status: int
    media_type: str
    charset: str | None
    body: bytes
    truncated: bool


class _Target(NamedTuple):
    url: httpx2.URL
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, base: _Target | None = None) -> _Target:
        if len(text) > MAX_URL_CHARACTERS:
            raise ToolError(f"A URL may have at most {MAX_URL_CHARACTERS:,} characters", "limit")
        try:
            url = httpx2.URL(text.strip()) if base is None else base.url.join(text)
            host = url.raw_host.decode("ascii").lower().removesuffix(".")
        except (httpx2.InvalidURL, ValueError) as error:
            raise ToolError(f"{text[:200]!r} is not a URL: {error}", "bad_arguments") from error
        port = url.port if url.port is not None else 443 if url.scheme == "https" else 80
        if url.scheme not in ("http", "https") or not _HOST.fullmatch(host) or not 0 < port < 65536:
            raise ToolError(f"{text[:200]!r} is not an http:// or https:// URL", "bad_arguments")
        return cls(url, host, port)


class Fetcher:
    def __init__(self, settings: Web, confirm: Callable[[str], Awaitable[bool]]) -> None:
        self._settings = settings
        self._confirm = confirm
        self._asking = asyncio.Lock()
        self._answers: dict[str, bool] = {}

    def forget_refusals(self) -> None:
        self._answers = {host: True for host, allowed in self._answers.items() if allowed}

    async def get(self, url: str, configured: bool = False, params: dict[str, str] | None = None) -> Download:
        """`configured` is for a URL that the user set: its own host and port need no further leave."""
        target = _Target.parse(url)
        if params:
            target = target._replace(url=target.url.copy_merge_params(params))
        trusted = target[1:] if configured else None
        time_left: float = TIMEOUT
        for _ in range(MAX_REDIRECTS + 1):
            exempt = target[1:] == trusted or is_listed(
                target.host, target.port, self._settings.allow_private
            )
            if not exempt:
                await self._approve(target)
            started = time.monotonic()
            try:
                async with asyncio.timeout(time_left):
                    addresses = await _resolve(target)
                    if not exempt:
                        self._refuse_private(target, addresses)
                    outcome = await _request_any(target, addresses)
            except TimeoutError, httpx2.TimeoutException:
                raise ToolError(f"{target.host} did not answer in time", "timeout") from None
            except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
                raise ToolError(
                    f"{target.host} could not be fetched: {error or type(error).__name__}"
                ) from error
            if isinstance(outcome, Download):
                return outcome
            time_left -= time.monotonic() - started
            target = _Target.parse(outcome, target)
        raise ToolError(f"The URL redirects more than {MAX_REDIRECTS} times", "limit")

    async def _approve(self, target: _Target) -> None:
        """This comes before the look-up, since a name sent to DNS can itself carry data out."""
        host = target.host
        if as_address(host):
            self._refuse_private(target, [host])
        if self._answers.get(host) or is_listed(host, target.port, self._settings.allow_hosts):
            return
        async with self._asking:
            if host not in self._answers:
                question = (
                    f"Allow web requests to {host} for this session? The first is {str(target.url)[:500]}"
                )
                answer = await self._confirm(question)
                self._answers[host] = answer
            if not self._answers[host]:
                raise ToolError(
                    f"The user has not allowed {host}. They can add it to web.allow_hosts.", "denied"
                )

    def _refuse_private(self, target: _Target, addresses: list[str]) -> None:
        for address in addresses:
            if not (
                is_public(ip_address(address))
                or is_listed(address, target.port, self._settings.allow_private)
            ):
                raise ToolError(
                    f"{target.host} is a private address. The user can add it to web.allow_private.", "denied"
                )


async def _resolve(target: _Target) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def _request_any(target: _Target, addresses: list[str]) -> Download | str:
    for address in addresses[:-1]:
        try:
            return await _request(target, address)
        except httpx2.ConnectError, httpx2.ConnectTimeout:
            continue
    return await _request(target, addresses[-1])


async def _request(target: _Target, address: str) -> Download | str:
    """The download, or where it redirects to. A bare transport has no cookies, proxies or `.netrc`."""
    request = httpx2.Request(
        "GET",
        target.url.copy_with(host=address),
        headers={
            "Host": target.url.netloc.decode("ascii"),
            "User-Agent": "ptc",
            "Accept": "*/*",
            "Accept-Encoding": "gzip",
        },
        extensions={"sni_hostname": target.host, "timeout": {"connect": CONNECT_TIMEOUT}},
    )
    async with httpx2.AsyncHTTPTransport(verify=_tls_context()) as transport:
        response = await transport.handle_async_request(request)
        try:
            if response.has_redirect_location:
                return response.headers["location"]
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BYTES:
                    break
        finally:
            await response.aclose()
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    truncated = len(body) > MAX_BYTES
    return Download(
        str(target.url),
        response.status_code,
        media_type,
        response.charset_encoding,
        bytes(body[:MAX_BYTES]),
        truncated,
    )


@cache
def _tls_context() -> Any:
    return httpx2.create_ssl_context()
