"""Starts a runtime's commands, each inside the walls that its mode calls for."""

import asyncio
import errno
import math
import os
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from ptc_runtime.errors import ToolError
from ptc_runtime.programs.access import policy_for
from ptc_runtime.programs.environment import (
    WITHOUT_CACHES,
    base_environment,
    git_identity,
    variables_matching,
)
from ptc_runtime.programs.git_guard import shared_guard
from ptc_runtime.programs.program import Program
from ptc_runtime.programs.results import checked_timeout, encode_command, stopped
from ptc_runtime.programs.shell import Shell
from ptc_runtime.programs.toolchains import find_toolchains
from ptc_sandbox.confine import probe
from ptc_sandbox.confine.launcher import Process
from ptc_sandbox.confine.policy import Policy
from ptc_sandbox.confine.program import start
from ptc_sandbox.confine.system import system_program

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime


class Runner:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._running: set[Program] = set()
        root = runtime.workspace.root
        self._guard = shared_guard(root, runtime.settings.bash.confinement) if root else None
        self._home_lock = threading.Lock()
        self._home: str | None = None
        self.shell = Shell(runtime, self)

    @property
    def output_limit(self) -> int:
        return int(self._runtime.settings.limits.output_mb * 1_000_000)

    async def run(
        self,
        command: str,
        timeout: float | None,
        stdin: bytes | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes, bytes]:
        """The exit code, stdout and stderr. However this ends, no process of the command is left."""
        seconds = checked_timeout(timeout, self._runtime.settings.bash.timeout)
        program = self.start(command, timeout=seconds, stdin=stdin, cwd=cwd, env=env)
        try:
            await program.wait()
        finally:
            await program.stop()
        exit_code = program.exit_code.result()
        stdout, stderr = program.stdout.take()[0], program.stderr.take()[0]
        if program.stopped_by == "timeout":
            raise stopped("timeout", seconds, stdout, stderr)
        if program.stopped_by == "limit":
            raise stopped("limit", self.output_limit, stdout, stderr)
        return exit_code, stdout, stderr

    def start(
        self,
        command: str,
        *,
        timeout: float = math.inf,
        stdin: bytes | int | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        keep_last: int | None = None,
    ) -> Program:
        """`keep_last` is for a program that outlives its call: its older output is dropped."""
        script = encode_command(command)
        _check_variables(env := env or {})
        launch = partial(self._launch, script=script, stdin=stdin, cwd=cwd, env=env)
        program = Program(launch, keep_last or self.output_limit, timeout, is_lasting=bool(keep_last))
        self._running.add(program)
        program.exit_code.add_done_callback(lambda _: self._running.discard(program))
        return program

    def check_git(self, everywhere: bool = False) -> str:
        """Put back what commands did to git's hooks and config. Return a report, or an empty string."""
        if report := self._guard.repair(everywhere) if self._guard else "":
            self._runtime.notify(report)
        return report and f"ptc: {report}\n"

    async def after_run(self) -> None:
        if self._guard and self._guard.is_watching:
            await asyncio.to_thread(self.check_git, everywhere=True)

    async def close(self) -> None:
        await asyncio.gather(self.shell.close(), *(program.stop() for program in list(self._running)))
        self.check_git(everywhere=True)

    @contextmanager
    def _launch(
        self,
        program: Program,
        script: bytes,
        stdin: bytes | int | None,
        cwd: str | None,
        env: Mapping[str, str],
    ) -> Iterator[Process]:
        with ExitStack() as cleanup:
            policy = policy_for(self._runtime)
            confinement = probe.choose(self._runtime.settings.bash.confinement, policy.full_access)
            if not (bash := system_program("bash")):
                raise ToolError("bash is not installed")
            folder = self._working_folder(cwd)
            cleanup.enter_context(self._runtime.workspace.running_program())
            if policy.watched:
                self._watch_for_preview(program)
            if self._guard and policy.writable and not policy.full_access:
                policy = policy._replace(pinned=self._guard.enter(can_pin=confinement == "bubblewrap"))
                cleanup.callback(lambda: program.stderr.add(os.fsencode(self.check_git())))
                cleanup.callback(self._guard.leave)
            variables = {**self._environment(policy, bash), **env}
            argv: list[str | bytes] = [bash, "--norc", "-c", "--", script, "bash"]
            yield cleanup.enter_context(closing(start(confinement, policy, argv, variables, folder, stdin)))

    def _watch_for_preview(self, program: Program) -> None:
        if (preview := self._runtime.workspace.preview) is not None:
            program.on_write_attempt = partial(preview.mark_incomplete, "a command tried to change files")
            if self._runtime.mode == "full-access" or self._runtime.settings.bash.network:
                preview.mark_incomplete("a command ran with less access than it would have in a direct run")

    def _working_folder(self, cwd: str | None) -> str:
        workspace = self._runtime.workspace
        if not cwd:
            return workspace.root or workspace.temp
        if not stat.S_ISDIR(workspace.stat(cwd).st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", cwd)
        return workspace.locate(cwd)

    def _environment(self, policy: Policy, bash: str) -> dict[str, str]:
        home = os.path.expanduser("~") if policy.full_access else self._private_home()
        return {
            **base_environment(home, policy.temp, bash),
            **({} if policy.writable else WITHOUT_CACHES),
            **find_toolchains(self._runtime.workspace.root).variables,
            **variables_matching(self._runtime.settings.bash.env),
        }

    def _private_home(self) -> str:
        """Writable, for the caches that tools keep, and empty but for the user's git identity."""
        workspace = self._runtime.workspace
        with self._home_lock:
            if self._home is None:
                self._home = os.path.join(workspace.temp, ".home")
                with suppress(OSError):
                    os.mkdir(self._home)
                    with open(os.path.join(self._home, ".gitconfig"), "xb") as config:
                        config.write(git_identity(os.path.expanduser("~")))
            return self._home


def _check_variables(env: Mapping[str, str]) -> None:
    for name, value in env.items():
        # Bubblewrap's arguments are separated by NULs, so one in a value would begin an option.
        if not name or "=" in name or "\0" in name + value:
            raise ToolError(f"{name[:80]!r} can't be set as an environment variable", "bad_arguments")
