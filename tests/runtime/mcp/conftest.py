import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import ptc
from ptc_runtime.settings import Settings


@pytest.fixture
def wire(tmp_path_factory):
    """The settings of a hand-spoken server with these tools, each a name or a definition."""

    def entry(*tools, **more):
        path = tmp_path_factory.mktemp("wire") / "tools.json"
        named = [{"name": tool} if isinstance(tool, str) else tool for tool in tools]
        path.write_text(json.dumps([{"inputSchema": {"type": "object"}} | tool for tool in named]))
        script = Path(__file__).with_name("wire_server.py")
        return {"command": sys.executable, "args": ["-S", str(script), str(path)], **more}

    return entry


@pytest.fixture
def mount():
    with ExitStack() as boxes:

        def make(tools=(), mode=None, **servers):
            return boxes.enter_context(ptc.Sandbox(tools, mode=mode, settings=Settings(mcp_servers=servers)))

        yield make


@pytest.fixture
def value_of():
    def run(box, code, **variables):
        result = box.run(code, variables=variables)
        assert result.error is None, str(result.error)
        return result.value

    return run
