"""`ptc chat`: a conversation with an agent in the terminal."""

import argparse
import contextlib
import importlib
import re
import shutil
import sys
from typing import TYPE_CHECKING

from ptc.cli import options
from ptc.cli.resume import reopening
from ptc.cli.run import answer, start_agent
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.agent import Agent
    from ptc.cli.console import Console

_HELP = """\
/plan    change nothing until you have approved a plan; again to leave plan mode
/resume  finish the turn that was interrupted
/NAME    use a skill; it can be part of a longer message
/new     start another session
/exit    leave, as Ctrl-D does
Ctrl-C stops the agent. End a line with \\ to go on in the next."""
_MESSAGES_RECALLED = 4


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--continue",
        "--resume",
        "-c",
        dest="earlier",
        nargs="?",
        const="",
        metavar="ID",
        help="go on with a session (default: the workspace's latest)",
    )
    options.add_settings(parser)
    options.add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    with contextlib.closing(Chat(args)) as chat:
        while True:
            with chat.agent.runtime.workspace.awaiting_user():
                line = _read_message()
            if line is None or line in ("/exit", "/quit"):
                break
            if line:
                chat.take(line)
        return int(chat.has_failed and not sys.stdin.isatty())


class Chat:
    agent: Agent
    console: Console

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self.has_failed = False
        if args.earlier is None:
            self._start()
        else:
            self._reopen(args.earlier)
            self._recall()

    def take(self, line: str) -> None:
        commands = {"/help": self._help, "/plan": self._plan, "/resume": self._resume, "/new": self._new}
        if line in commands:
            commands[line]()
        elif re.fullmatch(r"/[\w-]+", line) and not self._is_skill(line):
            self.console.line(f"There is no command or skill {line}. See /help and `ptc skills list`.")
        else:
            self._answer(line)

    def close(self) -> None:
        """A session in which nothing was said would only hide the one before it from `ptc undo`."""
        log = self.agent.runtime.log
        self.agent.close()
        if log and self._is_unused:
            shutil.rmtree(log.folder, ignore_errors=True)

    def _is_skill(self, name: str) -> bool:
        from ptc_runtime.skills.library import Library

        runtime = self.agent.runtime
        library = Library(runtime.workspace.root, runtime.settings, runtime.tools)
        return "skill" in runtime.tools and library.scan().find(name) is not None

    def _answer(self, message: str | None) -> None:
        self._is_unused = False
        self.console.begin_turn()
        try:
            answer(self.agent, self.console, message, advice="/resume carries on.")
        except KeyboardInterrupt:
            self.console.line("Stopped.")
        except PtcError as error:
            self.has_failed = True
            self.console.line(f"ptc: {error}")
        self.console.begin_turn()

    def _start(self) -> None:
        self.agent, self.console = start_agent(self._args)
        self._is_unused = True
        self.console.line(f"Session {self.agent.session_id}. /help lists the commands.")

    def _reopen(self, session_id: str | None) -> None:
        from ptc.agent import Agent
        from ptc.cli.console import Console

        args = self._args
        if args.earlier is None:  # The session began here, with these flags.
            args = argparse.Namespace(**vars(args) | {"preset": None, "backend": None, "plan": None})
        elif args.dry_run:
            raise PtcError("A session is a preview, or not, from its start. Leave out --dry-run.")
        console = Console()
        self.agent = Agent.resume(
            session_id, args.workspace, ask=console.asker, on_delta=console.on_delta, **reopening(args)
        )
        self.console, self._is_unused = console, False
        console.watch(self.agent.runtime)

    def _recall(self) -> None:
        self.console.line(f"Session {self.agent.session_id}, continued. /help lists the commands.")
        if earlier := self.agent.resumption.past.conversations.get(None):
            pairs = zip(earlier.sources, earlier.messages, strict=True)
            said = [(who, each["content"]) for who, each in pairs if who in ("user", "model")]
            for who, text in [pair for pair in said if pair[1]][-_MESSAGES_RECALLED:]:
                self.console.line(f"{'you> ' if who == 'user' else ''}{text[:1000]}")
        if self.agent.is_cut_short:
            self.console.line("Its last turn was interrupted. /resume finishes it.")

    def _help(self) -> None:
        self.console.line(_HELP)

    def _new(self) -> None:
        self.close()
        self._start()

    def _plan(self) -> None:
        from ptc_runtime.background import wait_for
        from ptc_runtime.tools.planning import Planning

        runtime = self.agent.runtime
        if "exit_plan_mode" not in runtime.tools:
            return self.console.line("This preset has no plan mode.")
        wait_for(runtime.open())
        planning = runtime.state(Planning)
        (planning.end_plan if planning.is_planning else planning.begin_plan)(runtime)
        return self.console.line(f"Plan mode is {'on' if planning.is_planning else 'off'}.")

    def _resume(self) -> None:
        if not self.agent.is_cut_short:
            return self.console.line("Nothing to resume: the last turn has finished.")
        self.close()  # An interrupted script goes on from the log.
        self._reopen(self.agent.session_id)
        return self._answer(None)


def _read_message() -> str | None:
    """None at the end of the input."""
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if is_terminal:
        with contextlib.suppress(ImportError):
            importlib.import_module("readline")  # which gives `input` editing and history
    lines: list[str] = []
    while True:
        try:
            line = input(("...> " if lines else "you> ") if is_terminal else "")
        except EOFError:
            return "\n".join(lines).strip() or None
        except UnicodeDecodeError:
            raise PtcError(f"The input is not {sys.stdin.encoding} text") from None
        except KeyboardInterrupt:
            if not is_terminal:
                raise
            print("\n(Ctrl-D leaves)", file=sys.stderr)
            return ""
        line = line.removeprefix("\ufeff").removesuffix("\r")
        lines.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            return "\n".join(lines).strip()
