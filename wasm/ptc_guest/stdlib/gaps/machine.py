"""Answers about the machine and its user. They say nothing of the host."""

import errno
import os
import posixpath
import signal
import socket
from typing import Any, NoReturn

from ptc_guest import link
from ptc_guest.stdlib.on_import import on_import

_NAME = "sandbox"
_CPUS = 4  # what pools are sized by, so enough for their jobs to overlap
_ID = 1000
_LOCALES = ("", "C", "POSIX", "C.UTF-8", "C.UTF8")
_uname = os.uname


def expanduser(path: Any) -> Any:
    """The usual one would look in the host's table of users."""
    path = os.fspath(path)
    if isinstance(path, bytes):
        return os.fsencode(expanduser(os.fsdecode(path)))
    user, slash, rest = path.partition("/")
    if user not in ("~", f"~{_NAME}"):
        return path
    home = f"/home/{_NAME}"
    if user == "~":
        home = os.environ.get("HOME", home)
    return home.rstrip("/") + slash + rest or "/"


def uname() -> os.uname_result:
    system, _, *rest = _uname()
    return os.uname_result((system, _NAME, *rest))


def _no_terminal(fd: int = 1, /) -> NoReturn:
    raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))


def _exit(status: int) -> NoReturn:
    if not status:
        raise SystemExit
    message = f"The script ended its interpreter with os._exit({status})."
    link.send_outcome(
        None, False, {"kind": "crash", "message": message, "traceback": "", "exit_code": status}
    )
    while True:  # until the host ends this worker
        link.next_request()


def _constant(value: object) -> Any:
    return staticmethod(lambda: value)


def install() -> None:
    posixpath.expanduser = expanduser
    os.uname = uname
    vars(os).setdefault("get_terminal_size", _no_terminal)
    on_import("locale", _adjust_locale)
    for name in ("getuid", "geteuid", "getgid", "getegid"):
        vars(os).setdefault(name, _constant(_ID))
    vars(os).update(cpu_count=_constant(_CPUS), process_cpu_count=_constant(_CPUS))
    vars(os).update(getlogin=_constant(_NAME), getppid=_constant(1), _exit=staticmethod(_exit))
    socket.gethostname = _constant(_NAME)
    on_import("getpass", lambda getpass: vars(getpass).update(getuser=_constant(_NAME)))
    # These would search the host's files and run its programs.
    on_import("mimetypes", lambda mimetypes: mimetypes.knownfiles.clear())
    on_import("uuid", lambda uuid: uuid._GETTERS.clear())
    on_import("platform", _adjust_platform)
    vars(signal).setdefault("SIGKILL", 9)


def _adjust_locale(locale: Any) -> None:
    set_in_c = locale._setlocale

    # The guest's C library accepts any name, and goes on formatting as before.
    def setlocale(category: int, name: str | None = None) -> Any:
        if name is not None and name.upper() not in _LOCALES and name != set_in_c(category):
            error = locale.Error("unsupported locale setting")
            error.add_note("Only the C locale is installed; f'{number:,.2f}' groups digits without one.")
            raise error
        return set_in_c(category, name)

    locale._setlocale = setlocale


def _adjust_platform(platform: Any) -> None:
    platform._uname_cache = None
    platform._Processor.get = classmethod(lambda cls: "")
    platform.libc_ver = lambda *args, **kwargs: ("", "")
    platform._syscmd_file = lambda target, default="": default
