"""Turns calls and runs into log events."""

import contextlib
import errno
import os
import time
from time import monotonic
from typing import TYPE_CHECKING, Any

from ptc_guest.values import flatten
from ptc_runtime.call import Call, brief
from ptc_runtime.errors import ToolError
from ptc_runtime.files.digest import digest
from ptc_runtime.sessions import file_calls
from ptc_runtime.sessions.fingerprint import fingerprint
from ptc_runtime.sessions.log import Event, SessionLog, encode

if TYPE_CHECKING:
    from ptc_runtime.files.workspace import Workspace
    from ptc_runtime.runtime import Runtime
    from ptc_runtime.scripts.result import Result
    from ptc_runtime.tool import Tool
    from ptc_runtime.undo.storage import AppendFile

_LONGEST_ARGUMENT = 4000
_LONGEST_OUTPUT = 100_000
_CHEAP_SECONDS = 0.001
_FILE_CLOCK_LAG_NS = 20_000_000
_SETUP_LOGGED_APART = ("code", "cwd", "tools", "seed", "reseed", "record_clock", "clock")


class UnknownOutcome(ToolError):
    """The call was under way when the session was interrupted."""


class Recorder:
    """`cut_short` says that the last run could go further if the session were resumed.

    `owes_temp_files` says that temp files were lost, and nobody has agreed to go on without them.
    """

    fingerprint = staticmethod(fingerprint)

    def __init__(self, log: SessionLog) -> None:
        self._log = log
        self._offered: dict[str, bool] | None = None
        self._setbacks: set[int] = set()
        self._others_write_from_ns: int | None = None
        self._kept_reads: AppendFile | None = None
        self._temp: str | None = None
        self._temp_has_files = False
        self.owes_temp_files = False
        self.cut_short = False

    def call_started(self, call: Call, runtime: Runtime) -> None:
        """An intent that can't be logged fails the call, so that no effect goes unrecorded."""
        event = {
            "type": "call",
            "id": call.id,
            "parent": call.parent,
            "agent": runtime.agent_id,
            "name": call.name,
            "ticket": call.ticket,
            "check": call.check,
        }
        if call.is_logged:
            event["again"] = True
        event["args"] = flatten({key: brief(value, _LONGEST_ARGUMENT) for key, value in call.args.items()})
        tool = call.tool
        if not call.started or tool is None:
            event["ran"] = False
        elif not tool.read_only:
            event["effect"] = True
            self._prepare_effect(call, tool, runtime.workspace, event)
        self._log.write(event, now="effect" in event)
        call.is_logged = True

    def call_finished(self, call: Call, runtime: Runtime) -> None:
        seconds = monotonic() - call.started if call.started else 0
        event: Event = {"type": "result", "id": call.id, "ok": call.ok, "seconds": round(seconds, 6)}
        tool, workspace = call.tool, runtime.workspace
        if error := call.error:
            event["error"] = {"kind": error.kind, "message": error.message, "errno": error.errno}
            if _is_worth_retrying(call):
                event["error"]["retry"] = True
        elif call.name in file_calls.READS and tool and file_calls.is_file_tool(tool):
            self._describe_read(call, workspace, event)
        elif call.name != "codec.step":  # which a replay runs again
            _store(event, call.value)
        is_cheap = tool is None or (tool.read_only and seconds < _CHEAP_SECONDS)
        with contextlib.suppress(OSError):  # It stays in the buffer, and the next intent reports the cause.
            if not call.is_logged:
                self.call_started(call, runtime)
            if workspace.existing_temp and not self._temp_has_files and tool and tool.confined:
                self._note_temp(workspace.existing_temp, look=not tool.read_only)
            self._log.write(event, now=not is_cheap)

    def clock_read(self, run_id: int, readings: list[int]) -> None:
        with contextlib.suppress(OSError):
            self._log.write_line(b'{"type":"clock","run":%d,"readings":%s}' % (run_id, encode(readings)))

    def answered(self, run_id: int, calls: list[Call], calls_made: int) -> None:
        """A script is about to get these results, in this order."""
        tickets = []
        line = b""
        for call in calls:
            tickets.append(call.ticket)
            if call.error is not None and _is_worth_retrying(call):
                self._setbacks.add(run_id)
                line = b'{"type":"setback","run":%d,"tickets":%d}\n' % (run_id, calls_made)
        line += b'{"type":"turn","run":%d,"tickets":%s}' % (run_id, encode(tickets))
        try:  # noqa: SIM105 (suppress would add to the cost of every call)
            self._log.write_line(line)
        except OSError:
            pass

    def remember(self, key: str, value: Any) -> None:
        self._log.write({"type": "state", "key": key, "value": flatten(value)})

    def run_started(
        self, run_id: int, runtime: Runtime, setup: dict[str, Any], image: str, is_first: bool
    ) -> None:
        """`is_first` means that the sandbox holds no variables."""
        event = {
            "type": "run",
            "id": run_id,
            "agent": runtime.agent_id,
            "code": setup["code"],
            "image": image,
        }
        if runtime.scripts.is_apart:
            event["apart"] = True
        event |= {"seed": setup["seed"].hex(), "reseed": setup["reseed"], "first": is_first}
        if setup["tools"] != self._offered:
            event["tools"] = self._offered = setup["tools"]
        _store(event, {key: item for key, item in setup.items() if key not in _SETUP_LOGGED_APART}, "setup")
        self.cut_short |= runtime is runtime.root
        self._log.write(event)

    def run_finished(self, run_id: int, runtime: Runtime, result: Result, is_kept: bool) -> None:
        """`is_kept` means that the run's variables were kept, and not rolled back."""
        if runtime is runtime.root:
            self.cut_short = not is_kept or (result.error is not None and run_id in self._setbacks)
        self._setbacks.discard(run_id)
        event = {
            "type": "run_end",
            "id": run_id,
            "agent": runtime.agent_id,
            "kept": is_kept,
            "stdout": brief(result.stdout, _LONGEST_OUTPUT),
            "stderr": brief(result.stderr, _LONGEST_OUTPUT),
            "error": result.error and result.error._asdict(),
            "calls": result.call_count,
        }
        _store(event, brief(result.value, _LONGEST_OUTPUT, 10))
        self._log.write(event)

    def close(self, workspace: Workspace, may_resume: bool) -> None:
        """Call before the workspace closes. A session that may be resumed keeps its temp files."""
        if self._kept_reads:
            self._kept_reads.close()
        if temp := workspace.existing_temp:
            with contextlib.suppress(OSError):
                has_files = _has_files(temp)
                if may_resume and has_files:
                    workspace.existing_temp = None
                self._log.write({"type": "temp", "path": temp, "files": has_files or self.owes_temp_files})

    def _prepare_effect(self, call: Call, tool: Tool, workspace: Workspace, event: Event) -> None:
        workspace.label(file_calls.label_of(call, self._log.id))
        if file_calls.is_file_tool(tool):
            if not file_calls.is_journalled(call, workspace):
                event["before"] = file_calls.target_state(call, workspace)
        elif self._others_write_from_ns is None and call.name not in ("run_code", "subagent"):
            self._others_write_from_ns = time.time_ns() - _FILE_CLOCK_LAG_NS

    def _describe_read(self, call: Call, workspace: Workspace, event: Event) -> None:
        if not isinstance(call.value, str | bytes):  # A hook replaced it.
            return _store(event, call.value)
        data = file_calls.content_bytes(call.value)
        event["digest"], event["bytes"] = digest(data), len(data)
        if data and self._may_be_lost(call, workspace):
            from ptc_runtime.undo.storage import AppendFile

            self._kept_reads = self._kept_reads or AppendFile(self._log.folder / file_calls.KEPT_READS)
            with contextlib.suppress(OSError):
                event["kept_at"] = self._kept_reads.append([data])
        return None

    def _may_be_lost(self, call: Call, workspace: Workspace) -> bool:
        """Undo has no copy of a temp file, nor of what one program wrote and the next overwrites."""
        if not file_calls.is_journalled(call, workspace):
            return True
        if self._others_write_from_ns is None:
            return False
        try:
            return workspace.stat(call.valid["path"]).st_ctime_ns >= self._others_write_from_ns
        except OSError:
            return True

    def _note_temp(self, temp: str, look: bool) -> None:
        has_files = (look or temp != self._temp) and _has_files(temp)
        if has_files or temp != self._temp:
            self._temp, self._temp_has_files = temp, has_files
            self._log.write({"type": "temp", "path": temp, "files": has_files}, now=False)


def _is_worth_retrying(call: Call) -> bool:
    """Whether the failure came of an outage, a spent budget, a full disk or an interruption."""
    if call.error and call.error.errno in (errno.ENOSPC, errno.EDQUOT):
        return call.tool is not None and file_calls.is_file_tool(call.tool)
    if call.name != "subagent":
        return isinstance(call.error, UnknownOutcome)
    from ptc_runtime.agent.loop import BudgetSpent
    from ptc_runtime.models.base import ContextOverflow, ModelError

    cause: BaseException | None = call.error
    while cause and not isinstance(cause, ModelError | BudgetSpent):
        cause = cause.__cause__
    return cause is not None and not isinstance(cause, ContextOverflow)


def _store(event: Event, value: Any, field: str = "value") -> None:
    try:
        event[field] = flatten(value)
    except (TypeError, ValueError, RecursionError) as problem:
        event[field], event["lost"] = f"({problem})", True


def _has_files(folder: str) -> bool:
    """An empty folder counts, since a script may be about to fill it."""
    return any(folders or files for _, folders, files in os.walk(folder))
