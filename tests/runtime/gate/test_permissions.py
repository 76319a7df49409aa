import time

import pytest

import ptc
from ptc import Rule
from ptc_runtime.gate import commands


def pay(amount: int) -> int:
    return amount


def attempt(box, code):
    caught = "except ToolError as e: return e.kind\nexcept PermissionError: return 'denied'"
    result = box.run(f"import os, subprocess\ntry: {code}\n{caught}\nreturn 'ran'")
    assert result.ok, result.error
    return result.value


@pytest.mark.parametrize(
    "code",
    [
        "await tools.write('keep/a', 'x')",
        "await tools.write('./other/../keep/a', 'x')",
        "await tools.write(os.path.abspath('keep/a'), 'x')",
        "await tools.write('alias/a', 'x')",
        "await tools.edit('keep/a', 'old', 'x')",
        "open('keep/a', 'w')",
        "os.remove('keep/a')",
        "os.rename('keep', 'moved')",
        "os.replace('other/b', 'keep/a')",
    ],
)
def test_a_path_rule_holds_however_the_file_is_reached(workspace, code):
    for name in ("keep/a", "other/b"):
        (workspace / name).parent.mkdir()
        (workspace / name).write_text("old")
    (workspace / "alias").symlink_to("keep")
    with ptc.Sandbox(
        workspace=workspace, rules=[Rule(action="deny", tool="write", args={"path": "keep/*"})]
    ) as box:
        assert attempt(box, code) == "denied"
        assert attempt(box, "await tools.write('other/b', 'x')") == "ran"
    assert (workspace / "keep/a").read_text() == "old"


def test_an_allowed_command_cannot_carry_another(workspace):
    rules = [Rule(action="ask", tool="bash"), Rule(action="allow", tool="bash", args={"command": "echo *"})]
    with ptc.Sandbox(workspace=workspace, rules=rules) as box:
        assert attempt(box, "await tools.bash('echo a | echo b')") == "ran"
        for command in ("echo a; touch x", "echo $(touch x)", "echo a > x", "echo a\ntouch x"):
            assert attempt(box, f"await tools.bash({command!r})") == "denied"
        assert attempt(box, "subprocess.run(['touch', 'x'])") == "denied"
    assert not list(workspace.iterdir())


def test_answers_once_for_the_session_and_no():
    answers, asked = ["once", "no", "session"], []

    def ask(question):
        asked.append(question.call.args["amount"])
        time.sleep(0.2)
        return answers.pop(0)

    rules, limits = [Rule(action="ask", tool="pay")], ptc.Limits(timeout=0.4, tool_timeout=0.1)
    with ptc.Sandbox(tools=[pay], rules=rules, ask=ask, limits=limits) as box:
        gathered = "await asyncio.gather(*map(tools.pay, range(5)), return_exceptions=True)"
        assert box.run(f"import asyncio\n[getattr(r, 'kind', r) for r in {gathered}]").value == [
            0,
            "denied",
            2,
            3,
            4,
        ]
        assert attempt(box, "await tools.pay(9)") == "ran"
    assert asked == [0, 1, 2]


def test_one_open_is_one_question(workspace):
    asked = []

    async def ask(question):
        asked.append(question)
        return "once"

    with ptc.Sandbox(workspace=workspace, rules=[Rule(action="ask", tool="write")], ask=ask) as box:
        assert box.run("with open('a', 'w') as f: f.write('1'); f.flush(); f.write('2')").ok
    assert (len(asked), (workspace / "a").read_text()) == (1, "12")


def test_a_policy_callback_decides_and_nobody_means_no():
    with ptc.Sandbox(tools=[pay], policy=lambda call: "ask" if call.args["amount"] > 10 else None) as box:
        assert [attempt(box, f"await tools.pay({amount})") for amount in (5, 50)] == ["ran", "denied"]


def test_read_only_mode(workspace):
    look = ptc.tool(name="look", read_only=True)(pay)
    with ptc.Sandbox(tools=[pay, look], workspace=workspace, mode="read-only") as box:
        for code in ("await tools.pay(1)", "await tools.write('a', '')", "open('a', 'w')", "os.mkdir('a')"):
            assert attempt(box, code) == "denied"
        assert attempt(box, "await tools.look(1); await tools.bash('touch a')") == "ran"
    assert not list(workspace.iterdir())


def test_without_a_capability_its_route_is_shut_but_temp_files_work(tmp_path):
    (tmp_path / "secret").write_text("x")
    with ptc.Sandbox() as box:
        for code in (f"open({str(tmp_path / 'secret')!r})", "open('a', 'w')", "subprocess.run(['true'])"):
            assert attempt(box, code) == "denied"
        assert attempt(box, "import tempfile; tempfile.TemporaryFile().write(b'x')") == "ran"


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("echo a 2>&1 | echo b >/dev/null", ["echo a", "echo b"]),
        ("exec 2>&1; echo $HOME", ["echo $HOME"]),
        ("""echo "a; (b)" 'c | $(d)' e\\;f && ls""", ["""echo "a; (b)" 'c | $(d)' e\\;f""", "ls"]),
        ("echo a > echo", None),
        ("echo a >&1x", None),
        ("echo a >/dev/null.txt", None),
        ('echo "$(ls)"', None),
        ("echo `ls`", None),
        ("echo # '\nls # '", None),
        ("echo $'\\'' ; ls #'", None),
        ("echo 'open", None),
    ],
)
def test_the_commands_that_an_allow_rule_must_fit(line, parts):
    assert commands.certain(line) == parts


@pytest.mark.parametrize(
    "line", ["git  push", "A=1 /usr/bin/git push x", "sh -c 'git push'", "if a; then timeout 5 git push; fi"]
)
def test_the_commands_that_a_deny_rule_finds(line):
    assert any(command.startswith("git push") for command in commands.possible(line))


def test_an_allow_rule_covers_subprocess_unless_it_sets_variables(workspace):
    rules = [Rule(action="ask", tool="bash"), Rule(action="allow", tool="bash", args={"command": "echo *"})]
    with ptc.Sandbox(workspace=workspace, rules=rules) as box:
        assert attempt(box, "subprocess.run(['echo', 'a (b)'], stderr=subprocess.STDOUT)") == "ran"
        assert attempt(box, "subprocess.run(['echo', 'a'], env={'BASH_ENV': 'x'})") == "denied"


@pytest.fixture
def secrets(workspace):
    (workspace / "app/secrets").mkdir(parents=True)
    for name in ("app/secrets/key", "app/open"):
        (workspace / name).write_text("word")
    (workspace / "alias").symlink_to("app/secrets/key")
    return workspace


@pytest.mark.parametrize("action", ["deny", "ask"])
@pytest.mark.parametrize("pattern", ["app/secrets", "app/secrets/", "**/app/**/key", "*/secrets/*", "LINK"])
def test_what_may_not_be_read_cannot_be_renamed_or_linked(secrets, pattern, action):
    (secrets.parent / "link").symlink_to(secrets)
    pattern = pattern.replace("LINK", f"{secrets.parent}/link/app/secrets/*")
    with ptc.Sandbox(
        workspace=secrets, rules=[Rule(action=action, tool="read", args={"path": pattern})]
    ) as box:
        for code in (
            "open('app/secrets/key')",
            "await tools.read('alias')",
            "await tools.edit('app/secrets/key', 'w', 'w')",
            "os.link('app/secrets/key', 'copy')",
            "os.rename('app/secrets/key', 'copy')",
            "os.rename('app', 'moved')",
        ):
            assert attempt(box, code) == "denied", code
        assert attempt(box, "os.rename('app/open', 'copy'); open('copy')") == "ran"


def test_approval_for_the_session_covers_one_rule(workspace):
    asked = []
    rules = [Rule(action="ask", tool="bash", args={"command": each}) for each in ("echo *", "true *")]
    with ptc.Sandbox(workspace=workspace, rules=rules, ask=lambda q: asked.append(q) or "session") as box:
        assert box.run("for line in 'echo 1', 'echo 2', 'true 3': await tools.bash(line)").ok
    assert [question.call.args["command"] for question in asked] == ["echo 1", "true 3"]


def test_a_rule_sees_a_default_argument(workspace):
    def send(to: str = "all") -> None: ...

    with ptc.Sandbox(tools=[send], rules=[Rule(action="deny", tool="send", args={"to": "all"})]) as box:
        assert [attempt(box, f"await tools.send({to})") for to in ("", "'me'")] == ["denied", "ran"]


def test_a_policy_that_says_false_or_makes_no_sense_denies():
    async def awaited(call):
        return "allow"

    for policy, outcome in ((lambda _: True, "ran"), (lambda _: False, "denied"), (awaited, "denied")):
        with ptc.Sandbox(tools=[pay], policy=policy) as box:
            assert attempt(box, "await tools.pay(1)") == outcome
