"""`ptc batch`: one task or script over many inputs."""

import argparse
import os
import shlex
import sys
from typing import Any

from ptc.cli import options
from ptc.cli.exec import read_script
from ptc.cli.terminal import say
from ptc_sandbox.errors import PtcError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--script", metavar="FILE", help="a Python script, which gets each input as `item`")
    add("--task", metavar="TEXT", help="a task with {item} or {COLUMN} in it, or - to read it from stdin")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--glob", nargs="+", action="extend", metavar="PATTERN", help="files in the workspace")
    add("--rows", metavar="FILE", help="the rows of a CSV or JSONL file")
    add = parser.add_argument
    add("--output", "-o", metavar="FILE", help="where the results go (default: stdout)")
    add("--format", choices=("jsonl", "csv"), help="of the results (default: csv for a .csv, else jsonl)")
    add("--workers", type=count, metavar="N", help="inputs at once (default: 2 scripts a core, or 16 tasks)")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    add("--limit", type=count, metavar="N", help="stop after this many inputs")
    add("--retry", action="store_true", help="repeat an interrupted call whose outcome is unknown")
    add("--encoding", help="of --rows (default: UTF-8, or as its BOM says)")
    add("--delimiter", type=_delimiter, help="of --rows (default: the , ; | or tab that splits the header)")
    add("--skip-lines", type=count, default=0, metavar="N", help="lines of --rows above the header")
    add = parser.add_mutually_exclusive_group().add_argument
    earlier: dict[str, Any] = {"dest": "earlier", "action": "store_const"}
    add("--again", const="again", help="run every input, done or not", **earlier)
    add("--keep", const="keep", help="keep what an earlier script or task did", **earlier)
    options.add_settings(parser)
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    from ptc_sandbox.template import start_template

    settings = options.settings_from(args)
    if args.script and not args.ray:
        start_template(settings.backend, settings.packages)  # It gets ready while the rest is imported.
    from ptc.batch.executor import MAX_WORKERS
    from ptc.batch.request import Request
    from ptc.batch.rows import read_rows
    from ptc.batch.run import BatchRun
    from ptc_runtime.files.access import checked_root

    text = read_script(args.script or "-") if args.script or args.task == "-" else args.task or ""
    if not text.strip():
        raise PtcError(f"The {'script' if args.script else 'task'} is empty")
    if args.ray and args.dry_run:
        raise PtcError("A preview is made on one machine. Leave out --ray or --dry-run.")
    if (args.workers or 0) > MAX_WORKERS:
        raise PtcError(f"--workers may be at most {MAX_WORKERS:,}")
    rows = read_rows(args.rows, say, args.encoding, args.delimiter, args.skip_lines) if args.rows else []
    request = Request(
        text=text,
        script=_lasting_name(args.script),
        patterns=args.glob or [],
        rows_file=_lasting_name(args.rows),
        rows=rows,
        root=checked_root(args.workspace),
        settings=settings,
        output=_checked_output(args),
        as_csv=args.format == "csv" if args.format else (args.output or "").lower().endswith(".csv"),
        command=shlex.join(["ptc", *_without_secrets(sys.argv[1:100], args.base_url)]),
        earlier=args.earlier,
        retry=args.retry,
        dry_run=args.dry_run,
        limit=args.limit,
        workers=args.workers,
        ray_address=args.ray,
    )
    return BatchRun(request).run()


def _lasting_name(path: str | None) -> str | None:
    """A pipe's real path is another each time."""
    return path and (os.path.realpath(path) if os.path.isfile(path) else path)


def _without_secrets(words: list[str], base_url: str | None) -> list[str]:
    may_hold_one = base_url and ("@" in base_url or "?" in base_url)
    return [word.replace(base_url, "URL") if base_url and may_hold_one else word for word in words]


def _checked_output(args: argparse.Namespace) -> str | None:
    if args.output in (None, "-", "/dev/stdout"):
        return None
    output: str = os.path.realpath(args.output)
    if output in map(_lasting_name, (args.rows, args.script)):
        raise PtcError(f"The results would overwrite {args.output}. Choose another --output.")
    written_to = output if os.path.exists(output) and not os.path.isfile(output) else os.path.dirname(output)
    if os.path.isdir(output) or not os.access(written_to, os.W_OK):
        raise PtcError(f"Can't write the results to {args.output}: name a file in a folder you can write to.")
    if not args.format and output.lower().endswith((".xlsx", ".xls", ".tsv", ".json", ".parquet")):
        raise PtcError("Results are JSONL or CSV. End --output in .jsonl or .csv, or give --format.")
    return output


def count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _delimiter(text: str) -> str:
    delimiter = "\t" if text in ("tab", r"\t") else text
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, or the word tab")
    return delimiter
