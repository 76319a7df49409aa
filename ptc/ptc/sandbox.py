"""`ptc.Sandbox`: runs scripts that call tools, with or without a model."""

from __future__ import annotations  # so that `inspect.signature` works on the public names

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from ptc.owner import Folder, RuntimeOwner
from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError
from ptc_runtime.gate.rules import Policy
from ptc_runtime.news import News
from ptc_runtime.person import Asker
from ptc_runtime.scripts.result import Result
from ptc_runtime.settings import Limits, Mode, Rule, Settings
from ptc_runtime.toolset import Supplied

if TYPE_CHECKING:
    from ptc_runtime.agent.presentation import Presentation
    from ptc_runtime.models.base import Model
    from ptc_runtime.sessions.log import SessionLog
    from ptc_sandbox.execution import OutputSink

WORKSPACE_TOOLS = ("read", "write", "edit", "glob", "grep", "bash")
_DEFAULTS = Settings()


class Sandbox(RuntimeOwner):
    """Runs Python in an isolated worker. Variables last from run to run.

    Args:
        tools: Typed functions, `@ptc.tool` tools or plugins, for scripts to call as `await tools.name(...)`.
        workspace: A folder. It brings the file, search and bash tools.
        model: A model's name or object. It brings `subagent`.
        packages: Requirements that scripts may import.
        rules: Allow, ask and deny rules.
        policy: Given each call, returns "allow", "ask", "deny", or None to leave it to the rules.
        ask: Answers a `Question`, such as an approval. Without it, the answer is no.
        session: Keep a session log and undo data.
        dry_run: Send file changes to a preview, which `ptc apply` can make later. It keeps a session.
        settings: Whole settings, as `load_settings` gives them, for the other arguments to adjust.
    """

    def __init__(
        self,
        tools: Iterable[Supplied] | None = None,
        workspace: Folder | None = None,
        backend: str | None = None,
        limits: Limits | None = None,
        *,
        model: str | Model | None = None,
        packages: Sequence[str] | None = None,
        mode: Mode | None = None,
        rules: Sequence[Rule] = (),
        policy: Policy | None = None,
        ask: Asker | None = None,
        session: bool | SessionLog = False,
        dry_run: bool = False,
        settings: Settings | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        if settings is None:
            built_in = (
                *(WORKSPACE_TOOLS if workspace is not None else ()),
                *(("subagent",) if model else ()),
            )
            settings = msgspec.structs.replace(_DEFAULTS, tools=built_in)
        settings = adjusted(settings, backend, limits, packages, mode, rules, model)
        given = None if isinstance(model, str) else model
        options = {"ask": ask, "policy": policy, "dry_run": dry_run}
        self._build(settings, workspace, tools or (), given, "script", session or dry_run, details, **options)
        self._presented: Presentation | None = None

    def run(self, code: str, **options: Any) -> Result:
        """Run a script. Its failure is reported in `error`, not raised."""
        return wait_for(self.arun(code, **options))

    async def arun(self, code: str, **options: Any) -> Result:
        """`options`: `variables` to define, `argv`, `stdin` (bytes), and `on_output(stream, data)`."""
        await self._open()
        result = await self.runtime.scripts.run(code, **options)
        result.notices = self.runtime.take_notices()
        return result

    def carry_on(self, on_output: OutputSink | None = None) -> Result:
        """After `Sandbox.resume`, finish the session's last script. Its output is given from the start."""
        return wait_for(self.acarry_on(on_output))

    async def acarry_on(self, on_output: OutputSink | None = None) -> Result:
        await self._open()
        result = await self.resumption.finish_script(on_output)
        result.notices = self.runtime.take_notices()
        return result

    def cancel(self) -> None:
        """End the current run, from any thread. Its error kind is `cancelled`."""
        self.runtime.scripts.stop()

    async def aclose(self) -> None:
        await self.runtime.scripts.stop_and_wait()
        await super().aclose()

    async def __aenter__(self) -> Sandbox:
        await self._open()
        return self

    @property
    def definition(self) -> dict[str, Any]:
        """The chat-completions definition of `run_code`, for a loop of your own."""
        return self._presentation.definitions()[0]

    @property
    def prompt(self) -> str:
        """What a model needs in its system prompt to write scripts for this sandbox."""
        return self._presentation.prompt()

    def handle(self, arguments: str | dict[str, Any]) -> str:
        """Answer a `run_code` call, given its arguments, with the text to send back."""
        return wait_for(self.ahandle(arguments))

    async def ahandle(self, arguments: str | dict[str, Any]) -> str:
        await self._open()
        (text,) = await self._presentation.answer([self._presentation.admit("run_code", arguments)])
        return "\n".join([text, *await self.runtime.state(News).take()])

    @property
    def _presentation(self) -> Presentation:
        from ptc_runtime.agent.presentation import Presentation

        if self._presented is None:
            if self.runtime.needs_opening:
                wait_for(self._open())
            self._presented = Presentation(self.runtime, scripted=True)
        return self._presented


def adjusted(
    settings: Settings,
    backend: str | None,
    limits: Limits | None,
    packages: Sequence[str] | None,
    mode: Mode | None,
    rules: Sequence[Rule],
    model: str | Model | None,
) -> Settings:
    """Settings with the arguments that were given laid over them."""
    changes: dict[str, Any] = {"backend": backend, "limits": limits, "packages": packages}
    if mode or rules:
        old = settings.permissions
        changes["permissions"] = {"mode": mode or old.mode, "rules": [*old.rules, *rules], "plan": old.plan}
    if isinstance(model, str):
        changes["model"] = msgspec.structs.replace(settings.model, name=model)
    changes = {key: value for key, value in changes.items() if value is not None}
    if not changes:
        return settings
    try:
        checked = msgspec.convert(msgspec.to_builtins(changes), Settings)
    except msgspec.ValidationError as error:
        raise SettingError(str(error).replace("`$.", "`")) from None
    return msgspec.structs.replace(settings, **{key: getattr(checked, key) for key in changes})


class SettingError(PtcError, ValueError):
    pass
