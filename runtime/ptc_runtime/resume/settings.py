"""The settings of a resumed session: those that it began with, under what is given anew."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ptc_runtime.config import read_mcp_config, resolve_settings
from ptc_runtime.errors import PtcError
from ptc_runtime.resume.origin import file_digest
from ptc_runtime.sessions.log import Event
from ptc_runtime.settings import Settings

_DESTINATION = (("model", "provider"), ("model", "base_url"))


def resumed_settings(
    header: Event, patches: Sequence[str | os.PathLike[str]] = (), flags: Mapping[str, Any] | None = None
) -> Settings:
    """MCP servers may hold secrets, and a spent budget needs raising, so those are read from their files."""
    tree = msgspec.to_builtins(header["settings"])
    origin, flags = header.get("origin") or {}, dict(flags or {})
    digests, given_again = origin.get("digests", {}), set(map(os.path.abspath, patches))
    if origin.get("mcp_config") and tree["mcp_servers"] and not flags.get("mcp_servers"):
        flags["mcp_servers"] = read_mcp_config(_unchanged(origin["mcp_config"], digests, "--mcp-config"))
    still_there = [
        _unchanged(patch, digests, "--patch")
        for patch in origin.get("patches", ())
        if os.path.exists(patch) and patch not in given_again
    ]
    preset_file = origin.get("preset")
    is_same_file = preset_file and file_digest(preset_file) == digests.get(preset_file)
    preset = _usable_preset(preset_file if is_same_file else tree["preset"], header["workspace"])
    present = resolve_settings(preset, header["workspace"], [*still_there, *patches], flags)
    unchanged = resolve_settings(preset, header["workspace"], still_there).origins
    values = msgspec.to_builtins(present.settings)
    wanted_servers, tree["mcp_servers"] = tree["mcp_servers"], {}
    given = [key for key, origins in present.origins.items() if origins != unchanged.get(key)]
    for key in given + list(_DESTINATION if set(given) & set(_DESTINATION) else ()):
        _copy(key, values, tree)
    for key in present.origins:
        if key[0] == "budget":
            _copy(key, values, tree)
    for name in wanted_servers:
        if name not in values["mcp_servers"]:
            raise PtcError(f"The session had the MCP server {name!r}. Give it again with --mcp-config.")
        tree["mcp_servers"][name] = values["mcp_servers"][name]
    try:
        return msgspec.convert(tree, Settings)
    except msgspec.ValidationError as error:
        raise PtcError(f"The settings of session {header['id']} don't fit this ptc: {error}") from None


def _unchanged(path: str, digests: dict[str, str | None], flag: str) -> str:
    """The agent may have edited a file that lies in its workspace."""
    if os.path.exists(path) and file_digest(path) != digests.get(path):
        raise PtcError(
            f"{path} has changed since the session began. To use it as it is now, pass {flag} {path}"
        )
    return path


def _usable_preset(preset: str | None, workspace: str | None) -> str | None:
    try:
        resolve_settings(preset, workspace)
    except PtcError:  # It is gone, but what it set is in the header.
        return None
    return preset


def _copy(key: tuple[Any, ...], source: dict[str, Any], target: dict[str, Any]) -> None:
    """Deny rules and guarding plugins are only ever added to."""
    value: Any = source
    for name in key:
        value = (value or {}).get(name)
    section = functools.reduce(lambda node, name: node.setdefault(name, {}), key[:-1], target)
    if key in (("permissions", "rules"), ("plugins",)):
        value = [*section[key[-1]], *(item for item in value if item not in section[key[-1]])]
    if value is None:
        section.pop(key[-1], None)
    else:
        section[key[-1]] = value
