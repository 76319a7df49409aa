"""The `ptc` command. A subcommand is a module with `configure(parser)` and `run(args) -> int`."""

import argparse
import importlib
import io
import os
import sys

from ptc_sandbox.errors import PtcError

COMMANDS = {
    "run": "run one agent task",
    "exec": "run one script, with no model",
    "chat": "talk to an agent in the terminal",
    "demo": "run a batch job under both presets, with no key",
    "batch": "run one task or script over many inputs",
    "resume": "carry on an interrupted session",
    "apply": "make the changes of a --dry-run preview",
    "undo": "take back a session's changes to the workspace",
    "sessions": "list, show, search and export sessions",
    "compare": "compare presets and models on the same tasks",
    "web": "see and drive sessions in a browser",
    "tools": "list, call, check and start tools",
    "mcp": "serve run_code to an MCP client",
    "skills": "list and search skills",
    "context": "show what would be sent to the model",
    "config": "show the settings and where each came from",
    "wheel": "build your own package for the pyodide backend",
    "doctor": "show what is installed and what is enforced",
}


def build_parser(only: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported, which keeps start-up short."""
    parser = argparse.ArgumentParser(prog="ptc", description="Programmatic tool calling.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == only:
            module = importlib.import_module(f"{__name__}.{name}")
            module.configure(subparser)
            subparser.set_defaults(handler=module.run)
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser = build_parser(argv[0] if argv else None)
        args = parser.parse_args(argv)
        if args.version:
            from importlib.metadata import version

            print("ptc", version("ptc"))
            return 0
        if args.command is None:
            parser.print_help(sys.stderr)
            return 2
        return int(args.handler(args))
    except BrokenPipeError:
        # The reader has gone; without this, the flush at exit would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PtcError, OSError) as error:
        from ptc.cli.terminal import say

        say(f"ptc: {error}")
        return 1
    except KeyboardInterrupt:
        print("ptc: interrupted", file=sys.stderr)
        return 130
