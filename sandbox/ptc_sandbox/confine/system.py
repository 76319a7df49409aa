"""The parts of the system that every program needs, and the secrets among them."""

import os
import shutil
import stat
from contextlib import suppress
from functools import cache

FOLDERS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store"),
    *("/sys/devices/system/cpu", "/run/current-system/sw"),
)
# Often a link into /run.
NETWORK_FILES = ("/etc/resolv.conf",)


def system_program(name: str) -> str | None:
    """Look on PATH last, and never where the current folder decides: a workspace could plant one."""
    entries = os.environ.get("PATH", "").split(os.pathsep)
    return _find(name, tuple(filter(os.path.isabs, entries)))


@cache
def _find(name: str, entries: tuple[str, ...]) -> str | None:
    return shutil.which(name, path=os.pathsep.join(("/usr/bin", "/bin", "/usr/local/bin", *entries)))


@cache
def secrets(folder: str = "/etc") -> tuple[str, ...]:
    """What this user can read there although others can't, such as /etc/shadow for root."""
    found: list[str] = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            with suppress(OSError):
                if not entry.stat().st_mode & stat.S_IROTH:
                    # Hiding costs each command a mount, which an empty lock file isn't worth.
                    has_content = os.listdir(entry) if entry.is_dir() else entry.stat().st_size
                    found += [entry.path] if has_content and os.access(entry.path, os.R_OK) else []
                elif entry.is_dir():
                    found += secrets.__wrapped__(entry.path)
    return tuple(found)
