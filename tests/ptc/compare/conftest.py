import json

import pytest

from ptc.cli import main
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import ScriptedServer


@pytest.fixture
def compare(capfd, tmp_path, monkeypatch):
    """Runs `ptc compare`, and gives its report, or its stderr where it wrote none."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0):
        code = main(["compare", *map(str, args), "--json"])
        out, err = capfd.readouterr()
        assert code == status, err
        return json.loads(out) if out else err

    return run


@pytest.fixture
def obedient():
    """A server whose model runs the prompt as a command, and answers with its output."""

    def respond(messages, tools):
        last = messages[-1]
        if last["role"] == "tool":
            return last["content"]
        if tools[0]["function"]["name"] == "run_code":
            return call(
                "run_code", code=f"r = await tools.bash({last['content']!r}); r['stdout'] + r['stderr']"
            )
        return call("bash", command=last["content"])

    def intercept(body):
        return 401 if server.is_down(body) else None

    with ScriptedServer(ScriptedModel(respond), intercept) as server:
        server.is_down = lambda body: False
        server.flags = ("--model", "m", "--base-url", server.base_url)
        yield server
