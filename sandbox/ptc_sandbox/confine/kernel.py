"""Raw system calls, and the process attributes that confinement rests on."""

import ctypes
import errno
import os
import struct

from ptc_sandbox.confine.numbers import NUMBERS, SUPPORTED

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

_CAPABILITY_VERSION_3 = 0x20080522
_MFD_CLOEXEC = 1

Argument = int | bytes | ctypes.Array[ctypes.c_char] | None

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long


def syscall(name: str, *arguments: Argument) -> int:
    number = NUMBERS[name]
    if not SUPPORTED or number is None:
        raise OSError(errno.ENOSYS, "confinement needs Linux on x86_64 or aarch64")
    wide = [ctypes.c_long(value) if isinstance(value, int) else value for value in (number, *arguments)]
    result: int = _libc.syscall(*wide)
    if result == -1:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def prctl(option: int, value: int) -> None:
    syscall("prctl", option, value, 0, 0, 0)


def drop_capabilities(keep: int = 0) -> None:
    """Give up all but the mask `keep`, for good: not even root gets them back from an exec."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0))
    held = ctypes.create_string_buffer(24)
    syscall("capget", header, held)
    kept = keep & struct.unpack_from("I", held)[0]
    syscall("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def memory_file(data: bytes) -> int:
    """A descriptor from which `data` can be read."""
    fd = syscall("memfd_create", b"ptc", _MFD_CLOEXEC)  # Portable builds of Python lack `os.memfd_create`.
    try:
        with open(fd, "wb", closefd=False) as file:
            file.write(data)
            file.seek(0)
    except OSError:
        os.close(fd)
        raise
    return fd
