"""Says why a request failed, and whether another try can help."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ptc_runtime.models.base import ContextOverflow, ModelError
from ptc_runtime.models.endpoint import Endpoint
from ptc_runtime.wording import one_line

_OVERFLOW = re.compile(
    r"context.(length|window|size|limit)|maximum context|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum (model|prompt) length|exceeds the maximum number of tokens|range of input length|token limit",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit|funds)|exceeded your current quota|credit balance"
    r"|billing.hard.limit",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"model.{0,200}(not.found|not.exist)|(unknown|invalid|no such|not a valid).model", re.IGNORECASE
)
_ROLE_ORDER = re.compile(
    r"roles must alternate|successive user|unexpected role .{1,3}user.{1,3} after", re.IGNORECASE
)


class PassingFailure(ModelError):
    """Another try may work. `wait` is the server's requested pause; `most_retries` caps the setting."""

    def __init__(self, message: str, wait: float | None = None, most_retries: int | None = None) -> None:
        super().__init__(message)
        self.wait = wait
        self.most_retries = most_retries


class StreamOptionsRefused(ModelError):
    """An older server does not know `stream_options`."""


class RoleOrderRefused(ModelError):
    """The model's chat template takes one user message a turn, as Mistral's and Gemma's do."""


def quotable(text: str, endpoint: Endpoint) -> str:
    """Servers echo keys and send whole HTML pages."""
    if endpoint.key:
        # A local server's stand-in key can be as short as "x", which is part of ordinary words.
        key = re.escape(endpoint.key)
        text = re.sub(key if len(endpoint.key) >= 8 else rf"\b{key}\b", "[key]", text)
    text = one_line(text[:2000])
    return text if len(text) <= 300 else f"{text[:300]}…"


def refusal(endpoint: Endpoint, status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    url = endpoint.shown_url
    whole = (body if isinstance(body, str) else json.dumps(body))[:4000]
    said = f"(HTTP {status}: {quotable(_explanation(body), endpoint) or 'no explanation'})"
    wait = _requested_wait(headers)
    if status == 401 and not endpoint.key:
        return ModelError(f"{url} needs an API key: set {endpoint.key_variable or 'api_key_env'} {said}")
    if status == 401:
        return ModelError(f"{url} refused the API key in {endpoint.key_variable} {said}")
    if status == 402 or (_QUOTA.search(whole) and wait is None):
        return ModelError(f"The account's quota at {url} is used up {said}")
    if status == 429:
        return PassingFailure(f"{url} is limiting the rate of requests {said}", wait)
    if status == 413 or _OVERFLOW.search(whole):
        return ContextOverflow(f"The conversation is too long for {endpoint.model} {said}")
    if _ROLE_ORDER.search(whole):
        return RoleOrderRefused(f"{url} rejected the order of the messages {said}")
    if _UNKNOWN_MODEL.search(whole):
        return ModelError(f"{url} has no model named {endpoint.model!r} {said}")
    if status == 403:
        return ModelError(f"{url} denies this key access to {endpoint.model!r} {said}")
    if status in (404, 405, 501) or status < 400:
        return ModelError(f"{wrong_url(endpoint)} {said}")
    if status in (408, 409) or status >= 500:
        return PassingFailure(f"The server at {url} failed {said}", wait)
    if "array_above_max_length" in whole and "'tools'" in whole:
        return ModelError(f"{url} takes fewer tools; use --preset ptc, or a server's includeTools {said}")
    kind = StreamOptionsRefused if "stream_options" in whole else ModelError
    return kind(f"{url} rejected the request {said}")


def embedded_failure(endpoint: Endpoint, error: Any) -> ModelError:
    """An error in the body or the stream of a response that began with 200."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return refusal(endpoint, int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 500, error, {})


def wrong_url(endpoint: Endpoint) -> str:
    return (
        f"{endpoint.shown_url} is no chat-completions endpoint; check the base URL, which often ends in /v1"
    )


def _explanation(body: Any) -> str:
    if isinstance(body, list) and body:
        return _explanation(body[0])
    if isinstance(body, dict):
        for field in ("error", "message", "detail", "msg"):
            if body.get(field):
                return _explanation(body[field])
    return str(body or "")


def _requested_wait(headers: Mapping[str, str]) -> float | None:
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
