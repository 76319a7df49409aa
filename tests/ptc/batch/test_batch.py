import csv
import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from ptc.cli import main
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import Response, ScriptedServer
from ptc_runtime.sessions.store import list_sessions, sessions_folder
from ptc_runtime.settings import Undo
from ptc_runtime.undo.pruning import prune

REWRITE = """
text = open(item).read()
open(item, "w").write(text + "!")
with open("ledger.log", "a") as ledger:
    ledger.write(item + "\\n")
import time; time.sleep(0.02)
len(text)
"""


class Batch:
    def __init__(self, workspace, capfd):
        self.workspace, self.script, self._capfd = workspace, workspace.parent / "job.py", capfd

    def files(self, count):
        for number in range(count):
            (self.workspace / f"{number:03}.txt").write_text("x" * number)
        return self.tree()

    def tree(self):
        return {str(p.relative_to(self.workspace)): p.read_bytes() for p in self.workspace.rglob("*.*")}

    def ptc(self, *words):
        code = main([*map(str, words), "--workspace", str(self.workspace)])
        self.out, self.err = self._capfd.readouterr()
        return code

    def words(self, code, *more):
        self.script.write_text(code)
        source = () if "--glob" in more or "--rows" in more else ("--glob", "*.txt")
        return ["batch", "--script", str(self.script), *source, *map(str, more)]

    def run(self, code, *more):
        return self.ptc(*self.words(code, *more))

    def start(self, code, *more):
        command = [sys.executable, "-m", "ptc", *self.words(code, *more), "-w", self.workspace]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def wait_for_ledger(self, process, lines):
        while len(self.ledger()) < lines and process.poll() is None:
            time.sleep(0.002)

    def ledger(self):
        path = self.workspace / "ledger.log"
        return sorted(path.read_text().split()) if path.exists() else []

    def column(self, name):
        return [json.loads(line).get(name) for line in self.out.splitlines()]


@pytest.fixture
def batch(workspace, capfd):
    return Batch(workspace, capfd)


def test_each_input_has_its_own_sandbox_and_results_keep_the_order(batch):
    batch.files(4)
    code = "import time\nassert 'size' not in globals()\nsize = len(open(item).read())\n"
    assert batch.run(code + "time.sleep(0.1 - size / 40)\nprint(item)\n6 // size") == 1
    assert batch.column("input") == ["000.txt", "001.txt", "002.txt", "003.txt"]
    assert batch.column("value") == [None, 6, 3, 2]
    assert batch.column("stdout")[0] == "000.txt\n"
    assert batch.column("error")[0].startswith("ZeroDivisionError")
    assert "000.txt: ZeroDivisionError" in batch.err and "3 done, 1 failed" in batch.err


def test_a_second_run_does_only_what_is_missing_failed_or_changed(batch):
    batch.files(4)
    code = "size = 1 / len(open(item).read())\n" + REWRITE
    assert batch.run(code) == 1
    (batch.workspace / "000.txt").write_text("mended")
    (batch.workspace / "001.txt").write_text("edited")
    (batch.workspace / "new.txt").write_text("new")
    os.utime(batch.workspace / "002.txt", (1, 1))
    assert batch.run(code) == 0
    assert batch.column("value") == [6, 6, 2, 3, 3]
    assert batch.ledger() == ["000.txt", "001.txt", "001.txt", "002.txt", "003.txt", "new.txt"]
    assert batch.run(code) == 0 and "5 already done" in batch.err
    assert len(list(list_sessions())) == 1


@pytest.mark.parametrize("more", ["", "\nawait tools.bash(f'mv {item} {item}.old; touch made-{item}')"])
def test_one_undo_takes_back_every_run_and_then_all_is_to_do_again(batch, more):
    before = batch.files(6)
    assert batch.run(REWRITE + more, "--limit", 2) == 0 and "4 left" in batch.err
    assert batch.run(REWRITE + more) == 0
    assert batch.ledger() == batch.column("input") == sorted(before)
    assert batch.ptc("undo") == 0 and "edited" not in batch.err
    assert batch.tree() == before
    assert batch.run(REWRITE + more) == 0
    assert batch.ledger() == sorted(before)


def test_a_changed_script_runs_again_only_where_that_repeats_no_effect(batch):
    batch.files(2)
    assert batch.run("1") == batch.run("2") == 0
    assert batch.column("value") == [2, 2] and "has changed" in batch.err
    assert batch.run(REWRITE, "--limit", 1) == 0
    assert batch.run(REWRITE + "'v2'") == 1 and "--keep" in batch.err
    assert batch.run(REWRITE + "'v2'", "--keep") == 0
    assert batch.column("value") == [0, "v2"]
    assert batch.run(REWRITE + "'v2'", "--again") == 0
    assert batch.ledger() == ["000.txt", "000.txt", "001.txt", "001.txt"]


def test_a_batch_whose_undo_data_was_pruned_asks_first_and_can_undo_what_follows(batch):
    batch.files(2)
    assert batch.run(REWRITE, "--limit", 1) == 0
    halfway, (session,) = batch.tree(), list_sessions()
    os.utime(session.folder / "undo" / "journal.jsonl", (1, 1))
    prune(sessions_folder(), Undo())
    assert batch.run(REWRITE) == 1 and "pruned" in batch.err
    assert batch.run(REWRITE, "--keep") == batch.ptc("undo") == 0
    assert batch.tree() == halfway


def test_a_failure_that_is_run_from_the_start_says_that_it_repeats_changes(batch):
    batch.files(1)
    assert batch.run(REWRITE + "1 / 0") == batch.run(REWRITE + "1 / 0") == 1
    assert "repeats the changes" in batch.err


def test_an_item_that_timed_out_goes_on_without_repeating(batch):
    batch.files(1)
    code = REWRITE + "time.sleep(1)\n'late'"
    assert batch.run(code, "--timeout", 0.5) == 1
    assert batch.run(code) == 0
    assert (batch.column("value"), batch.ledger()) == (["late"], ["000.txt"])


def test_the_results_and_the_script_are_never_inputs_or_overwritten_by_mistake(batch):
    batch.files(1)
    batch.script, results = batch.workspace / "job.py", batch.workspace / "out.csv"
    for _ in range(2):
        assert batch.run("{'n': 1, 'f': '=A1'}", "--glob", "*", "-o", results, "--again") == 0
        assert list(csv.DictReader(results.open(encoding="utf-8-sig"))) == [
            {"input": "000.txt", "ok": "true", "value.n": "1", "value.f": "'=A1", "error": ""}
        ]
    (batch.workspace / "mine.csv").write_text("mine")
    assert batch.run("1", "-o", batch.workspace / "mine.csv") == 1 and "no batch wrote it" in batch.err


@pytest.mark.parametrize(
    "store",
    [
        "open('ledger.log', 'w').write(text)",
        "await tools.write('ledger.log', text)",
        "open(item + '.tmp', 'w').write(text); os.replace(item + '.tmp', 'ledger.log')",
    ],
)
def test_an_item_fails_rather_than_lose_anothers_update(batch, store):
    batch.files(2)
    code = f"""
import os, time
text = (open('ledger.log').read() if os.path.exists('ledger.log') else '') + item + ' '
os.makedirs('read/' + item, exist_ok=True)
while len(os.listdir('read')) < 2: time.sleep(0.01)
{store}
"""
    assert batch.run(code, "--workers", 2) == 1
    assert sorted(batch.column("ok")) == [False, True] and "--workers 1" in batch.err
    assert batch.run(code, "--workers", 1) == 0
    assert batch.ledger() == ["000.txt", "001.txt"]


def test_the_session_shows_and_finds_its_items(batch):
    batch.files(2)
    batch.run("f'quince {6 // len(open(item).read())}'")
    assert batch.ptc("sessions", "show") == 0
    assert "000.txt: ZeroDivisionError" in batch.out and '001.txt: "quince 6"' in batch.out
    assert batch.ptc("sessions", "search", "quince") == 0 and "batch: job.py" in batch.out


def test_rows_are_known_by_their_content(batch, tmp_path):
    rows, code = tmp_path / "rows.csv", "open('ledger.log', 'a').write(item['id'] + ' ')"
    rows.write_text("id;ok\na;1\nb;2\n")
    assert batch.run(code, "--rows", rows) == 0
    rows.write_text("id;ok\nc;3\nb;2\nb;2\na;1\n")
    assert batch.run(code, "--rows", rows, "--format", "csv") == 0
    assert batch.ledger() == ["a", "b", "b", "c"]
    assert list(csv.reader(batch.out.splitlines()))[:2] == [
        ["input.id", "input.ok", "ok", "value", "error"],
        ["c", "3", "true", "2", ""],
    ]


def test_values_that_json_lacks(batch):
    batch.files(1)
    code = "import datetime, decimal\n[{10, 9}, {(1, 2): float('nan')}, datetime.date(2020, 1, 2), "
    assert batch.run(code + "decimal.Decimal('1.10'), b'hi', 2**80, '\\udcff', 1j]") == 0
    assert batch.column("value") == [
        [[9, 10], {"(1, 2)": "nan"}, "2020-01-02", "1.10", "aGk=", 2**80, "\udcff", "1j"]
    ]


def test_a_preview_changes_nothing_and_applies_like_a_run(batch):
    before = batch.files(5)
    assert batch.run(REWRITE, "--dry-run") == 0
    assert batch.tree() == before and batch.column("value") == [0, 1, 2, 3, 4]
    assert batch.ptc("apply") == 0
    assert batch.ledger() == sorted(before) and batch.tree()["002.txt"] == b"xx!"


@pytest.mark.parametrize("files, kills", [(40, 3), pytest.param(400, 20, marks=pytest.mark.slow)])
def test_kills_lose_nothing_and_repeat_nothing(batch, files, kills):
    before, chance = batch.files(files), random.Random(1)
    for kill in range(kills):
        process = batch.start(REWRITE)
        batch.wait_for_ledger(process, (kill + 1) * files // (kills + 2))
        time.sleep(chance.random() / 50)
        process.send_signal(signal.SIGINT if kill == 1 else signal.SIGKILL)
        out, _ = process.communicate(timeout=30)
        assert kill != 1 or (process.returncode == 130 and '"ok":true' in out)
    assert batch.run(REWRITE) == 0, batch.err
    assert batch.column("value") == list(range(files))
    assert batch.ledger() == sorted(before)
    assert {**batch.tree(), "ledger.log": 0} == {k: v + b"!" for k, v in before.items()} | {"ledger.log": 0}
    assert batch.ptc("undo") == 0
    assert batch.tree() == before


def test_a_program_that_was_interrupted_is_repeated_only_when_asked(batch):
    batch.files(1)
    code = (
        "(await tools.bash('echo x >> ledger.log; [ $(wc -l < ledger.log) = 2 ] || sleep 60'))['exit_code']"
    )
    process = batch.start(code)
    batch.wait_for_ledger(process, 1)
    process.kill()
    process.communicate()
    for _ in range(2):
        assert batch.run(code) == 1
        assert "--retry" in batch.column("error")[0] and batch.ledger() == ["x"]
    assert batch.run(code, "--retry") == 0
    assert (batch.column("value"), batch.ledger()) == ([0], ["x", "x"])


def test_tasks_share_the_rate_limit_and_go_on_after_an_outage(batch, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-not-for-results")
    (tmp_path / "rows.jsonl").write_text("".join(f'{{"name": "n{number}"}}\n' for number in range(4)))
    (tmp_path / "slow.yml").write_text("model: {concurrency: 1}")
    in_flight, most, outage = [], [], [True]

    def respond(messages, tools):
        name = next(m["content"] for m in messages if m["content"].startswith("Note ")).split()[1]
        if any(message["role"] == "tool" for message in messages):
            return f"noted {name} {key}"
        return call("run_code", code=f"open('ledger.log', 'a').write('{name} ')")

    def intercept(body):
        in_flight.append(1)
        time.sleep(0.02)
        most.append(len(in_flight))
        in_flight.pop()
        is_down = outage and "Note n2" in json.dumps(body) and body["messages"][-1]["role"] == "tool"
        return Response(401, {"error": {"message": "expired"}}) if is_down else None

    with ScriptedServer(
        ScriptedModel(lambda m, t: respond([{**x, "content": x["content"] or ""} for x in m], t)), intercept
    ) as server:
        words = ["batch", "--task", 'Note {name} as {"a": 1}', "--rows", tmp_path / "rows.jsonl"]
        words += ["--model", "m", "--base-url", server.base_url, "--patch", tmp_path / "slow.yml"]
        assert batch.ptc(*words) == 1
        assert batch.column("ok") == [True, True, False, True]
        outage.clear()
        assert batch.ptc(*words) == 0
    assert [value[:8] for value in batch.column("value")] == [f"noted n{number}" for number in range(4)]
    assert (len(server.requests), max(most), batch.ledger()) == (9, 1, ["n0", "n1", "n2", "n3"])
    assert key not in batch.out and min(batch.column("tokens")) > 0


def test_a_fault_that_every_input_meets_stops_the_batch(batch):
    batch.files(60)
    assert batch.run("def", "--workers", 2) == 1
    assert "Stopping" in batch.err and len(batch.column("ok")) < 25


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--task", "Do {item}", "--glob", "*.md"], "No file"),
        (["--task", "Do {item}", "--glob", "../*"], "outside the workspace"),
        (["--task", "Do it", "--glob", "*"], "same for every input"),
        (["--task", "Do {file}", "--glob", "*"], "has only {item}, {path}"),
        (["--task", "Do {item}", "--glob", "*", "-o", "/no/such/folder.csv"], "Can't write"),
    ],
)
def test_bad_requests_name_their_cause_and_leave_no_session(batch, words, cause):
    batch.files(1)
    with ScriptedServer(ScriptedModel([])) as server:
        assert batch.ptc("batch", *words, "--model", "m", "--base-url", server.base_url) == 1
    assert cause in batch.err and not list(list_sessions())
