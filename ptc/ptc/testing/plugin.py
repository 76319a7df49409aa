"""The pytest fixtures. Nothing else of ptc is imported, and nothing happens, until a test asks for one."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ptc.agent import Agent
    from ptc.testing import ScriptedModel, ToolCaller, Trace


@pytest.fixture
def ptc_workspace(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty workspace. The test is also kept from your own ptc settings, sessions and model."""
    monkeypatch.setenv("PTC_HOME", str(tmp_path_factory.mktemp("ptc-home")))
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    return tmp_path_factory.mktemp("ptc-workspace")


@pytest.fixture
def ptc_tools() -> list[Any]:
    """Override this to mount tools, Plugin classes, or plugins by name, in the other fixtures."""
    return []


@pytest.fixture
def ptc_trace() -> Trace:
    """Every call that `call_tool` and `scripted_agent` made, with assertions."""
    from ptc.testing import Trace

    return Trace()


@pytest.fixture(params=["native", "script"])
def call_tool(
    request: pytest.FixtureRequest, ptc_workspace: Path, ptc_tools: list[Any], ptc_trace: Trace
) -> Iterator[ToolCaller]:
    """`call_tool(tool, **args)`. The test runs twice: with native calls, and from a sandboxed script."""
    from ptc.sandbox import Sandbox
    from ptc.testing import ToolCaller

    with Sandbox([*_loaded(ptc_tools), ptc_trace], ptc_workspace) as sandbox:
        yield ToolCaller(sandbox, request.param, ptc_trace)


@pytest.fixture
def scripted_model() -> type[ScriptedModel]:
    """`scripted_model(steps)` makes a model that says what it is told to."""
    from ptc.testing import ScriptedModel

    return ScriptedModel


@pytest.fixture
def scripted_agent(
    ptc_workspace: Path, ptc_tools: list[Any], ptc_trace: Trace
) -> Iterator[Callable[..., Agent]]:
    """`scripted_agent(steps, preset="ptc")` makes an Agent on a scripted model, and closes it afterwards."""
    from contextlib import ExitStack

    from ptc.agent import Agent
    from ptc.testing import ScriptedModel

    def make(steps: Any, preset: str = "ptc", **options: Any) -> Agent:
        tools = [*_loaded([*ptc_tools, *options.pop("tools", ())]), ptc_trace]
        return agents.enter_context(Agent(preset, ScriptedModel(steps), ptc_workspace, tools, **options))

    with ExitStack() as agents:
        yield make


def _loaded(items: list[Any]) -> Iterator[Any]:
    from ptc_runtime.plugin_loader import load_plugin

    for item in items:
        if isinstance(item, str):
            plugin = load_plugin(item)
            yield from (*plugin.tools, *plugin.classes)
        else:
            yield item
