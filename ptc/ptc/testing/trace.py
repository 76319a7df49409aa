"""Assertions on the calls that went through the gate."""

from typing import Any

from ptc_runtime.call import Call, spelled
from ptc_runtime.plugin import Plugin

_CALLS_SHOWN = 20


class Trace(Plugin):
    """Pass one among the `tools` of a Sandbox or an Agent. `calls` is in the order they were made."""

    def __init__(self) -> None:
        self._calls: list[Call] = []

    def after_call(self, call: Call) -> None:
        if not (call.tool and call.tool.route_of == ""):  # The sandbox's own housekeeping.
            self._calls.append(call)

    @property
    def calls(self) -> list[Call]:
        return sorted(self._calls, key=lambda call: call.id)

    def named(self, name: str, /, **args: Any) -> list[Call]:
        """The calls of that tool which have at least these arguments."""
        return [c for c in self.calls if c.name == name and args.items() <= c.args.items()]

    def assert_called(self, name: str, /, **args: Any) -> Call:
        """Returns the latest such call."""
        found = self.named(name, **args)
        self._expect(bool(found), f"a call of {spelled(name, args, 80)}")
        return found[-1]

    def assert_not_called(self, name: str, /, **args: Any) -> None:
        self._expect(not self.named(name, **args), f"no call of {spelled(name, args, 80)}")

    def assert_order(self, *names: str) -> None:
        """These tools were called in this order; other calls may come between."""
        made = (call.name for call in self.calls)
        self._expect(all(name in made for name in names), f"calls in the order {', '.join(names)}")

    def assert_all_ok(self) -> None:
        self._expect(all(call.ok for call in self.calls), "every call to succeed")

    def _expect(self, holds: bool, expected: str) -> None:
        if not holds:
            lines = [
                f"  {spelled(call.name, call.args, 80)}" + (f" failed: {call.error}" if call.error else "")
                for call in self.calls[-_CALLS_SHOWN:]
            ]
            raise AssertionError(
                "\n".join([f"Expected {expected}. The trace ends with:", *(lines or ["  (no calls)"])])
            )
