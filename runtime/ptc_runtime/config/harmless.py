"""What a workspace's file may set before it is trusted. A key that is not listed here needs trust."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from ptc_runtime.config.documents import Key
from ptc_runtime.config.schema import Entry, dotted
from ptc_runtime.settings import Mode
from ptc_runtime.tools import BUILT_IN

_ALWAYS = {
    *("description", "persona", "presentation", "native_tools", "limits", "context", "instructions"),
    *("bash.timeout", "budget.steps", "budget.subagents", "budget.subagent_depth", "budget.subagent_steps"),
    *("budget.goal_rounds", "skills.discovery", "skills.preload", "skills.core", "skills.catalog_bytes"),
    *("model.name", "model.stream", "model.retries", "model.timeout", "model.context_window"),
    *("model.concurrency", "model.requests_per_minute"),
}
# Other options can be routing instructions to a gateway, such as `api_base`.
_SAMPLING = {"temperature", "top_p", "seed", "max_tokens", "max_completion_tokens", "reasoning_effort"}
_MODES = get_args(Mode)


def harmless_part(
    entry: Entry, beneath: Callable[[Key], Any], set_by_user: bool, workspace: Path
) -> Entry | None:
    """`beneath` gives a key's value so far; `set_by_user` says that the user's own files set this one."""
    name, value = dotted(entry.key), entry.value
    if name == "permissions.rules":
        return entry._replace(value=[rule for rule in value if rule["action"] != "allow"])
    if name == "permissions.mode":
        harmless = _MODES.index(value) <= _MODES.index(beneath(entry.key))
    elif name == "budget.tokens":
        harmless = value <= beneath(entry.key)
    elif name == "tools":
        harmless = entry.operation == "-" or set(value) <= set(
            beneath(entry.key) if set_by_user else BUILT_IN
        )
    elif name == "skills.folders":
        harmless = all(Path(os.path.realpath(folder)).is_relative_to(workspace) for folder in value)
    elif entry.key[:2] == ("model", "options"):
        harmless = entry.key[2] in _SAMPLING
    else:
        narrows = (name, value) in (("bash.network", False), ("backend", "wasm"))
        harmless = narrows or name in _ALWAYS or entry.key[0] in _ALWAYS
    return entry if harmless else None
