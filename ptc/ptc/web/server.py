"""Puts the API, the pages and the guard together, and serves them on loopback."""

import errno
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles

from ptc.web.api import json_response, router
from ptc.web.assets import STATIC, joined_script, joined_styles
from ptc.web.guard import Guard
from ptc.web.hub import Hub
from ptc.web.launch import Launch
from ptc.web.live import Conflict
from ptc_runtime.errors import PtcError

API_VERSION = "1"
_SHUTDOWN_SECONDS = 5


class WebServer(uvicorn.Server):
    """It listens from the moment it is made, so `url` works at once. Port 0 takes any free one."""

    def __init__(self, launch: Launch, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            cause = "is in use" if error.errno == errno.EADDRINUSE else f"can't be used ({error.strerror})"
            raise PtcError(f"Port {port} {cause}. Choose another with --port.") from None
        port = self._socket.getsockname()[1]
        self.token = secrets.token_urlsafe(32)
        self.url = f"http://127.0.0.1:{port}/?token={self.token}"
        self.hub = Hub(launch)
        config = uvicorn.Config(
            Guard(build_app(self.hub), port, self.token),
            loop="asyncio",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)

    def serve_until_stopped(self) -> None:
        self.run([self._socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.hub.is_stopping = True  # which ends the streams that would be waited for
        await super().shutdown(sockets)


def build_app(hub: Hub) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await hub.close()

    app = FastAPI(
        title="ptc web",
        version=API_VERSION,
        description="Send the token that `ptc web` printed as `Authorization: Bearer TOKEN`.",
        docs_url=None,  # Both documentation pages load their scripts from other hosts.
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((PtcError, OSError, RequestValidationError), _explain),
    )
    app.state.hub = hub
    app.include_router(router)
    app.add_route("/app.js", lambda _: Response(joined_script("app/main.js"), media_type="text/javascript"))
    app.add_route("/app.css", lambda _: Response(joined_styles("app"), media_type="text/css"))
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    plain_document = app.openapi

    def document() -> dict[str, Any]:
        made = plain_document()
        made["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return made | {"security": [{"token": []}]}

    app.openapi = document  # type: ignore[method-assign]
    return app


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10])
        return json_response({"detail": "; ".join(faults)}, 422)
    status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, PtcError) else 500
    return json_response({"detail": str(error)}, status)
