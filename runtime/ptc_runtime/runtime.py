"""One agent's tools, gate, workspace and sandbox, put together from settings."""

import copy
import inspect
import logging
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ptc_runtime.background import on_thread
from ptc_runtime.call import Call
from ptc_runtime.errors import PtcError
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.gate.gate import Gate, Lookup, unknown_tool
from ptc_runtime.gate.permissions import Permissions
from ptc_runtime.gate.rules import Policy
from ptc_runtime.gate.scheduler import Scheduler
from ptc_runtime.names import python_names
from ptc_runtime.person import Asker, Person, Question
from ptc_runtime.plugin import Plugin
from ptc_runtime.plugin_loader import load_plugin
from ptc_runtime.scripts.result import Result
from ptc_runtime.scripts.runner import ScriptRunner
from ptc_runtime.session import Session
from ptc_runtime.settings import Mode, Settings
from ptc_runtime.tool import Context, Tool, tool
from ptc_runtime.toolset import Supplied, assemble

if TYPE_CHECKING:
    from ptc_runtime.agent.conversation import Conversation
    from ptc_runtime.models.base import Model
    from ptc_runtime.sessions.log import SessionLog

_NOTICES_KEPT = 50


class Runtime:
    """`root` is the runtime itself, or for a subagent that of the session's first agent."""

    _mode: Mode

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        tools: Iterable[Supplied] = (),
        *,
        model: Model | None = None,
        ask: Asker | None = None,
        policy: Policy | None = None,
        dry_run: bool = False,
    ) -> None:
        self.settings = settings
        self.workspace = workspace
        self.model = model
        self.log: SessionLog | None = None
        self.person = Person(ask)
        self.dry_run = dry_run
        self.root = self
        self.agent_id: int | None = None
        self.depth = 0
        self.mode = "read-only" if settings.permissions.plan else settings.permissions.mode
        self.session = Session(Permissions(self, policy))
        self.tools: dict[str, Tool] = {}
        self.plugins: list[Plugin] = []
        self._routes: dict[str, Tool] = {}
        self._state: dict[type, Any] = {}
        self._state_lock = threading.RLock()
        self._set_up: list[Plugin] | None = None
        self._start_own_parts()
        chosen, plugins = assemble(settings, tools)
        for each in chosen:
            if model or each.name != "subagent" or not each.confined:
                self.add_tool(each)
        for plugin in plugins:
            self.add_plugin(plugin)

    def keep_log(self, log: SessionLog) -> None:
        """Record from now on, and keep undo data or the preview beside the log. It is closed with this."""
        self.log = log
        self.session.recorder = log.recorder()
        if self.dry_run:
            self.workspace.begin_preview(log.folder)
        else:
            self.workspace.keep_undo(log.folder, self.settings.undo, self.notify)

    def _start_own_parts(self) -> None:
        self.gate = Gate(self)
        self.scripts = ScriptRunner(self)
        self.conversation: Conversation | None = None
        self._by_spelling: dict[str, Tool] | None = None

    def child(self, agent_id: int | None, tool_names: Iterable[str]) -> Runtime:
        """A subagent's runtime: some of these tools, a sandbox of its own, and all else shared."""
        child = copy.copy(self)
        child.agent_id, child.depth = agent_id, self.depth + 1
        child.tools = {name: self.tools[name] for name in tool_names}
        child.plugins = []
        child._start_own_parts()
        return child

    @property
    def mode(self) -> Mode:
        return self.root._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self.root._mode = mode
        self.workspace.read_only = mode == "read-only"
        self.workspace.full_access = mode == "full-access"

    @property
    def needs_opening(self) -> bool:
        return self._set_up is None and any(type(plugin).setup is not Plugin.setup for plugin in self.plugins)

    async def open(self) -> None:
        """Set up the plugins. Only the first call does anything."""
        if self._set_up is None:
            self._set_up = []
            for plugin in self.plugins:
                try:
                    await plugin.setup(self)
                except BaseException as error:
                    await self._tear_down()
                    self._set_up = None
                    if isinstance(error, PtcError) or not isinstance(error, Exception):
                        raise
                    raise PtcError(
                        f"The plugin {type(plugin).__name__} failed to start: {error!r}"
                    ) from error
                self._set_up.append(plugin)

    async def close(self) -> None:
        self.scripts.close()
        if self.root is not self:
            return
        try:
            await self._tear_down()
            while self._state:
                closing = getattr(self._state.popitem()[1], "close", None)
                if closing and inspect.isawaitable(closed := closing()):
                    await closed
        finally:
            self.workspace.close()
            if self.log:
                self.log.close()

    async def _tear_down(self) -> None:
        while self._set_up:
            plugin = self._set_up.pop()
            try:
                await plugin.teardown(self)
            except Exception as error:
                self.notify(f"The plugin {type(plugin).__name__} failed to stop: {error!r}")

    def add_plugin(self, given: type[Plugin] | Plugin) -> None:
        plugin = given() if isinstance(given, type) else given
        self.plugins.append(plugin)
        if type(plugin).before_call is not Plugin.before_call:
            self.session.before_call.append(plugin.before_call)
        if type(plugin).after_call is not Plugin.after_call:
            self.session.after_call.append(plugin.after_call)

    def add_tool(self, added: Tool) -> None:
        (self.tools if added.route_of is None else self._routes)[added.name] = added
        self._by_spelling = None

    def remove_tool(self, name: str) -> None:
        self.tools.pop(name, None)
        self._by_spelling = None

    def state[T](self, kind: Callable[..., T]) -> T:
        """The session's one instance of a plugin, or of `kind(runtime)`, which is closed with it."""
        assert isinstance(kind, type)
        with self._state_lock:
            if kind not in self._state:
                for plugin in self.root.plugins:
                    if isinstance(plugin, kind):
                        return plugin  # type: ignore[return-value]
                self._state[kind] = kind(self.root)
            return self._state[kind]  # type: ignore[no-any-return]

    def notify(self, text: str) -> None:
        """Tell both the user and the model."""
        if text in self.session.notices:
            return
        if len(self.session.notices) < _NOTICES_KEPT:
            self.session.notices.append(text)
        if self.log:
            self.log.write({"type": "notice", "text": text})
        if not (self.log and self.log.listeners):
            logging.getLogger("ptc").warning("%r", text)

    def take_notices(self) -> list[str]:
        """Subagents leave them for the agent that the user talks to."""
        if self.root is not self:
            return []
        notices, self.session.notices = self.session.notices, []
        return notices

    async def ask(self, question: str, options: Iterable[str] = ()) -> str | None:
        return await self.person.ask(Question(question, tuple(options or ())))

    async def confirm(self, question: str) -> bool:
        return await self.ask(question, ("yes", "no")) == "yes"

    async def run_script(self, code: str, **options: Any) -> Result:
        await self.open()
        return await self.scripts.run(code, **options)

    async def call(self, name: str, args: dict[str, Any]) -> Call:
        """One native call. A failure is in its `error`."""
        await self.open()
        (call,) = await self.run_calls([self.admit(name, args, self.find)])
        return call

    def admit(self, name: str, args: dict[str, Any], find: Lookup) -> Call:
        return self.gate.admit(find, name, (), args, self.agent_id, 0)

    async def run_calls(self, calls: list[Call]) -> list[Call]:
        """Run admitted native calls together."""
        scheduler = Scheduler(self.gate, self.settings.limits)
        try:
            await self.submit_in_order(scheduler, calls)
            while scheduler.outstanding:
                await scheduler.changed()
                scheduler.collect()
        finally:
            await scheduler.close()
            await self.after_run()
        return calls

    async def submit_in_order(self, scheduler: Scheduler, calls: list[Call]) -> None:
        """A call that needs approval holds back those after it."""
        start = 0
        for position, call in enumerate(calls):
            if call.needs_approval:
                scheduler.submit(calls[start:position])
                start = position
                await self.gate.approve(call)
        scheduler.submit(calls[start:])

    async def after_run(self) -> None:
        for plugin in self.root.plugins:
            await plugin.after_run(self)
        if self.log:
            await on_thread(self.workspace.after_run)
            self.log.flush()

    def find(self, name: str) -> Tool:
        found = self.tools.get(name) or self._spellings().get(name)
        if found is None and name in (
            "search_tools",
            "describe_tools",
        ):  # there even where no prompt needs them
            found = next(t for t in load_plugin("ptc_runtime.tools.discovery").tools if t.name == name)
        if found is None:
            raise unknown_tool(name, self.tools)
        return found

    def find_for_script(self, name: str) -> Tool:
        """Scripts can also reach the routes behind the standard library."""
        found = self.tools.get(name) or self._routes.get(name)
        if found is None and "." in name:
            for route in (_find_tool, *load_plugin("ptc_runtime.tools.routes").tools):
                self._routes.setdefault(route.name, route)
            found = self._routes.get(name)
            if found is None and name == "process.run":
                found = Tool(lambda **_: None, name=name, route_of="bash")  # which the gate then refuses
        return found or self.find(name)

    def offer_to_scripts(self) -> dict[str, bool]:
        """Each tool's Python name, and whether it is read-only."""
        return {spelling: found.read_only for spelling, found in self._spellings().items()}

    def _spellings(self) -> dict[str, Tool]:
        if self._by_spelling is None:
            self._by_spelling = {alias: self.tools[name] for name, alias in python_names(self.tools).items()}
        return self._by_spelling


@tool(name="tools.find", route_of="", read_only=True, serial=True)
def _find_tool(ctx: Context, name: str) -> bool:
    """Whether a tool that the script was not told of is read-only. Fails if there is none."""
    return ctx.runtime.find(name).read_only
