"""Finds out what this machine can enforce."""

from ptc_sandbox.confine import landlock


def rows() -> list[tuple[str, bool, str]]:
    abi = landlock.version()
    return [("Landlock", abi > 0, f"version {abi}" if abi else "needs Linux 5.13 with Landlock enabled")]
