import os
import pty
import select
import subprocess
import sys

import pytest

from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import ScriptedServer
from ptc_runtime.sessions.store import session_ids


def command(server, workspace, *flags):
    model = ["--model", "m", "--base-url", server.base_url]
    return [sys.executable, "-m", "ptc", "chat", "-w", str(workspace), *model, *map(str, flags)]


def repeat(messages, _):
    return f"It said {messages[-1]['content']}"


def test_piped_turns_and_a_continued_session_share_their_variables(workspace):
    model = ScriptedModel(
        [call("run_code", code="n = 41"), "set", "two", call("run_code", code="n + 1"), repeat]
    )

    def chat(text, *flags):
        done = subprocess.run(command(server, workspace, *flags), input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    with ScriptedServer(model) as server:
        assert chat("\ufefffirst\r\n\r\n/typo\nsecond \\\nline\n/exit\nnever").stdout == "set\ntwo\n"
        chat("/help\n")
        continued = chat("third", "--continue")
    assert continued.stdout == "It said 42\n" and "you> first" in continued.stderr
    said = [message["content"] for message in model.requests[-1].messages if message["role"] == "user"]
    assert said[-3:] == ["first", "second \nline", "third"]
    assert len(session_ids()) == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_terminal_approves_stops_and_resumes(workspace, tmp_path):
    (rules := tmp_path / "rules.yml").write_text("permissions: {rules: [{action: ask, tool: write}]}")
    code = "await tools.write('a', 'a')\nawait tools.write('b', 'b')\nprint('both')"
    with ScriptedServer(ScriptedModel([call("run_code", code=code), repeat])) as server:
        pid, terminal = pty.fork()
        if pid == 0:
            os.execv(sys.executable, command(server, workspace, "--patch", rules))

        def after(prompt, keys):
            seen = b""
            while prompt not in seen:
                assert select.select([terminal], [], [], 100)[0], seen
                seen += os.read(terminal, 4096)
            os.write(terminal, keys)
            return seen

        try:
            after(b"you> ", b"write\n")
            after(b"[1] once", b"y\n")
            after(b"[1] once", b"\x03")
            after(b"you> ", b"/resume\n")
            assert b"Allow write(path='b'" in after(b"[1] once", b"y\n")
            assert b"It said both" in after(b"you> ", b"\x04")
            assert os.waitpid(pid, 0)[1] == 0
        finally:
            os.close(terminal)
    assert sorted(os.listdir(workspace)) == ["a", "b"]


def test_a_skills_name_alone_invokes_it(workspace):
    (workspace / ".ptc/skills").mkdir(parents=True)
    (workspace / ".ptc/skills/review.md").write_text("---\ndescription: Review.\n---\nRead it twice.")
    with ScriptedServer(ScriptedModel(["done"])) as server:
        done = subprocess.run(command(server, workspace), input=b"/re-view\n/review\n", capture_output=True)
    assert done.stdout == b"done\n" and b"no command or skill /re-view" in done.stderr
    body, meaning, prompt = (message["content"] for message in server.requests[0]["messages"][-3:])
    assert body.endswith("Read it twice.") and "follow that skill" in meaning and prompt == "/review"
