"""Runs one input, in the batch's process or on a node. Doing so again takes up what was left."""

import asyncio
import os
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import msgspec

from ptc.batch.lost_updates import BatchWorkspace
from ptc.batch.results import plain
from ptc.batch.workspace import ItemWorkspace
from ptc.sandbox import Sandbox
from ptc_guest.values import flatten
from ptc_runtime.errors import PtcError
from ptc_runtime.files.temp import remove_folder
from ptc_runtime.models.base import Model, ModelError
from ptc_runtime.resume import CannotResume
from ptc_runtime.sessions.log import LOG_NAME, VERSION, SessionLog, decode, encode, is_in_use, read_lines
from ptc_runtime.sessions.store import secrets_of
from ptc_runtime.settings import Settings

if TYPE_CHECKING:
    from ptc.owner import RuntimeOwner

ITEMS, OUTCOME = "items", "outcome.json"

_SECONDS_FOR_A_DYING_NODE = 60
_models_of_node: dict[bytes, Model] = {}


@dataclass(frozen=True)
class Job:
    """`work` is the task, or the arguments of `Sandbox.run`. Only local jobs have `shared` and `model`."""

    key: str
    attempt: int
    work: str | dict[str, Any]
    batch_folder: Path
    root: str
    settings: Settings
    retry: bool
    shared: BatchWorkspace | None = None
    model: Model | None = None

    @property
    def folder(self) -> Path:
        return item_folder(self.batch_folder, self.key, self.attempt)


class Outcome(msgspec.Struct, kw_only=True):
    """`result` has the fields of a row of results. `is_general` marks a failure that any input would meet."""

    result: dict[str, Any]
    has_effects: bool = False
    can_go_on: bool = False
    is_general: bool = False


def item_folder(batch_folder: Path, key: str, attempt: int) -> Path:
    return batch_folder / ITEMS / f"{key}-{attempt}"


def failed(message: str, is_general: bool = False) -> Outcome:
    return Outcome(result={"ok": False, "error": message}, can_go_on=True, is_general=is_general)


def has_effects(folder: Path) -> bool:
    """Whether the item began a call that may change something."""
    with suppress(FileNotFoundError):
        for position, line in read_lines(folder):
            if b'"effect":true' in line:
                event = decode(line, folder, position)
                if event.get("effect") and event["name"] not in ("run_code", "subagent"):
                    return True
    return False


async def run_item(job: Job) -> Outcome:
    folder = job.folder
    if not folder.parent.is_dir():
        raise PtcError(f"The node {os.uname().nodename} must share the folder {job.batch_folder.parent}")
    deadline = monotonic() + _SECONDS_FOR_A_DYING_NODE
    while (folder / LOG_NAME).exists() and is_in_use(folder) and monotonic() < deadline:
        await asyncio.sleep(0.1)
    with suppress(FileNotFoundError, PtcError):  # It may have ended, and the news been lost.
        return Outcome(**decode((folder / OUTCOME).read_bytes(), folder, 0)["outcome"])
    try:
        return await _attempt(job)
    except CannotResume as problem:
        if has_effects(folder) and not job.retry:
            outcome = failed(f"{problem} --retry starts it afresh, and repeats what it had done.")
            return msgspec.structs.replace(outcome, has_effects=True)
    remove_folder(folder)
    return await _attempt(job)


async def _attempt(job: Job) -> Outcome:
    folder = job.folder
    folder.mkdir(mode=0o700, exist_ok=True)
    notices: list[str] = []
    with closing(SessionLog(folder, secrets_of(job.settings))) as log:
        log.listeners.append(
            lambda event: notices.append(event["text"]) if event["type"] == "notice" else None
        )
        async with _open(job, log) as owner:
            outcome = await (_run_script(owner, job) if isinstance(owner, Sandbox) else _run_task(owner, job))
            outcome.result |= {"notices": notices, "tokens": owner.runtime.session.tokens}
            if not outcome.result["ok"]:
                outcome.can_go_on = owner.is_cut_short
                if (resumption := owner.runtime.session.resumption) and resumption.outcomes.unknown:
                    outcome.result["error"] += " --retry makes that call again."
            log.flush()
            outcome.has_effects = has_effects(folder)
            data = encode({"type": "outcome", "version": VERSION, "outcome": msgspec.structs.asdict(outcome)})
            for secret, marker in log.markers:
                data = data.replace(secret, marker)
            if not outcome.can_go_on:
                (folder / OUTCOME).write_bytes(data)
    return Outcome(**decode(data, folder, 0)["outcome"])


def _open(job: Job, log: SessionLog) -> Any:
    workspace = ItemWorkspace(job.root, job.batch_folder, job.shared)
    is_task, dry_run = isinstance(job.work, str), workspace.preview is not None
    if not log.earlier_bytes:
        workspace.prefix = f"{os.urandom(8).hex()}:"
        header = {"type": "session", "version": VERSION, "id": log.id, "workspace": job.root}
        work = (
            {"kind": "agent", "task": job.work}
            if is_task
            else {"kind": "script", "script": flatten(job.work)}
        )
        log.write(header | work | {"label": workspace.prefix})
    kind: Any = Sandbox
    if is_task:
        from ptc.agent import Agent

        kind = Agent
    model = job.model or _model_of_node(job.settings)
    owner: RuntimeOwner = kind(
        workspace=workspace, settings=job.settings, model=model, session=log, dry_run=dry_run
    )
    if resumption := owner.runtime.session.resumption:
        workspace.prefix = resumption.past.header["label"]
        resumption.outcomes.retry = job.retry
    return owner


async def _run_script(box: Sandbox, job: Job) -> Outcome:
    assert isinstance(job.work, dict)
    ran = await (box.acarry_on() if box.runtime.session.resumption else box.arun(**job.work))
    result = {"ok": ran.ok, "value": plain(ran.value), "stdout": ran.stdout, "stderr": ran.stderr}
    if error := ran.error:
        result["error"] = error.message if error.kind == "exception" else f"{error.kind}: {error.message}"
        result["traceback"] = error.traceback
    return Outcome(result=result, is_general=bool(error and error.kind == "syntax"))


async def _run_task(agent: Any, job: Job) -> Outcome:
    try:
        answer = await agent.arun(None if agent.runtime.session.resumption else job.work)
        return Outcome(result={"ok": True, "value": answer.text})
    except CannotResume:
        raise
    except PtcError as error:
        return failed(str(error), is_general=isinstance(error, ModelError))


def _model_of_node(settings: Settings) -> Model | None:
    """The key is read from the node's own environment, so Ray never carries it."""
    if not settings.model.name:
        return None
    from ptc_runtime.models import open_model

    name = msgspec.json.encode([settings.model, settings.providers])
    return _models_of_node.get(name) or _models_of_node.setdefault(name, open_model(settings))
