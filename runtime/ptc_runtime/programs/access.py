"""Turns a runtime's mode and settings into what a command may touch."""

import os
from typing import TYPE_CHECKING

from ptc_runtime.files.access import own_folders
from ptc_runtime.programs.toolchains import find_toolchains, leads_through
from ptc_sandbox.confine import system
from ptc_sandbox.confine.policy import Policy

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime


def policy_for(runtime: Runtime) -> Policy:
    workspace, settings = runtime.workspace, runtime.settings.bash
    mode = "read-only" if runtime.dry_run else runtime.mode
    if mode == "full-access":
        for folder in own_folders():
            os.makedirs(folder, mode=0o700, exist_ok=True)  # Or the command could make it.
        return Policy(workspace.temp, writable=("/",), protected=own_folders(), network=True)
    roots = [workspace.root] if workspace.root else []
    # The network is a way to change things, which a read-only command and a preview must not.
    network = settings.network and mode != "read-only"
    configured = (os.path.join(workspace.root or "/", os.path.expanduser(path)) for path in settings.readable)
    extra = [os.path.normpath(path) for path in (*configured, *workspace.readable)]
    return Policy(
        workspace.temp,
        readable=(
            *system.FOLDERS,
            *(system.NETWORK_FILES if network else ()),
            *find_toolchains(workspace.root).readable,
            *(path for path in extra if not leads_through(path, [*roots, workspace.temp])),
            *roots,
        ),
        writable=tuple(roots) if mode == "workspace-write" else (),
        hidden=(*system.secrets(), *own_folders(), *_home()),
        watched=tuple(roots) if runtime.dry_run and runtime.mode != "read-only" else (),
        network=network,
    )


def _home() -> list[str]:
    """It may lie in a system folder, such as /opt. A service's home may even be one, and must then stay."""
    home = os.path.realpath(os.path.expanduser("~"))
    return [] if home in ("/", "/usr/bin", "/usr/sbin") else [home]
