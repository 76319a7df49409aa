import csv
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from ptc.cli import main
from ptc.compare.plan import Request, make_plan
from ptc_runtime.sessions.store import list_sessions


def test_the_order_is_shuffled_by_the_seed(tmp_path):
    def order(seed):
        return [job.id for job in make_plan(Request(workspace=str(tmp_path), seed=seed)).jobs()]

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == sorted(order(2))


def test_arms_are_told_apart_by_capability_and_presentation(compare, tmp_path):
    (tmp_path / "lean.yml").write_text(
        "extends: ptc\ntools-: [bash]\nbudget: {steps: 9}\nmodel: {options: {token: hush}}\n"
    )

    report = compare("--presets", "standard,ptc,lean.yml", "--only", "capabilities", "--repeats", 1)

    assert [[arm[key] for key in ("capability", "presentation", "other")] for arm in report["arms"]] == [
        [[], [], []],
        [[], ["tools are called from scripts"], []],
        [["lacks bash"], ["tools are called from scripts"], ["model.options differs", "budget.steps: 9"]],
    ]


def test_models_prices_and_the_csv(compare, obedient, workspace, tmp_path):
    arms = ("--models", "m,n", "--base-url", obedient.base_url, "--preset", "standard", "--price", "n=2/10")

    report = compare("echo hi", "-w", workspace, *arms, "--repeats", 1, "--csv", "out.csv")

    unpriced, priced = (trial["figures"] for trial in report["trials"])
    assert "cost" not in unpriced
    assert priced["cost"] == pytest.approx((2 * priced["input_tokens"] + 10 * priced["output_tokens"]) / 1e6)
    assert "success" not in [metric["key"] for metric in report["metrics"]]
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        rows = [(row["arm"], row["status"], row["requests"]) for row in csv.DictReader(file)]
    assert rows == [("standard @ m", "unchecked", "2"), ("standard @ n", "unchecked", "2")]


def test_the_table_shows_the_arms_first_and_keeps_text_as_text(capfd, obedient, workspace, tmp_path):
    (tmp_path / "check.sh").write_text(r"printf '\033[2J[bold]'; exit 1")
    args = ["compare", "true", "-w", str(workspace), "--check", str(tmp_path / "check.sh"), "--repeats", "1"]

    assert main([*args, *obedient.flags]) == 0

    out = capfd.readouterr().out
    assert out.startswith("How the arms differ from standard")
    assert "? 0/1" in out and " \n" not in out
    assert r"the check exited with 1: \x1b[2J[bold]" in out


def test_a_trial_that_never_answers_fails(compare, obedient, workspace):
    task = ("sleep 60", "-w", workspace, "--expect", "x", "--preset", "ptc", "--repeats", 1)

    (trial,) = compare(*task, *obedient.flags, "--trial-timeout", 1)["trials"]

    assert (trial["status"], trial["reason"]) == ("failed", "no answer within 1 s")


def test_an_outage_stops_the_run_counts_against_no_arm_and_resumes(compare, obedient, workspace, ptc_home):
    seen = []
    obedient.is_down = lambda body: seen.append(body) or len(seen) > 4

    (workspace / "number").write_text("7")
    broken = compare("cat number", "-w", workspace, "--expect", 7, "--repeats", 3, *obedient.flags, status=1)
    obedient.is_down = lambda body: False
    (workspace / "number").write_text("changed since the start")
    whole = compare("--resume")

    assert sorted(trial["status"] for trial in broken["trials"]) == ["error"] * 3 + ["passed"] * 2
    assert all(row["passed"] == row["trials"] for row in broken["rows"])
    assert [trial["status"] for trial in whole["trials"]] == ["passed"] * 6
    assert all(trial in whole["trials"] for trial in broken["trials"] if trial["status"] == "passed")
    assert not list(ptc_home.glob("comparisons/*/workspaces"))
    (ptc_home / "settings.yml").write_text("budget: {steps: 3}")
    assert "have changed" in compare("--resume", whole["id"], status=1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_comparison_resumes(compare, obedient, workspace, tmp_path, stop):
    seen, is_half_way, is_stopped = [], threading.Event(), threading.Event()

    def stall(body):
        seen.append(body)
        if len(seen) == 5:
            is_half_way.set()
            is_stopped.wait(60)

    obedient.is_down = stall
    (temp := tmp_path / "temp").mkdir()
    task = ["echo 7", "-w", workspace, "--expect", "7", "--repeats", "2", *obedient.flags]
    command = [sys.executable, "-m", "ptc", "compare", *task]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(temp)}
    ) as process:
        assert is_half_way.wait(120)
        assert "still running" in compare("--resume", status=1)
        process.send_signal(stop)
        error = process.communicate()[1]
    is_stopped.set()

    assert [trial["status"] for trial in compare("--resume")["trials"]] == ["passed"] * 4
    assert len(seen) == 5 + 4
    if stop == signal.SIGINT:
        assert b"ptc compare --resume" in error
        assert not list(temp.glob("ptc-trial-*"))


def test_trials_stay_out_of_the_sessions_and_old_comparisons_are_pruned(
    compare, obedient, workspace, ptc_home
):
    obedient.is_down = lambda body: True
    once = ("--repeats", 1, "--preset", "standard")
    paid = compare("true", "-w", workspace, *once, *obedient.flags, status=1)["id"]
    folder = ptc_home / "comparisons" / paid
    free = [compare("--only", "capabilities", *once)["id"]]
    assert (folder / "workspaces").exists()
    os.utime(folder / "trials.jsonl", (1, 1))

    free += [compare("--only", "capabilities", *once)["id"] for _ in range(6)]

    assert not list(list_sessions())
    assert sorted(os.listdir(folder.parent)) == [paid, *free[-5:]]
    assert (folder / "report.html").exists() and not (folder / "workspaces").exists()
    assert "was pruned" in compare("--resume", paid, status=1)


def test_a_newer_or_damaged_comparison_is_refused(compare, ptc_home):
    report = compare("--only", "capabilities", "--repeats", 1, "--preset", "ptc")
    journal = ptc_home / "comparisons" / report["id"] / "trials.jsonl"
    assert json.loads((journal.parent / "report.json").read_text()) == report

    journal.write_text(journal.read_text().replace('"version":1', '"version":2'))
    assert "newer ptc" in compare("--resume", status=1)
    journal.write_text("[]\n")
    assert "damaged" in compare("--resume", status=1)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["do it"], "No model is chosen"),
        (["do it", "--model", "scripted"], "Only the bundled suite"),
        (["gone.yml"], "gone.yml: No such file"),
        (["--only", "log"], "did you mean 'logs'?"),
        (["--presets", "ptc,ptc"], "Two arms would be named 'ptc'"),
        (["--price", "2,5/10"], "--price takes IN/OUT"),
        (["--price", "gpt=1/2"], "which no arm uses"),
        (["--repeats", "9999"], "the limit is 20,000"),
        (["--expect", "1"], "--expect"),
        (["--html", "gone/report.html"], "a folder that exists"),
        (["--csv", "suite.yml"], "would overwrite"),
        (["--csv", "Total the sales."], "Put the task before the flag"),
        (["--replay"], "No agent has run"),
        (["--resume", "--repeats", "2"], "--resume does not go with --repeats"),
        (["--resume"], "There is no comparison"),
    ],
)
def test_a_bad_request_is_refused_before_any_trial(compare, ptc_home, args, message):
    assert message in compare(*args, status=1)
    assert not (ptc_home / "sessions").exists()
