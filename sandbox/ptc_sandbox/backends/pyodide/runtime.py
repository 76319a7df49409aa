"""Finds Node, and keeps Pyodide and a snapshot of it with the kernel loaded in the cache."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ptc_sandbox.backends.wasm.image import image_path, package_folder
from ptc_sandbox.errors import PtcError
from ptc_sandbox.folders import cache_folder
from ptc_sandbox.packages.kept import kept, remove_unused
from ptc_sandbox.packages.programs import run_step

# Exact: snapshots are a private feature, and compiled wheels are tied to its platform.
VERSION = "314.0.8"
PYTHON = "3.14"
PLATFORM = "wasm32-pyemscripten_2026_0"
GUEST_PACKAGES = "/ptc-site"
STACK_MB = 64  # Running out of it is a crash, so Python's own check on recursion should come first.
HERE = Path(__file__).parent
_OLDEST_NODE = 26
_IN_UTC = {"TZ": "UTC"}


def find_node() -> str:
    """The program itself, and not a version manager's stand-in for it."""
    advice = f"The pyodide backend needs Node {_OLDEST_NODE} or newer (https://nodejs.org)"
    if not (command := shutil.which("node")):
        raise PtcError(f"{advice}, and there is no `node` on PATH.")
    answer = run_step([command, "-p", "process.versions.node + ' ' + process.execPath"], "Node did not start")
    version, _, path = answer.strip().partition(" ")
    if not (major := version.partition(".")[0]).isdigit() or int(major) < _OLDEST_NODE:
        raise PtcError(f"{advice}, and {command} is version {version}.")
    return path


def runtime_folder() -> Path:
    return cache_folder() / "pyodide" / f"v1-{VERSION}"


def ensure_runtime() -> Path:
    def fill(scratch: Path, show: Callable[[str], None]) -> None:
        if not (npm := shutil.which("npm")):
            raise PtcError("The pyodide backend fetches Pyodide with npm, and there is no `npm` on PATH.")
        options = "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", f"--prefix={scratch}"
        run_step([npm, "install", *options, f"pyodide@{VERSION}"], "npm could not fetch Pyodide")

    return kept(runtime_folder(), f"Fetching Pyodide {VERSION} (once)", fill)


def ensure_snapshot(node: str, runtime: Path) -> Path:
    def fill(scratch: Path, show: Callable[[str], None]) -> None:
        mounts = {"/ptc/tzdata": str(package_folder("tzdata"))}
        plan: dict[str, object] = {"save": str(scratch / "memory"), "boot": str(HERE / "inside.py")}
        run_step(node_command(node, runtime, mounts, plan), "Pyodide could not load ptc's kernel", _IN_UTC)
        remove_unused(memory.parent for memory in scratch.parent.glob("*/memory"))

    # The wasm image's name is a hash of the same guest code.
    key = hashlib.sha256(f"{VERSION} {image_path().stem}".encode())
    key.update((HERE / "inside.py").read_bytes() + (HERE / "worker.mjs").read_bytes())
    folder = kept(runtime.parent / "snapshots" / key.hexdigest()[:24], "Preparing Pyodide (once)", fill)
    with contextlib.suppress(OSError):
        os.utime(folder)
    return folder / "memory"


def node_command(node: str, runtime: Path, mounts: dict[str, str], plan: dict[str, object]) -> list[str]:
    """`mounts` maps the guest's folders to the host's, and `plan` is the rest of what worker.mjs reads."""
    mounts = {"/ptc/ptc_guest": str(package_folder("ptc_guest")), **mounts}
    plan = {"pyodide": str(runtime / "node_modules" / "pyodide"), "mounts": mounts, **plan}
    return [node, f"--stack-size={STACK_MB * 900}", str(HERE / "worker.mjs"), json.dumps(plan)]
