"""The folders that hold skills, and what is in one of them."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from ptc_runtime.cache import CachedRecord
from ptc_runtime.project import LeavesProject, Project, UnusableFile, unreadable
from ptc_runtime.skills.front_matter import Summary, parse_skill
from ptc_sandbox.folders import home_folder

Origin = Literal["project", "configured", "user", "bundled"]

BUNDLED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bundled")
TOOL_NEEDED_BY_BUNDLE = {"creator": "define_tool"}
_SHARED_FOLDERS = (".agents", ".claude", ".dsh")
_WORTH_CACHING = 50
# A file this fresh could change again without its times changing.
_SETTLING_NS = 50_000_000

_Stamp = tuple[int, int, int, int]


class _Parsed(Struct, array_like=True, gc=False):
    stamp: _Stamp | None
    outcome: Summary | str


class Skill(Struct, frozen=True, gc=False):
    """`folder` holds its own files; a skill that is a single file has none."""

    summary: Summary
    path: str
    folder: str | None
    origin: Origin


class Diagnostic(NamedTuple):
    path: str
    status: Literal["skipped", "shadowed"]
    reason: str


def ranked_roots(project: Project, folders: Collection[str], tools: Collection[str]) -> dict[str, Origin]:
    """The first to hold a name wins it."""
    roots: dict[str, Origin] = {}
    for folder in reversed(project.folders):
        for name in (".ptc", *_SHARED_FOLDERS):
            roots[os.path.join(folder, name, "skills")] = "project"
    for folder in folders:
        roots.setdefault(
            os.path.abspath(os.path.join(project.workspace or "", os.path.expanduser(folder))), "configured"
        )
    for home in (str(home_folder()), *(os.path.expanduser(f"~/{name}") for name in _SHARED_FOLDERS)):
        roots.setdefault(os.path.join(home, "skills"), "user")
    for bundle, needed in TOOL_NEEDED_BY_BUNDLE.items():
        if needed in tools:
            roots.setdefault(os.path.join(BUNDLED, bundle), "bundled")
    return roots


class Root:
    """Parses a file again only when it has changed, in this process or since an earlier one."""

    def __init__(self, path: str, origin: Origin, project: Project) -> None:
        self._path = path
        self._origin = origin
        self._project = project
        self._parsed: dict[bytes, _Parsed] | None = None
        self._record = CachedRecord("skills-v1", path, dict[bytes, _Parsed])

    def scan(self) -> Iterator[Skill | Diagnostic]:
        try:
            if self._origin != "configured" and not os.path.lexists(self._path):
                return
            self._project.follow(self._path)
            with os.scandir(self._path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except (OSError, UnusableFile) as error:
            yield Diagnostic(self._path, "skipped", _reason(error))
            return
        before = (self._record.load() or {}) if self._parsed is None else self._parsed
        parsed: dict[bytes, _Parsed] = {}
        settled = time.time_ns() - _SETTLING_NS
        for entry in entries:
            try:
                if (found := self._skill_file(entry)) is None:
                    continue
            except (OSError, UnusableFile) as error:
                yield Diagnostic(entry.path, "skipped", _reason(error))
                continue
            path, folder, status = found
            stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
            key = os.fsencode(entry.name)
            known = before.get(key)
            if known is None or known.stamp != stamp:
                known = self._parse(
                    path, entry.name if folder else entry.name[:-3], stamp if stamp[1] < settled else None
                )
            parsed[key] = known
            if isinstance(known.outcome, str):
                yield Diagnostic(path, "skipped", known.outcome)
            else:
                yield Skill(known.outcome, path, folder, self._origin)
        self._parsed = parsed
        if len(parsed) >= _WORTH_CACHING and parsed != before:
            self._record.save(parsed)

    def _skill_file(self, entry: os.DirEntry[str]) -> tuple[str, str | None, os.stat_result] | None:
        if entry.is_symlink():
            self._project.follow(entry.path)
            if not os.path.exists(entry.path):
                raise UnusableFile("it is a broken link")
        if not entry.is_dir():
            return (entry.path, None, entry.stat()) if entry.name.lower().endswith(".md") else None
        path = f"{entry.path}/SKILL.md"
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            names = [name for name in sorted(os.listdir(entry.path)) if name.lower() == "skill.md"]
            if not names and entry.name.startswith("."):
                return None
            if not names:
                raise UnusableFile(
                    "it has no SKILL.md; if its subfolders are skills, add it to skills.folders"
                ) from None
            path = f"{entry.path}/{names[0]}"
            status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            status = os.stat(self._project.follow(path))
        return path, entry.path, status

    def _parse(self, path: str, default_name: str, stamp: _Stamp | None) -> _Parsed:
        try:
            text = self._project.read_text(path)
        except UnusableFile as error:
            # The cause may lie outside the file, so it is tried again each time.
            return _Parsed(None, str(error))
        try:
            return _Parsed(stamp, parse_skill(text, default_name)[0])
        except UnusableFile as error:
            return _Parsed(stamp, str(error))


def _reason(error: OSError | UnusableFile) -> str:
    if isinstance(error, LeavesProject):
        return f"{error}; link it from {home_folder() / 'skills'} instead, or use skills.folders"
    return unreadable(error) if isinstance(error, OSError) else str(error)
