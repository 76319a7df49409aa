"""One run of a program on the host. It gets its input at the start and gives its output at the end."""

import errno
import os
import re
import shlex
import signal
import threading
from collections.abc import Callable, Mapping
from subprocess import DEVNULL, PIPE, STDOUT, TimeoutExpired
from typing import Any

from ptc_guest import link
from ptc_guest.stdlib.files import gate, handles
from ptc_guest.stdlib.files.content import Content
from ptc_guest.stdlib.files.errors import error, from_tool_error, reason_of
from ptc_guest.stdlib.files.handles import Handle

SIGKILL = 9
SIGTERM = int(signal.SIGTERM)
_NOT_STARTED = re.compile(
    rb"\S*sh: (?:line 1: )?(?P<name>.+): "
    rb"(?P<why>command not found|No such file or directory|Permission denied|Is a directory)\n"
)

unfinished: dict[Program, None] = {}
# The guest's environment before any script, which is not the one that programs get.
initial_environment: dict[str, str] = {}


class _Input(Content):
    seekable = False

    def __init__(self, program: Program) -> None:
        self.program = program

    def write(self, offset: int | None, data: Any) -> None:
        if self.program.started:
            reason = "Broken pipe (a program gets all its input before it starts: use communicate(input))"
            raise error(errno.EPIPE, reason=reason)
        self.program.input += data

    def close(self) -> None:
        if not self.program.starts_when_awaited:
            self.program.start()


class _Output(Content):
    seekable = False

    def __init__(self, program: Program, name: str) -> None:
        self.program = program
        self._name = name

    def read(self, offset: int, size: int) -> bytes:
        self.program.wait()
        return self.program.output[self._name][offset : None if size < 0 else offset + size]


class Program:
    """`stdin`, `stdout` and `stderr` are as `subprocess.Popen` takes them."""

    def __init__(
        self,
        args: Any,
        executable: Any,
        shell: bool,
        cwd: Any,
        env: Any,
        stdin: Any,
        stdout: Any,
        stderr: Any,
    ) -> None:
        self.args = args
        self.input = bytearray()
        self.output = {"stdout": b"", "stderr": b""}
        self.returncode: int | None = None
        self.started = False
        self.starts_when_awaited = False
        self.on_end: Callable[[], object] | None = None
        given: Any = [args] if isinstance(args, str | bytes | os.PathLike) else args
        words = [os.fsdecode(word) for word in given]
        if any("\0" in word for word in words):
            raise ValueError("embedded null byte")
        self._name = "" if shell else os.fsdecode(executable or words[0])
        command = words[0] if shell else shlex.join([self._name, *words[1:]])
        if stderr == STDOUT:
            command = f"exec 2>&1; {command}" if shell else f"{command} 2>&1"
        self._request = {"command": command, **_folder(cwd), **_environment(env)}
        self._source = None if stdin is None else _borrow(stdin)
        self._sinks = {"stdout": _borrow(1 if stdout is None else stdout)}
        self._sinks["stderr"] = _borrow(2 if stderr is None else stderr)
        self.awaits_input = stdin == PIPE or isinstance(self._source and self._source.content, _Output)
        self._ticket = 0
        self._answer: tuple[bool, Any] | None = None
        self._ended = threading.Event()
        unfinished[self] = None

    def pipe(self, name: str) -> int:
        """A descriptor for the script's end."""
        if name == "stdin":
            return handles.number(Handle(_Input(self), os.O_WRONLY))
        return handles.number(Handle(_Output(self, name), os.O_RDONLY))

    def start(self, timeout: float | None = None) -> None:
        if self.started:
            return
        if self._source:
            self.input += self._source.read(-1)
        self.started = True
        if self.input:
            self._request["stdin"] = bytes(self.input)
        if timeout is not None:
            self._request["timeout"] = max(timeout, 0.001)
        self._ticket = link.queue("process.run", (), self._request, self._settle)

    def poll(self) -> int | None:
        if self.started and self._answer is None:
            link.take_turn(0)
        return None if self._answer is None else self.wait()

    def wait(self, timeout: float | None = None) -> int:
        if self.starts_when_awaited and not self.started:
            self.start(timeout)
            timeout = None
        self.start()
        # Waiting on an event lets the script's other threads run meanwhile.
        if not self._ended.wait(timeout) and self.poll() is None:
            raise TimeoutExpired(self.args, timeout or 0)
        if self.returncode is None and self._answer:
            self._conclude(*self._answer)
        return self.returncode or 0

    def stop(self, signal_number: int) -> None:
        if self._answer is None and self.poll() is None:
            link.cancel(self._ticket)
            self.started = True
            self._settle(True, {"exit_code": -signal_number, "stdout": b"", "stderr": b""})
            link.take_turn(0)

    def _settle(self, ok: bool, value: Any) -> None:
        self._answer = ok, value
        gate.note_change()
        self._ended.set()
        if self.on_end:
            self.on_end()

    def _conclude(self, ok: bool, value: Any) -> None:
        del unfinished[self]
        self.returncode = value["exit_code"] if ok else -SIGKILL
        try:
            if not ok:
                raise self._refusal(value)
            self._check_started(value["stderr"] or value["stdout"])
            for name, sink in self._sinks.items():
                if sink is None:
                    self.output[name] = value[name]
                elif value[name]:
                    sink.write(value[name])
                    sink.content.save()
        finally:
            for handle in filter(None, (self._source, *self._sinks.values())):
                handle.release()

    def _refusal(self, failure: link.ToolError) -> Exception:
        if failure.kind != "timeout":
            return from_tool_error(failure)
        if "timeout" in self._request:
            return TimeoutExpired(self.args, self._request["timeout"])
        return TimeoutError(errno.ETIMEDOUT, f"{reason_of(failure)} Give subprocess.run a longer timeout.")

    def _check_started(self, complaint: bytes) -> None:
        """The host's shell reports what `exec` would have raised."""
        found = self.returncode in (126, 127) and _NOT_STARTED.fullmatch(complaint)
        if found and os.fsdecode(found["name"]) == self._name:
            raise error(errno.ENOENT if self.returncode == 127 else errno.EACCES, self._name)


def _borrow(stream: Any) -> Handle | None:
    """Keeps a file open until the program ends, as the program's own descriptor would."""
    if stream in (PIPE, STDOUT):
        return None
    if stream == DEVNULL:
        return Handle(Content(), os.O_RDWR)
    handle = handles.find(stream if isinstance(stream, int) else stream.fileno())
    handle.users += 1
    return handle


def _folder(cwd: Any) -> dict[str, Any]:
    if cwd is None:
        return {} if gate.cwd == gate.root else {"cwd": gate.shorten(gate.cwd)}
    where = gate.absolute(os.fspath(cwd))
    if where != gate.root and not os.path.isdir(where):
        raise error(errno.ENOTDIR if os.path.exists(where) else errno.ENOENT, cwd)
    return {"cwd": gate.shorten(where)}


def _environment(env: Mapping[Any, Any] | None) -> dict[str, Any]:
    """What the script has set, which is added to the host's allowed variables."""
    wanted = {
        os.fsdecode(name): os.fsdecode(text) for name, text in (os.environ if env is None else env).items()
    }
    changed = {name: text for name, text in wanted.items() if initial_environment.get(name) != text}
    return {"env": changed} if changed else {}
