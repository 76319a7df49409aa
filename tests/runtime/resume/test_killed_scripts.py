import json
import random
import shutil
import signal
import subprocess

import pytest

import ptc
from ptc_runtime.sessions.log import SessionLog
from ptc_runtime.sessions.store import session_ids

EVERYTHING = """
import asyncio, bz2, datetime, os, random, sqlite3, subprocess, tempfile, time, uuid

def note(*things):
    print(*things)
    with open("notes.txt", "a") as notes:
        print(*things, file=notes)

note(time.time(), datetime.datetime.now(), random.random(), uuid.uuid4(), list({"a", "b", "c", "d"}))
for result in asyncio.as_completed([tools.pay(f"p{n}", seconds=(7 - n) / 100) for n in range(8)]):
    note(await result)
done, _ = await asyncio.wait([asyncio.create_task(tools.pay(f"w{n}")) for n in range(20)])
note([task.result()["item"] for task in done])
with open("big.bin", "rb") as big:
    big.seek(300_000)
    note(big.read(10))
note(await tools.read("bom.txt", offset=2, limit=1), await tools.read("old.txt", encoding="cp1252"))
for name in ("big.bin", "bom.txt", "old.txt"):
    await tools.write(name, "replaced")
for word in ("one", "two"):
    subprocess.run(f"echo {word} $RANDOM > made.txt", shell=True)
    note(open("made.txt").read())
scratch = os.path.join(tempfile.mkdtemp(), "scratch")
for word in ("first", "second"):
    with open(scratch, "w") as file:
        file.write(word)
    note(open(scratch).read())
packer = bz2.BZ2Compressor()
packed = packer.compress(b"before ")
database = sqlite3.connect("data.db")
database.execute("create table t (n)")
for n in range(3):
    database.execute("insert into t values (?)", (n,))
    database.commit()
try:
    open("missing")
except FileNotFoundError as error:
    note(error)
began = time.monotonic()
await asyncio.wait_for(tools.die("once"), 0.5 + 60)
note(time.time(), random.random())
await tools.die("twice")
database.execute("insert into t values (3)")
note(bz2.decompress(packed + packer.compress(b"after") + packer.flush()), open(scratch).read())
note(database.execute("select sum(n) from t").fetchone(), time.monotonic() - began)
"""

REWRITE = """
from pathlib import Path
for path in sorted(Path("docs").glob("*.txt")):
    path.write_text(path.read_text().replace("x", "xx") + "checked\\n")
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{path}\\n")
print("rewritten")
"""

GATHERED_REWRITE = """
import asyncio
async def rewrite(path):
    await tools.write(path, await tools.read(path) + "checked\\n")
    assert (await tools.edit(path, "x", "xx", replace_all=True))["replacements"] == 2
paths = await tools.glob("docs/*.txt")
for start in range(0, len(paths), 20):
    await asyncio.gather(*map(rewrite, paths[start : start + 20]))
    with open("ledger.txt", "a") as ledger:
        ledger.writelines(f"{path}\\n" for path in paths[start : start + 20])
print("rewritten")
"""

EVERY_CHANGE = """
import os, shutil, sqlite3, tempfile
from pathlib import Path
scratch = Path(tempfile.mkdtemp())
database = sqlite3.connect("rows.db")
database.execute("create table t (n)")
for n in range(250):
    for place in (Path(), scratch):
        (folder := place / f"f{n}").mkdir()
        with open(folder / "new", "x") as file:
            file.write(f"{n}")
        await tools.edit(str(folder / "new"), f"{n}", f"{n}{n}")
        os.replace(folder / "new", folder / "old")
        os.symlink("old", folder / "link")
        shutil.copy(folder / "link", folder / "copy")
        os.remove(folder / "link")
        with open(place / "ledger", "a") as ledger:
            ledger.write((folder / "copy").read_text() + "\\n")
        if n % 2:
            shutil.rmtree(folder)
    database.execute("insert into t values (?)", (n,))
    database.commit()
shutil.copy(scratch / "ledger", "scratch-ledger")
print(database.execute("select sum(n) from t").fetchone())
"""


def tree(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def cut_log_after(log, is_last):
    """As a kill between an effect and the record of its result leaves it, with a torn line."""
    lines = log.read_bytes().splitlines(keepends=True)
    last = max(number for number, line in enumerate(lines) if is_last(json.loads(line)))
    log.write_bytes(b"".join(lines[: last + 1]) + lines[last + 1][:20])


def test_a_script_killed_twice_goes_on_with_all_that_it_had_seen(ptc_command, workspace):
    (workspace / "big.bin").write_bytes(random.Random(1).randbytes(400_000))
    (workspace / "bom.txt").write_text("one\nprivate words\nthree\n", "utf-8-sig")
    (workspace / "old.txt").write_text("café", "cp1252")
    first = ptc_command.killed_exec(EVERYTHING)
    second = ptc_command("resume")
    assert second.returncode == -9, second.stderr
    last = ptc_command.resume()

    assert last.stdout == (workspace / "notes.txt").read_text()
    assert last.stdout.startswith(second.stdout) and second.stdout.startswith(first.stdout)
    assert "b'before after' second\n(6,) " in last.stdout
    assert float(last.stdout.split()[-1]) < 0.3, "the time between the processes is left out"
    assert len(ptc_command.paid) == len(set(ptc_command.paid)) == 28
    assert list((ptc_command.folder / "temp").glob("ptc-*")) == []
    assert "Nothing to resume" in ptc_command.resume().stderr


@pytest.mark.parametrize(
    ("code", "files", "kills"),
    [
        (REWRITE, 200, 3),
        (GATHERED_REWRITE, 200, 3),
        pytest.param(REWRITE, 2000, 20, marks=pytest.mark.slow),
        pytest.param(GATHERED_REWRITE, 2000, 20, marks=pytest.mark.slow),
    ],
    ids=["open", "gathered", "open-2000", "gathered-2000"],
)
def test_a_rewrite_killed_at_random_equals_an_unbroken_one(ptc_command, workspace, code, files, kills):
    (workspace / "docs").mkdir()
    (ledger := workspace / "ledger.txt").write_text("earlier\n")
    names = [f"docs/{number:04}.txt" for number in range(files)]
    for name in names:
        (workspace / name).write_text(f"x {name}\n")
    original = tree(workspace)
    expected = original | {name: original[name].replace(b"x", b"xx") + b"checked\n" for name in names}
    expected["ledger.txt"] += "".join(f"{name}\n" for name in names).encode()

    arguments, killed = ("exec", ptc_command.script(code)), 0
    for target in sorted(random.Random(files).sample(range(10, files * 12), kills)):
        process = ptc_command.start(*arguments)
        floor = max(target, ledger.stat().st_size)
        killed += ptc_command.kill_when(process, lambda floor=floor: ledger.stat().st_size > floor)
        arguments = ("resume",)
    assert killed == kills
    assert ptc_command.resume().stdout == "rewritten\n"
    assert tree(workspace) == expected

    assert ptc_command("undo").returncode == 0
    assert tree(workspace) == original


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_every_kind_of_change_survives_stops_at_any_time_even_during_a_replay(ptc_command, workspace, stop):
    job, chance = ptc_command.script(EVERY_CHANGE), random.Random(stop)
    unbroken = ptc_command("exec", job).stdout, tree(workspace)
    assert ptc_command("undo").returncode == 0

    arguments, stops = ("exec", job), 0
    while True:
        process = ptc_command.start(*arguments)
        try:
            _, complaint = process.communicate(timeout=chance.uniform(0.3, 0.6 + stops / 20))
            break
        except subprocess.TimeoutExpired:
            process.send_signal(stop)
            process.communicate()
        stops += 1
        if len(session_ids()) == 3:
            arguments = ("resume",)
    assert process.returncode == 0 and stops > 2, complaint
    with ptc.Sandbox.resume(workspace=workspace) as box:
        assert (box.carry_on().stdout, tree(workspace)) == unbroken


@pytest.mark.parametrize("place", ["'ledger'", "tempfile.gettempdir() + '/ledger'"])
def test_an_append_with_no_result_is_settled_from_the_file(ptc_command, place):
    ptc_command.killed_exec(f"""
import tempfile
path = {place}
for word in ("a", "b"):
    with open(path, "a") as ledger:
        ledger.write(word)
await tools.die()
print(open(path).read())
""")
    cut_log_after(ptc_command.log, lambda event: event.get("name") == "fs.write_at")
    assert ptc_command.resume().stdout == "ab\n"


def test_an_unknown_outcome_is_reported_and_repeated_only_when_asked(ptc_command):
    ptc_command.killed_exec("await tools.pay('a')\nawait tools.pay('b', fatal=True)\nprint('through')")
    reported = ptc_command("resume")
    assert reported.returncode == 1
    assert "pay(item='b', fatal=True) was under way" in reported.stderr and "--retry" in reported.stderr
    assert ptc_command.paid == ["a", "b"]

    assert ptc_command.resume("--retry").stdout == "through\n"
    assert ptc_command.paid == ["a", "b", "b"]


def test_ctrl_c_leaves_calls_that_had_not_begun_to_be_made(ptc_command):
    code = """
import asyncio, tempfile
with open(kept := tempfile.mktemp(), "w") as file:
    file.write("kept")
await asyncio.gather(tools.pay("a"), tools.die(how="SIGINT"), tools.pay("b"))
print(open(kept).read())
"""
    (patch := ptc_command.folder / "one.yml").write_text("limits: {concurrency: 1}")
    stopped = ptc_command("exec", ptc_command.script(code), "--patch", patch, *ptc_command.tools)
    assert stopped.returncode == 130 and "To carry on: ptc resume" in stopped.stderr
    assert ptc_command.resume().stdout == "kept\n"
    assert ptc_command.paid == ["a", "b"]


def test_a_file_edited_since_it_was_read_stops_the_resume(ptc_command, workspace):
    (workspace / "in.txt").write_text("private words")
    ptc_command.killed_exec(
        "text = open('in.txt').read()\nawait tools.pay('a')\nawait tools.die()\nprint(text)"
    )
    assert not any(b"private words" in path.read_bytes() for path in ptc_command.log.parent.glob("*.*"))
    (workspace / "in.txt").write_text("edited")
    stopped = ptc_command("resume")
    assert stopped.returncode == 1 and "in.txt has changed since the script read it" in stopped.stderr

    (workspace / "in.txt").write_text("private words")
    assert ptc_command.resume().stdout == "private words\n"


def test_a_replay_that_diverges_stops_before_any_effect(ptc_command):
    ptc_command.killed_exec("await tools.pay('a' * 5000 + 'x')\nawait tools.die()\nawait tools.pay('b')")
    log = ptc_command.log
    log.write_text(log.read_text().replace("+ 'x'", "+ 'y'"))
    stopped = ptc_command("resume")
    assert stopped.returncode == 1 and "diverged from the log: call 1 was pay(" in stopped.stderr
    assert len(ptc_command.paid) == 1


def test_another_image_or_lost_temp_files_need_force(ptc_command):
    ptc_command.killed_exec("import tempfile\ntempfile.mkstemp()\nawait tools.pay('a')\nawait tools.die()")
    log = ptc_command.log
    whole = log.read_text()
    log.write_text(whole.replace('"image":"', '"image":"other-'))
    assert "sandbox image other-" in ptc_command("resume").stderr
    (temp,) = (ptc_command.folder / "temp").glob("ptc-*")
    shutil.rmtree(temp)
    for _ in range(2):
        assert f"The files in the temp folder {temp} are gone" in ptc_command("resume").stderr
    ptc_command.resume("--force")
    assert ptc_command.paid == ["a"]


def test_a_session_in_use_or_undone_is_not_resumed(ptc_command, workspace):
    ptc_command.killed_exec("await tools.write('a', 'a')\nawait tools.die()\nawait tools.write('b', 'b')")
    holder = SessionLog(ptc_command.log.parent)
    assert "in use by another process" in ptc_command("resume").stderr
    holder.close()
    assert ptc_command("undo").returncode == 0
    assert "was undone" in ptc_command("resume").stderr
    assert tree(workspace) == {}


def test_a_preview_is_applied_only_once_it_has_been_carried_to_its_end(ptc_command, workspace):
    code = "print(1, file=open('a', 'a'))\nawait tools.die(how='SIGINT')\nprint(2, file=open('a', 'a'))"
    assert ptc_command("exec", ptc_command.script(code), "--dry-run", *ptc_command.tools).returncode == 130
    assert "incomplete" in ptc_command("apply").stderr
    ptc_command.resume()
    assert tree(workspace) == {}
    assert ptc_command("apply").returncode == 0
    assert tree(workspace) == {"a": b"1\n2\n"}


def test_a_kill_before_the_script_began_loses_nothing(ptc_command):
    ptc_command.killed_exec("import sys\nawait tools.die()\nprint(len(sys.argv))")
    cut_log_after(ptc_command.log, lambda event: event["type"] == "session")
    assert ptc_command.resume().stdout == "1\n"


def test_a_script_that_failed_by_itself_is_not_run_again(ptc_command):
    ptc_command.killed_exec("await tools.die()")
    interrupted = ptc_command.log.parent.name
    ptc_command("exec", ptc_command.script("await tools.pay('a')\n1 / 0"), *ptc_command.tools)
    refused = ptc_command("resume")
    assert refused.returncode == 1 and "Nothing to resume" in refused.stderr
    assert f"ptc resume {interrupted}" in refused.stderr
    assert ptc_command.paid == ["a"]


def test_a_key_stays_out_of_the_log_and_still_replays(ptc_command, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    ptc_command.killed_exec(
        "got = await tools.pay('sk-0123' '456789')\nawait tools.die()\nprint(got['item'])"
    )
    assert b"sk-0123456789" not in ptc_command.log.read_bytes()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-another-key")
    assert "API key that has since changed" in ptc_command("resume").stderr
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    assert ptc_command.resume().stdout == "sk-0123456789\n"


def test_ctrl_c_keeps_a_temp_folder_that_is_still_empty(ptc_command):
    code = """
import tempfile
folder = tempfile.mkdtemp()
await tools.die(how="SIGINT")
print(open(folder + "/f", "w").write("abc"))
"""
    assert ptc_command("exec", ptc_command.script(code), *ptc_command.tools).returncode == 130
    assert ptc_command.resume().stdout == "3\n"
