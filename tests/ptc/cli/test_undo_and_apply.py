import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

import ptc
from ptc.cli import main
from ptc_runtime.files.disk import Disk
from ptc_runtime.sessions.store import create_session
from ptc_runtime.settings import Settings

SCRIPT = """
for path in await tools.glob("**/*.txt"):
    await tools.write(path, (await tools.read(path)).upper())
await tools.write("new/found", str(len(await tools.grep("ONE"))))
"""
ORIGINAL = {"a.txt": "one\n", "d/b.txt": "two\n"}
CHANGED = {"a.txt": "ONE\n", "d/b.txt": "TWO\n", "new/found": "1"}


def texts(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


def snapshot(root):
    return {
        str(p.relative_to(root)): (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in root.rglob("*")
    }


@pytest.fixture
def root(workspace):
    (workspace / "d").mkdir()
    for name, text in ORIGINAL.items():
        (workspace / name).write_text(text)
    return workspace


@pytest.fixture
def command(root):
    return lambda *words: main([*words, "--workspace", str(root)])


def run(root, code, **options):
    with ptc.Sandbox(workspace=root, session=True, **options) as box:
        assert box.run(code).error is None


def heed_ctrl_c():
    """A background job starts with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def ptc_process(*words):
    return [sys.executable, "-m", "ptc", *map(str, words)]


def test_preview_apply_undo_and_undo_again(root, command, tmp_path, capsys):
    (script := tmp_path / "job.py").write_text(SCRIPT)
    done = subprocess.run(
        ptc_process("exec", script, "-w", root, "--dry-run"), capture_output=True, text=True
    )
    assert "-one\n+ONE\n" in done.stderr
    assert "1 file added, 2 files modified" in done.stderr
    assert texts(root) == ORIGINAL
    assert (command("apply"), texts(root)) == (0, CHANGED)
    assert (command("apply"), texts(root)) == (0, CHANGED)
    assert "Nothing to apply" in capsys.readouterr().out
    assert (command("undo"), texts(root)) == (0, ORIGINAL)
    assert (command("undo"), texts(root)) == (0, CHANGED)


def test_undo_covers_open_os_and_bash(root, command):
    original = snapshot(root)
    code = """
import os
with open("a.txt", "a") as file:
    file.write("more")
os.rename("d", "e")
done = await tools.bash("echo x >> e/b.txt && chmod 600 a.txt && mkdir -p m/n && mv a.txt m/n && ln -s e l")
assert done["exit_code"] == 0, done
await tools.edit("e/b.txt", "two", "three")
"""
    run(root, code)
    assert texts(root)["m/n/a.txt"] == "one\nmore"
    assert (command("undo"), snapshot(root)) == (0, original)


def test_a_conflict_is_named_and_kept_until_forced(root, command, capsys):
    run(root, SCRIPT)
    (root / "a.txt").write_text("mine")
    assert (command("undo"), texts(root)) == (1, ORIGINAL | {"a.txt": "mine"})
    assert "a.txt: changed since" in capsys.readouterr().err
    assert (command("undo", "--force"), texts(root)) == (0, ORIGINAL)


@pytest.mark.parametrize(("answer", "other"), [("n", "TWO\n"), ("y", "two\n")])
def test_on_a_terminal_a_conflict_is_asked_about(root, answer, other):
    run(root, SCRIPT)
    (root / "a.txt").write_text("mine")
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    subprocess.run(ptc_process("undo", "-w", root), stdin=terminal, stderr=terminal)
    assert b"Undo the rest?" in os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    assert (texts(root)["a.txt"], texts(root)["d/b.txt"]) == ("mine", other)


def test_apply_changes_nothing_if_a_file_has_changed(root, command, capsys):
    run(root, SCRIPT, dry_run=True)
    (root / "d/b.txt").write_text("mine")
    assert (command("apply"), texts(root)) == (1, ORIGINAL | {"d/b.txt": "mine"})
    assert "d/b.txt: changed since" in capsys.readouterr().err


def test_apply_refuses_an_incomplete_preview(root, command, capsys):
    run(root, SCRIPT + "try:\n    await tools.bash('cat a.txt')\nexcept ToolError:\n    pass", dry_run=True)
    assert (command("apply"), texts(root)) == (1, ORIGINAL)
    assert "incomplete" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "goal", "start"), [("apply", CHANGED, ORIGINAL), ("undo", ORIGINAL, CHANGED)]
)
@pytest.mark.parametrize("by_resume", [False, True])
def test_an_interrupted_command_is_finished_by_the_next(
    root, command, monkeypatch, name, goal, start, by_resume
):
    run(root, SCRIPT, dry_run=name == "apply")
    replace = Disk.replace

    def interrupt_at_the_second(self, path, *args, **kwargs):
        if path.endswith(("found", "b.txt") if name == "undo" else "found"):
            raise KeyboardInterrupt
        replace(self, path, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Disk, "replace", interrupt_at_the_second)
        assert command(name) == 130
    assert texts(root) not in (goal, start)
    assert (command("resume" if by_resume else name), texts(root)) == (0, goal)
    assert (command("undo"), texts(root)) == (0, start)


@pytest.mark.parametrize("interrupt", [True, False], ids=["Ctrl-C", "timeout"])
def test_apply_refuses_a_preview_that_was_cut_short(root, command, tmp_path, capsys, interrupt):
    (script := tmp_path / "job.py").write_text(SCRIPT + "print('ready', flush=True)\nwhile True: pass")
    words = ptc_process("exec", script, "-w", root, "--dry-run", "--timeout", 60 if interrupt else 1)
    with subprocess.Popen(words, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        assert process.stdout.readline() == b"ready\n"
        if interrupt:
            process.send_signal(signal.SIGINT)
    assert (command("apply"), texts(root)) == (1, ORIGINAL)
    assert "incomplete" in capsys.readouterr().err


def test_with_nothing_to_work_on(root, command, capsys):
    assert (command("undo"), command("apply")) == (1, 1)
    run(root, SCRIPT)
    run(root, "1")
    assert (command("undo"), texts(root)) == (0, CHANGED)
    assert "An earlier session" in capsys.readouterr().err


REWRITE = """
for path in await tools.glob("*.txt"):
    await tools.write(path, await tools.read(path) + "!")
    with open("ledger", "a") as ledger:
        ledger.write(path + "\\n")
"""


@pytest.mark.parametrize(("files", "kills"), [(300, 1), pytest.param(2000, 20, marks=pytest.mark.slow)])
def test_undo_after_a_kill_at_a_random_moment(root, command, tmp_path, files, kills):
    for number in range(files):
        (root / f"{number:04}.txt").write_text(f"file {number}")
    original = snapshot(root)
    (script := tmp_path / "job.py").write_text(REWRITE + "import time; time.sleep(60)")
    for moment in random.Random(1).sample(range(files // 2), kills):
        with subprocess.Popen(ptc_process("exec", script, "-w", root)) as process:
            while not (root / f"{moment:04}.txt").read_text().endswith("!") and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert (command("undo"), snapshot(root)) == (0, original)


@pytest.mark.slow
def test_a_large_preview_and_apply_equal_a_direct_run(root, command, tmp_path):
    for number in range(2000):
        (root / f"{number:04}.txt").write_text(f"file {number}")
    run(direct := shutil.copytree(root, tmp_path / "direct"), REWRITE)
    run(root, REWRITE, dry_run=True)
    assert (command("apply"), snapshot(root)) == (0, snapshot(direct))


def test_apply_refuses_changes_made_from_a_file_that_has_changed(root, command, capsys):
    run(root, "open('merged', 'w').write(open('a.txt').read() + await tools.read('d/b.txt'))", dry_run=True)
    (root / "unrelated").write_text("mine")
    (root / "d/b.txt").touch()
    (root / "a.txt").write_text("mine")
    assert command("apply") == 1
    complaint = capsys.readouterr().err
    assert "a.txt: changed since it was read" in complaint and "b.txt" not in complaint
    assert (command("apply", "--force"), texts(root)["merged"]) == (0, "one\ntwo\n")


def test_apply_keeps_an_edit_made_between_the_previews_read_and_its_write(root, command):
    with ptc.Sandbox(workspace=root, session=True, dry_run=True) as box:
        box.run("text = await tools.read('a.txt')")
        (root / "a.txt").write_text("mine")
        box.run("await tools.write('a.txt', text.upper())")
    assert (command("apply", "--force"), texts(root)["a.txt"]) == (1, "mine")


def test_apply_does_not_fall_back_on_an_older_preview(root, command):
    run(root, SCRIPT, dry_run=True)
    create_session("script", Settings(), str(root), dry_run=True).close()
    assert (command("apply"), texts(root)) == (1, ORIGINAL)


@pytest.mark.parametrize("tail", ['{"type":"ca', '{"type":"ca\n', '\0\0\0"}\n'])
def test_a_spoilt_last_line_of_any_file_is_harmless(root, command, ptc_home, tail):
    run(root, SCRIPT)
    for path in ptc_home.rglob("*.jsonl"):
        with path.open("a") as file:
            file.write(tail)
    assert command("resume") == 0
    assert (command("undo"), texts(root)) == (0, ORIGINAL)


@pytest.mark.parametrize("number", [0, 3])
def test_a_damaged_log_is_named_and_its_session_can_be_undone(root, command, ptc_home, capsys, number):
    run(root, SCRIPT)
    (log,) = ptc_home.glob("sessions/*/log.jsonl")
    lines = log.read_text().splitlines(keepends=True)
    lines[number] = "garbage\n"
    log.write_text("".join(lines))
    assert command("resume") == 1
    assert "is damaged" in capsys.readouterr().err
    assert (command("undo"), texts(root)) == (0, ORIGINAL)
    assert main(["sessions", "list"]) == 0
