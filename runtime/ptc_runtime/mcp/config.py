"""One entry of `mcpServers`, in the spelling that other MCP clients use."""

import os
import re
from typing import Annotated, Any

import msgspec

from ptc_runtime.errors import PtcError

_Seconds = Annotated[float, msgspec.Meta(gt=0)]
_Word = str | bool | int | float
_SHORTEST_SECRET = 8
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class ServerConfig(msgspec.Struct, kw_only=True, rename="camel"):
    """Keys that only other clients know are ignored, so that one file serves them all."""

    type: str = ""
    command: str = ""
    args: list[_Word] = []
    env: dict[str, _Word] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, _Word] = {}
    disabled: bool = False
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    disabled_tools: list[str] = []
    startup_timeout: _Seconds = 30
    tool_timeout: _Seconds | None = None

    def offers(self, tool: str) -> bool:
        if tool in self.exclude_tools or tool in self.disabled_tools:
            return False
        return self.include_tools is None or tool in self.include_tools

    def without_secrets(self, text: str) -> str:
        """A failing server may quote its own token, and the message goes on to a model and a log."""
        given = [str(value) for value in (*self.env.values(), *self.headers.values())]
        names = [
            match[1] for word in (*given, *self.args, self.url) for match in _VARIABLE.finditer(str(word))
        ]
        secrets = {*given, *(os.environ.get(name, "") for name in names)}
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET and not os.path.exists(secret):
                text = text.replace(secret, "(hidden)")
        return text


def server_config(name: str, entry: dict[str, Any]) -> ServerConfig:
    entry = {key: value for key, value in entry.items() if value is not None}
    entry.setdefault("url", entry.get("serverUrl") or entry.get("httpUrl") or "")
    if isinstance(entry.get("transport"), str):
        entry.setdefault("type", entry["transport"])
    try:
        config = msgspec.convert(entry, ServerConfig)
    except msgspec.ValidationError as error:
        raise PtcError(f"The settings of MCP server {name} are wrong: {error}") from None
    config.disabled |= entry.get("enabled") is False
    if not config.disabled and bool(config.command) == bool(config.url):
        raise PtcError(f"MCP server {name} needs either a `command` or a `url`")
    return config


def expand(word: _Word) -> str:
    """Fill in `${NAME}` and `${NAME:-default}`. It happens on connecting, so no log holds the secret."""

    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1])
        if not found and match[2] is not None:
            return match[2]
        if found is None:
            raise PtcError(f"the environment variable {match[1]} is not set")
        return found

    return _VARIABLE.sub(value, word) if isinstance(word, str) else msgspec.json.encode(word).decode()
