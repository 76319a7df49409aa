"""Runs the installers and compilers that prepare a backend."""

import subprocess

from ptc_sandbox.errors import PtcError

_SECONDS = 900


class StepFailed(PtcError):
    """With the program's own account of why."""


def run_step(command: list[str], failure: str, environment: dict[str, str] | None = None) -> str:
    """Its output. `failure` begins the error's message."""
    try:
        # Not from the working directory, where a model could have left settings that name another index.
        done = subprocess.run(
            command,
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PtcError(f"{failure}: it took over {_SECONDS} s.") from None
    if done.returncode:
        raise StepFailed(f"{failure}:\n{(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout
