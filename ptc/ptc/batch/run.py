"""One run of a batch: what is left to do, doing it, and the results."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

import msgspec

from ptc.batch import inputs as finding
from ptc.batch.cluster import cluster_cores, joined
from ptc.batch.executor import JobFailure, execute, local_cores
from ptc.batch.inputs import Input
from ptc.batch.item import Job, Outcome, failed, has_effects, run_item
from ptc.batch.ledger import Ledger
from ptc.batch.lost_updates import BatchWorkspace
from ptc.batch.progress import Progress
from ptc.batch.request import Batches, Request
from ptc.batch.results import Result, row_of, scratch_for, write_results
from ptc.cli.terminal import say
from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError
from ptc_runtime.files.tracking import UNDO_FOLDER
from ptc_runtime.models import Model, open_model
from ptc_runtime.models.endpoint import find_endpoint
from ptc_runtime.undo.journal import History
from ptc_runtime.undo.states import Change, State

_TASKS_AT_ONCE = 16
_MESSAGES_SHOWN = 10
_GENERAL_FAILURES_IN_A_ROW = 20


class BatchRun:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._workspace = BatchWorkspace(request.root)
        self._changes: dict[str, Change] = {}
        self._inputs: list[Input] = []
        self._running: dict[str, tuple[Input, State | None]] = {}
        self._unfinished: set[str] = set()
        self._is_stopping = False
        self._shown = 0
        self._say: Callable[[str], object] = say

    def run(self) -> int:
        """Returns the exit code."""
        request = self._request
        with ExitStack() as stack:
            model = open_model(request.settings) if request.script is None or self._has_model else None
            if model:
                stack.callback(lambda: wait_for(model.close()))
            cluster = stack.enter_context(ExitStack())
            if request.ray_address:
                cluster.enter_context(joined(request.ray_address))
            self._ledger = ledger = self._open(stack)
            to_do = self._to_do()
            ledger.begin(request.recipe, request.output)
            status = "cancelled"
            try:
                self._work_through(to_do[: request.limit], model)
                status = "failed" if self._failures() else "cancelled" if self._unfinished else "done"
            finally:
                cluster.close()
                self._conclude(status)
        return 1 if status == "failed" else 0

    @property
    def _has_model(self) -> bool:
        return bool(self._request.settings.model.name)

    def _open(self, stack: ExitStack) -> Ledger:
        """No session is made until the inputs are known to be good."""
        request, workspace = self._request, self._workspace
        batches = Batches(request)
        if ledger := batches.earlier(say):
            stack.callback(ledger.log.close)
            stack.callback(workspace.close)
            workspace.keep_undo(ledger.log.folder, request.settings.undo, self._notify)
            self._changes = History(ledger.log.folder / UNDO_FOLDER).net if request.patterns else {}
        output = request.output
        if output and output not in batches.outputs and os.path.isfile(output) and os.path.getsize(output):
            raise PtcError(f"{output} exists, and no batch wrote it. Remove it, or choose another --output.")
        self._inputs = self._find_inputs(ledger, batches.outputs)
        if ledger:
            return ledger
        ledger = batches.new()
        stack.callback(ledger.log.close)
        stack.callback(workspace.close)
        if request.dry_run:
            workspace.begin_preview(ledger.log.folder)
        else:
            workspace.keep_undo(ledger.log.folder, request.settings.undo, self._notify)
        return ledger

    def _find_inputs(self, ledger: Ledger | None, outputs: set[str]) -> list[Input]:
        request = self._request
        found = self._files(ledger, outputs) if request.patterns else finding.row_inputs(request.rows)
        if not found:
            nothing = f"No file in {request.root} matches {' '.join(request.patterns[:5])}"
            raise PtcError(nothing if request.patterns else f"{request.rows_file} has no rows")
        if len(found) > finding.MAX_INPUTS:
            raise PtcError(f"A batch may have {finding.MAX_INPUTS:,} inputs, not {len(found):,}. Split it.")
        for given in found if request.script is None else ():
            request.work_for(given)
        return found

    def _files(self, ledger: Ledger | None, outputs: set[str]) -> list[Input]:
        """What the batch made is no input, and an input that it moved or removed still is one."""
        request, workspace = self._request, self._workspace
        results = [*outputs, *filter(None, [request.output])]
        own = [*results, *map(scratch_for, results), "/dev/stdout", "/dev/stderr", request.script or "/"]
        paths = finding.without_files(
            workspace, finding.matching_files(workspace, request.patterns, say), own
        )
        made = set()
        for path, before, after in self._changes.values():
            if (before is None or after is None) and ledger and ledger.knows(finding.file_input(path).key):
                paths.add(path)
            elif before is None and path in paths:
                made.add(path)
        if made:
            say(f"Left out {len(made):,} files that the batch itself made, such as {min(made)}.")
        return [finding.file_input(path) for path in sorted(paths - made)]

    def _to_do(self) -> list[tuple[Input, int]]:
        """Each input with its attempt. Earlier failures come last, so that they hold nothing up."""
        new, again = [], []
        counts: Counter[str] = Counter()
        for given in self._inputs:
            entry = self._ledger.entries.get(given.key)
            if attempt := self._ledger.interrupted_attempt(given.key):
                counts["interrupted, to go on"] += 1
                new.append((given, attempt))
            elif entry is None:
                new.append((given, 1))
            elif given.is_file and not self._is_unchanged(given, entry.state):
                counts["changed since, to run again"] += 1
                new.append((given, entry.attempt + 1))
            elif entry.ok:
                counts["already done"] += 1
            elif entry.can_go_on and entry.recipe == self._request.recipe:
                counts["failed, to go on"] += 1
                again.append((given, entry.attempt))
            else:
                repeats = ", which repeats the changes that they had made" if entry.has_effects else ""
                counts[f"failed, to run from the start{repeats}"] += 1
                again.append((given, entry.attempt + 1))
        if counts:
            say("; ".join(f"{count:,} {what}" for what, count in sorted(counts.items())) + ".")
        if not (new or again):
            say("To run every input once more, add --again.")
        self._unfinished = {given.key for given, _ in new + again}
        return new + again

    def _is_unchanged(self, given: Input, state: State | None) -> bool:
        change = self._changes.get(given.item)
        return finding.is_as_recorded(self._workspace, given.item, [state, change and change.after])

    def _work_through(self, to_do: list[tuple[Input, int]], model: Model | None) -> None:
        if not to_do:
            return
        request = self._request
        workers, common = self._on_ray(len(to_do)) if request.ray_address else self._here(model)
        common |= {"batch_folder": self._ledger.log.folder, "root": request.root, "retry": request.retry}
        jobs = self._jobs(to_do, common)
        done = len(self._inputs) - len(self._unfinished)
        outcomes = execute(run_item, jobs, workers=workers, ray_address=request.ray_address)
        in_a_row = 0
        with Progress(done + len(to_do), done=done) as progress, closing(outcomes):
            self._say = progress.line
            for job, outcome in outcomes:
                if isinstance(outcome, JobFailure):
                    outcome = failed(outcome.message, is_general=True)
                    outcome.has_effects = has_effects(job.folder)
                is_first_try = job.key not in self._ledger.entries
                self._record(job, outcome)
                progress.advance(not outcome.result["ok"], outcome.result.get("tokens", 0))
                in_a_row = in_a_row + is_first_try if outcome.is_general else 0
                if in_a_row == _GENERAL_FAILURES_IN_A_ROW:
                    self._is_stopping = True
                    progress.line(f"Stopping after {in_a_row} failures in a row: {outcome.result['error']}")

    def _here(self, model: Model | None) -> tuple[int, dict[str, Any]]:
        request = self._request
        workers = request.workers or (2 * local_cores() if request.script else _TASKS_AT_ONCE)
        return workers, {"settings": request.settings, "shared": self._workspace, "model": model}

    def _on_ray(self, count: int) -> tuple[int, dict[str, Any]]:
        """Each worker gets its share of the model's limits. Undo watches the nodes as it does a program."""
        request, settings = self._request, self._request.settings
        assert request.ray_address
        workers = min(request.workers or cluster_cores(request.ray_address), count)
        if self._has_model:
            limits = settings.model
            workers = workers if request.script else min(workers, limits.concurrency)
            share = msgspec.structs.replace(
                limits,
                base_url=find_endpoint(settings).base_url,
                concurrency=max(1, limits.concurrency // workers),
                requests_per_minute=limits.requests_per_minute and limits.requests_per_minute / workers,
            )
            settings = msgspec.structs.replace(settings, model=share)
        if settings.permissions.mode != "read-only":
            self._workspace.before_program()
        return workers, {"settings": settings}

    def _jobs(self, to_do: list[tuple[Input, int]], common: dict[str, Any]) -> Iterator[Job]:
        for given, attempt in to_do:
            if self._is_stopping:
                return
            self._running[given.key] = given, self._state(given)
            yield Job(given.key, attempt, self._request.work_for(given), **common)

    def _state(self, given: Input) -> State | None:
        return finding.state_of_input(self._workspace, given.item) if given.is_file else None

    def _record(self, job: Job, outcome: Outcome) -> None:
        given, before = self._running.pop(job.key)
        self._ledger.record(job, given.name, outcome, self._state(given) if outcome.has_effects else before)
        self._unfinished.discard(job.key)
        for text in filter(None, [*outcome.result.get("notices", ()), outcome.result.get("error")]):
            self._shown += 1
            if self._shown <= _MESSAGES_SHOWN:
                self._say(f"{given.name}: {' '.join(text[:500].split())}")
            elif self._shown == _MESSAGES_SHOWN + 1:
                self._say("Further errors and notices are only in the results.")

    def _notify(self, text: str) -> None:
        self._say(f"ptc: {text}")

    def _finished(self) -> list[Input]:
        """An earlier failure still stands until it is tried again; a result for a changed input does not."""
        entries = self._ledger.entries
        return [
            given
            for given in self._inputs
            if given.key in entries and not (given.key in self._unfinished and entries[given.key].ok)
        ]

    def _failures(self) -> int:
        return sum(not self._ledger.entries[given.key].ok for given in self._finished())

    def _conclude(self, status: str) -> None:
        request, ledger, finished = self._request, self._ledger, self._finished()
        failures, left = self._failures(), len(self._inputs) - len(finished)
        if preview := self._workspace.preview:
            if status != "done":
                preview.mark_incomplete("an item failed" if failures else "not every input was run")
            say(f"{preview.diff()}{preview.summary()}")
        self._workspace.close()  # First, so that undo does not take the results for a program's work.

        def rows() -> Iterator[Result]:
            results = ledger.results([given.key for given in finished])
            return (row_of(given.item, result) for given, result in zip(finished, results, strict=True))

        counts = f"{len(finished) - failures:,} done, {failures:,} failed" + f", {left:,} left" * bool(left)
        with suppress(OSError):
            ledger.log.write({"type": "end", "status": status, "error": counts if failures else ""})
        write_results(rows, request.output, request.as_csv)
        say(f"{counts}. Session {ledger.log.id}")
        if request.dry_run:
            say(
                f"To make these changes: ptc apply {ledger.log.id}"
                if status == "done"
                else "Nothing changed."
            )
            return
        if failures or left:
            say("The same command does only what failed or is left.")
        if (ledger.log.folder / UNDO_FOLDER).exists() and ledger.has_effects():
            say(f"To take back its changes: ptc undo {ledger.log.id}")
