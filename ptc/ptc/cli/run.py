"""`ptc run`: one agent task."""

import argparse
import sys
from typing import TYPE_CHECKING

from ptc.cli import options
from ptc_runtime.wording import count_of
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.agent import Agent
    from ptc.cli.console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", help="what to do, or - to read it from stdin")
    options.add_settings(parser)
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    task = sys.stdin.read() if args.task == "-" else args.task
    if not task.strip():
        raise PtcError("The task is empty")
    agent, console = start_agent(args, task=task)
    with agent:
        return answer(agent, console, task)


def start_agent(args: argparse.Namespace, **details: str) -> tuple[Agent, Console]:
    from ptc_sandbox.template import start_template

    settings = options.settings_from(args)
    if settings.presentation == "ptc" and settings.model.name:
        start_template(settings.backend, settings.packages)  # It gets ready while the rest is imported.
    from ptc.agent import Agent
    from ptc.cli.console import Console

    console = Console()
    agent = Agent(
        workspace=args.workspace,
        settings=settings,
        dry_run=args.dry_run,
        ask=console.asker,
        on_delta=console.on_delta,
        details=options.origin_of(args) | details,
    )
    console.watch(agent.runtime)
    return agent, console


def answer(agent: Agent, console: Console, task: str | None, advice: str = "") -> int:
    from ptc_runtime.background import wait_for
    from ptc_runtime.resume import CannotResume

    try:
        answered = wait_for(agent.arun(task))
    except BaseException as error:
        console.finish_line()
        if agent.runtime.session.tokens and not isinstance(error, CannotResume):
            console.line(advice or f"To carry on: ptc resume {agent.session_id}")
        raise
    console.finish_line()
    if not (
        sys.stdout.isatty() and sys.stderr.isatty() and answered.requests
    ):  # A terminal has seen it stream.
        console.write("stdout", f"{answered.text}\n".encode("utf-8", "replace"))
    console.show_preview(agent.runtime)
    usage = answered.usage
    counted = "estimated from bytes" if usage.estimated else f"{usage.cached_tokens:,} cached"
    console.line(
        f"{count_of(answered.requests, 'request')}, "
        f"{usage.input_tokens:,} tokens in ({counted}), {usage.output_tokens:,} out. "
        f"Session {answered.session_id}"
    )
    return 0
