"""Stacks presets, settings files, patches and flags, and remembers where each value came from."""

import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ptc_runtime.config.documents import ConfigError, Document, Key, suggestion
from ptc_runtime.config.harmless import harmless_part
from ptc_runtime.config.kept_rules import RULES, KeptRules
from ptc_runtime.config.presets import is_path, is_shipped, preset_chain
from ptc_runtime.config.schema import Entry, dotted, entries_of
from ptc_runtime.config.sources import Level, Places, Source, yaml_files
from ptc_runtime.config.trust import Trust
from ptc_runtime.settings import Settings

PathLike = str | os.PathLike[str]
_DEFAULTS = Settings()
# Replacing these would silently drop a lower layer's deny rules and guarding hooks.
_ALWAYS_ADDED = {RULES, ("plugins",)}
_DESTINATION = {("model", "provider"), ("model", "base_url")}


class Resolved(NamedTuple):
    settings: Settings
    origins: dict[Key, list[str]]
    warnings: list[str]


def load_settings(
    preset: PathLike | None = None,
    workspace: PathLike | None = None,
    patches: Sequence[PathLike] = (),
    flags: Mapping[str, Any] | None = None,
) -> Settings:
    """`preset` is a name or a YAML file. `flags` is nested like a settings file; None means not given."""
    resolved = resolve_settings(preset, workspace, patches, flags)
    for warning in resolved.warnings:
        import logging

        logging.getLogger("ptc").warning("ptc: %s", warning)
    return resolved.settings


def resolve_settings(
    preset: PathLike | None = None,
    workspace: PathLike | None = None,
    patches: Sequence[PathLike] = (),
    flags: Mapping[str, Any] | None = None,
) -> Resolved:
    places = Places.of(workspace)
    trust = Trust(places, workspace)
    files = places.settings_files()
    patch_files = [places.read(Path(patch).expanduser().absolute(), Level.NAMED) for patch in patches]
    given = _given(flags or {}) | ({"preset": os.fspath(preset)} if preset else {})
    flag_entries = entries_of(Document("flag", given, {}))
    asked = next((entry for entry in flag_entries if entry.key == ("preset",)), None)
    choice, vouched = (asked, True) if asked else _default_preset([*files, *patch_files], places, trust)
    chain = preset_chain(choice.value, choice.origin, vouched, places, trust)

    stack = _Stack()
    for source in [*_in_order(files, chain), *patch_files]:
        entries = [entry for entry in source.entries if entry.key not in (("preset",), ("extends",))]
        if not trust.covers(source):
            entries = _without_harm(entries, source, stack, places, trust)
        stack.add(entries, by_user=source.level is Level.USER)
    if workspace is not None:
        kept = KeptRules(workspace)
        if rules := kept.missing_from({"settings": files, f"preset {asked.value if asked else ''}": chain}):
            stack.add([Entry(RULES, rules, "kept from the workspace's earlier files")])
            gone = f"rules were taken out of its .ptc files, and still hold: {json.dumps(rules)}"
            trust.warn(f"{kept.workspace}: {gone}")
    stack.add([*flag_entries, choice._replace(value=chain[-1].path.stem)])
    settings = stack.settings()
    if provider := settings.model.provider:
        from ptc_runtime.models.endpoint import SHIPPED_PROVIDERS

        if provider not in (known := {*SHIPPED_PROVIDERS, *settings.providers}):
            where = stack.origins["model", "provider"][0]
            raise ConfigError(f"{where}: no provider is named {provider!r}; {suggestion(provider, known)}")
    return Resolved(settings, stack.origins, trust.warnings)


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return msgspec.to_builtins(value)
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return _given(value) if isinstance(value, Mapping) else value

    return {name: plain(value) for name, value in flags.items() if value is not None}


def _default_preset(files: list[Source], places: Places, trust: Trust) -> tuple[Entry, bool]:
    """The choice, and whether a trusted file made it."""
    chosen = None
    for source in files:
        entry = source.entry("preset")
        if entry is None:
            continue
        vouched = trust.covers(source)
        if is_path(entry.value):
            if source.level is Level.PROJECT:
                # The file at that path would borrow the trust that was given to this one.
                raise ConfigError(f"{entry.origin}: put the preset in .ptc/presets, and give its name here")
            entry = entry._replace(value=str(source.path.parent / os.path.expanduser(entry.value)))
        if not vouched and (chosen or not _is_plain_choice(entry.value, places)):
            trust.warn(f"{source.path} is not trusted, so its choice of preset is ignored")
        else:
            chosen = entry, vouched
    return chosen or (Entry(("preset",), _DEFAULTS.preset, "default"), True)


def _is_plain_choice(name: str, places: Places) -> bool:
    """The user's own presets may grant more than the default does, and so may a plugin's."""
    user, project = (yaml_files(folder / "presets") for folder in places.folders().values())
    name = name.strip().lower()
    return name not in user and (is_shipped(name) or name in project)


def _in_order(files: list[Source], chain: list[Source]) -> list[Source]:
    """Within a level, a preset wins over the settings file. No preset comes before one that it extends."""
    ranked = [(source.level, source) for source in files]
    level = Level.SHIPPED
    for source in chain:
        level = max(level, source.level)
        ranked.append((level, source))
    return [source for _, source in sorted(ranked, key=lambda pair: pair[0])]


def _without_harm(
    entries: list[Entry], source: Source, stack: _Stack, places: Places, trust: Trust
) -> list[Entry]:
    assert places.workspace is not None
    parts = [
        harmless_part(entry, stack.value, entry.key in stack.by_user, places.workspace) for entry in entries
    ]
    ignored = [dotted(entry.key) for entry, part in zip(entries, parts, strict=True) if part != entry]
    if ignored:
        names = ", ".join("allow rules" if name == "permissions.rules" else repr(name) for name in ignored)
        trust.warn(f"{source.path} is not trusted, so these are ignored: {names}")
    elif trust.has_changed(source):
        trust.warn(f"{source.path} has changed since it was trusted")
    return [part for part in parts if part]


class _Stack:
    def __init__(self) -> None:
        self.origins: dict[Key, list[str]] = {}
        self.by_user: set[Key] = set()
        self._values: dict[Key, Any] = {}

    def value(self, key: Key) -> Any:
        return self._values[key] if key in self._values else functools.reduce(getattr, key, _DEFAULTS)

    def add(self, entries: Iterable[Entry], by_user: bool = False) -> None:
        entries = list(entries)
        if any(entry.key in _DESTINATION and entry.value for entry in entries):
            # One layer's provider key must not go to another layer's URL.
            for key in _DESTINATION:
                self._values.pop(key, None)
                self.origins.pop(key, None)
        for entry in entries:
            self._apply(entry)
            if by_user:
                self.by_user.add(entry.key)

    def settings(self) -> Settings:
        tree: dict[str, Any] = {}
        for key, value in self._values.items():
            if value is not None:
                section = functools.reduce(lambda node, name: node.setdefault(name, {}), key[:-1], tree)
                section[key[-1]] = value
        # Parsed files are cached, so the result must share no dict with them.
        return msgspec.convert(msgspec.to_builtins(tree), Settings)

    def _apply(self, entry: Entry) -> None:
        key, value, origin, operation = entry
        if operation == "=" and key not in _ALWAYS_ADDED:
            self._values[key], self.origins[key] = value, [origin]
            return
        earlier = list(self.value(key))
        if operation == "-":
            self._values[key] = [item for item in earlier if item not in value]
        else:
            self._values[key] = earlier + [item for item in value if item not in earlier]
        self.origins.setdefault(key, []).append(origin)
