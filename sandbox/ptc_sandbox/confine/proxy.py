"""Judges the system calls that a seccomp filter can't, because they name a path or a process.

A program could change a path between the check and the call. So the proxy opens the target itself,
checks what it has opened, and makes the call on that descriptor in the program's place.
"""

import _thread
import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from ptc_sandbox.confine.family import descendants
from ptc_sandbox.confine.kernel import syscall
from ptc_sandbox.confine.numbers import NUMBERS
from ptc_sandbox.confine.paths import is_beneath
from ptc_sandbox.confine.seccomp import WRITING_FLAGS

# The arguments of each: a folder or file descriptor, a path, values, and flags.
ATTRIBUTE_CALLS = {
    "chmod": "path mode",
    "fchmod": "fd mode",
    "fchmodat": "fd path mode",
    "fchmodat2": "fd path mode flags",
    "chown": "path owner group",
    "lchown": "path owner group",
    "fchown": "fd owner group",
    "fchownat": "fd path owner group flags",
    "utime": "path seconds",
    "utimes": "path microseconds",
    "futimesat": "fd path microseconds",
    "utimensat": "fd path nanoseconds flags",
}
WRITING_CALLS = {
    **dict.fromkeys(("open", "creat", "truncate", "mkdir", "mknod", "unlink", "rmdir"), "path"),
    **dict.fromkeys(("openat", "openat2", "mkdirat", "mknodat", "unlinkat"), "fd path"),
    **dict.fromkeys(("rename", "link"), "path path"),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), "fd path fd path"),
    "symlink": "target path",
    "symlinkat": "target fd path",
}
SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")

_NAMES = {number: name for name, number in NUMBERS.items()}
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_RECEIVE, _RESPOND, _STILL_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_DONE, _CONTINUE = 0, 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_PATH_MAX, _ADDRESS_MAX = 4096, 128
_AF_UNIX = struct.pack("H", 1)


def _refusal(code: int = errno.EPERM) -> OSError:
    return OSError(code, os.strerror(code))


def _int(register: int) -> int:
    return ctypes.c_int(register).value


class _Caller(ExitStack):
    """The thread that waits for an answer. Descriptors opened on its behalf close on exit."""

    def __init__(self, listener: int, ticket: int, thread: int) -> None:
        super().__init__()
        self.thread = thread
        self._listener = listener
        self._ticket = ticket

    def keep(self, fd: int) -> int:
        self.callback(os.close, fd)
        # Had the caller died, its id might by now be another's.
        fcntl.ioctl(self._listener, _STILL_WAITING, struct.pack("Q", self._ticket))
        return fd

    def read(self, address: int, size: int) -> bytes:
        memory = self.keep(os.open(f"/proc/{self.thread}/mem", os.O_RDONLY))
        try:
            return os.pread(memory, size, address)
        except OSError, OverflowError:
            raise _refusal(errno.EFAULT) from None

    def open(self, folder: int, path: bytes, follow: bool = True) -> str:
        """A name for the file that `path` leads to now, which later renames can't redirect."""
        own = b"/proc/%d/" % self.thread
        for alias, name in ((b"/proc/self/", b""), (b"/proc/thread-self/", b""), (b"/dev/fd/", b"fd/")):
            if path.startswith(alias):
                path = own + name + path.removeprefix(alias)
        if not path.startswith(b"/"):
            start = own + (b"cwd" if folder == _AT_FDCWD else b"fd/%d" % folder)
            path, follow = (start + b"/" + path, follow) if path else (start, True)
        return f"/proc/self/fd/{self.keep(os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW)))}"

    def paths_named(self, roles: str, arguments: list[int]) -> Iterator[str]:
        """Where a call's paths lead, links followed or not. Fit to report, but not to permit anything."""
        folder = "cwd"
        for role, argument in zip(roles.split(), arguments, strict=False):
            if role == "fd":
                folder = "cwd" if _int(argument) == _AT_FDCWD else f"fd/{_int(argument)}"
            if role == "path" or (role == "fd" and "path" not in roles):
                name = (
                    self.read(argument, _PATH_MAX).partition(b"\0")[0] if role == "path" and argument else b""
                )
                path = os.path.join(f"/proc/{self.thread}/{folder}", os.fsdecode(name))
                yield os.path.realpath(path)
                yield os.path.realpath(os.path.dirname(path))

    def descriptor(self, fd: int) -> int:
        with open(f"/proc/{self.thread}/status", "rb") as status:
            process = int(status.read().partition(b"\nTgid:")[2].split()[0])
        return self.keep(syscall("pidfd_getfd", self.keep(syscall("pidfd_open", process, 0)), fd, 0))


class Proxy:
    def __init__(self, listener: int, request: dict[str, Any], report_write: Callable[[], object]) -> None:
        self._listener = listener
        self._temp = request["temp"]
        self._writable = [self._temp, *request["writable"]]
        self._protected = request["protected"]
        self._watched = request["watched"]
        self._under_landlock = bool(request["rules"])
        self._report_write = report_write

    def answer_next(self) -> None:
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self._listener, _RECEIVE, notification)
        except OSError:
            return  # The caller was interrupted, or has died.
        ticket, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        call = (ticket, thread, _NAMES[number], arguments)
        if _NAMES[number] == "connect":  # It may block.
            _thread.start_new_thread(self._answer, call)
        else:
            self._answer(*call)

    def _answer(self, ticket: int, thread: int, name: str, arguments: list[int]) -> None:
        code, action = 0, _DONE
        try:
            with _Caller(self._listener, ticket, thread) as caller:
                if self._watched:
                    self._notice_write(caller, name, arguments)
                if name in WRITING_CALLS or (name in ATTRIBUTE_CALLS and not self._under_landlock):
                    action = _CONTINUE
                elif name in SIGNAL_CALLS:
                    _check_signal_target(_int(arguments[0]))
                    action = _CONTINUE
                elif name == "connect":
                    self._connect(caller, *arguments[:3])
                else:
                    self._change(
                        caller, name, dict(zip(ATTRIBUTE_CALLS[name].split(), arguments, strict=False))
                    )
        except OSError as error:
            code = error.errno or errno.EPERM
        except struct.error, IndexError:
            code = errno.EFAULT
        with suppress(OSError):
            fcntl.ioctl(self._listener, _RESPOND, _RESPONSE.pack(ticket, 0, -code, action))

    def _notice_write(self, caller: _Caller, name: str, arguments: list[int]) -> None:
        with suppress(OSError):  # A call that can't be looked into is taken for a write.
            if name == "openat2" and not struct.unpack("Q", caller.read(arguments[2], 8))[0] & WRITING_FLAGS:
                return
            paths = list(caller.paths_named((WRITING_CALLS | ATTRIBUTE_CALLS).get(name, ""), arguments))
            if name.startswith("mkdir") and os.path.isdir(paths[0]):
                return
            if not any(is_beneath(path, self._watched) for path in paths):
                return
        self._watched = ()
        self._report_write()

    def _connect(self, caller: _Caller, fd: int, pointer: int, size: int) -> None:
        if not 0 <= _int(size) <= _ADDRESS_MAX:
            raise _refusal(errno.EINVAL)
        address = caller.read(pointer, _int(size))
        if address.startswith(_AF_UNIX):
            path = address[2:].partition(b"\0")[0]
            if not path or not is_beneath(os.readlink(target := caller.open(_AT_FDCWD, path)), [self._temp]):
                raise _refusal(errno.EACCES)
            address = _AF_UNIX + target.encode()
        syscall("connect", caller.descriptor(_int(fd)), address, len(address))

    def _change(self, caller: _Caller, name: str, given: dict[str, int]) -> None:
        flags = _AT_SYMLINK_NOFOLLOW if name == "lchown" else given.get("flags", 0)
        path = b""
        if given.get("path"):
            path, ended, _ = caller.read(given["path"], _PATH_MAX).partition(b"\0")
            if not ended or not (path or flags & _AT_EMPTY_PATH):
                raise _refusal(errno.ENOENT if ended else errno.ENAMETOOLONG)
        elif "fd" not in given:
            raise _refusal(errno.EFAULT)
        target = caller.open(_int(given.get("fd", _AT_FDCWD)), path, not flags & _AT_SYMLINK_NOFOLLOW)
        real = os.readlink(target)
        allowed = is_beneath(real, self._writable) and not is_beneath(real, self._protected)
        if not allowed and not real.startswith("pipe:"):
            raise _refusal()
        if "mode" in given:
            os.chmod(target, given["mode"] & 0o7777)
        elif "owner" in given:
            syscall("fchownat", _AT_FDCWD, target.encode(), _int(given["owner"]), _int(given["group"]), 0)
        else:
            syscall("utimensat", _AT_FDCWD, target.encode(), _times(caller, given), 0)


def _times(caller: _Caller, given: dict[str, int]) -> bytes | None:
    """The two times as `utimensat` takes them. None means now."""
    if pointer := given.get("seconds"):
        accessed, modified = struct.unpack("2q", caller.read(pointer, 16))
        return struct.pack("4q", accessed, 0, modified, 0)
    if pointer := given.get("microseconds") or given.get("nanoseconds"):
        scale = 1000 if "microseconds" in given else 1
        times = struct.unpack("4q", caller.read(pointer, 32))
        return struct.pack("4q", times[0], times[1] * scale, times[2], times[3] * scale)
    return None


def _check_signal_target(target: int) -> None:
    """The command has a session of its own, so a group with one of its processes has no others."""
    family = descendants()
    if not (target == 0 or target in family or (target < -1 and -target in family.values())):
        raise _refusal(errno.EPERM if target < 0 or os.path.exists(f"/proc/{target}") else errno.ESRCH)
