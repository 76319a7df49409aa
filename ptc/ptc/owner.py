"""What `Sandbox` and `Agent` share: each owns a runtime, and closes it, sync or async."""

import atexit
import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self
from weakref import WeakSet

from ptc_runtime.background import finish_quietly, wait_for
from ptc_runtime.errors import PtcError
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.runtime import Runtime
from ptc_runtime.settings import Settings
from ptc_runtime.toolset import Supplied

if TYPE_CHECKING:
    from ptc_runtime.models.base import Model
    from ptc_runtime.resume.resumption import Resumption
    from ptc_runtime.sessions.log import SessionLog

Folder = str | os.PathLike[str]
_CLOSING_SECONDS = 5
_unclosed: WeakSet[RuntimeOwner] = WeakSet()


class RuntimeOwner:
    runtime: Runtime
    _KIND: ClassVar[str] = "script"
    _process = 0

    @classmethod
    def resume(
        cls,
        session_id: str | None = None,
        workspace: Folder = ".",
        *,
        retry: bool = False,
        force: bool = False,
        patches: Sequence[Folder] = (),
        flags: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> Self:
        """Open a session again, by default the workspace's latest. `carry_on` finishes what was interrupted.

        It has the workspace and the settings that it began with, under any `patches` and `flags`.
        `arguments` go to the constructor: give again the `tools`, `policy` or model object that it had.
        With `retry`, a call whose outcome is unknown is made again. With `force`, scripts are replayed
        even on another sandbox image, or without their temp files.
        """
        from ptc_runtime.resume.settings import resumed_settings
        from ptc_runtime.sessions.log import SessionLog
        from ptc_runtime.sessions.store import find_resumable, secrets_of

        _, folder, header = find_resumable(session_id, workspace, (cls._KIND,))
        if base_url := arguments.pop("base_url", None):
            flags = {**(flags or {}), "model": {"base_url": base_url}}
        settings = arguments.pop("settings", None) or resumed_settings(header, patches, flags)
        log = SessionLog(folder, secrets_of(settings))
        arguments |= {"workspace": header["workspace"], "dry_run": header["dry_run"]}
        try:
            owner = cls(settings=settings, session=log, **arguments)  # type: ignore[call-arg]
        except BaseException:
            log.close()
            raise
        resumption = owner.resumption
        resumption.outcomes.retry, resumption.force = retry, force
        return owner

    @property
    def resumption(self) -> Resumption:
        if self.runtime.session.resumption is None:
            raise PtcError(
                f"There is nothing to carry on. Open a session with {type(self).__name__}.resume()."
            )
        return self.runtime.session.resumption

    def _build(
        self,
        settings: Settings,
        folder: Folder | Workspace | None,
        tools: Iterable[Supplied],
        model: Model | None,
        kind: str,
        log: bool | SessionLog,
        details: dict[str, Any] | None,
        **options: Any,
    ) -> None:
        """`log` is whether to start a session, or the open log of one to go on with."""
        workspace = folder if isinstance(folder, Workspace) else Workspace(folder)
        self._own_model = None
        self._closed = False
        if model is None and (settings.model.name or kind == "agent"):
            from ptc_runtime.models import open_model

            model = self._own_model = open_model(settings)
        runtime = self.runtime = Runtime(settings, workspace, tools, model=model, **options)
        if log is True:
            from ptc_runtime.sessions.store import create_session

            described: dict[str, Any] = {
                "model": model and model.name,
                "scripted": bool(model and model.scripted),
            }
            described |= {"tools": list(runtime.tools), "policy": options.get("policy") is not None}
            log = create_session(
                kind, settings, workspace.root, dry_run=runtime.dry_run, **described, **(details or {})
            )
        if log and log.earlier_bytes:
            from ptc_runtime.resume.resumption import Resumption

            runtime.session.resumption = Resumption(runtime, log, options.get("policy") is not None)
        elif log:
            runtime.keep_log(log)
        self._process = os.getpid()
        _unclosed.add(self)

    @property
    def session_id(self) -> str | None:
        return self.runtime.log.id if self.runtime.log else None

    async def _open(self) -> None:
        if self._closed:
            raise PtcError(f"This {type(self).__name__} is closed")
        await self.runtime.open()

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            if self._process != os.getpid():  # After a fork, all but a worker started since is the parent's.
                return self.runtime.scripts.close()
            try:
                self._leave_for_resume()
                await self.runtime.close()
            finally:
                if self._own_model:
                    await self._own_model.close()

    @property
    def is_cut_short(self) -> bool:
        """Whether `ptc resume` would have something to do."""
        return bool(self.runtime.session.recorder and self.runtime.session.recorder.cut_short)

    def _leave_for_resume(self) -> None:
        workspace, recorder = self.runtime.workspace, self.runtime.session.recorder
        if recorder:
            recorder.close(workspace, self.is_cut_short)
        if workspace.preview and self.is_cut_short:
            workspace.preview.is_cut_short = True

    def close(self) -> None:
        if not self._closed:
            wait_for(self.aclose())

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():  # By then this module's names may be gone.
            self._close_if_forgotten()

    def _close_if_forgotten(self) -> None:
        if self._process == os.getpid() and not self._closed:
            finish_quietly(self.aclose(), _CLOSING_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


@atexit.register
def _close_forgotten() -> None:
    for owner in list(_unclosed):
        with contextlib.suppress(RuntimeError):  # No thread can be started this late.
            owner._close_if_forgotten()
