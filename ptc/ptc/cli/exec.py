"""`ptc exec`: one script, with no model."""

import argparse
import os
import re
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptc.cli import options
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.cli.console import Console
    from ptc.sandbox import Sandbox
    from ptc_runtime.scripts.result import Result

_READS_STDIN = re.compile(
    r"sys\.stdin|import .*\b(stdin|fileinput)\b|/dev/stdin|(?<![\w.])(input\(|open\(0\b)"
)
_MOST_STDIN_BYTES = 64 << 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a Python script, or - to read it from stdin")
    parser.add_argument("arguments", nargs="*", help="for the script's sys.argv (put -- before any flags)")
    options.add_settings(parser)
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    from ptc_sandbox.template import start_template

    code = read_script(args.file)
    settings = options.settings_from(args)
    start_template(settings.backend, settings.packages)  # It gets ready while the rest is imported.
    from ptc.cli.console import Console
    from ptc.sandbox import Sandbox
    from ptc_guest.values import flatten

    console = Console()
    script: dict[str, Any] = {"code": code, "argv": [args.file, *args.arguments]}
    if args.file != "-":
        script |= _place_of(args.file, args.workspace) | _piped_input(code)
    with Sandbox(
        workspace=args.workspace,
        settings=settings,
        session=True,
        dry_run=args.dry_run,
        ask=console.asker,
        details=options.origin_of(args) | {"title": args.file, "script": flatten(script)},
    ) as box:
        console.watch(box.runtime)
        return see_through(box.arun(**script, on_output=console.write), box, console)


def _place_of(file: str, workspace: str) -> dict[str, str]:
    """A script in the workspace knows where it is, and can import its neighbours."""
    path = Path(file).resolve()
    return {"file": str(path)} if path.is_relative_to(os.path.realpath(os.path.expanduser(workspace))) else {}


def _piped_input(code: str) -> dict[str, bytes]:
    """Only for a script that asks for it, since an inherited pipe may never close."""
    if sys.stdin is None or sys.stdin.isatty() or not _READS_STDIN.search(code):
        return {}
    data = sys.stdin.buffer.read(_MOST_STDIN_BYTES + 1)
    if len(data) > _MOST_STDIN_BYTES:
        raise PtcError("A script's stdin may hold 64 MiB. Put more in a file in the workspace.")
    return {"stdin": data}


def read_script(file: str) -> str:
    from ptc_runtime.files.text import decode

    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        return decode(data, None)
    except OSError as error:
        raise PtcError(f"Can't read the script {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise PtcError(f"The script {file} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None


def see_through(running: Coroutine[Any, Any, Result], box: Sandbox, console: Console) -> int:
    """Wait for a script, report how it ended, and return the exit code."""
    from ptc_runtime.background import wait_for

    runtime, advice = box.runtime, f"To carry on: ptc resume {box.session_id}"
    assert runtime.log
    try:
        result = wait_for(running)
    except KeyboardInterrupt:
        console.line(advice)
        raise
    runtime.log.write({"type": "end", "status": "failed" if result.error else "done"})
    console.finish_line()
    if error := result.error:
        if not error.message.removeprefix("SystemExit: ").isdigit():
            console.line(error.traceback.rstrip() or f"ptc: {error.kind}: {error.message}")
        if result.effects and not runtime.dry_run:
            console.line(result.effects)
        if box.is_cut_short:
            resumption = runtime.session.resumption
            is_unknown = resumption and resumption.outcomes.unknown
            console.line(advice + (" --retry (which makes that call again)" if is_unknown else ""))
        elif runtime.workspace.preview:
            runtime.workspace.preview.mark_incomplete("its script failed")
    console.show_preview(runtime)
    return (error.exit_code % 256 or 1) if error else 0
