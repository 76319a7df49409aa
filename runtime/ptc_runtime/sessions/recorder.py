"""Turns calls and runs into log events."""

import contextlib
from time import monotonic
from typing import Any

from ptc_guest.values import flatten
from ptc_runtime.call import Call, brief
from ptc_runtime.files.digest import digest
from ptc_runtime.scripts.result import Result
from ptc_runtime.sessions.log import Event, SessionLog

_LONGEST_ARGUMENT = 4000
_LONGEST_OUTPUT = 100_000
_FILE_READS = ("read", "fs.read")


class Recorder:
    def __init__(self, log: SessionLog) -> None:
        self._log = log

    def call_started(self, call: Call, agent: int | None) -> None:
        """An intent that can't be logged fails the call, so that no effect goes unrecorded."""
        args = flatten({key: brief(value, _LONGEST_ARGUMENT) for key, value in call.args.items()})
        event = {
            "type": "call",
            "id": call.id,
            "parent": call.parent,
            "agent": agent,
            "name": call.name,
            "args": args,
        }
        self._log.write(event, now=bool(call.tool and not call.tool.read_only))

    def call_finished(self, call: Call, agent: int | None) -> None:
        event: Event = {"type": "result", "id": call.id, "ok": call.ok}
        event["seconds"] = round(monotonic() - call.started, 6) if call.started else 0
        if call.error:
            event["error"] = {
                "kind": call.error.kind,
                "message": call.error.message,
                "errno": call.error.errno,
            }
        elif call.name in _FILE_READS and isinstance(call.value, str | bytes):
            data = (
                call.value if isinstance(call.value, bytes) else call.value.encode("utf-8", "surrogatepass")
            )
            event |= {"digest": digest(data), "bytes": len(data)}
        else:
            event["value"] = _storable(call.value)
        with contextlib.suppress(OSError):  # It stays in the buffer, and the next intent reports the cause.
            if not call.started:
                self.call_started(call, agent)
            self._log.write(event, now=bool(call.tool and not call.tool.read_only))

    def remember(self, key: str, value: Any) -> None:
        self._log.write({"type": "state", "key": key, "value": flatten(value)})

    def run_started(self, run_id: int, agent: int | None, setup: dict[str, Any], image: str) -> None:
        event = {"type": "run", "id": run_id, "agent": agent, "code": setup["code"], "image": image}
        self._log.write(event | {"seed": setup["seed"].hex(), "reseed": setup["reseed"]})

    def run_finished(self, run_id: int, agent: int | None, result: Result) -> None:
        self._log.write(
            {
                "type": "run_end",
                "id": run_id,
                "agent": agent,
                "value": _storable(brief(result.value, _LONGEST_OUTPUT, 10)),
                "stdout": brief(result.stdout, _LONGEST_OUTPUT),
                "stderr": brief(result.stderr, _LONGEST_OUTPUT),
                "error": result.error and result.error._asdict(),
                "calls": result.call_count,
            }
        )


def _storable(value: Any) -> Any:
    try:
        return flatten(value)
    except (ValueError, RecursionError):
        return "(nested too deeply)"
