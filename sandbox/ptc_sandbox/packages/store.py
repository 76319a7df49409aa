"""Keeps each set of packages, once it is ready for a backend, in a folder of the cache."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ptc_sandbox.folders import cache_folder
from ptc_sandbox.packages.kept import Show, kept
from ptc_sandbox.packages.programs import run_step
from ptc_sandbox.packages.requirements import Wanted

FOR_LINUX = "--python-platform=x86_64-unknown-linux-gnu"
_LAYOUT = "v1"


def package_set(target: str, wanted: list[Wanted], fill: Callable[[Path, Show], None]) -> Path:
    """`target` names the backend and its version of Python."""
    key = hashlib.sha256(repr([w.checksum or w.text for w in wanted]).encode()).hexdigest()[:24]
    title = f"Installing {', '.join(w.name for w in wanted)} for scripts (once)"
    return kept(cache_folder() / "packages" / _LAYOUT / f"{target}-{key}", title, fill)


def versions(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*.dist-info"))


def install(requirements: list[str], folder: Path, *options: str) -> None:
    """Unpack the wheels that uv picks into the folder."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", "install", "--quiet", "--color=never", "--link-mode=copy"]
    command += ["--only-binary=:all:", f"--python={sys.executable}", f"--target={folder}", *options]
    environment = dict(os.environ)
    if "PIP_INDEX_URL" in environment and "UV_INDEX_URL" not in environment:
        environment.setdefault("UV_DEFAULT_INDEX", environment["PIP_INDEX_URL"])
    failure = f"{', '.join(requirements)} could not be installed from wheels"
    run_step([*command, "--", *requirements], failure, environment)
    shutil.rmtree(folder / "bin", ignore_errors=True)
    (folder / ".lock").unlink(missing_ok=True)
