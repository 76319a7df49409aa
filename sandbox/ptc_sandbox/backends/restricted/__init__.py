"""RestrictedPython on the host's CPython, inside the OS wall."""

import hashlib
import os
import sys

from ptc_sandbox.backends import Launch


def prepare(packages: tuple[str, ...]) -> Launch:
    folder, modules, versions = "", list[str](), list[str]()
    if packages:
        from ptc_sandbox.backends.restricted.packages import provide

        folder, modules, versions = provide(packages)
    identity = hashlib.sha256(repr((sys.version, versions)).encode()).hexdigest()[:24]
    folders = [folder, *site_folders()] if folder else site_folders()
    return Launch(f"{__name__}.guest", ("\n".join(folders), " ".join(modules)), f"restricted-{identity}")


def site_folders() -> list[str]:
    """Where packages are installed. The rest of `sys.path` may be a user's project, secrets and all."""
    installed = (path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages"))
    return [path for path in dict.fromkeys(installed) if os.path.isabs(path)]
