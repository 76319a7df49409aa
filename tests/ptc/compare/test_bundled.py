import pickle

import pytest

from ptc.cli import main
from ptc.compare.bundled.suite import TASKS
from ptc.compare.scripted import run_code
from ptc.compare.trial import Job, run_trial
from ptc.testing import ScriptedModel, ScriptedServer
from ptc_runtime.background import wait_for
from ptc_runtime.config import load_settings

BY_NAME = {task.name: task for task in TASKS}
# A slip that a model might make: in the task's script, this text becomes that. Then what the checker says.
SLIPS = [
    (
        "one-edit",
        '"DEBUG = True", "DEBUG = False"',
        '"True", "False", replace_all=True',
        "settings.py is not",
    ),
    ("find-function", 'match["path"]))', 'match["path"]) .replace("= ", "= 1"))', "does not say"),
    ("chinese-files", "splitlines()", "split('\\n')", "does not say moon.txt: 4"),
    ("chinese-files", "write(name, text)", "write(name, text, 'gbk'); text = 0; continue", "not UTF-8"),
    ("logs", r"^\S+ \S+ 5\d\d ", r" 5\d\d\b", "errors.csv lacks"),
    ("logs", "print(errors.total()", "print(len(errors)", "does not say"),
    ("dedupe", ".lower()", "", "merged.csv"),
    ("dedupe", 'row["updated"])', 'row["updated"], reverse=True)', "merged.csv lacks"),
    ("rename", r'sub(r"\bfetch_user\b"', 'sub("fetch_user"', "is not as it should be"),
    ("join", '== "overdue"', '!= "paid"', "should not have"),
    ("pages", "page in pages", "page in pages[:3]", "the answer lacks"),
    ("parcels", "> 2", ">= 2", "late.csv should not have"),
    (
        "parcels",
        'await tools.write("late.csv",',
        'import os; os.symlink("/etc/passwd", "late.csv"); (',
        "denied",
    ),
    ("fan-out", '.startswith("yes")', "", "should not have"),
]


def trial_of(task, preset="ptc", seed=7):
    return wait_for(run_trial(Job(task(seed), preset, load_settings(preset))))


@pytest.mark.parametrize("task", TASKS, ids=BY_NAME)
def test_a_job_and_its_result_can_travel_to_another_machine(task):
    job = pickle.loads(pickle.dumps(Job(task(11), "ptc", load_settings("ptc"))))

    assert pickle.loads(pickle.dumps(wait_for(run_trial(job)))).status == "passed"


def test_the_suite_runs_on_all_four_presets_with_no_key(compare, tmp_path):
    report = compare("--repeats", 1, "--html", "report.html")

    assert [arm["name"] for arm in report["arms"]] == ["standard", "ptc", "minimal", "creator"]
    others = [(t["id"], t["status"], t["reason"]) for t in report["trials"] if t["status"] != "passed"]
    assert others == [("fan-out/minimal/1", "unable", "needs subagent")]
    assert len({trial["session"] for trial in report["trials"]}) == 48
    assert report["scripted"]
    assert "Scripted" in report["notes"][0]
    assert "bytes / 4" in report["notes"][1]
    rows = {(row["task"], row["arm"]): row["figures"] for row in report["rows"]}
    counts = ("requests", "outer_calls", "nested_calls")
    assert [rows["pages", "standard"][key]["mean"] for key in counts] == [13, 12, 0]
    assert [rows["pages", "ptc"][key]["mean"] for key in counts] == [2, 1, 12]
    assert [rows["fan-out", "ptc"][key]["mean"] for key in counts] == [26, 13, 25]
    assert rows["one-read", "ptc"]["output_tokens"]["verdict"] == "worse"
    assert rows["one-read", "ptc"]["seconds"]["verdict"] == "too few repeats"
    assert "await tools.list_tickets(cursor)" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("name", "old", "new", "complaint"), SLIPS)
def test_a_slip_in_the_script_fails_the_checker(name, old, new, complaint):
    task = BY_NAME[name]
    assert old in task.script

    trial = trial_of(type("Slipping", (task,), {"script": task.script.replace(old, new)}))

    assert trial.status == "failed"
    assert complaint in trial.reason


@pytest.mark.parametrize("task", TASKS, ids=BY_NAME)
def test_claiming_success_fails_every_checker(task):
    def solve(view):
        yield from ()
        return "Done. It all checks out."

    assert trial_of(type("Idle", (task,), {"solve": staticmethod(solve)})).status == "failed"


@pytest.mark.parametrize(
    ("name", "code", "complaint"),
    [
        ("capabilities", "[name for name in dir(tools)]", "a tool was called"),
        ("one-read", "open('service.ini').read().split()[3]", "the answer lacks"),
        ("fan-out", "[m['path'] for m in await tools.grep('refund|money back')]", "0 subagents ran"),
    ],
)
def test_a_wrong_way_fails_the_checker(name, code, complaint):
    def solve(view):
        return (yield run_code(code))[0]

    assert complaint in trial_of(type("Astray", (BY_NAME[name],), {"solve": staticmethod(solve)})).reason


@pytest.mark.parametrize("preset", ["standard", "ptc"])
def test_a_solution_answers_from_the_files_and_not_from_the_checker(preset):
    class Tampered(BY_NAME["logs"]):
        def populate(self, folder):
            self.files = {"logs/one.log": "noon auth 503 12\n"}
            super().populate(folder)

    trial = trial_of(Tampered, preset)

    assert (trial.answer, trial.status) == ("1 errors", "failed")


def test_an_arm_without_the_solutions_tools_is_unable(compare, tmp_path):
    (tmp_path / "readers.yml").write_text("extends: standard\ntools: [read]\n")
    (tmp_path / "scripts.yml").write_text("extends: ptc\ntools: [read]\n")

    report = compare("--presets", "readers.yml,scripts.yml", "--only", "logs,one-read", "--repeats", 1)

    assert [t["reason"].split()[-1:] for t in report["trials"]] == [[], [], ["bash"], ["grep"]]
    assert [t["status"] for t in report["trials"]] == ["passed", "passed", "unable", "unable"]


def test_the_demo_is_checked_and_labelled_and_leaves_nothing(capfd, workspace, ptc_home, monkeypatch):
    monkeypatch.chdir(workspace)

    with ScriptedServer(ScriptedModel([])) as server:
        (ptc_home / "settings.yml").write_text(f"model: {{name: never-asked, base_url: '{server.base_url}'}}")
        assert main(["demo"]) == 0

    assert not server.requests
    out = capfd.readouterr().out
    assert " \n" not in out and max(map(len, out.splitlines())) <= 80
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert "Answer and late.csv correct correct" in lines
    assert "Model requests 4 2 2x fewer" in lines
    assert "Calls made by its script 0 602" in lines
    assert any("The model is scripted" in line for line in lines)
    assert not list(workspace.iterdir())


def test_the_demo_fails_when_the_answer_is_wrong(capfd, monkeypatch):
    monkeypatch.setattr(BY_NAME["parcels"], "script", BY_NAME["parcels"].script.replace("> 2", "> 5"))

    assert main(["demo"]) == 1
    assert "the ptc run failed: late.csv lacks" in capfd.readouterr().err
