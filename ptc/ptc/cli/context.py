"""`ptc context`: what would be sent to the model."""

import argparse
import json

from ptc.cli import options
from ptc.cli.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", default="(your task)", help="the task, which may name a /skill")
    options.add_settings(parser)
    parser.add_argument("--full", action="store_true", help="print each part's text too")
    parser.add_argument("--json", action="store_true", help="print the request and its parts as JSON")


def run(args: argparse.Namespace) -> int:
    from ptc.context_report import first_request
    from ptc_runtime.background import wait_for

    settings = options.settings_from(args)
    report = wait_for(first_request(settings, args.workspace, args.task))
    if args.json:
        print(json.dumps(report, indent=2))
        return 0
    texts = [message["content"] for message in report["messages"]]
    texts += [json.dumps(each["function"], ensure_ascii=False) for each in report["tools"]]
    print(f"{'#':>3}  {'role':<6}  {'bytes':>7}  source")
    for part, text in zip(report["parts"], texts, strict=True):
        position = "-" if part["position"] is None else part["position"]
        print(printable(f"{position:>3}  {part['role']:<6}  {part['bytes']:>7,}  {part['source']}"))
        if args.full:
            print(printable(f"\n{text}\n"))
    print(f"{report['bytes']:,} bytes in all, under the preset {settings.preset}")
    for omitted in report["left_out"]:
        print(printable(f"Left out: {omitted['source']}: {omitted['reason']}"))
    return 0
