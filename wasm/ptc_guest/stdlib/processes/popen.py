"""`subprocess.Popen`, on which the rest of `subprocess` is built."""

import contextlib
import itertools
import sys
from subprocess import PIPE
from types import GenericAlias
from typing import Any

from ptc_guest import link
from ptc_guest.stdlib.processes.program import SIGKILL, SIGTERM, Program

# Each program has a session of its own and inherits nothing, whatever these say.
_WITHOUT_EFFECT = frozenset(
    """close_fds creationflags pass_fds pipesize preexec_fn process_group restore_signals
    start_new_session startupinfo""".split()  # noqa: SIM905
)
# Above any real one, so that it can't be mistaken for another process.
pids = itertools.count(1 << 23)


def check_options(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _WITHOUT_EFFECT and value is not None:
            raise TypeError(f"a script can't start a program with the argument {name!r}")


class Popen:
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

    def __init__(
        self,
        args: Any,
        bufsize: int = -1,
        executable: Any = None,
        stdin: Any = None,
        stdout: Any = None,
        stderr: Any = None,
        *,
        shell: bool = False,
        cwd: Any = None,
        env: Any = None,
        universal_newlines: bool | None = None,
        text: bool | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        **options: Any,
    ) -> None:
        check_options(options)
        self.args = args
        self.pid = next(pids)
        self.encoding, self.errors = encoding, errors
        self.text_mode = self.universal_newlines = bool(text or universal_newlines or encoding or errors)
        self._program = program = Program(args, executable, shell, cwd, env, stdin, stdout, stderr)
        self.stdin = self._open("stdin", "w") if stdin == PIPE else None
        self.stdout = self._open("stdout", "r") if stdout == PIPE else None
        self.stderr = self._open("stderr", "r") if stderr == PIPE else None
        # `run` and `call` wait at once, and only then tell their timeout.
        program.starts_when_awaited = sys._getframe(1).f_globals.get("__name__") == "subprocess"
        if not program.starts_when_awaited and not program.awaits_input:
            program.start()
            link.take_turn(0)

    def _open(self, name: str, mode: str) -> Any:
        if self.text_mode:
            return open(self._program.pipe(name), mode, encoding=self.encoding, errors=self.errors)
        return open(self._program.pipe(name), mode + "b")

    @property
    def returncode(self) -> int | None:
        return self._program.returncode

    def poll(self) -> int | None:
        return self._program.poll()

    def wait(self, timeout: float | None = None) -> int:
        return self._program.wait(timeout)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self.stdin and not self.stdin.closed:
            if input:
                self.stdin.write(input)
            self.stdin.close()
        self.wait(timeout)
        return _drain(self.stdout), _drain(self.stderr)

    def send_signal(self, sig: int) -> None:
        if sig:
            self._program.stop(int(sig))

    def terminate(self) -> None:
        self.send_signal(SIGTERM)

    def kill(self) -> None:
        self.send_signal(SIGKILL)

    def __enter__(self) -> Popen:
        return self

    def __exit__(self, *failure: object) -> None:
        for stream in filter(None, (self.stdout, self.stderr, self.stdin)):
            with contextlib.suppress(BrokenPipeError):
                stream.close()
        self.wait()

    def __repr__(self) -> str:
        return f"<Popen: returncode: {self.returncode} args: {self.args!r}>"


def _drain(stream: Any) -> Any:
    if stream is None:
        return None
    if stream.closed:
        return "" if hasattr(stream, "encoding") else b""
    with stream:
        return stream.read()
