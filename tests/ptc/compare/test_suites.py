import json
import os

import pytest

from ptc.compare.suite_file import read_suite
from ptc.compare.task import says
from ptc_runtime.config import ConfigError

TASK = "tasks:\n  - name: a\n    prompt: go\n"


def suite_of(folder, *tasks, **keys):
    named = [{"name": f"t{n}", "workspace": "workspace", **task} for n, task in enumerate(tasks)]
    (folder / "suite.yml").write_text(
        json.dumps({"tasks": named, "repeats": 1, "presets": ["standard"]} | keys)
    )
    return folder / "suite.yml"


def outcomes(report):
    return [trial["reason"] or trial["status"] for trial in report["trials"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "suite.yml: the file: Object missing required field `tasks`"),
        ("tasks: []", "suite.yml:1: the suite has no tasks"),
        ("version: 2\n" + TASK, "suite.yml:1: this ptc reads version 1"),
        ("repeats: 0\n" + TASK, "suite.yml:1: repeats must be a number above 0"),
        ("tasks:\n  - name: a\n", "suite.yml:2: tasks[0]: Object missing required field `prompt`"),
        (TASK + "    chek: {}", "suite.yml:4: unknown key 'tasks[0].chek'; did you mean 'check'?"),
        (TASK + "    answer: x", "suite.yml:4: unknown key 'tasks[0].answer'"),
        (TASK + "    check: {}", "suite.yml:4: this check would pass anything"),
        (TASK + "    check: {answer: 1.10}", "suite.yml:4: tasks[0].check.answer[0] must be text in quotes"),
        (TASK + "    check:\n      answer_regex: (", "suite.yml:5: answer_regex is not a regular expression"),
        (TASK + "    check:\n      files:\n        a: gone", "suite.yml:6: there is no file 'gone'"),
        (TASK + "    check:\n      files: {../a: suite.yml}", "suite.yml:5: ../a must be a path inside"),
        (TASK + "    check: {unchanged: tests}", "suite.yml:4: tests is not in the task's workspace"),
        (TASK + "    workspace: data\\in", "write paths with /"),
        (TASK + "    workspace: .\n    check: {command: x, uses: .}", "so it can't hold the workspace"),
        (TASK + "  - {name: a, prompt: b}", "suite.yml:4: another task is named 'a'"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "suite.yml").write_text(text)

    with pytest.raises(ConfigError) as raised:
        read_suite(tmp_path / "suite.yml")

    assert message in str(raised.value)


@pytest.mark.parametrize("answer", ["42", "It is **42**.", "共42行", "lines 40-42", "(42, then 7)"])
def test_a_number_is_found_in_an_answer(answer):
    assert says(answer, "42")


@pytest.mark.parametrize(
    "answer", ["142", "42.5", "0.42", "-42", "1,042", "42,000", "42.000", "42.01", "A42"]
)
def test_a_number_is_not_found_inside_another(answer):
    assert not says(answer, "42")


@pytest.mark.parametrize(
    ("answer", "phrase", "is_said"),
    [
        ("The total is 1,204.", "1204", True),
        ("$1,204.00", "1204", True),
        ("1\u202f234\u202f567 rows", "1234567 rows", True),
        ("1204", "1,204", True),
        ("-12.50", "-12.5", True),
        ("12.5", "12.50", True),
        ("12.05", "12.5", False),
        ("12,04", "1204", False),
        ("1.204", "1204", False),
        ("7", "007", False),
    ],
)
def test_a_number_may_be_spelled_as_people_write_it(answer, phrase, is_said):
    assert says(answer, phrase) == is_said


def test_an_earlier_report_in_the_workspace_gives_no_answer_away(compare, obedient, workspace):
    (report := workspace / "last.csv").write_text("the answer is 1204")
    task = ("cat last.csv", "-w", workspace, "--expect", 1204, "--preset", "standard", "--repeats", 1)

    (trial,) = compare(*task, *obedient.flags, "--csv", report)["trials"]

    assert trial["status"] == "failed"
    assert "No such file" in trial["reason"]


def test_each_kind_of_check_passes_and_fails(compare, obedient, workspace, tmp_path):
    (workspace / "tests").mkdir()
    (workspace / "tests/keep").write_text("kept")
    (tmp_path / "want.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    (tmp_path / "check.sh").write_text('grep -qx b out && grep -q said "$ANSWER" || { echo no b; exit 3; }')
    checks = [
        {"answer": "SAID  it"},
        {"answer_regex": "^said"},
        {"files": {"out": "want.txt"}},
        {"unchanged": "tests"},
        {"command": "bash $CHECK/check.sh", "uses": "check.sh"},
    ]
    prompts = ["printf 'a\\nb' > out; echo said it", "echo a > out; echo > tests/keep; echo unsaid it"]
    suite = suite_of(
        tmp_path, *({"prompt": prompt, "check": check} for prompt in prompts for check in checks)
    )

    assert outcomes(compare(suite, *obedient.flags)) == [
        *["passed"] * 5,
        "the answer does not say 'SAID  it': unsaid it",
        "the answer does not match '^said'",
        "out differs from want.txt",
        "tests/keep was changed",
        "the check exited with 3: no b",
    ]
    assert os.listdir(workspace) == ["tests"]


def test_checks_inside_the_workspace_are_out_of_the_agents_reach(compare, obedient, workspace):
    for name in ("want.txt", "data.txt", ".git/HEAD"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text("the expected text")
    (workspace / "link").symlink_to(workspace / "want.txt")
    looking = {"workspace": ".", "prompt": f"ls -A; cat link {workspace}/want.txt"}
    linking = {
        "workspace": ".",
        "prompt": f"ln -s {workspace}/want.txt out",
        "check": {"files": {"out": "want.txt"}},
    }
    piping = linking | {"prompt": "mkfifo out"}

    report = compare(suite_of(workspace, looking, linking, piping), *obedient.flags)

    looked, linked, piped = report["trials"]
    assert looked["answer"].startswith("data.txt\nlink\n[stderr]")
    assert "expected text" not in looked["answer"]
    assert (looked["status"], linked["status"], piped["status"]) == ("unchecked", "failed", "failed")
    assert any(".git" in note for note in report["notes"])


def test_what_the_agent_wrote_stays_confined_when_the_check_runs_it(compare, obedient, workspace, tmp_path):
    (tmp_path / "private").write_text("a private text")
    script = f"cat {tmp_path}/private; touch {tmp_path}/escaped; echo ran; exit 1"
    task = {"prompt": f"echo '{script}' > made.sh", "check": {"command": "bash made.sh"}}

    (reason,) = outcomes(compare(suite_of(tmp_path, task), *obedient.flags))

    assert reason.startswith("the check exited with 1: ran")
    assert "a private text" not in reason
    assert not (tmp_path / "escaped").exists()


def test_every_trial_starts_from_a_fresh_copy(compare, obedient, workspace, tmp_path):
    (workspace / "count").write_text("x\n")
    (workspace / "link").symlink_to(workspace / "count")
    (tmp_path / "check.py").write_text("assert open('count').read() == 'x\\nx\\n'")
    task = ("echo x >> link; wc -l < count", "-w", workspace, "--expect", "2", "--check", "check.py")

    report = compare(*task, *obedient.flags, "--repeats", 2, "--workers", 2)

    assert outcomes(report) == ["passed"] * 4
    assert (workspace / "count").read_text() == "x\n"
    assert "Trials ran side by side, which adds noise to their times." in report["notes"]
