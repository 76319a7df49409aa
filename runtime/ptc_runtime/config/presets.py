"""Finds presets by name or path, and follows `extends`."""

import os
from collections.abc import Iterator
from pathlib import Path

from ptc_runtime.config.documents import ConfigError, suggestion
from ptc_runtime.config.sources import YAML_SUFFIXES, Level, Places, Source, yaml_files
from ptc_runtime.config.trust import Trust

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the presets inside the package; a checkout has them at its top.
SHIPPED = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parents[1] / "presets"


def preset_names(workspace: str | os.PathLike[str] | None = None) -> list[str]:
    return sorted({name for name, _, _ in _all_presets(Places.of(workspace))})


def preset_chain(choice: str, origin: str, vouched: bool, places: Places, trust: Trust) -> list[Source]:
    """The chosen preset after those that it extends. `vouched` is False if an untrusted file chose it."""
    chain: list[Source] = []
    while True:
        child = chain[0] if chain else None
        source = _by_path(choice, child, places) or _by_name(choice, origin, chain, places, trust)
        if any(source.path == earlier.path for earlier in chain):
            raise ConfigError(f"{origin}: presets extend each other in a circle, through {choice!r}")
        if not vouched and source.level is Level.USER:
            raise ConfigError(f"{origin}: using the preset {choice!r} needs trust; {trust.advice}")
        if not vouched:
            trust.doubt(source)
        vouched = vouched and trust.covers(source)
        chain.insert(0, source)
        extends = source.entry("extends")
        if extends is None:
            return chain
        choice, origin = extends.value, extends.origin


def project_files(places: Places) -> list[Source]:
    """The workspace's settings file, its presets, and the files that those extend by path."""
    if places.workspace is None:
        return []
    paths = yaml_files(places.workspace / ".ptc" / "presets").values()
    sources = [source for source in places.settings_files() if source.level is Level.PROJECT]
    sources += [places.read(path, Level.PROJECT, is_preset=True) for path in paths]
    for source in sources:
        extends = source.entry("extends")
        parent = _by_path(extends.value, source, places) if extends else None
        if parent and parent not in sources:
            sources.append(parent)
    return sources


def is_path(choice: str) -> bool:
    return "/" in choice or choice.lower().endswith(YAML_SUFFIXES)


def is_shipped(choice: str) -> bool:
    return choice.strip().lower() in yaml_files(SHIPPED)


def _by_path(choice: str, child: Source | None, places: Places) -> Source | None:
    if not is_path(choice):
        return None
    folder = child.path.parent if child else Path.cwd()
    path = Path(os.path.normpath(folder / os.path.expanduser(choice)))
    return places.read(path, child.level if child else Level.NAMED, is_preset=True)


def _by_name(choice: str, origin: str, chain: list[Source], places: Places, trust: Trust) -> Source:
    """A preset may extend the one that it shadows, so those already in the chain come last."""
    wanted = choice.strip().lower()
    used = {source.path: source for source in chain}
    reused = untrusted = None
    for name, path, level in _all_presets(places):
        if name != wanted:
            continue
        if path in used:
            reused = used[path]
            continue
        source = places.read(path, level, is_preset=True)
        if not trust.covers(source):
            untrusted = source
            continue
        if untrusted:
            trust.warn(f"{untrusted.path} is not trusted, so it does not replace the preset {wanted!r}")
        return source
    if found := untrusted or reused:
        return found
    names = {name for name, _, _ in _all_presets(places)}
    raise ConfigError(f"{origin}: no preset is named {choice!r}; {suggestion(choice, names)}")


def _all_presets(places: Places) -> Iterator[tuple[str, Path, Level]]:
    """Highest level first. Plugins are imported only if the caller reads that far."""
    folders = {Level.SHIPPED: SHIPPED} | {level: root / "presets" for level, root in places.folders().items()}
    for level, folder in reversed(folders.items()):
        for name, path in yaml_files(folder).items():
            yield name, path, level
    from ptc_runtime.plugin_loader import plugin_presets

    for path in plugin_presets():
        yield path.stem.lower(), path, Level.USER
