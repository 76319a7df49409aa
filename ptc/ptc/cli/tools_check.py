"""`ptc tools check`: chooses the tools, sets up a scratch workspace, and prints the reports."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from ptc.cli import options
from ptc.cli.terminal import printable, say
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.toolkit.check import Report
    from ptc_runtime.settings import Settings

_TOOL_TIMEOUT_SECONDS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="tools or plugins (default: those you supplied, or else installed)",
    )
    add("--effects", action="store_true", help="also call the tools that are not read_only")
    add("--examples", type=int, default=25, metavar="N", help="sets of arguments for each tool (default: 25)")
    add("--json", action="store_true", help="print a list of reports")
    parser.set_defaults(workspace=None)


def run(args: argparse.Namespace) -> int:
    from ptc_runtime.extras import install_command

    if importlib.util.find_spec("hypothesis_jsonschema") is None:
        raise PtcError(f"`ptc tools check` needs the test extra: {install_command('test')}")
    if args.examples < 1:
        raise PtcError("--examples must be at least 1")
    copied = args.workspace and Path(args.workspace).resolve()
    args.workspace = args.workspace or "."
    with tempfile.TemporaryDirectory(prefix="ptc-check-") as folder:
        reports = _check(args, Path(folder), copied)
    if args.json:
        print(json.dumps([dataclasses.asdict(report) for report in reports], indent=2), file=args.out)
    else:
        for report in reports:
            print(printable(_text(report)), file=args.out, flush=True)
    faults = sum(len(report.faults) for report in reports)
    say(f"Tools checked: {len(reports)}. Faults: {faults}.")
    return 1 if faults else 0


def _check(args: argparse.Namespace, folder: Path, copied: Path | None) -> list[Report]:
    from ptc.cli.tools import named_tools, opened
    from ptc.toolkit import scratch
    from ptc.toolkit.check import Checker, RawValues
    from ptc.toolkit.inventory import plugin_named, with_named
    from ptc_runtime.plugin_loader import installed_plugins

    settings = options.settings_from(args)
    names = args.names or ([] if settings.plugins or settings.mcp_servers else list(installed_plugins()))
    settings = with_named(settings, names)
    only_named = (not settings.plugins and not settings.mcp_servers) or not all(map(plugin_named, names))
    if not only_named:  # Then all that is mounted is checked, with the tools that plugins add in setup.
        settings = _only_plugins(settings, names)
    watched = [folder, Path(args.workspace).resolve()]
    file_names = scratch.fill(folder, copied)
    raw = RawValues()
    with opened(_with_short_timeout(settings), folder, raw) as box, contextlib.chdir(folder):
        tools = named_tools(box, names) if only_named and names else list(box.runtime.tools.values())
        checker = Checker(box, raw, watched, file_names, args.examples)
        return [checker.check(tool, args.effects) for tool in tools]


def _only_plugins(settings: Settings, names: list[str]) -> Settings:
    from msgspec.structs import replace

    settings = replace(settings, tools=(), native_tools=())
    return replace(settings, plugins=tuple(names), mcp_servers={}) if names else settings


def _with_short_timeout(settings: Settings) -> Settings:
    from msgspec.structs import replace

    seconds = min(settings.limits.tool_timeout, _TOOL_TIMEOUT_SECONDS)
    return replace(settings, limits=replace(settings.limits, tool_timeout=seconds))


def _text(report: Report) -> str:
    tried = f"{report.succeeded} of {report.examples} calls succeeded"
    if not report.called:
        tried = "not called" + (
            "" if "arguments" in report.warnings or "schema" in report.faults else " (see --effects)"
        )
    cost = f"costs {report.native_bytes:,} bytes natively, {report.stub_bytes:,} as a stub"
    lines = [f"{'FAIL' if report.faults else 'ok  '} {report.name}: {tried}; {cost}"]
    lines += [f"       fault: {text}" for text in report.faults.values()]
    lines += [f"       warning: {text}" for text in report.warnings.values()]
    return "\n".join(lines)
