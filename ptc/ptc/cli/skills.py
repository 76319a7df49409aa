"""`ptc skills list` and `ptc skills search`."""

import argparse
import json
import os
from contextlib import closing
from typing import Any

from ptc.cli.options import add_settings, settings_from
from ptc.cli.terminal import printable, say
from ptc_runtime.errors import PtcError
from ptc_runtime.skills.catalogue import shortened
from ptc_runtime.skills.library import Library, Listing, describe
from ptc_runtime.skills.roots import Skill


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="list the skills, and explain each one skipped or shadowed")
    search = actions.add_parser("search", help="find skills by topic")
    search.add_argument("query", nargs="+", metavar="QUERY")
    search.add_argument("--limit", type=int, default=5, help="how many to show (default: 5)")
    for action in (listing, search):
        add_settings(action)
        action.add_argument("--json", action="store_true", help="print a JSON list of skills")


def run(args: argparse.Namespace) -> int:
    workspace = os.path.expanduser(args.workspace)
    if not os.path.isdir(workspace):
        raise PtcError(f"The workspace {workspace} is not a folder.")
    with closing(Library(workspace, settings_from(args))) as library:
        if args.action == "list":
            _list(library.scan(), args.json)
        else:
            _search(library, " ".join(args.query), args.limit, args.json)
    return 0


def _list(listing: Listing, as_json: bool) -> None:
    skills = sorted(listing.skills, key=lambda skill: skill.summary.name.casefold())
    notes = [f"warning {skill.path}: {warning}" for skill in skills for warning in skill.summary.warnings]
    notes += [f"{found.status} {found.path}: {found.reason}" for found in listing.diagnostics]
    if as_json:
        _print_json([describe(skill) for skill in skills])
        if notes:
            say("\n".join(notes))
    else:
        lines = list(map(_line, skills)) or ["No skills. Add one as .ptc/skills/NAME/SKILL.md."]
        print(printable("\n".join([*lines, "", *notes]).rstrip()))


def _search(library: Library, query: str, limit: int, as_json: bool) -> None:
    if not query.strip() or limit < 1:
        raise PtcError("Give some words to search for, and a --limit above 0.")
    matches, method, note = library.index(library.scan().offered).search(query, limit)
    if note:
        say(f"{method}: {note}")
    if as_json:
        _print_json([describe(s) | {"score": round(score, 4), "method": method} for s, score in matches])
    elif matches:
        print(printable("\n".join(_line(skill) for skill, _ in matches)))
    else:
        say("No skill matches.")


def _line(skill: Skill) -> str:
    summary = skill.summary
    who = ", not for the model" * (not summary.model_invocable) + ", no /name" * (not summary.user_invocable)
    return f"{summary.name} ({skill.origin}{who}): {shortened(summary.description, 160)}"


def _print_json(skills: list[dict[str, Any]]) -> None:
    # One skill a line: asking for indentation would switch off the fast encoder.
    print("[" + ",\n ".join(map(json.dumps, skills)) + "]")
