"""`ptc exec`: one script, with no model."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ptc.cli import options
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.cli.console import Console
    from ptc_runtime.runtime import Runtime
    from ptc_runtime.scripts.result import Result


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

    console = Console()
    with Sandbox(
        workspace=args.workspace,
        settings=settings,
        session=True,
        dry_run=args.dry_run,
        ask=console.asker,
        details=options.origin_of(args) | {"title": args.file},
    ) as box:
        console.watch(box.runtime)
        result = box.run(code, argv=[args.file, *args.arguments], on_output=console.write)
        return conclude(result, box.runtime, console)


def read_script(file: str) -> str:
    import webencodings

    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        return str(webencodings.decode(data, "utf-8", errors="strict")[0])
    except OSError as error:
        raise PtcError(f"Can't read the script {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise PtcError(f"The script {file} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None


def conclude(result: Result, runtime: Runtime, console: Console) -> int:
    assert runtime.log
    runtime.log.write({"type": "end", "status": "failed" if result.error else "done"})
    console.finish_line()
    if error := result.error:
        if not error.message.removeprefix("SystemExit: ").isdigit():
            console.line(error.traceback.rstrip() or f"ptc: {error.kind}: {error.message}")
        if result.effects and not runtime.dry_run:
            console.line(result.effects)
    console.show_preview(runtime)
    return (error.exit_code % 256 or 1) if error else 0
