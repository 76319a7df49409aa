"""How each call in the log came out: from its result, or else from the state of its file."""

import pickle
from time import monotonic
from typing import TYPE_CHECKING, Any

from ptc_runtime.call import Call, spelled
from ptc_runtime.errors import ToolError
from ptc_runtime.files import text as texts
from ptc_runtime.files.replace import replace_text
from ptc_runtime.resume import CannotResume, values
from ptc_runtime.resume.past import LoggedCall, Past
from ptc_runtime.resume.reads import EarlierReads
from ptc_runtime.sessions import file_calls
from ptc_runtime.sessions.recorder import UnknownOutcome

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

_CONTINUE_BY_THEMSELVES = ("run_code", "subagent")
_SAME_IF_REPEATED = ("write", "fs.write", "fs.truncate", "fs.chmod", "fs.utime")
_UNKNOWN = (
    "ptc was interrupted during this call, so its outcome is unknown: it may have had none, some or all "
    "of its effects. It was not repeated."
)


class Outcomes:
    """With `retry`, a call whose outcome is unknown is made again."""

    def __init__(self, root: Runtime, past: Past) -> None:
        assert root.log
        self._workspace = root.workspace
        self._reads = EarlierReads(root.workspace, root.log.folder)
        self._past = past
        self._log_id = root.log.id
        self.retry = False
        self.unknown: list[str] = []

    def replay(self, call: Call, logged: LoggedCall, runtime: Runtime) -> None:
        """Give `call` its logged result. Raises CannotResume where that can't be had."""
        result = logged.result
        if result is None:
            raise CannotResume(f"the log has no result for {_shown(call)}")
        if error := result.get("error"):
            call.error = ToolError(error["message"], error["kind"], call.name, error["errno"])
        elif "lost" in result:
            raise CannotResume(
                f"the result of {_shown(call)} could not be stored, or held an API key that has since changed"
            )
        else:
            is_stored = "value" in result
            call.packed = (
                values.packed(result["value"]) if is_stored else self._found_again(call, logged, runtime)
            )
            call.error = None
            if not call.ticket:
                call.value = pickle.loads(call.packed)
        call.started = monotonic() if call.tool and logged.event.get("ran", True) else 0
        call.is_replayed, call.needs_approval = True, False

    def take_up(self, call: Call, logged: LoggedCall | None, runtime: Runtime) -> None:
        """Decide on a call that nobody has had the result of. Left as it is, it runs."""
        if logged:
            call.id, call.is_logged = logged.event["id"], True
        has_begun = logged is not None and "effect" in logged.event
        if logged and logged.is_finished:
            try:
                return self.replay(call, logged, runtime)
            except CannotResume as problem:
                if has_begun:
                    call.error = ToolError(
                        f"It took place before an interruption, but {problem}", tool=call.name
                    )
        elif call.error is None and call.tool and file_calls.is_file_tool(call.tool):
            if not call.tool.read_only:
                self._settle_file_call(call, logged, runtime)
        elif has_begun and not self._goes_on_from_the_log(call):
            self._report_unknown(call, runtime)
        call.needs_approval &= call.error is None
        return None

    def _goes_on_from_the_log(self, call: Call) -> bool:
        is_own = call.name in _CONTINUE_BY_THEMSELVES and call.tool is not None and call.tool.confined
        return is_own or call.id in self._past.runs_apart

    def _found_again(self, call: Call, logged: LoggedCall, runtime: Runtime) -> bytes:
        assert logged.result
        if call.tool is None:
            raise CannotResume(f"this session no longer has the tool {call.name}")
        call.valid = call.tool.validate(call.args)
        if "digest" not in logged.result:
            try:
                return pickle.dumps(call.tool.invoke(runtime, call.id, call.valid), 5)
            except ToolError as error:
                raise CannotResume(f"{call.name} now fails: {error.message}") from None
        value = self._reads.value(call, logged.result)
        if value is None:
            raise CannotResume(
                f"{call.valid['path']} has changed since the script read it, and undo has no copy of it"
            )
        return pickle.dumps(value, 5)

    def _settle_file_call(self, call: Call, logged: LoggedCall | None, runtime: Runtime) -> None:
        if logged and "before" in logged.event:
            took_place: bool | None = self._shows_in_file(call, logged.event["before"])
        else:
            took_place = self._workspace.took_place(file_calls.label_of(call, self._log_id))
        if took_place is None:
            self._report_unknown(call, runtime)
        elif took_place:
            call.value = self._value_of_change(call)
            call.packed, call.started = pickle.dumps(call.value, 5), monotonic()
            self._conclude(call, runtime)

    def _shows_in_file(self, call: Call, before: list[int]) -> bool:
        """For a file that undo doesn't cover. An append that was cut off is taken back."""
        args, now = call.valid, file_calls.target_state(call, self._workspace)
        if call.name != "fs.write_at":
            return call.name not in _SAME_IF_REPEATED and now != before
        if args["offset"] is not None or not (before and now) or now[1] <= before[1]:
            return False
        if is_partial := now[1] < before[1] + len(args["data"]):
            self._workspace.truncate(args["path"], before[1])
        return not is_partial

    def _value_of_change(self, call: Call) -> Any:
        args = call.valid
        if call.name not in ("write", "edit"):
            return 0 if call.name == "fs.open" else None
        shown = self._workspace.relative(args["path"])
        if call.name == "write":
            return {"path": shown, "bytes": [0, *file_calls.target_state(call, self._workspace)][-1]}
        count = 1
        if args.get("replace_all") and (data := self._reads.last_replaced(args["path"])):
            count = replace_text(
                texts.decode(data, args.get("encoding"), "replace"), args["old"], args["new"]
            )[1]
        return {"path": shown, "replacements": count}

    def _report_unknown(self, call: Call, runtime: Runtime) -> None:
        interrupted = f"{_shown(call)} was under way when the session was interrupted"
        if self.retry:
            runtime.notify(f"{interrupted}. As asked, it is made again.")
            return
        runtime.notify(f"{interrupted}. Its outcome is unknown, and it was not repeated.")
        self.unknown.append(_shown(call))
        call.error = UnknownOutcome(_UNKNOWN, "cancelled", call.name)
        call.started = monotonic() if call.tool else 0
        self._conclude(call, runtime)

    def _conclude(self, call: Call, runtime: Runtime) -> None:
        assert runtime.session.recorder
        runtime.session.recorder.call_finished(call, runtime)
        call.is_replayed, call.needs_approval = True, False


def _shown(call: Call) -> str:
    return spelled(call.name, call.args, 80)[:300]
