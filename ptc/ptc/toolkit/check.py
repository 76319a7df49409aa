"""Tries a tool with made-up arguments under both presentations, and reports what is wrong with it."""

import reprlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ptc.sandbox import Sandbox
from ptc.testing.caller import ToolCaller
from ptc.testing.trace import Trace
from ptc.toolkit import scratch
from ptc.toolkit.arguments import example_arguments
from ptc_runtime.call import Call, spelled
from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.schema_check import SchemaCheck
from ptc_runtime.stubs import shape, stubs
from ptc_runtime.tool import Tool

_NOTHING: Any = object()


@dataclass
class Report:
    """Each fault and warning is kept once, under its kind. Only faults fail the check."""

    name: str
    native_bytes: int = 0
    stub_bytes: int = 0
    called: bool = False
    examples: int = 0
    succeeded: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)


class Outcome(NamedTuple):
    value: Any
    error: ToolError | None

    def __str__(self) -> str:
        return f"the error {self.error.message!r}" if self.error else reprlib.repr(self.value)

    def same_as(self, other: Outcome) -> bool:
        if self.error or other.error:
            return bool(self.error and other.error and self.error.kind == other.error.kind)
        return bool(self.value == other.value or repr(self.value) == repr(other.value))  # NaN equals nothing.


class RawValues(Trace):
    """Also keeps what a tool last returned, before the gate made plain data of it."""

    last: Any = _NOTHING

    def after_call(self, call: Call) -> None:
        super().after_call(call)
        self.last = call.value if call.ok else _NOTHING


class Checker:
    """`watched` are the folders that a read-only tool must leave alone."""

    def __init__(
        self,
        sandbox: Sandbox,
        raw: RawValues,
        watched: Sequence[Path],
        file_names: Sequence[str],
        examples: int,
    ) -> None:
        self._raw = raw
        self._native = ToolCaller(sandbox, "native", raw)
        self._script = ToolCaller(sandbox, "script", raw)
        self._watched = watched
        self._file_names = file_names
        self._examples = examples

    def check(self, tool: Tool, with_effects: bool) -> Report:
        report = Report(tool.name)
        try:
            _check_declaration(tool, report)
        except PtcError as error:
            report.faults["schema"] = str(error).partition("\n")[0].partition(" Set `")[0]
            return report
        if tool.read_only or with_effects:
            before, began = [scratch.snapshot(folder) for folder in self._watched], time.monotonic()
            self._call_with_examples(tool, report)
            took = time.monotonic() - began
            for folder, old in zip(self._watched, before, strict=True):
                if tool.read_only and (changed := scratch.changed_by_calls(folder, old, took)):
                    names = ", ".join(map(repr, changed[:5]))
                    report.faults["read_only"] = f"it is read_only, but changed the workspace: {names}"
        return report

    def _call_with_examples(self, tool: Tool, report: Report) -> None:
        try:
            examples = example_arguments(tool.parameters, self._examples, self._file_names)
        except Exception as error:
            report.warnings["arguments"] = f"no arguments could be made from its schema: {error}"
            return
        report.called = True
        for arguments in examples:
            report.examples += 1
            written = spelled(tool.name, arguments, 40)
            try:
                self._try(tool, arguments, written, report)
            except Exception as error:
                report.faults.setdefault("presentation", f"{written} can't be shown to a model: {error!r}")
            if "timeout" in report.warnings:
                break
        if not report.succeeded:
            report.warnings["untested"] = (
                "no call succeeded, so no result was checked; give its parameters Field(examples=[...])"
            )

    def _try(self, tool: Tool, arguments: dict[str, Any], written: str, report: Report) -> None:
        native = _outcome(self._native, tool, arguments)
        raw = self._raw.last
        if native.error and native.error.kind == "timeout":
            report.warnings["timeout"] = f"{written} timed out, so it was tried no further"
            return
        if native.error and raw is not _NOTHING:
            report.faults.setdefault("type", f"the result of {written} is not data: {native.error.message}")
        elif native.error and not isinstance(native.error.__cause__, ToolError | OSError | None):
            report.warnings.setdefault("crash", f"{written} raised {native.error.message}, not a ToolError")
        if not native.error:
            report.succeeded += 1
            if misfit := _misfit(tool, raw, native.value):
                declared = shape(tool.returns or {})
                report.faults.setdefault(
                    "type",
                    f"{written} returned {native}, which doesn't fit the declared type {declared}: {misfit}",
                )
            if not tool.render and (lost := _lost_in_json(native.value)):
                report.warnings.setdefault("json", f"{written} differs between presentations: {lost}")
        scripted = _outcome(self._script, tool, arguments)
        if native.same_as(scripted):
            return
        difference = f"{written} gave {native} natively, but {scripted} in a script"
        if native.same_as(_outcome(self._native, tool, arguments)):
            report.faults.setdefault("presentation", f"values differ between presentations: {difference}")
        elif tool.read_only:
            report.warnings.setdefault("varies", f"values differ from one call to the next: {difference}")


def _check_declaration(tool: Tool, report: Report) -> None:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    report.native_bytes = len(msgspec.json.encode({"type": "function", "function": function}))
    report.stub_bytes = len(stubs([tool]).encode())
    if not tool.description.strip():
        report.faults["description"] = "it has no description; give it a docstring"
    if tool.returns is None:
        report.warnings["returns"] = "it declares no return type, so a script has to guess the shape"


def _outcome(caller: ToolCaller, tool: Tool, arguments: dict[str, Any]) -> Outcome:
    try:
        return Outcome(caller(tool.name, **arguments), None)
    except ToolError as error:
        return Outcome(None, error)


def _misfit(tool: Tool, raw: Any, plain: Any) -> str:
    """The schema finds missing keys; the annotation finds what JSON blurs, such as a date for a str."""
    if tool.returns is None:
        return ""
    if problems := SchemaCheck(tool.returns).problems(
        to_jsonable_python(plain, bytes_mode="base64", fallback=repr)
    ):
        return problems[0].text
    try:
        tool.typed.return_adapter().dump_python(raw, warnings="error")
    except PydanticSerializationError as error:
        return str(error).splitlines()[-1].strip().partition("(")[2].partition(" - ")[0] or str(error)
    return ""


def _lost_in_json(value: Any) -> str:
    if isinstance(value, bytes):
        return "a script gets bytes, but a native call only their repr"
    if isinstance(value, dict):
        if odd := [key for key in value if not isinstance(key, str)]:
            return f"a script gets the key {odd[0]!r}, but a native call shows it as a string"
        value = list(value.values())
    return next(filter(None, map(_lost_in_json, value)), "") if isinstance(value, list | tuple) else ""
