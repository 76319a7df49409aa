"""`ptc wheel`: builds the user's own package for the pyodide backend."""

import argparse
from pathlib import Path

from ptc.cli.terminal import printable
from ptc_sandbox.backends.pyodide.wheels import build


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", type=Path, help="the package's folder; its build code runs unconfined")
    parser.add_argument("--output", type=Path, help="the folder for the wheel (default: PROJECT/dist)")


def run(args: argparse.Namespace) -> int:
    for wheel in build(args.project, args.output or args.project / "dist"):
        print(printable(str(wheel)))
    return 0
