"""How each arm differs from the first: in what it can do, in how a model sees that, and in all else."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from ptc.compare.plan import SCRIPTED
from ptc.compare.report import Arm
from ptc_runtime.settings import Settings

_CAPABILITY = {"plugins", "mcp_servers", "permissions", "bash", "packages", "web", "skills"}
_PRESENTATION = {"native_tools", "context.stub_bytes", "context.result_bytes"}
_TOLD_APART = {"preset", "description", "tools", "presentation"}
_MAY_HOLD_SECRETS = (
    "mcp_servers",
    "providers",
    "model.options",
    "model.base_url",
    "web.searxng_url",
    "skills.embeddings",
)
_PRESENTATIONS = {"ptc": "tools are called from scripts", "native": "tools are called natively"}
_LONGEST_VALUE = 60


def describe_arms(arms: Mapping[str, Settings]) -> list[Arm]:
    baseline = next(iter(arms.values()))
    return [_describe(name, settings, baseline) for name, settings in arms.items()]


def _describe(name: str, settings: Settings, baseline: Settings) -> Arm:
    model = settings.model.name
    arm = Arm(name=name, preset=settings.preset, model=model or SCRIPTED, scripted=not model)
    for verb, having, lacking in (("adds", settings, baseline), ("lacks", baseline, settings)):
        if tools := [each for each in having.tools if each not in lacking.tools]:
            arm.capability.append(f"{verb} {', '.join(tools)}")
    if settings.presentation != baseline.presentation:
        arm.presentation.append(_PRESENTATIONS[settings.presentation])
    ours, theirs = (dict(_values(msgspec.to_builtins(each))) for each in (settings, baseline))
    for key in ours | theirs:
        if key not in _TOLD_APART and ours.get(key) != theirs.get(key):
            is_capability = key.partition(".")[0] in _CAPABILITY
            kind = (
                arm.capability if is_capability else arm.presentation if key in _PRESENTATION else arm.other
            )
            kind.append(_phrase(key, ours.get(key)))
    return arm


def _values(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", item) for key, item in value.items())
        else:
            yield name, value


def _phrase(key: str, value: Any) -> str:
    shown = msgspec.json.encode(value).decode()
    is_private = key.startswith(_MAY_HOLD_SECRETS) and value is not None
    return f"{key} differs" if is_private or len(shown) > _LONGEST_VALUE else f"{key}: {shown}"
