"""The hook that the command tools share. It loads their machinery only when a command is run."""

from typing import TYPE_CHECKING

from ptc_runtime.plugin import Plugin

if TYPE_CHECKING:
    from ptc_runtime.programs.runner import Runner
    from ptc_runtime.runtime import Runtime


class Programs(Plugin):
    _runner: Runner | None = None

    @classmethod
    def runner(cls, runtime: Runtime) -> Runner:
        from ptc_runtime.programs.runner import Runner

        runner = runtime.state(cls)._runner = runtime.state(Runner)
        return runner

    async def after_run(self, runtime: Runtime) -> None:
        if self._runner:
            await self._runner.after_run()
