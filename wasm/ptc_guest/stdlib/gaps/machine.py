"""Answers about the machine and its user. They say nothing of the host."""

import csv
import os
import signal
import socket
import sys
from typing import Any

from ptc_guest.stdlib.callers import is_called_by_library
from ptc_guest.stdlib.on_import import on_import

_NAME = "sandbox"
_CPUS = 4  # what pools are sized by, so enough for their jobs to overlap
_ID = 1000
_WORD_MAX = sys.maxsize
_field_size_limit = csv.field_size_limit


def _sys_attribute(name: str) -> Any:
    # Scripts use sys.maxsize as a number above any other; the library passes it to C.
    if name == "maxsize":
        return _WORD_MAX if is_called_by_library() else 2**63 - 1
    raise AttributeError(f"module 'sys' has no attribute {name!r}")


def field_size_limit(*new_limit: int) -> int:
    return _field_size_limit(*(min(limit, _WORD_MAX) for limit in new_limit))


def _constant(value: object) -> Any:
    return staticmethod(lambda: value)


def install() -> None:
    del sys.maxsize
    vars(sys)["__getattr__"] = _sys_attribute
    csv.field_size_limit = field_size_limit  # type: ignore[assignment]
    for name in ("getuid", "geteuid", "getgid", "getegid"):
        vars(os).setdefault(name, _constant(_ID))
    vars(os).update(cpu_count=_constant(_CPUS), process_cpu_count=_constant(_CPUS))
    vars(os).update(getlogin=_constant(_NAME), getppid=_constant(1))
    socket.gethostname = _constant(_NAME)
    on_import("getpass", lambda getpass: vars(getpass).update(getuser=_constant(_NAME)))
    # These would search the host's files and run its programs.
    on_import("mimetypes", lambda mimetypes: mimetypes.knownfiles.clear())
    on_import("uuid", lambda uuid: uuid._GETTERS.clear())
    on_import("platform", _adjust_platform)
    vars(signal).setdefault("SIGKILL", 9)


def _adjust_platform(platform: Any) -> None:
    platform._Processor.get = classmethod(lambda cls: "")
    platform.libc_ver = lambda *args, **kwargs: ("", "")
    platform._syscmd_file = lambda target, default="": default
