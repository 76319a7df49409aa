"""Keeps a workspace's ask and deny rules in force though an agent edits them out of its files."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ptc_runtime.config.documents import ConfigError
from ptc_runtime.config.sources import Level, Source
from ptc_runtime.own_files import make_home_folder, write_whole
from ptc_sandbox.folders import home_folder

VERSION = 1
RULES = ("permissions", "rules")
Rules = list[dict[str, Any]]


class _Record(msgspec.Struct):
    version: int
    rules: dict[str, Rules]


class KeptRules:
    """The record is under ptc's home, which no tool can write to. Giving trust clears it."""

    def __init__(self, workspace: str | os.PathLike[str]) -> None:
        self.workspace = Path(os.path.realpath(os.path.expanduser(workspace)))
        digest = hashlib.sha256(os.fsencode(self.workspace)).hexdigest()
        self._path = home_folder() / "trust" / f"{digest}.rules.json"

    def missing_from(self, groups: dict[str, list[Source]]) -> Rules:
        """Note the rules that each group of files has, and give those that it once had."""
        before = self._load()
        kept, missing = dict(before), []
        for name, sources in groups.items():
            present = _restrictions(sources)
            gone = [rule for rule in before.get(name, ()) if rule not in present]
            missing += gone
            if present:
                kept[name] = present + gone
        if kept != before:
            self._save(kept)
        return missing

    def clear(self) -> bool:
        existed = self._path.exists()
        self._path.unlink(missing_ok=True)
        return existed

    def _load(self) -> dict[str, Rules]:
        try:
            record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
        except FileNotFoundError, NotADirectoryError:
            return {}
        except msgspec.DecodeError:
            record = _Record(0, {})
        if record.version != VERSION:
            raise ConfigError(f"{self._path} is damaged, or from a newer ptc. `ptc config trust` clears it.")
        return record.rules

    def _save(self, rules: dict[str, Rules]) -> None:
        with suppress(OSError):  # Where the home can't be written, no agent can start either.
            make_home_folder("trust")
            write_whole(self._path, msgspec.json.encode(_Record(VERSION, rules)))


def _restrictions(sources: list[Source]) -> Rules:
    entries = [e for s in sources if s.level is Level.PROJECT for e in s.entries if e.key == RULES]
    return [rule for entry in entries for rule in entry.value if rule["action"] != "allow"]
