"""Finds out what this machine can enforce, by trying it."""

import os
import threading
from contextlib import closing, suppress
from functools import cache

from ptc_sandbox.confine import landlock, system
from ptc_sandbox.confine.numbers import SUPPORTED
from ptc_sandbox.confine.policy import Policy
from ptc_sandbox.confine.program import Confinement, start
from ptc_sandbox.errors import PtcError

_NOT_LINUX = "it needs Linux on x86_64 or aarch64"
_KINDS: tuple[Confinement, ...] = ("bubblewrap", "landlock")
_one_trial_at_a_time = threading.Lock()


def choose(wanted: str = "auto", full_access: bool = False) -> Confinement:
    """The best confinement that works here, or the one that is wanted. Only full access may have none."""
    kinds = [kind for kind in _KINDS if wanted in (kind, "auto")]
    with _one_trial_at_a_time:
        for kind in kinds:
            if not problem(kind):
                return kind
    if SUPPORTED and full_access and wanted == "auto":
        return "none"
    causes = "; ".join(f"{kind}: {problem(kind)}" for kind in kinds)
    advice = "Install bubblewrap, use a kernel with Landlock, or run unconfined in the full-access mode."
    if not SUPPORTED:
        advice = "Run ptc in a Linux container or virtual machine."
    elif wanted != "auto":
        advice = "Set bash.confinement to auto to try the other kind."
    raise PtcError(f"Commands can't be confined here, so none is run ({causes}). {advice}")


@cache
def problem(kind: Confinement) -> str:
    """Why this confinement doesn't work here, or an empty string."""
    if not SUPPORTED:
        return _NOT_LINUX
    if kind == "bubblewrap" and not system.system_program("bwrap"):
        return "it is not installed"
    if kind == "landlock" and not landlock.version():
        return "it needs Linux 5.13 with Landlock enabled"
    policy = Policy(temp="/tmp", readable=system.FOLDERS)
    with closing(start(kind, policy, ["/bin/sh", "-c", ":"], {}, "/")) as trial:
        if trial.next_event() == 0:
            return ""
        said = b""
        with suppress(BlockingIOError):
            said = os.read(trial.stderr, 500)
        return said.decode(errors="replace").strip() or "a trial run failed"


def rows() -> list[tuple[str, bool, str]]:
    abi = landlock.version()
    works = {"bubblewrap": "works", "landlock": f"version {abi}, with seccomp"}
    found = [(str(kind), not problem(kind), problem(kind) or works[kind]) for kind in _KINDS]
    try:
        return [*found, ("bash", True, f"confined by {choose()}")]
    except PtcError as error:
        return [*found, ("bash", False, str(error))]
