"""Seccomp filters, assembled from a table of system calls and verdicts."""

import ctypes
import errno
import os
import struct
from contextlib import suppress

from ptc_sandbox.confine.kernel import PR_SET_NO_NEW_PRIVS, prctl, syscall
from ptc_sandbox.confine.numbers import AUDIT_ARCH, NUMBERS

# A verdict is a piece of BPF, every path of which returns.
Verdict = bytes

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _ARCH_AT, _ARGUMENTS_AT = 0, 4, 16
_INSTRUCTION = struct.Struct("HBBI")
_SET_FILTER = 1
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32
_NEWEST_REVIEWED = 462
_CLONE_NAMESPACES = 0x7E020000
_AF_UNIX, _SOCK_STREAM, _SOCK_SEQPACKET, _SOCK_TYPE = 1, 1, 5, 0xF


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return _INSTRUCTION.pack(code, if_true, if_false, value)


def _when(test: int, value: int, verdict: Verdict) -> bytes:
    return _instruction(test, value, 0, len(verdict) // _INSTRUCTION.size) + verdict


def fail(code: int) -> Verdict:
    return _instruction(_RETURN, 0x00050000 | code)


ALLOW = _instruction(_RETURN, 0x7FFF0000)
NOTIFY = _instruction(_RETURN, 0x7FC00000)
DENY = fail(errno.EPERM)
# Programs take this for an older kernel, and fall back on a call that the filter can judge.
ABSENT = fail(errno.ENOSYS)


def by_argument(index: int, cases: dict[int, Verdict], otherwise: Verdict, mask: int = 0xFFFFFFFF) -> Verdict:
    """Choose by the low 32 bits of an argument, which are all that the kernel reads of an int."""
    load = _instruction(_LOAD, _ARGUMENTS_AT + 8 * index) + _instruction(_AND, mask)
    return load + b"".join(_when(_IF_EQUAL, value, verdict) for value, verdict in cases.items()) + otherwise


def each(names: str, verdict: Verdict) -> dict[str, Verdict]:
    return dict.fromkeys(names.split(), verdict)


ONLY_ON_ITSELF = by_argument(0, {0: ALLOW}, DENY)
WITHOUT_NAMESPACES = by_argument(0, {0: ALLOW}, DENY, mask=_CLONE_NAMESPACES)
# A datagram socket could send to any named socket of the host without connecting.
ONLY_UNIX_STREAMS = by_argument(
    0, {_AF_UNIX: by_argument(1, {_SOCK_STREAM: ALLOW, _SOCK_SEQPACKET: ALLOW}, DENY, _SOCK_TYPE)}, DENY
)


def assemble(verdicts: dict[str, Verdict], otherwise: Verdict) -> bytes:
    """Calls of another architecture (i386, x32), and those newer than these tables, don't exist."""
    program = [
        _instruction(_LOAD, _ARCH_AT),
        _instruction(_IF_EQUAL, AUDIT_ARCH, 1, 0),
        ABSENT,
        _instruction(_LOAD, _NUMBER_AT),
        _when(_IF_ABOVE, _NEWEST_REVIEWED, ABSENT),
    ]
    for name, verdict in verdicts.items():
        if (number := NUMBERS[name]) is not None:
            program.append(_when(_IF_EQUAL, number, verdict))
    return b"".join([*program, otherwise])


def install(program: bytes, listen: bool = False) -> int:
    """Filter the calling thread. With `listen`, return the descriptor on which NOTIFY calls arrive."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(buffer))
    if listen:
        with suppress(OSError):  # Since Linux 5.19: a signal no longer interrupts a call being answered.
            return syscall("seccomp", _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)
    return syscall("seccomp", _SET_FILTER, _NEW_LISTENER if listen else 0, header)
