"""One request and its response, through the `openai` client.

Bodies go in and come out as plain JSON. The client's typed layer would walk the whole conversation on
every request, and would hide fields that only some providers have.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import aclosing
from urllib.parse import parse_qsl

import httpx2
import openai

from ptc_runtime import settings
from ptc_runtime.models.assembly import Assembly
from ptc_runtime.models.base import Message, ModelError, OnDelta, Reply
from ptc_runtime.models.endpoint import Endpoint
from ptc_runtime.models.failures import PassingFailure, embedded_failure, quotable, refusal, wrong_url

CONNECT_TIMEOUT = 10.0
_ABORTED = ("error", "abort", "insufficient_system_resource", "network_error")


class Connection:
    def __init__(self, endpoint: Endpoint, options: settings.Model) -> None:
        self.slots = asyncio.Semaphore(options.concurrency)
        self._endpoint = endpoint
        self._timeout = options.timeout
        self._has_answered = False
        base_url, _, query = endpoint.base_url.partition("?")
        self._client = openai.AsyncOpenAI(
            api_key=endpoint.key or "none",
            base_url=base_url,
            default_query=dict(parse_qsl(query)),
            max_retries=0,
            timeout=httpx2.Timeout(options.timeout, connect=min(options.timeout, CONNECT_TIMEOUT)),
            # A proxy from the environment could not reach this machine's own server.
            http_client=openai.DefaultAsyncHttpxClient(trust_env=not endpoint.is_loopback),
        )

    async def close(self) -> None:
        await self._client.close()

    async def send(self, body: bytes, history: Sequence[Message], on_delta: OnDelta | None) -> Reply:
        assembly = Assembly(on_delta)
        try:
            response = await self._client.post(
                "/chat/completions", cast_to=httpx2.Response, content=body, stream=True
            )
            assert isinstance(response, httpx2.Response)
            self._has_answered = True
            async with aclosing(response):
                await self._read(response, assembly)
        except openai.APIStatusError as error:
            self._has_answered = True
            raise refusal(self._endpoint, error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            # After the finish only the usage can be missing, and that is no reason to pay again.
            if not assembly.finish_reason:
                raise self._transport_failure(error) from None
        if assembly.finish_reason in _ABORTED:
            raise PassingFailure(f"{self._endpoint.shown_url} gave up its reply ({assembly.finish_reason})")
        if assembly.finish_reason == "content_filter":
            raise ModelError(f"The content filter at {self._endpoint.shown_url} stopped the reply")
        return assembly.reply(history, len(body))

    async def _read(self, response: httpx2.Response, assembly: Assembly) -> None:
        content_type = response.headers.get("content-type", "")
        if "html" in content_type:
            raise ModelError(f"{wrong_url(self._endpoint)} (it answered with a web page)")
        if "event-stream" not in content_type:
            content = await response.aread()
            if not content.lstrip().startswith((b"data:", b":")):
                if "choices" not in self._add(content, assembly):
                    raise ModelError(f"{wrong_url(self._endpoint)} (its answer has no choices)")
                return
            response.headers["content-type"] = "text/event-stream"
        done = False
        async for event in httpx2.EventSource(response, max_event_size=None):
            done = done or event.data.startswith("[DONE]")
            if event.data.strip() and not done:
                self._add(event.data, assembly)
        if not done and not assembly.finish_reason:
            raise PassingFailure(f"The stream from {self._endpoint.shown_url} ended before the reply did")

    def _add(self, text: str | bytes, assembly: Assembly) -> Message:
        try:
            chunk: Message = json.loads(text)
            if chunk.get("error") or chunk.get("object") == "error":
                raise embedded_failure(self._endpoint, chunk.get("error") or chunk)
            assembly.add_chunk(chunk)
        except ValueError, TypeError, AttributeError, RecursionError:
            sample = quotable(
                text if isinstance(text, str) else text.decode(errors="replace"), self._endpoint
            )
            raise PassingFailure(
                f"{self._endpoint.shown_url} sent something that is no chat completion: {sample!r}",
                most_retries=2,
            ) from None
        return chunk

    def _transport_failure(self, error: Exception) -> PassingFailure:
        url = self._endpoint.shown_url
        cause = (error.__cause__ or error) if isinstance(error, openai.APIConnectionError) else error
        detail = quotable(str(cause), self._endpoint) or type(cause).__name__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            # A server that has never answered is far more often a wrong URL than an outage.
            return PassingFailure(
                f"Cannot connect to {url}; check the base URL and that the server is running ({detail})",
                most_retries=None if self._has_answered else 1,
            )
        if isinstance(cause, httpx2.TimeoutException):
            return PassingFailure(f"{url} was silent for {self._timeout:g} s (model.timeout)")
        return PassingFailure(f"The connection to {url} broke ({detail})")
