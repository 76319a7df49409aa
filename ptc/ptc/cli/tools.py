"""`ptc tools`: list, declare, call, check and start tools."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptc.cli import options
from ptc.cli.terminal import printable, say
from ptc_runtime.wording import clipped
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.sandbox import Sandbox
    from ptc_runtime.settings import Settings
    from ptc_runtime.tool import Tool

_SUMMARY_LENGTH = 70


def configure(parser: argparse.ArgumentParser) -> None:
    from ptc.cli import tools_check

    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, handler: Any, summary: str) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.set_defaults(act=handler)
        if name != "new":
            options.add_settings(added)
        return added

    add = action("list", _list, "list the installed tools, and which the preset has").add_argument
    add("--json", action="store_true", help="print a list of objects")
    add = action("stubs", _stubs, "print the Python declarations that a model reads").add_argument
    add("names", nargs="*", metavar="NAME", help="tools or plugins (default: all in the preset)")
    add = action("call", _call, "call one tool through the gate").add_argument
    add("name", help="the tool")
    add("arguments", nargs="*", metavar="NAME=VALUE", help="or one JSON object")
    add("--script", action="store_true", help="call it from a sandboxed script, not natively")
    add("--json", action="store_true", help="print the value, not the text that a model is shown")
    tools_check.configure(action("check", tools_check.run, "try tools with made-up arguments"))
    add = action("new", _new, "write a small plugin package with its tests").add_argument
    add("name", help="the plugin's name, and the folder to make")


def run(args: argparse.Namespace) -> int:
    """What plugins print goes to stderr, so that `args.out` holds only the command's result."""
    args.out = sys.stdout
    with redirect_stdout(sys.stderr):
        return int(args.act(args))


@contextmanager
def opened(
    settings: Settings, workspace: str | Path | None, *supplied: Any, **more: Any
) -> Iterator[Sandbox]:
    from ptc.sandbox import Sandbox
    from ptc_runtime.background import wait_for

    with Sandbox(supplied, workspace, settings=settings, **more) as box:
        wait_for(box.runtime.open())
        yield box


def _to_look_at(workspace: str) -> str | None:
    """Listing calls nothing, so it also works in a folder that can't be a workspace, such as the home."""
    from ptc_runtime.files.access import checked_root

    try:
        return checked_root(workspace)
    except PtcError:
        if Path(workspace).expanduser().is_dir():
            return None
        raise


def named_tools(box: Sandbox, names: list[str]) -> list[Tool]:
    """Each name is a tool's or a plugin's."""
    from ptc.toolkit.inventory import plugin_named
    from ptc_runtime.errors import ToolError

    found: dict[str, Tool] = {}
    for name in names:
        plugin = plugin_named(name)
        offered = [tool.name for tool in plugin.tools if tool.route_of is None] if plugin else [name]
        try:
            found |= {each: box.runtime.find(each) for each in offered}
        except ToolError as error:
            raise PtcError(f"{name}: {error}") from None
    return list(found.values())


def _list(args: argparse.Namespace) -> int:
    from ptc.toolkit.inventory import inventory

    settings = options.settings_from(args)
    with opened(settings, _to_look_at(args.workspace)) as box:
        entries, failures = inventory(box.runtime)
    rows = [
        {"name": tool.name, "plugin": plugin, "in_preset": in_preset, "read_only": tool.read_only}
        | {"description": tool.description}
        for tool, plugin, in_preset in entries
    ]
    if args.json:
        print(json.dumps(rows, indent=2), file=args.out)
    else:
        states = {True: "in the preset", False: "installed, not in the preset"}
        cells = [(e.tool.name, Path(e.plugin).name, states[e.in_preset], _summary(e.tool)) for e in entries]
        print(_table(cells), file=args.out)
        if not all(entry.in_preset for entry in entries):
            say("To mount a tool, add it to a preset's `tools`, or pass --tools PLUGIN.")
    if "web_search" in settings.tools and not settings.web.searxng_url:
        say("web_search is offered once web.searxng_url is set.")
    for failure in failures.values():
        say(f"ptc: {failure}")
    return 0


def _summary(tool: Tool) -> str:
    return clipped(tool.description.strip().partition("\n")[0], _SUMMARY_LENGTH)


def _table(rows: list[tuple[str, str, str, str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return printable("\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows))


def _stubs(args: argparse.Namespace) -> int:
    from ptc.toolkit.inventory import with_named
    from ptc_runtime.stubs import STUB_HEADER, stubs

    with opened(with_named(options.settings_from(args), args.names), _to_look_at(args.workspace)) as box:
        mounted = box.runtime.tools
        text = stubs(named_tools(box, args.names) if args.names else mounted.values(), among=mounted)
    print(STUB_HEADER + text, file=args.out)
    return 0


def _call(args: argparse.Namespace) -> int:
    from pydantic_core import to_json

    from ptc.cli.console import Console
    from ptc.testing import ToolCaller, Trace
    from ptc.toolkit.inventory import with_named
    from ptc_runtime.errors import ToolError

    settings, trace, console = with_named(options.settings_from(args), [args.name]), Trace(), Console()
    details = options.origin_of(args) | {"title": f"tools call {args.name}"}
    with opened(settings, args.workspace, trace, session=True, ask=console.asker, details=details) as box:
        assert box.runtime.log
        caller = ToolCaller(box, "script" if args.script else "native", trace)
        try:
            value = caller(args.name, **_arguments(box.runtime.find(args.name), args.arguments))
        except ToolError as error:
            box.runtime.log.write({"type": "end", "status": "failed"})
            raise PtcError(f"{args.name} failed ({error.kind}): {error}") from None
        box.runtime.log.write({"type": "end", "status": "done"})
    text = (
        to_json(value, bytes_mode="base64", inf_nan_mode="null", fallback=str).decode()
        if args.json
        else caller.text
    )
    print(printable(text) if args.out.isatty() else text, file=args.out)
    return 0


def _arguments(tool: Tool, words: list[str]) -> dict[str, Any]:
    """A value is read as JSON, unless its parameter takes a string: `sku=007` and `text=true` stay text."""
    from ptc_runtime.stubs import shape

    if len(words) == 1 and words[0].lstrip().startswith("{"):
        try:
            return dict(json.loads(words[0]))
        except (ValueError, RecursionError) as error:
            raise PtcError(f"The arguments are not valid JSON: {error}") from None
    texts = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise PtcError(f"Give arguments as NAME=VALUE or as one JSON object, not as {word!r}")
        texts[name] = text
    arguments = tool.bind((), texts)
    for name, text in arguments.items():
        declared = shape(tool.parameters.get("properties", {}).get(name, {}), tool.parameters)
        if declared.removesuffix(" | None") != "str" and not declared.startswith("Literal['"):
            with suppress(ValueError, RecursionError):
                arguments[name] = json.loads(text)
    return arguments


def _new(args: argparse.Namespace) -> int:
    import importlib.util
    import shlex

    from ptc.toolkit.scaffold import write_package
    from ptc_runtime.extras import install_command

    folder = Path(args.name)
    for path in write_package(folder):
        print(printable(str(path)), file=args.out)
    steps = [f"cd {shlex.quote(str(folder))}", "pip install -e .", "pytest", f"ptc tools check {folder.name}"]
    if not all(map(importlib.util.find_spec, ("pytest", "hypothesis_jsonschema"))):
        steps.insert(0, install_command("test"))
    say("\n  ".join(["Next:", *steps]))
    return 0
