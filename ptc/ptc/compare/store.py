"""A comparison's private folder: what was asked, each finished trial, and the report."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Self

import msgspec

from ptc.compare.folders import SNAPSHOTS, comparisons_folder
from ptc.compare.plan import Plan, Request, make_plan
from ptc.compare.report import VERSION, Trial
from ptc_runtime.errors import PtcError
from ptc_runtime.files.temp import remove_folder
from ptc_runtime.own_files import make_home_folder
from ptc_runtime.sessions.store import named_by, new_id
from ptc_runtime.undo.pruning import PRUNED, has_expired
from ptc_runtime.undo.storage import RecordFile

JOURNAL_NAME = "trials.jsonl"

_EARLIER_SCRIPTED_KEPT = 4


class Header(msgspec.Struct):
    version: int
    fingerprint: str
    request: Request
    is_scripted: bool = False


class Comparison:
    """Holds the journal's lock while it is open. Its first line is the header, and each other one a trial."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name
        self.trials: dict[str, Trial] = {}
        self._journal = RecordFile(folder / JOURNAL_NAME)

    @classmethod
    def start(cls, plan: Plan) -> Self:
        arms = list(plan.arms.values())
        header = Header(VERSION, plan.fingerprint(), plan.request, not any(arm.model.name for arm in arms))
        comparison = cls(make_home_folder(comparisons_folder().name) / new_id())
        comparison._journal.add(msgspec.to_builtins(header))
        prune(arms[0].undo.keep_days)
        return comparison

    @classmethod
    def find(cls, name: str | None) -> Self:
        """The one with this id, or this start or end of one; with no id, the latest."""
        folders = sorted(path.parent for path in comparisons_folder().glob(f"*/{JOURNAL_NAME}"))
        found = named_by(name, folders) if name else folders[-1:]
        if len(found) != 1:
            problem = f"{len(found)} comparisons match" if found else "There is no comparison"
            raise PtcError(f"{problem}{f' {name!r}' if name else ''} in {comparisons_folder()}")
        return cls(found[0])

    def load(self) -> Header:
        """Takes the lock, and loads the trials so far."""
        self._journal.open()
        records = (record for record, _ in self._journal.records())
        try:
            first = next(records)
            if first["version"] > VERSION:
                raise PtcError(f"Comparison {self.id} was written by a newer ptc. Upgrade to open it.")
            header = msgspec.convert(first, Header)
            self.trials = {trial.id: trial for trial in msgspec.convert(list(records), list[Trial])}
        except (StopIteration, LookupError, TypeError, msgspec.ValidationError) as error:
            raise PtcError(f"{self._journal.path} is damaged ({error!r})") from None
        return header

    def reopen(self) -> Plan:
        """Plan again from the stored request."""
        header = self.load()
        if (self.folder / PRUNED).exists():
            raise PtcError(
                f"Comparison {self.id} is old, and its copy of the workspace was pruned. Start another."
            )
        plan = make_plan(header.request)
        if plan.fingerprint() != header.fingerprint:
            raise PtcError(
                f"The tasks, checks or settings of comparison {self.id} have changed, so new trials "
                f"would not be comparable with the old. Start another; its last report is in {self.folder}."
            )
        return plan

    def has_finished(self, plan: Plan) -> bool:
        return sum(trial.status != "error" for trial in self.trials.values()) == plan.trial_count

    def add(self, trial: Trial) -> None:
        self._journal.add(msgspec.to_builtins(trial))
        self.trials[trial.id] = trial

    def close(self) -> None:
        self._journal.close()


def prune(keep_days: float) -> None:
    """Scripted comparisons cost nothing to repeat. Of the others, only old copies of workspaces go."""
    scripted = 0
    for journal in sorted(comparisons_folder().glob(f"*/{JOURNAL_NAME}"), reverse=True):
        folder = journal.parent
        with suppress(PtcError, OSError), closing(Comparison(folder)) as comparison:
            is_old = has_expired(journal, keep_days)
            if comparison.load().is_scripted:
                if (scripted := scripted + 1) > _EARLIER_SCRIPTED_KEPT:
                    remove_folder(folder)
            elif is_old and (folder / SNAPSHOTS).exists():
                (folder / PRUNED).touch()
                remove_folder(folder / SNAPSHOTS)
