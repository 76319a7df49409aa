"""Standard streams. Each write goes to the host at once, so output survives a killed worker."""

import builtins
import io
import sys
from typing import Any

from ptc_guest import frames, link

_print = builtins.print


class _Outlet(io.BufferedIOBase):
    def __init__(self, kind: int, name: str, descriptor: int) -> None:
        self._kind = kind
        self._descriptor = descriptor
        self.name = name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any, /) -> int:
        data = data if type(data) is bytes else bytes(memoryview(data))
        if data:
            link.send_output(self._kind, data)
        return len(data)

    def close(self) -> None:
        """Stays open: a script's own wrapper around `sys.stdout.buffer` closes it when collected."""


def _text(kind: int, name: str, descriptor: int, errors: str) -> Any:
    outlet: Any = _Outlet(kind, name, descriptor)
    return io.TextIOWrapper(outlet, "utf-8", errors, newline="\n", write_through=True)


_stdout = _stderr = _text(frames.STDOUT, "<stdout>", 1, "strict")


def print(*values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: bool = False) -> None:
    """Print the values to a stream, or to sys.stdout by default."""
    stream = sys.stdout if file is None else file
    sep, end = " " if sep is None else sep, "\n" if end is None else end
    if (stream is _stdout or stream is _stderr) and type(sep) is str and type(end) is str:
        stream.write(sep.join(map(str, values)) + end)  # one frame instead of two a value
    else:
        _print(*values, sep=sep, end=end, file=file, flush=flush)


def install() -> None:
    builtins.print = staticmethod(print)  # type: ignore[assignment]


def begin_run(setup: dict[str, Any]) -> None:
    global _stdout, _stderr
    if _stdout is _stderr or _stdout.buffer is None or _stderr.buffer is None:
        _stdout = _text(frames.STDOUT, "<stdout>", 1, "surrogateescape")
        _stderr = _text(frames.STDERR, "<stderr>", 2, "backslashreplace")
    for stream, errors in ((_stdout, "surrogateescape"), (_stderr, "backslashreplace")):
        if (stream.encoding, stream.errors, stream.write_through) != ("utf-8", errors, True):
            stream.reconfigure(encoding="utf-8", errors=errors, write_through=True)
    stdin = io.TextIOWrapper(io.BytesIO(setup.get("stdin", b"")), "utf-8")
    vars(sys).update(stdout=_stdout, __stdout__=_stdout, stderr=_stderr, __stderr__=_stderr)
    vars(sys).update(stdin=stdin, __stdin__=stdin)


def end_run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is _stdout or stream is _stderr:
            if not stream.write_through:
                stream.flush()
        elif isinstance(stream, io.IOBase) and not stream.closed:
            stream.flush()
