"""What `Sandbox` and `Agent` share: each owns a runtime, and closes it, sync or async."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.runtime import Runtime
from ptc_runtime.settings import Settings
from ptc_runtime.toolset import Supplied

if TYPE_CHECKING:
    from ptc_runtime.models.base import Model
    from ptc_runtime.sessions.log import SessionLog

Folder = str | os.PathLike[str]


class RuntimeOwner:
    runtime: Runtime

    def _build(
        self,
        settings: Settings,
        folder: Folder | None,
        tools: Iterable[Supplied],
        model: Model | None,
        kind: str,
        log: bool | SessionLog,
        details: dict[str, Any] | None,
        **options: Any,
    ) -> None:
        """`log` is whether to start a session, or the open log of one to go on with."""
        workspace = Workspace(folder)
        self._own_model = None
        self._closed = False
        if model is None and (settings.model.name or kind == "agent"):
            from ptc_runtime.models import open_model

            model = self._own_model = open_model(settings)
        runtime = self.runtime = Runtime(settings, workspace, tools, model=model, **options)
        if log is True:
            from ptc_runtime.sessions.store import create_session

            described = {"model": model and model.name, "scripted": bool(model and model.scripted)}
            log = create_session(
                kind, settings, workspace.root, dry_run=runtime.dry_run, **described, **(details or {})
            )
        if log:
            runtime.keep_log(log)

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
            try:
                await self.runtime.close()
            finally:
                if self._own_model:
                    await self._own_model.close()

    def close(self) -> None:
        if not self._closed:
            wait_for(self.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
