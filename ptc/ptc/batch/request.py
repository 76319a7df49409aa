"""What the user asked for, and the session that it starts or carries on."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from ptc.batch.inputs import Input, key_of
from ptc.batch.ledger import Ledger
from ptc.batch.rows import Row
from ptc.batch.template import filled
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.log import SessionLog
from ptc_runtime.sessions.store import create_session, is_undone, list_sessions, secrets_of
from ptc_runtime.settings import Settings
from ptc_runtime.undo.pruning import PRUNED


@dataclass(frozen=True, kw_only=True)
class Request:
    """`text` is the task, or the code of the file `script`. Paths are absolute and free of symlinks."""

    text: str
    script: str | None
    patterns: list[str]
    rows_file: str | None
    rows: list[Row]
    root: str
    settings: Settings
    output: str | None
    as_csv: bool
    command: str
    earlier: Literal["keep", "again"] | None = None
    retry: bool = False
    dry_run: bool = False
    limit: int | None = None
    workers: int | None = None
    ray_address: str | None = None

    @property
    def name(self) -> str:
        """Two commands with the same name, or the same results file, are the same batch."""
        return key_of([self.script or self.text, self.rows_file])

    @cached_property
    def recipe(self) -> str:
        """What the results depend on, apart from the inputs."""
        text = self.text.replace("\r\n", "\n").rstrip()
        return key_of([text, self.settings.model.name, None if self.script else self.settings.preset])

    def work_for(self, given: Input) -> str | dict[str, Any]:
        if self.script is None:
            return filled(self.text, given)
        argv = [os.path.basename(self.script), *[given.item] * given.is_file]
        return {"code": self.text, "argv": argv, "variables": {"item": given.item}}


class Batches:
    """The stored batches. The earlier ones' results files are neither inputs nor the user's own work."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._stored = [each for each in list_sessions() if each.header["kind"] == "batch"]
        self.outputs = {each.header["output"] for each in self._stored} - {None}

    def earlier(self, notify: Callable[[str], object]) -> Ledger | None:
        """The batch to carry on, if there is one."""
        request = self._request
        here = [s for s in self._stored if s.header["workspace"] == request.root and not s.header["dry_run"]]
        named = (s for s in here if s.header["name"] == request.name)
        with_output = (s for s in here if request.output and s.header["output"] == request.output)
        found = next(named, None) or next(with_output, None)
        if found is None:
            return None
        ledger = Ledger(SessionLog(found.folder, secrets_of(request.settings)))
        self.outputs |= ledger.outputs
        goes_on = False
        try:
            starts_anew = request.earlier == "again" or request.dry_run or is_undone(found.id)
            goes_on = not starts_anew and self._suits(ledger, notify)
            return ledger if goes_on else None
        finally:
            if not goes_on:
                ledger.log.close()

    def new(self) -> Ledger:
        request = self._request
        title = f"batch: {os.path.basename(request.script) if request.script else request.text}"
        known: dict[str, Any] = {"name": request.name, "output": request.output, "command": request.command}
        known |= {"title": title, "dry_run": request.dry_run, "model": request.settings.model.name}
        return Ledger(create_session("batch", request.settings, request.root, **known))

    def _suits(self, ledger: Ledger, notify: Callable[[str], object]) -> bool:
        request = self._request
        if (pruned := ledger.log.folder / PRUNED).exists():
            if request.earlier != "keep" and ledger.has_effects():
                raise PtcError(
                    f"The undo data of batch {ledger.log.id} was pruned, so files that it made would count "
                    "as inputs. Add --keep to carry on all the same, or --again to run every input."
                )
            pruned.unlink()  # What it changes from now on can be undone.
        if ledger.recipe == request.recipe or request.earlier == "keep" or not ledger.has_work_to_keep():
            return True
        changed = f"The {'script or model' if request.script else 'task, model or preset'} has changed"
        if not ledger.has_effects():
            notify(f"{changed}, so every input is run again.")
            return False
        raise PtcError(
            f"{changed} since batch {ledger.log.id}, which may have changed files. Add --keep to run only "
            f"what is missing or failed, or --again to run every input, or first `ptc undo {ledger.log.id}`."
        )
