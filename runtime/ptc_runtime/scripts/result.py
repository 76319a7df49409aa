"""What a run gives back."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptc_runtime.call import Call, brief, spelled
from ptc_sandbox.messages import ScriptError

CALLS_KEPT = 10_000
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

    def add(self, call: Call) -> None:
        error = call.error
        if call.ticket <= CALLS_KEPT:
            args = call.args if self.bytes_sent < _WHOLE_ARGUMENT_BYTES else brief(call.args, 200)
            self._kept[call.ticket] = CallRecord(
                call.name, args, error is None, error.message[:1000] if error else None
            )
        if call.started and not call.tool.read_only and call.name != "fs.open":  # type: ignore[union-attr]
            if error is None:
                self._effects[call.name] += 1
            elif error.kind in ("timeout", "cancelled"):
                self._effects[f"{call.name} (stopped midway)"] += 1
            else:
                return
            self._last_effects.append(call)

    def calls(self) -> list[CallRecord]:
        return [self._kept[ticket] for ticket in sorted(self._kept)]

    def effects(self) -> str:
        if not self._effects:
            return ""
        counts = ", ".join(f"{name} x{count}" for name, count in self._effects.most_common(12))
        latest = "; ".join(spelled(call.name, call.args, 60)[:200] for call in self._last_effects)
        return f"Calls with effects already made, and not undone: {counts}. The latest: {latest}"
