"""Gives the model AGENTS.md and its kin, and appends whatever changes in them."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ptc_runtime.context.instruction_files import ALL_NAMES, Selection, fit, select, shown
from ptc_runtime.files.disk import is_within
from ptc_runtime.plugin import Injection, Plugin
from ptc_runtime.project import Project, folders_down

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.runtime import Runtime


class InstructionsPlugin(Plugin):
    async def setup(self, runtime: Runtime) -> None:
        self._settings = runtime.settings.instructions
        self._project = Project(runtime.workspace.root)
        self._begun = False
        self._touched: set[str] = set()
        self._subfolders: dict[str, None] = {}
        self._sent: dict[str, str] = {}
        self._told: dict[str, str] = {}
        self._left_out: dict[str, str] = {}
        # The list is replaced, never edited, since other threads may be going through it.
        runtime.workspace.on_touch = [*runtime.workspace.on_touch, self._touched.add]

    async def teardown(self, runtime: Runtime) -> None:
        workspace = runtime.workspace
        workspace.on_touch = [listener for listener in workspace.on_touch if listener != self._touched.add]

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        if not self._begun and runtime.conversation:
            self._resume(runtime.conversation)
        self._begun = True
        selection = await asyncio.to_thread(self._select)
        # A file that is in the conversation as it stands needs neither repeating nor excusing.
        changed = {path for path, text in selection.texts.items() if self._sent.get(path) != text}
        messages, over_budget = fit(selection.texts, self._settings.max_bytes)
        problems = selection.faults | {path: why for path, why in over_budget.items() if path in changed}
        for path, why in problems.items():
            if self._told.get(path) != why and not runtime.depth:  # The first agent reports for all.
                runtime.notify(f"Instructions in {shown(path)}: {why}")
        self._told = problems
        self._left_out = problems | selection.passed_over

        injections = []
        for path in [path for path in self._sent if path not in selection.texts]:
            del self._sent[path]
            injections.append(Injection(shown(path), _withdrawal(path)))
        for path, message in messages.items():
            if path in changed:
                self._sent[path] = selection.texts[path]
                injections.append(Injection(shown(path), message))
        return injections

    def forget_context(self) -> None:
        self._sent.clear()
        self._told = {}

    def left_out(self) -> list[tuple[str, str]]:
        """What the last `context` did not give, and why."""
        reasons = dict(self._left_out)
        spellings = {name.lower(): name for name in ALL_NAMES}
        for folder in self._project.folders:
            with contextlib.suppress(OSError):
                for name in sorted(os.listdir(folder)):
                    path, proper = os.path.join(folder, name), spellings.get(name.lower())
                    if proper and proper != name:
                        reasons[path] = f"it must be spelled {proper}"
                    elif proper and path not in self._sent:
                        reasons.setdefault(path, "it is read only when instructions.strategy is first")
        return [(shown(path), why) for path, why in reasons.items()]

    def _resume(self, conversation: Conversation) -> None:
        """Watch the files that the conversation already holds. The loop drops a message that it has."""
        for source in dict.fromkeys(conversation.sources):
            if is_instruction_file(source) and conversation.last_from(source) != _withdrawal(source):
                self._sent[source] = ""
                self._touched.add(source)

    def _select(self) -> Selection:
        for folder in sorted(self._newly_touched_folders()):
            if any(os.path.lexists(os.path.join(folder, name)) for name in ALL_NAMES):
                self._subfolders[folder] = None
        by_depth = sorted(self._subfolders, key=lambda folder: folder.count(os.sep))
        return select(self._project, by_depth, self._settings)

    def _newly_touched_folders(self) -> set[str]:
        # Other threads may be adding paths, so the set is emptied one path at a time.
        paths = [self._touched.pop() for _ in range(len(self._touched))]
        workspace = self._project.workspace
        if workspace is None:
            return set()
        folders: set[str] = set()
        for folder in {*map(os.path.dirname, paths), *filter(os.path.isdir, paths)}:
            if is_within(real := os.path.realpath(folder), workspace):
                folders.update(folders_down(workspace, real)[1:])
        return folders


def is_instruction_file(source: str) -> bool:
    return os.path.basename(source) in ALL_NAMES


def _withdrawal(path: str) -> str:
    return f"The instructions from {shown(path)} no longer apply."
