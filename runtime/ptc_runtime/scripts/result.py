"""What a run gives back."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptc_runtime.call import Call, brief, spelled
from ptc_sandbox.messages import ScriptError

CALLS_KEPT = 10_000
_FILES_NAMED = 10
_CHANGES = {
    **dict.fromkeys(("write", "edit", "fs.write", "fs.write_at", "fs.truncate"), "wrote"),
    **dict.fromkeys(("fs.unlink", "fs.rmdir"), "removed"),
    **dict.fromkeys(("fs.mkdir", "fs.symlink"), "made"),
    **dict.fromkeys(("fs.chmod", "fs.utime"), "set the mode or times of"),
    "fs.rename": "moved",
    "fs.link": "linked",
}
_WHOLE_ARGUMENT_BYTES = 8_000_000


class CallRecord(NamedTuple):
    name: str
    args: dict[str, Any]
    ok: bool
    error: str | None = None


@dataclass
class Result:
    """`calls` has the first 10,000 calls, in the order they were made; `call_count` counts them all."""

    value: Any = None
    stdout: str = ""
    stderr: str = ""
    error: ScriptError | None = None
    calls: list[CallRecord] = field(default_factory=list, repr=False)
    call_count: int = 0
    effects: str = field(default="", repr=False)
    notices: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.error is None


class Trace:
    """A bounded memory of one run's calls."""

    def __init__(self) -> None:
        self.count = 0
        self.bytes_sent = 0
        self._kept: dict[int, CallRecord] = {}
        self._effects: Counter[str] = Counter()
        self._last_effects: deque[Call] = deque(maxlen=5)
        self._files: dict[str, dict[str, None]] = {}

    def add(self, call: Call) -> None:
        error = call.error
        if call.ticket <= CALLS_KEPT:
            args = call.args if self.bytes_sent < _WHOLE_ARGUMENT_BYTES else brief(call.args, 200)
            self._kept[call.ticket] = CallRecord(
                call.name, args, error is None, error.message[:1000] if error else None
            )
        if call.started and not call.tool.read_only and call.name != "fs.open":  # type: ignore[union-attr]
            if error is None:
                if call.name in _CHANGES and call.tool.confined:  # type: ignore[union-attr]
                    return self._note_file(call)
                self._effects[call.name] += 1
            elif error.kind in ("timeout", "cancelled"):
                self._effects[f"{call.name} (stopped midway)"] += 1
            else:
                return
            self._last_effects.append(call)

    def calls(self) -> list[CallRecord]:
        return [self._kept[ticket] for ticket in sorted(self._kept)]

    def effects(self) -> str:
        parts = [f"{change} {_some_of(list(files))}" for change, files in self._files.items()]
        if self._effects:
            counts = ", ".join(f"{name} x{count}" for name, count in self._effects.most_common(12))
            latest = "; ".join(spelled(call.name, call.args, 60)[:200] for call in self._last_effects)
            parts.append(f"called {counts}. The latest: {latest}")
        return f"Effects already made, and not undone: {'; '.join(parts)}" if parts else ""

    def _note_file(self, call: Call) -> None:
        files = self._files.setdefault(_CHANGES[call.name], {})
        name = repr(str(call.args["path"])[-200:])
        if "destination" in call.args:
            name += f" to {str(call.args['destination'])[-200:]!r}"
        if len(files) >= CALLS_KEPT:
            files.popitem()
        files[name] = None


def _some_of(files: list[str]) -> str:
    if len(files) <= _FILES_NAMED:
        return ", ".join(files)
    count = f"{len(files):,}{' or more' * (len(files) >= CALLS_KEPT)} files"
    return f"{count}: {', '.join(files[: _FILES_NAMED // 2])}, ..., {', '.join(files[-_FILES_NAMED // 2 :])}"
