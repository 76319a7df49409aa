"""`ptc tools check`: chooses the tools, sets up a scratch workspace, and prints the reports."""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import tempfile
from collections.abc import Iterator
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
    if copied and not copied.is_dir():
        raise PtcError(f"The workspace {copied} is not a folder")
    reports = list(_reports(args, copied))
    if args.json:
        print(json.dumps([dataclasses.asdict(report) for report in reports], indent=2), file=args.out)
    else:
        for report in reports:
            print(printable(_text(report)), file=args.out, flush=True)
    faults = sum(len(report.faults) for report in reports)
    say(f"Tools checked: {len(reports)}. Faults: {faults}.")
    return 1 if faults else 0


def _reports(args: argparse.Namespace, copied: Path | None) -> Iterator[Report]:
    """Each plugin is mounted by itself, so that one's faults and names don't get in another's way."""
    from msgspec.structs import replace

    from ptc.toolkit.check import Report
    from ptc.toolkit.inventory import plugin_named, with_named
    from ptc_runtime.plugin_loader import installed_plugins

    settings = options.settings_from(args)
    supplied = bool(settings.plugins or settings.mcp_servers)
    without_preset = replace(settings, tools=(), native_tools=())
    names = args.names or ([] if supplied else list(installed_plugins()))
    if not names:
        yield from _check(args, without_preset if supplied else settings, [], copied)
    tool_names = []
    for name in names:
        try:
            if plugin := plugin_named(name):
                alone = replace(without_preset, plugins=(plugin.name,), mcp_servers={})
                yield from _check(args, alone, [], copied)
            else:
                tool_names.append(name)
        except PtcError as error:
            yield Report(name, faults={"load": str(error)})
    if tool_names:
        yield from _check(args, with_named(settings, tool_names), tool_names, copied)


def _check(
    args: argparse.Namespace, settings: Settings, names: list[str], copied: Path | None
) -> list[Report]:
    """With no names, all that the settings mount."""
    from ptc.cli.tools import named_tools, opened
    from ptc.toolkit import scratch
    from ptc.toolkit.check import Checker, RawValues

    with tempfile.TemporaryDirectory(prefix="ptc-check-") as made:
        folder, raw = Path(made), RawValues()
        watched = [folder, Path(args.workspace).resolve()]
        file_names = scratch.fill(folder, copied)
        with opened(_with_short_timeout(settings), folder, raw) as box, contextlib.chdir(folder):
            tools = named_tools(box, names) if names else list(box.runtime.tools.values())
            checker = Checker(box, raw, watched, file_names, args.examples)
            return [checker.check(tool, args.effects) for tool in tools]


def _with_short_timeout(settings: Settings) -> Settings:
    from msgspec.structs import replace

    seconds = min(settings.limits.tool_timeout, _TOOL_TIMEOUT_SECONDS)
    return replace(settings, limits=replace(settings.limits, tool_timeout=seconds))


def _text(report: Report) -> str:
    lines = [f"{'FAIL' if report.faults else 'ok  '} {report.name}"]
    if report.native_bytes:
        tried = f"{report.succeeded} of {report.examples} calls succeeded"
        if not report.called:
            tried = "not called" if "arguments" in report.warnings else "not called without --effects"
        lines[0] += (
            f": {tried}; costs {report.native_bytes:,} bytes natively, {report.stub_bytes:,} as a stub"
        )
    lines += [f"       fault: {text}" for text in report.faults.values()]
    lines += [f"       warning: {text}" for text in report.warnings.values()]
    return "\n".join(lines)
