"""Serves a scripted model over loopback HTTP, as an OpenAI-compatible endpoint."""

import asyncio
import json
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

from ptc_runtime.models.base import ContextOverflow, Message, Model, Reply
from ptc_runtime.models.wire import encode


class Response(NamedTuple):
    """What `intercept` can answer in the model's place.

    A dict is sent as JSON, a list as server-sent events (end it with "[DONE]"), and a string as it is.
    With `broken`, the connection drops before the body is whole.
    """

    status: int = 200
    body: Message | list[Message | str] | str = ""
    headers: Mapping[str, str] = {}
    broken: bool = False


Intercept = Callable[[Message], Response | int | None]


class ScriptedServer:
    """`intercept(body)` sees each request first, on its own thread, and may return a status or a Response.

    `requests` holds every request's body, and `headers` its headers with lower-case names.
    """

    def __init__(self, model: Model, intercept: Intercept | None = None) -> None:
        self.model = model
        self.intercept = intercept
        self.requests: list[Message] = []
        self.headers: list[dict[str, str]] = []

    def __enter__(self) -> Self:
        self._listener = _Listener(self)
        self.base_url = f"http://127.0.0.1:{self._listener.server_address[1]}/v1"
        self._thread = threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()
        self._thread.join()

    def respond(self, path: str, headers: dict[str, str], body: Message) -> Response:
        if path.partition("?")[0] != "/v1/chat/completions":
            return _failure(404, "Not Found")
        self.requests.append(body)
        self.headers.append(headers)
        try:
            intercepted = self.intercept(body) if self.intercept else None
            if isinstance(intercepted, int):
                return _failure(intercepted, "scripted failure")
            if intercepted is not None:
                return intercepted
            reply = asyncio.run(self.model.complete(body["messages"], body.get("tools", [])))
        except ContextOverflow as error:
            return _failure(400, str(error), code="context_length_exceeded")
        except Exception as error:
            # 400 is not retried, so a fault in the test's script shows at once.
            return _failure(400, f"{type(error).__name__}: {error}")
        envelope = {"id": "scripted", "created": 0, "model": body.get("model")}
        if body.get("stream"):
            chunks = ({**envelope, "object": "chat.completion.chunk", **part} for part in _chunks(reply))
            return Response(body=[*chunks, "[DONE]"])
        choice = {"index": 0, "message": reply.message, "finish_reason": reply.finish_reason}
        return Response(body={**envelope, "object": "chat.completion", "choices": [choice], **_usage(reply)})


def _failure(status: int, message: str, code: str | None = None) -> Response:
    return Response(status, {"error": {"message": message, "code": code}})


def _usage(reply: Reply) -> Message:
    return {
        "usage": {
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "total_tokens": reply.usage.total_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        }
    }


def _chunks(reply: Reply) -> Iterator[Message]:
    fields = dict(reply.message)
    content, calls = fields.pop("content"), fields.pop("tool_calls", ())
    deltas = [fields, *({"content": half} for half in _halves(content) if half)]
    for index, call in enumerate(calls):
        head, tail = _halves(call["function"]["arguments"])
        first = {**call, "index": index, "function": {**call["function"], "arguments": head}}
        deltas += [
            {"tool_calls": [first]},
            {"tool_calls": [{"index": index, "function": {"arguments": tail}}]},
        ]
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish_reason}]}
    yield {"choices": [], **_usage(reply)}


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]


def _content(response: Response) -> tuple[str, bytes]:
    if isinstance(response.body, str):
        return "text/plain", response.body.encode()
    if isinstance(response.body, dict):
        return "application/json", encode(response.body)
    events = (event.encode() if isinstance(event, str) else encode(event) for event in response.body)
    return "text/event-stream", b"".join(b"data: %s\n\n" % event for event in events)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner: ScriptedServer) -> None:
        self.owner = owner
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def server_close(self) -> None:
        super().server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.owner.respond(self.path, headers, json.loads(body))
        content_type, content = _content(response)
        self.send_response(response.status)
        length = len(content) + response.broken
        for name, value in {
            "Content-Type": content_type,
            "Content-Length": length,
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
        self.close_connection |= response.broken

    def log_message(self, format: str, *args: Any) -> None:
        """Tests have no use for an access log."""
