"""Every skill that a workspace can use, with the reason for each one that it can't."""

import os
import threading
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ptc_runtime.project import Project
from ptc_runtime.settings import Settings
from ptc_runtime.skills.roots import Diagnostic, Root, Skill, ranked_roots

if TYPE_CHECKING:
    from ptc_runtime.search.hybrid import HybridIndex, Method
    from ptc_runtime.search.keyword import KeywordIndex

MAX_RESULTS = 100


class Matches(NamedTuple):
    skills: list[tuple[Skill, float]]
    method: Method
    note: str


class Listing:
    """The result of one scan. `skills` is in the order of rank."""

    def __init__(self, found: list[Skill | Diagnostic]) -> None:
        self._by_name: dict[str, Skill] = {}
        self.diagnostics: list[Diagnostic] = []
        for item in found:
            if isinstance(item, Diagnostic):
                self.diagnostics.append(item)
            elif (winner := self._by_name.setdefault(item.summary.name.casefold(), item)) is not item:
                reason = f"the name {item.summary.name} is taken by {winner.path}"
                self.diagnostics.append(Diagnostic(item.path, "shadowed", reason))
        self.skills = list(self._by_name.values())
        self.offered = [skill for skill in self.skills if skill.summary.model_invocable]

    def find(self, name: str) -> Skill | None:
        """By its name in any case, else by its folder's name."""
        name = _folded(name).removeprefix("/")
        return self._by_name.get(name) or self._by_folder.get(name)

    @cached_property
    def _by_folder(self) -> dict[str, Skill]:
        return {_folded(os.path.basename(s.folder)): s for s in reversed(self.skills) if s.folder}


def _folded(name: str) -> str:
    return "-".join(name.split()).casefold()


class SkillSearch:
    """The indexes of one list of skills. In hybrid mode, embedding starts at once in the background."""

    def __init__(self, skills: list[Skill], settings: Settings, cache_key: str) -> None:
        self.skills = skills
        self._cache_key = cache_key
        self._hybrid: HybridIndex | None = None
        if settings.skills.discovery == "hybrid":
            from ptc_runtime.search import hybrid

            public = [(skill.summary.name, skill.summary.description) for skill in skills]
            self._hybrid = hybrid.HybridIndex(public, settings.skills.embeddings, cache_key)

    def search(self, query: str, limit: int, patience: float | None = None) -> Matches:
        if self._hybrid is None:
            return self.by_keyword(query, limit)
        ranking, method, note = self._hybrid.search(query, limit, self._keywords, patience)
        return Matches([(self.skills[at], score) for at, score in ranking], method, note)

    def by_keyword(self, query: str, limit: int) -> Matches:
        return Matches(
            [(self.skills[at], score) for at, score in self._keywords.search(query, limit)], "keyword", ""
        )

    def close(self) -> None:
        if self._hybrid is not None:
            self._hybrid.close()

    @cached_property
    def _keywords(self) -> KeywordIndex:
        from ptc_runtime.search.keyword import KeywordIndex

        summaries = [skill.summary for skill in self.skills]
        return KeywordIndex(
            [(s.name, f"{s.description}\n{s.when_to_use}") for s in summaries], self._cache_key
        )


class Library:
    """Thread-safe. `tools` decides which bundled skills are offered, and may change between scans."""

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None,
        settings: Settings,
        tools: Collection[str] | None = None,
    ) -> None:
        self.project = Project(workspace)
        self._settings = settings
        self._tools = settings.tools if tools is None else tools
        self._lock = threading.Lock()
        self._roots: dict[str, Root] = {}
        self._search: SkillSearch | None = None

    def scan(self) -> Listing:
        found: list[Skill | Diagnostic] = []
        with self._lock:
            for path, origin in ranked_roots(
                self.project, self._settings.skills.folders, self._tools
            ).items():
                if path not in self._roots:
                    self._roots[path] = Root(path, origin, self.project)
                found += self._roots[path].scan()
        return Listing(found)

    def index(self, skills: list[Skill]) -> SkillSearch:
        """The same indexes as last time, unless the skills differ."""
        with self._lock:
            if self._search is None or self._search.skills != skills:
                self.close()
                self._search = SkillSearch(skills, self._settings, self.project.workspace or "")
            self._search.skills = skills  # The same objects again make the next comparison instant.
            return self._search

    def close(self) -> None:
        if self._search is not None:
            self._search.close()


def describe(skill: Skill) -> dict[str, Any]:
    summary = skill.summary
    return {
        "name": summary.name,
        "description": summary.description,
        "when_to_use": summary.when_to_use,
        "model_invocable": summary.model_invocable,
        "user_invocable": summary.user_invocable,
        "path": skill.path,
        "origin": skill.origin,
        "warnings": list(summary.warnings),
    }
