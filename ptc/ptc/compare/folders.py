"""Where comparisons are kept: one private folder each, named so that they sort by age."""

from pathlib import Path

from ptc_sandbox.folders import home_folder

SNAPSHOTS = "workspaces"


def comparisons_folder() -> Path:
    return home_folder() / "comparisons"


def traces_folder(comparison: str) -> Path:
    return comparisons_folder() / comparison / "sessions"


def find_trace(session: str) -> Path | None:
    traces = (traces_folder(each.name) / session for each in comparisons_folder().glob("*"))
    return next(filter(Path.is_dir, traces), None) if session.isalnum() else None
