"""A session on the terminal: progress and questions on stderr, so that stdout holds only results."""

import select
import sys
import threading
from time import monotonic
from typing import TYPE_CHECKING

from ptc.cli.terminal import printable, say
from ptc_runtime.call import spelled

if TYPE_CHECKING:
    from ptc_runtime.person import Asker, Question
    from ptc_runtime.runtime import Runtime
    from ptc_runtime.sessions.log import Event

_SCRIPT_LINES_SHOWN = 12


class Console:
    """Listens to a session's log. A terminal gets a status line; a pipe gets one every ten seconds."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._interval = 0.2 if self._is_live else 10
        self._lock = threading.RLock()
        self._has_status = False
        self._is_mid_line = False
        self._turn = 0
        self.begin_turn()

    def begin_turn(self) -> None:
        """Count afresh, and stop waiting for the answer to a question of the last turn."""
        self._turn += 1
        self._began = monotonic()
        self._next_status = self._began + max(self._interval, 1)
        self._calls = 0
        self._tokens = 0

    def watch(self, runtime: Runtime) -> None:
        assert runtime.log
        runtime.log.listeners.append(self._on_event)

    @property
    def asker(self) -> Asker | None:
        return self._ask if sys.stdin.isatty() and self._is_live else None

    def on_delta(self, kind: str, text: str) -> None:
        if kind == "retry":
            self.line(f"retrying: {text}")
        elif kind == "text" and self._is_live:
            self.write("stderr", text.encode("utf-8", "replace"))

    def write(self, stream: str, data: bytes) -> None:
        """A script's output: exact in a pipe, and only text on a terminal."""
        target = getattr(sys, stream)
        with self._lock:
            if target.isatty():
                self._clear_status()
                data = printable(data.decode("utf-8", "replace")).encode()
                self._is_mid_line = not data.endswith(b"\n")
            target.buffer.write(data)
            target.flush()

    def line(self, text: str) -> None:
        with self._lock:
            self.finish_line()
            say(text)

    def finish_line(self) -> None:
        with self._lock:
            self._clear_status()
            if self._is_mid_line and self._is_live:
                sys.stderr.write("\n")
            self._is_mid_line = False

    def show_preview(self, runtime: Runtime) -> None:
        if runtime.dry_run and (preview := runtime.workspace.preview):
            self.line(f"{preview.diff()}{preview.summary()}")
            if runtime.log and preview.has_changes() and not preview.incomplete:
                recorder = runtime.session.recorder
                if not (recorder and recorder.cut_short):
                    self.line(f"To make these changes: ptc apply {runtime.log.id}")

    def _on_event(self, event: Event) -> None:
        kind = event["type"]
        if kind == "result":
            self._calls += 1
        elif kind == "notice":
            self.line(f"ptc: {event['text']}")
        elif kind == "message":
            self._tokens += sum(
                event.get("usage", {}).get(key, 0) for key in ("input_tokens", "output_tokens")
            )
            if event["agent"] is None and event["source"] == "tool":
                self.line(_indented(event["message"]["content"], "  < ", 4))
        elif kind == "call" and event["parent"] is None:
            code = event["name"] == "run_code" and event["args"].get("code")
            shown = f"run_code\n{_indented(str(code), '  | ', _SCRIPT_LINES_SHOWN)}" if code else ""
            self.line(f"> {shown or spelled(event['name'], event['args'], 80)}")
        if monotonic() > self._next_status:
            self._show_status()

    def _show_status(self) -> None:
        self._next_status = monotonic() + self._interval
        rate = self._calls / (monotonic() - self._began)
        status = f"{self._calls:,} calls done, {rate:,.0f} a second" + (
            f", {self._tokens:,} tokens" if self._tokens else ""
        )
        if not self._is_live:
            say(status)
        elif not self._is_mid_line and self._lock.acquire(blocking=False):
            sys.stderr.write(f"\r\x1b[K{status}")
            sys.stderr.flush()
            self._has_status = True
            self._lock.release()

    def _clear_status(self) -> None:
        if self._has_status:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
            self._has_status = False

    def _ask(self, question: Question) -> str | None:
        self.line(question.text)
        self._is_mid_line = True
        choices = "  ".join(f"[{number}] {option}" for number, option in enumerate(question.options, 1))
        print(printable(f"{choices} > ".lstrip()), end="", file=sys.stderr, flush=True)
        turn = self._turn
        while not select.select([sys.stdin], [], [], 0.1)[0] and turn == self._turn:
            pass
        if turn != self._turn:
            return None
        answer = sys.stdin.readline().strip()
        self._is_mid_line = False
        for number, option in enumerate(question.options, 1):
            if answer.lower() in (str(number), option.lower(), option[:1].lower()):
                return option
        return "once" if question.call and answer.lower() in ("y", "yes") else answer


def _indented(text: str, prefix: str, most: int) -> str:
    """The last line is always shown, since a traceback ends with its cause."""
    lines = text.strip("\n").split("\n")
    if len(lines) > most + 1:
        lines[most - 1 : -1] = [f"... {len(lines) - most} more lines"]
    return "\n".join(prefix + line[:160] for line in lines)
