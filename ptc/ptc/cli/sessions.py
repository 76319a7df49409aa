"""`ptc sessions`: list, show, search and export the sessions of every workspace."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptc.cli.terminal import printable, say
from ptc_runtime.wording import clipped
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc_runtime.sessions.summary import Summary

_FORMATS = {".jsonl": "jsonl", ".md": "markdown", ".html": "html", ".htm": "html"}
_TITLE_SHOWN = 70


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="the latest sessions")
    search = actions.add_parser("search", help="the sessions that hold some words")
    show = actions.add_parser("show", help="one session's conversation, scripts and output")
    export = actions.add_parser("export", help="one session as JSONL, Markdown or a web page")
    search.add_argument("query", nargs="+", help='words, "a phrase" or a prefix*')
    for each in (listing, search):
        each.add_argument("--workspace", "-w", metavar="FOLDER", help="only this folder's sessions")
        each.add_argument("--limit", type=int, default=50, help="how many; 0 for all (default: 50)")
        each.add_argument("--rebuild", action="store_true", help="first build the index again from the logs")
    for each in (show, export):
        each.add_argument("id", nargs="?", help="an id, or its start or end (default: the latest)")
        each.add_argument("--workspace", "-w", metavar="FOLDER", help="take this folder's latest")
    for each in (listing, search, show):
        each.add_argument("--json", action="store_true", help="print JSON")
    export.add_argument(
        "--format",
        "-f",
        choices=("jsonl", "markdown", "md", "html"),
        help="default: by the output's name, else jsonl",
    )
    export.add_argument("--output", "-o", metavar="FILE", help="default: stdout")


def run(args: argparse.Namespace) -> int:
    {"list": _list, "search": _search, "show": _show, "export": _export}[args.action](args)
    return 0


def _list(args: argparse.Namespace) -> None:
    from ptc_runtime.sessions.index import list_summaries

    limit = _prepare(args)
    summaries = list_summaries(args.workspace, limit and limit + 1)
    if args.json:
        _print_json([_plain(summary) for summary in summaries[:limit]])
    elif not summaries:
        say("There are no sessions.")
    else:
        for summary in summaries[:limit]:
            print(_row(summary))
    if limit and len(summaries) > limit:
        say(f"These are the latest {limit}. --limit 0 lists all.")


def _search(args: argparse.Namespace) -> None:
    from ptc_runtime.sessions.index import search

    matches = search(" ".join(args.query), args.workspace, _prepare(args) or -1)
    if args.json:
        _print_json([_plain(summary) | {"excerpt": excerpt} for summary, excerpt in matches])
    elif not matches:
        say("No session matches.")
    else:
        for summary, excerpt in matches:
            print(f"{_row(summary)}\n    {printable(excerpt)}")


def _show(args: argparse.Namespace) -> None:
    from ptc_runtime.sessions.summary import summarise
    from ptc_runtime.sessions.transcript import markdown

    folder = _chosen(args)
    if args.json:
        _print_json(_plain(summarise(folder)))
    else:
        sys.stdout.writelines(map(printable, markdown(folder)))


def _export(args: argparse.Namespace) -> None:
    by_name = _FORMATS.get(Path(args.output or "").suffix.lower(), "jsonl")
    pieces = _exported(_chosen(args), args.format or by_name)
    if args.output and args.output != "-":
        first = next(pieces, b"")  # A log that can't be read leaves an existing file as it is.
        with open(args.output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(first)
            file.writelines(pieces)
    elif sys.stdout.isatty():
        sys.stdout.writelines(printable(piece.decode()) for piece in pieces)
    else:
        sys.stdout.buffer.writelines(pieces)


def _exported(folder: Path, form: str) -> Iterator[bytes]:
    from ptc_runtime.sessions.log import read_lines
    from ptc_runtime.sessions.transcript import markdown

    if form == "jsonl":
        yield from (line for _, line in read_lines(folder))
    elif form == "html":
        from ptc.web.export import session_html

        yield session_html(folder).encode("utf-8", "backslashreplace")
    else:
        yield from (piece.encode("utf-8", "backslashreplace") for piece in markdown(folder))


def _prepare(args: argparse.Namespace) -> int | None:
    """Returns the limit."""
    from ptc_runtime.sessions.index import forget_index

    if not 0 <= args.limit < 1 << 62:
        raise PtcError("--limit must be 0 or more")
    if args.rebuild:
        forget_index()
    return args.limit or None


def _chosen(args: argparse.Namespace) -> Path:
    from ptc_runtime.sessions.store import find_session

    return find_session(args.id, args.workspace).folder


def _row(summary: Summary) -> str:
    title = clipped(summary.title, _TITLE_SHOWN)
    kind = "preview" if summary.dry_run else summary.kind
    row = f"{summary.id}  {summary.status:<11}  {kind:<7}  {summary.workspace or '-'}  {title}"
    return printable(row).replace("\n", "\\n")


def _plain(summary: Summary) -> dict[str, Any]:
    import msgspec

    return dict(msgspec.to_builtins(summary))


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=sys.stdout.isatty()))
