"""A batch's memory: one session, whose log gets an event as each item ends."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ptc.batch.item import ITEMS, OUTCOME, Job, Outcome, has_effects, item_folder
from ptc.batch.results import Result
from ptc_runtime.files.temp import remove_folder
from ptc_runtime.sessions.log import LOG_NAME, Event, SessionLog, decode, read_lines
from ptc_runtime.undo.states import State, load_state


class Entry(NamedTuple):
    """How an item last ended. `state` is its file's, and `position` that of its event in the log."""

    attempt: int
    recipe: str
    ok: bool
    has_effects: bool
    can_go_on: bool
    state: State | None
    position: int


class Ledger:
    """`recipe` is the hash of the script or task that the batch last ran with."""

    def __init__(self, log: SessionLog) -> None:
        self.log = log
        self.recipe: str | None = None
        self.outputs: set[str] = set()
        self.entries: dict[str, Entry] = {}
        (log.folder / ITEMS).mkdir(mode=0o700, exist_ok=True)
        for position, line in read_lines(log.folder):
            self._take(decode(line, log.folder, position), position)
        self._begun: dict[str, int] = {}
        for name in os.listdir(log.folder / ITEMS):
            key, _, attempt = name.partition("-")
            self._begun[key] = max(int(attempt), self._begun.get(key, 0))

    def begin(self, recipe: str, output: str | None) -> None:
        self._add({"type": "resume", "recipe": recipe, "output": output})

    def record(self, job: Job, name: str, outcome: Outcome, state: State | None) -> None:
        """A script's log has no further use, unless it can go on. A task's is its transcript."""
        flags = {"effects": outcome.has_effects, "can_go_on": outcome.can_go_on}
        known = {"key": job.key, "name": name, "attempt": job.attempt, "state": state}
        self._add({"type": "item", **known, **flags, "result": outcome.result})
        self._begun.pop(job.key, None)
        if outcome.can_go_on:
            return
        if isinstance(job.work, str):
            (job.folder / OUTCOME).unlink(missing_ok=True)
        else:
            remove_folder(job.folder)

    def interrupted_attempt(self, key: str) -> int | None:
        """An attempt that began, and of which the ledger has no end."""
        entry, begun = self.entries.get(key), self._begun.get(key)
        return begun if begun and (entry is None or begun > entry.attempt) else None

    def knows(self, key: str) -> bool:
        return key in self.entries or key in self._begun

    def has_work_to_keep(self) -> bool:
        return any(entry.ok for entry in self.entries.values()) or any(self._interrupted())

    def has_effects(self) -> bool:
        return any(entry.has_effects for entry in self.entries.values()) or any(
            has_effects(item_folder(self.log.folder, key, attempt)) for key, attempt in self._interrupted()
        )

    def results(self, keys: list[str]) -> Iterator[Result]:
        with open(self.log.folder / LOG_NAME, "rb") as file:
            for key in keys:
                file.seek(position := self.entries[key].position)
                yield decode(file.readline(), self.log.folder, position)["result"]

    def _interrupted(self) -> Iterator[tuple[str, int]]:
        return ((key, attempt) for key in self._begun if (attempt := self.interrupted_attempt(key)))

    def _add(self, event: dict[str, Any]) -> None:
        self.log.flush()
        position = os.path.getsize(self.log.folder / LOG_NAME)
        self.log.write(event)
        self._take(event, position)

    def _take(self, event: Event, position: int) -> None:
        if event["type"] == "resume":
            self.recipe = event["recipe"]
            self.outputs.update(filter(None, [event["output"]]))
        elif event["type"] == "item":
            assert self.recipe
            flags = event["result"]["ok"], event["effects"], event["can_go_on"]
            state = load_state(event["state"])
            self.entries[event["key"]] = Entry(event["attempt"], self.recipe, *flags, state, position)
