import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ptc.testing import ScriptedModel, ScriptedServer, call

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPT = "sum([await tools.price(sku) for sku in await tools.skus()])"


@pytest.mark.parametrize(
    ("name", "library"), [("openai_loop", "openai"), ("pydantic_ai_agent", "pydantic_ai")]
)
def test_another_loop_runs_scripts(name, library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    model = ScriptedModel(
        [call("run_code", code=SCRIPT), lambda messages, _: f"It is {messages[-1]['content']}"]
    )
    with ScriptedServer(model) as server:
        env = os.environ | {"OPENAI_BASE_URL": server.base_url, "OPENAI_API_KEY": "unused"}
        command = [sys.executable, EXAMPLES / f"{name}.py", "scripted"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == "It is 17.75\n", done.stderr
    first = model.requests[0]
    assert [tool["function"]["name"] for tool in first.tools] == ["run_code"]
    assert "async def price(sku: str) -> float" in first.messages[0]["content"]
