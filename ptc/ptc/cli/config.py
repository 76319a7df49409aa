"""`ptc config`: shows the settings with their origins, and records trust in a workspace's files."""

import argparse
import json

from ptc.cli import options
from ptc.cli.terminal import printable, say
from ptc_runtime.config import resolve_settings
from ptc_runtime.config.kept_rules import KeptRules
from ptc_runtime.config.layers import Resolved
from ptc_runtime.config.listing import rows
from ptc_runtime.config.presets import project_files
from ptc_runtime.config.sources import Places
from ptc_runtime.config.trust import Trust
from ptc_runtime.errors import PtcError

_ORIGIN_COLUMN = 56


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="show",
        choices=["show", "trust", "untrust"],
        help="trust lets the workspace's .ptc files, as they are now, set any key",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_settings(parser)


def run(args: argparse.Namespace) -> int:
    if args.action == "show":
        _show(resolve_settings(args.preset, args.workspace, args.patch, options.flags_from(args)), args.json)
    else:
        _change_trust(args.workspace, grant=args.action == "trust")
    return 0


def _show(resolved: Resolved, as_json: bool) -> None:
    for warning in resolved.warnings:
        say(f"ptc: {warning}")
    if as_json:
        settings = {row.key: {"value": row.value, "origins": row.origins} for row in rows(resolved)}
        print(json.dumps({"version": 1, "settings": settings, "warnings": resolved.warnings}, indent=2))
        return
    for row in rows(resolved):
        line = f"{row.key}: {json.dumps(row.value, ensure_ascii=False)}"
        print(printable(f"{line:{_ORIGIN_COLUMN}}  # {', '.join(row.origins)}"))


def _change_trust(workspace: str, grant: bool) -> None:
    places = Places.of(workspace)
    sources = project_files(places)
    if grant and KeptRules(workspace).clear():
        print("Only the rules that the workspace's files have now apply.")
    elif not sources:
        raise PtcError(f"{workspace} has no .ptc/settings.yml and no .ptc/presets")
    trust = Trust(places, workspace)
    for source in sources:
        if not grant:
            trust.revoke(source.path)
            print(printable(f"No longer trusted: {source.path}"))
            continue
        trust.grant(source)
        print(printable(f"Trusted: {source.path}"))
        for program in trust.programs(source):
            print(printable(f"  with the code it runs: {program}"))
