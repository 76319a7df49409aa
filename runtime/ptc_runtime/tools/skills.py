"""The `skill` and `skill_search` tools, and the messages that tell a model about skills."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from ptc_runtime.errors import ToolError
from ptc_runtime.files.disk import is_within
from ptc_runtime.plugin import Injection, Plugin
from ptc_runtime.project import UnusableFile
from ptc_runtime.skills.catalogue import build_catalogue, shortened
from ptc_runtime.skills.front_matter import parse_skill
from ptc_runtime.skills.library import MAX_RESULTS, Library, Listing
from ptc_runtime.skills.roots import Skill
from ptc_runtime.tool import Context, Tool, tool

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.runtime import Runtime

CATALOGUE = "skills"
DEFAULT_CORE_SIZE = 10
CORE_BYTES = 4000
SEARCH_PATIENCE = 20
MAX_BODY_BYTES = 256_000
# Up to this many skills, looking for edits is quick enough to do on every call.
_QUICK_TO_SCAN = 200
_LOADED = re.compile(r"Skill (\S+) \(its files are in ")
_SLASH_NAME = re.compile(r"(?<!\S)/([^\s/]+)(?!\S)")


class SkillMatch(TypedDict):
    name: str
    description: str


class SkillMatches(TypedDict):
    skills: list[SkillMatch]
    method: str
    note: str


@tool(read_only=True)
def skill(ctx: Context, name: str) -> str:
    """Load a skill's instructions."""
    return ctx.runtime.state(SkillsPlugin).load(name)


def skill_search(ctx: Context, query: str, limit: int = 5) -> SkillMatches:
    """Find skills by topic, best first."""
    if not 1 <= limit <= MAX_RESULTS:
        raise ToolError(f"limit must be from 1 to {MAX_RESULTS}", "bad_arguments")
    return ctx.runtime.state(SkillsPlugin).search(query, limit)


def _render_matches(found: SkillMatches, arguments: dict[str, Any]) -> str:
    lines = [f"- {match['name']}: {shortened(match['description'], 500)}" for match in found["skills"]]
    label = [f"[{found['method']}: {found['note']}]"] if found["note"] else []
    return "\n".join(label + (lines or ["No skill matches."]))


class SkillsPlugin(Plugin):
    async def setup(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = runtime.settings.skills
        self._library = Library(runtime.workspace.root, runtime.settings, runtime.tools)
        self._listing: Listing | None = None
        self._begun = False
        self._invoked: dict[str, None] = {}
        self._sent: dict[str, str] = {}
        self._told: set[str] = set()
        self._left_out: list[tuple[str, str]] = []
        if self._settings.discovery != "catalog":
            runtime.add_tool(Tool(skill_search, read_only=True, render=_render_matches))

    async def teardown(self, runtime: Runtime) -> None:
        await asyncio.to_thread(self._library.close)

    async def after_run(self, runtime: Runtime) -> None:
        self._listing = None

    async def context(self, runtime: Runtime, prompt: str | None) -> Sequence[Injection]:
        listing = await asyncio.to_thread(self._scan)
        if not self._begun and runtime.conversation:
            self._resume(runtime.conversation, listing)
        self._begun = True
        asked = self._asked_for(prompt or "", listing)
        self._invoked |= asked
        wanted = self._messages(listing)
        if CATALOGUE in self._sent and not listing.offered:
            wanted.append(Injection(CATALOGUE, "No skills are available any more."))
        fresh = [message for message in wanted if self._sent.get(message.source) != message.text]
        self._sent.update(fresh)
        if asked and prompt:
            # A model can't be expected to know the convention, least of all where /name is all there is.
            names = ", ".join(f"/{name}" for name in asked)
            fresh.append(
                Injection("invocation", f"The user's {names} means: follow that skill, given above.")
            )
        return fresh

    def forget_context(self) -> None:
        self._sent.clear()

    def left_out(self) -> list[tuple[str, str]]:
        """What the last `context` did not give, and why."""
        listing = self._current()
        hidden = [s for s in listing.skills if not s.summary.model_invocable]
        return [
            *((found.path, f"{found.status}: {found.reason}") for found in listing.diagnostics),
            *((s.path, f"only the user may invoke it, with /{s.summary.name}") for s in hidden),
            *self._left_out,
        ]

    def load(self, name: str) -> str:
        found = self._current().find(name) or self._scan().find(name)
        if found is None:
            nearest = self._library.index(self._current().offered).by_keyword(name, 5).skills
            hint = f" The nearest: {', '.join(s.summary.name for s, _ in nearest)}" if nearest else ""
            raise ToolError(f"There is no skill {name[:200]!r}.{hint}", "not_found")
        try:
            return self._open(found, for_model=True)
        except UnusableFile as error:
            raise ToolError(f"{found.path} can't be loaded: {error}") from error

    def search(self, query: str, limit: int) -> SkillMatches:
        matches, method, note = self._library.index(self._current().offered).search(
            query, limit, SEARCH_PATIENCE
        )
        if method == "keyword-only":
            self._tell(f"Skill search is keyword-only: {note}")
        skills = [SkillMatch(name=s.summary.name, description=s.summary.description) for s, _ in matches]
        return SkillMatches(skills=skills, method=method, note=note)

    def _resume(self, conversation: Conversation, listing: Listing) -> None:
        """Take up the skills that the conversation already holds. The loop drops a message that it has."""
        for source, message in zip(conversation.sources, conversation.messages, strict=True):
            if source == CATALOGUE:
                self._sent[source] = ""
            elif source.startswith("skill:"):
                self._invoked[source.removeprefix("skill:")] = None
            elif source == "tool":
                for found in filter(None, map(listing.find, _LOADED.findall(message["content"]))):
                    with contextlib.suppress(UnusableFile, ToolError):
                        self._open(found, for_model=True)

    def _scan(self) -> Listing:
        listing = self._listing = self._library.scan()
        if self._settings.discovery == "hybrid":
            self._library.index(listing.offered)
        return listing

    def _current(self) -> Listing:
        listing = self._listing
        return self._scan() if listing is None or len(listing.skills) <= _QUICK_TO_SCAN else listing

    def _open(self, found: Skill, for_model: bool = False) -> str:
        """Read the file afresh, and let the model read the files beside it."""
        project = self._library.project
        summary, body = parse_skill(project.read_text(found.path), found.summary.name)
        if for_model and not summary.model_invocable:
            raise ToolError(f"Only the user may invoke {summary.name}, with /{summary.name}", "denied")
        if len(body.encode()) > MAX_BODY_BYTES:
            raise UnusableFile(f"its body is over {MAX_BODY_BYTES:,} bytes; move details to files beside it")
        if found.folder is None:
            return f"Skill {summary.name}:\n\n{body}"
        folder = project.follow(found.folder)
        if not (project.workspace and is_within(folder, project.workspace)):
            self._runtime.workspace.allow_reading(folder)
        return f"Skill {summary.name} (its files are in {folder}):\n\n{body}"

    def _asked_for(self, prompt: str, listing: Listing) -> dict[str, None]:
        names: dict[str, None] = {}
        for token in _SLASH_NAME.findall(prompt):
            found = listing.find(token) or listing.find(token.rstrip(".,:;!?)，。：；！？"))
            if found and found.summary.user_invocable:
                names[found.summary.name] = None
            elif found:
                self._tell(f"/{found.summary.name} was left as text: that skill has user-invocable: false")
        return names

    def _messages(self, listing: Listing) -> list[Injection]:
        self._left_out = []
        messages = [Injection(CATALOGUE, self._catalogue(listing))] if listing.offered else []
        for found in self._named(listing, [*self._settings.preload, *self._invoked]):
            try:
                messages.append(Injection(f"skill:{found.summary.name}", self._open(found)))
            except UnusableFile as error:
                self._leave_out(found.path, str(error))
        return messages

    def _catalogue(self, listing: Listing) -> str:
        budget = self._settings.catalog_bytes
        if self._settings.discovery != "catalog":
            named = self._named(listing, self._settings.core)
            core = [s for s in named if s.summary.model_invocable] or listing.offered[:DEFAULT_CORE_SIZE]
            catalogue = build_catalogue(
                core, budget if named else min(budget, CORE_BYTES), len(listing.offered)
            )
            if rest := len(listing.offered) - len(core) + len(catalogue.omitted):
                self._left_out.append((CATALOGUE, f"{rest} skills outside the core are left to skill_search"))
            return catalogue.text
        catalogue = build_catalogue(listing.offered, budget)
        reason = f"to fit skills.catalog_bytes ({budget:,})"
        if catalogue.longest is not None:
            self._left_out.append(
                (CATALOGUE, f"summaries are cut to {catalogue.longest} characters {reason}")
            )
        if catalogue.omitted:
            self._left_out += [(s.path, f"left out of the catalogue {reason}") for s in catalogue.omitted]
            self._tell(
                f"{len(catalogue.omitted)} skills are left out of the catalogue {reason}. "
                "Set skills.discovery to keyword to search them."
            )
        return catalogue.text

    def _named(self, listing: Listing, names: Sequence[str]) -> list[Skill]:
        found = {name: listing.find(name) for name in names}
        for name in found:
            if found[name] is None:
                self._leave_out(f"skill:{name}", "there is no such skill; see `ptc skills list`")
        return list(dict.fromkeys(filter(None, found.values())))

    def _leave_out(self, source: str, reason: str) -> None:
        self._left_out.append((source, reason))
        self._tell(f"{source} is left out: {reason}")

    def _tell(self, notice: str) -> None:
        if notice not in self._told:
            self._told.add(notice)
            self._runtime.notify(notice)
