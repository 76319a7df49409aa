"""Reads the `{"mcpServers": {...}}` file that MCP clients share."""

import json
import os
from pathlib import Path
from typing import Any

from ptc_runtime.config.documents import ConfigError, read_file, syntax_hint, text_of

# Editors built on VS Code write the second.
_SECTIONS = ("mcpServers", "servers", "mcp_servers")


def read_mcp_config(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The servers by name, in the form of the `mcp_servers` setting."""
    source = os.fspath(path)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name in values and values[name] != value:
                raise ConfigError(f"{source}: {name!r} is set twice; keep one")
            values[name] = value
        return values

    text = text_of(read_file(Path(source).expanduser(), may_be_pipe=True), source)
    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        hint = syntax_hint(text, error.lineno) if text.strip() else "; the file is empty"
        raise ConfigError(f"{source}:{error.lineno}: invalid JSON: {error.msg}{hint}") from None
    except RecursionError, ValueError:
        raise ConfigError(f"{source}: invalid JSON: nested too deeply, or a number is too long") from None
    sections = [document[name] for name in _SECTIONS if isinstance(document, dict) and name in document]
    if len(sections) != 1 or not isinstance(sections[0], dict):
        raise ConfigError(f'{source}: expected {{"mcpServers": {{"NAME": {{"command": ...}}}}}}')
    for name, server in sections[0].items():
        if not isinstance(server, dict):
            raise ConfigError(f'{source}: the server {name!r} must be an object with a "command" or a "url"')
    return sections[0]
