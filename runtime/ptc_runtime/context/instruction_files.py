"""Finds instruction files, and decides what of them fits the budget."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ptc_runtime.project import Project, UnusableFile
from ptc_runtime.settings import Instructions
from ptc_sandbox.folders import home_folder

MERGED = ("AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md")
KINDS = (
    ("HERMES.md", ".hermes.md"),
    ("AGENTS.md", "AGENTS.local.md"),
    ("CLAUDE.md", "CLAUDE.local.md"),
    (".cursorrules",),
)
ALL_NAMES = tuple(name for kind in KINDS for name in kind)
_CUT = "\n[The rest of this file did not fit.]"


class Selection(NamedTuple):
    """Each is keyed by path, broadest first. `faults` are worth a notice, and `passed_over` are not."""

    texts: dict[str, str]
    faults: dict[str, str]
    passed_over: dict[str, str]


def user_folders() -> list[str]:
    return [*(os.path.expanduser(folder) for folder in ("~", "~/.agents", "~/.claude")), str(home_folder())]


def select(project: Project, subfolders: Sequence[str], settings: Instructions) -> Selection:
    """Read the files of the user's folders, of the project down to the workspace, and of `subfolders`."""
    selection = Selection({}, {}, {})
    users = [[folder] for folder in dict.fromkeys(user_folders()) if folder not in project.folders]
    for folders in (*users, project.folders, *([folder] for folder in subfolders if [folder] not in users)):
        if settings.strategy == "merge":
            _read(project, _existing(folders, MERGED), selection)
            continue
        winner = None
        for kind in KINDS:
            paths = _existing(folders, kind)
            if winner:
                reason = f"{winner} was found first, and instructions.strategy is first"
                selection.passed_over.update(dict.fromkeys(paths, reason))
            elif _read(project, paths, selection):
                winner = kind[0]
    return selection


def _existing(folders: Sequence[str], names: Sequence[str]) -> list[str]:
    paths = (os.path.join(folder, name) for folder in folders for name in names)
    return list(filter(os.path.lexists, paths))


def _read(project: Project, paths: list[str], selection: Selection) -> bool:
    """Add the files to the selection, and say whether any had instructions."""
    beside: dict[tuple[str, str], str] = {}
    for path in paths:
        try:
            text = project.read_text(path).strip()
        except UnusableFile as error:
            selection.faults[path] = str(error)
            continue
        if not text:
            selection.passed_over[path] = "it is empty"
        elif (twin := beside.setdefault((os.path.dirname(path), text), path)) != path:
            selection.passed_over[path] = f"it says the same as {twin}"
        else:
            selection.texts[path] = text
    return bool(beside)


def fit(texts: dict[str, str], max_bytes: int) -> tuple[dict[str, str], dict[str, str]]:
    """The message for each file that is kept, and the reason for each that is cut or dropped.

    The broadest are dropped whole. A file is only cut when it lies in the most specific folder.
    """
    messages: dict[str, str] = {}
    reasons: dict[str, str] = {}
    room = max_bytes
    budget = f"instructions.max_bytes ({max_bytes:,})"
    for path in reversed(texts):
        heading = f"Instructions from {shown(path)} (replacing any earlier version):\n\n"
        data = texts[path].encode()
        room -= len(heading.encode())
        if len(data) <= room:
            messages[path] = heading + texts[path]
        elif room > len(_CUT) and all(os.path.dirname(path) == os.path.dirname(kept) for kept in messages):
            kept = data[: room - len(_CUT)].decode(errors="ignore")
            messages[path] = heading + kept + _CUT
            reasons[path] = f"it is cut from {len(data):,} to {len(kept.encode()):,} bytes to fit {budget}"
        else:
            reasons[path] = f"its {len(data):,} bytes are dropped to fit {budget}; the broadest go first"
        room -= len(data)
    return dict(reversed(messages.items())), dict(reversed(reasons.items()))


def shown(path: str) -> str:
    """A folder's name may hold line breaks, or bytes that are not text."""
    return path if path.isprintable() else ascii(path)
