"""Lets in only the holder of the token, and only from the server's own pages or from no page at all."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 2_000_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = "Open the address that `ptc web` printed, with its token. The token is new at each start."


class Guard:
    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self._cookie = f"ptc_token_{port}"  # Browsers share one host's cookies between its ports.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        refusal = self._refusal(request)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not refusal and self._is_token(request.query_params.get("token", "")):
                    headers["Set-Cookie"] = f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Strict"
            await send(message)

        return await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if host not in self._hosts:
            return _refuse(request, 403, "The Host header names another server.")
        is_from_elsewhere = headers.get("sec-fetch-site") in ("same-site", "cross-site")
        is_link = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (is_from_elsewhere and not is_link):
            return _refuse(request, 403, "The request comes from another site.")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = [request.query_params.get("token", ""), request.cookies.get(self._cookie, "")]
        if not any(map(self._is_token, [*offered, bearer if scheme.lower() == "bearer" else ""])):
            return _refuse(request, 401, _NO_TOKEN)
        if "transfer-encoding" in headers:
            return _refuse(request, 411, "Send the body with a Content-Length.")
        if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return _refuse(request, 413, f"A request may have {MOST_BODY_BYTES:,} bytes.")
        return None

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode("utf-8", "replace"), self._token.encode())


def _refuse(request: HTTPConnection, status: int, reason: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    if request.scope["path"] == "/":
        return PlainTextResponse(reason, status, headers)
    return JSONResponse({"detail": reason}, status, headers)
