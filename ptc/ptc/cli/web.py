"""`ptc web`: sessions in a browser."""

import argparse
import contextlib
import os

from ptc.cli import options
from ptc.cli.terminal import say
from ptc_runtime.errors import PtcError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1 (default: any free one)")
    options.add_settings(parser)


def run(args: argparse.Namespace) -> int:
    from ptc.web.launch import Launch
    from ptc.web.server import WebServer

    if not 0 <= args.port <= 65_535:
        raise PtcError(f"--port must be from 0 to 65535, not {args.port}")
    workspace = os.path.abspath(os.path.expanduser(args.workspace))
    launch = Launch(workspace, args.preset, args.patch, options.flags_from(args), options.origin_of(args))
    try:
        launch.defaults(None)
    except PtcError as error:
        if args.workspace != "." or args.preset or args.patch:
            raise
        say(f"ptc: {error}")  # Sessions can still be viewed, or started in another folder.
    server = WebServer(launch, args.port)
    print(server.url, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_until_stopped()
    return 0
