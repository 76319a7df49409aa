import errno
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from ptc_runtime.errors import PtcError, ToolError
from ptc_runtime.files.digest import digest
from ptc_runtime.settings import Undo
from ptc_runtime.undo.finished import file_diffs, plan_apply, plan_undo
from ptc_runtime.undo.pruning import prune


@pytest.fixture
def root(workspace):
    for name in "ab":
        (workspace / name).write_text(f"old {name}\n")
    return workspace


def texts(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


ORIGINAL = {"a": "old a\n", "b": "old b\n"}


def test_nothing_is_stored_until_the_workspace_changes(bench, root):
    workspace, session = bench.recording(root)
    workspace.read_bytes("a")
    workspace.write_bytes(f"{workspace.temp}/t", b"")
    workspace.after_run()
    workspace.close()
    assert os.listdir(session) == []


def test_later_edits_survive_and_the_rest_is_undone(bench, root):
    workspace, session = bench.recording(root)
    for path in ("a", "b", "new/made"):
        workspace.write_bytes(path, b"session", parents=True)
    workspace.close()
    (root / "a").write_text("user")
    (root / "new/mine").write_text("user")

    assert bench.undo(session)[0] == {"a": "changed since", "new": "holds other files"}
    assert texts(root) == {"a": "user", "b": "old b\n", "new/mine": "user"}
    _, forced = bench.undo(session, force=True)
    assert texts(root)["a"] == "old a\n"
    bench.undo(forced)
    assert texts(root)["a"] == "user"


def test_undo_does_not_follow_a_symlink_put_in_a_folders_place(bench, root):
    (root / "d").mkdir()
    (root / "d/f").write_text("kept")
    workspace, session = bench.recording(root)
    workspace.unlink("d/f")
    workspace.close()
    (root / "d").rmdir()
    (root / "d").symlink_to(elsewhere := bench.new_folder())
    assert bench.undo(session)[0] == {"d/f": "its folder is gone"}
    assert os.listdir(elsewhere) == []


def test_edits_between_runs_are_the_users(bench, root):
    workspace, session = bench.recording(root)
    workspace.before_program()
    (root / "a").write_text("program")
    workspace.after_run()
    (root / "a").write_text("user a")
    (root / "b").write_text("user b")
    workspace.before_program()
    (root / "a").write_text("program again")
    workspace.close()
    assert plan_undo(session)[1].edited_between == {"a"}
    bench.undo(session)
    assert texts(root) == {"a": "user a", "b": "user b"}


def test_a_job_is_watched_between_runs_but_doubted_while_the_user_has_the_turn(bench, root):
    workspace, session = bench.recording(root)
    with workspace.running_program():
        workspace.after_run()
        (root / "a").write_text("job")
        with workspace.awaiting_user():
            (root / "b").write_text("who knows")
    workspace.close()
    assert list(bench.undo(session)[0]) == ["b"]
    assert texts(root) == {"a": "old a\n", "b": "who knows"}


def test_a_change_that_keeps_size_and_mtime_is_found(bench, root):
    workspace, session = bench.recording(root)
    workspace.before_program()
    before = (root / "a").stat()
    (root / "a").write_text("new a\n")
    os.utime(root / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    workspace.close()
    bench.undo(session)
    assert texts(root) == ORIGINAL


def test_what_the_baseline_leaves_out_is_said_before_the_program_starts(bench, root):
    (root / "huge").write_bytes(bytes(1_100_000))
    workspace, session = bench.recording(root, max_mb=1)
    workspace.before_program()
    assert len(bench.notices) == 1
    assert "huge" in bench.notices[0]
    (root / "huge").rename(root / "moved")
    (root / "a").unlink()
    workspace.close()
    assert bench.undo(session)[0] == {
        "huge": "there is no copy of it",
        "moved": "may hold what there is no copy of",
    }
    assert texts(root) == ORIGINAL | {"moved": "\0" * 1_100_000}


def test_an_enormous_file_is_neither_hashed_nor_copied(bench, root):
    workspace, _ = bench.recording(root)
    workspace.before_program()
    os.truncate(root / "a", 1 << 43)
    workspace.after_run()
    with pytest.raises(OSError, match="undo copy"):
        workspace.unlink("a")
    workspace.close()
    (root / "a").unlink()


def test_appends_cost_no_copies_and_every_version_can_be_had(bench, root):
    (root / "ledger").write_bytes(content := os.urandom(200_000))
    workspace, session = bench.recording(root)
    versions = []
    for number in range(200):
        versions.append(content)
        workspace.write_at("ledger", None, line := b"%d\n" % number)
        content += line
    workspace.unlink("ledger")
    assert (session / "undo/contents").stat().st_size < 2.1 * len(content)
    assert all(workspace.earlier_content("ledger", digest(one)) == one for one in versions[::20])
    workspace.close()


def test_folders_and_files_locked_against_their_owner(bench, root):
    (root / "d").mkdir()
    (root / "d/f").write_text("inner")
    (root / "d").chmod(0o555)
    original = bench.tree(root)
    workspace, session = bench.previewing(root)
    workspace.chmod("d", 0o755)
    workspace.write_bytes("d/f", b"changed")
    workspace.write_bytes("made/f", b"new", parents=True)
    for path, mode in (("d", 0o500), ("made", 0o555), ("a", 0), ("b", 0o400)):
        workspace.chmod(path, mode)
    workspace.close()
    applying = bench.apply(session)
    assert (root / "d/f").read_text() == "changed"
    assert (bench.undo(applying)[0], bench.tree(root)) == ({}, original)


def test_names_that_are_not_utf8(bench, root):
    workspace, session = bench.recording(root)
    workspace.rename("a", os.fsdecode(b"caf\xe9\nline"))
    workspace.close()
    bench.undo(session)
    assert texts(root) == ORIGINAL


@contextmanager
def files_limited_to(size):
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


@pytest.mark.parametrize("size", [10, 60_000], ids=["in the workspace", "in the undo data"])
def test_a_full_disk_loses_no_original(bench, root, size):
    (root / "a").write_bytes(b"o" * size)
    original = bench.tree(root)
    workspace, session = bench.recording(root)
    for change in (
        lambda: workspace.write_bytes("a", bytes(70_000)),
        lambda: workspace.write_at("a", None, bytes(70_000)),
        lambda: workspace.write_at("a", 5, bytes(70_000)),
    ):
        with pytest.raises(OSError) as caught, files_limited_to(50_000):
            change()
        assert (caught.value.errno, bench.tree(root)) == (errno.EFBIG, original)
    workspace.write_bytes("a", b"there is room again")
    workspace.close()
    assert (bench.undo(session)[0], bench.tree(root)) == ({}, original)


KILLED = """
import os, signal, sys, time
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.settings import Undo

root, session = sys.argv[1:]
workspace = Workspace(root)
workspace.keep_undo(session, Undo(), print)
workspace.label("call")

def die(*args, **kwargs):
    os.kill(os.getpid(), signal.SIGKILL)

def die_after(name):
    real = getattr(os, name)
    setattr(os, name, lambda *args, **kwargs: die(real(*args, **kwargs)))
"""


def killed_in(bench, root, code):
    session = bench.new_folder()
    assert subprocess.run([sys.executable, "-c", KILLED + code, root, session]).returncode == -signal.SIGKILL
    return session


TORN_APPEND = """
from ptc_runtime.files import disk
disk.write_all = lambda fd, data, offset: die(os.pwrite(fd, data[: 4096 - offset], offset))
workspace.write_at("a", None, bytes(9000))
"""


@pytest.mark.parametrize(
    ("code", "took_place", "content"),
    [
        ("os.rename = die; workspace.write_bytes('a', b'new')", False, "old a\n"),
        ("die_after('rename'); workspace.write_bytes('a', b'new')", True, "new"),
        ("workspace.write_at('a', None, b'more'); die()", True, "old a\nmore"),
        (TORN_APPEND, False, "old a\n"),
    ],
    ids=["before", "just after", "later", "torn"],
)
def test_a_resume_settles_the_interrupted_operation(bench, root, code, took_place, content):
    workspace, _ = bench.recording(root, session := killed_in(bench, root, code))
    assert workspace.took_place("call") is took_place
    assert workspace.took_place("another") is False
    assert texts(root) == {"a": content, "b": "old b\n"}
    workspace.close()
    bench.undo(session)
    assert texts(root) == ORIGINAL


def test_an_interrupted_operation_on_a_file_edited_since_is_unknown(bench, root):
    session = killed_in(bench, root, "os.rename = die; workspace.write_bytes('a', b'new')")
    (root / "a").write_text("user")
    workspace, _ = bench.recording(root, session)
    assert workspace.took_place("call") is None
    workspace.close()
    assert list(bench.undo(session)[0]) == ["a"]
    assert texts(root) == {"a": "user", "b": "old b\n"}


def test_after_a_kill_a_programs_changes_are_told_from_later_ones(bench, root):
    code = "workspace.before_program(); open(root + '/a', 'w').close(); die()"
    session = killed_in(bench, root, code)
    time.sleep(0.2)
    (root / "b").write_text("user")
    assert list(bench.undo(session)[0]) == ["b"]
    assert texts(root) == {"a": "old a\n", "b": "user"}


def test_a_torn_last_line_is_harmless_and_a_damaged_copy_is_not_restored(bench, root):
    workspace, session = bench.recording(root)
    workspace.write_bytes("a", b"new")
    workspace.close()
    with open(session / "undo/journal.jsonl", "a") as journal:
        journal.write('["intent","wri')
    (session / "undo/contents").write_bytes(b"garbage")
    with pytest.raises(OSError, match="damaged"):
        bench.undo(session)
    assert texts(root) == {"a": "new", "b": "old b\n"}


def test_a_running_session_cannot_be_undone(bench, root):
    workspace, session = bench.recording(root)
    workspace.before_program()
    workspace.unlink("a")
    with pytest.raises(PtcError, match="still running"):
        bench.undo(session)
    workspace.close()
    bench.undo(session)
    assert texts(root) == ORIGINAL


def test_diffs_outlast_later_edits(bench, root):
    workspace, session = bench.recording(root)
    workspace.write_bytes("a", b"new a\n")
    workspace.chmod("b", 0o600)
    workspace.write_bytes("c", b"\0\1")
    workspace.close()
    bench.undo(session)
    assert [(one["path"], one["status"], one["diff"], one["note"]) for one in file_diffs(session)] == [
        ("a", "modified", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old a\n+new a\n", ""),
        ("b", "modified", "", "mode 644 -> 600"),
        ("c", "added", "", "binary, 2 bytes"),
    ]


def test_a_preview_shows_its_changes_and_apply_notices_a_later_edit(bench, root):
    workspace, session = bench.previewing(root)
    workspace.before_program()
    workspace.write_bytes("a", b"new a\n")
    workspace.unlink("b")
    workspace.close()
    assert workspace.preview.summary() == "Preview: 1 file deleted, 1 file modified."
    assert "-old a\n+new a\n" in workspace.preview.diff()
    assert workspace.preview.changes() == file_diffs(session)
    (root / "b").write_text("user")
    with plan_apply(session) as plan:
        assert plan.conflicts == {"b": "changed since"}


def test_a_refused_program_makes_a_preview_incomplete(bench, root):
    workspace, session = bench.previewing(root)
    workspace.unlink("a")
    with pytest.raises(ToolError, match="preview"):
        workspace.before_program()
    workspace.close()
    with pytest.raises(PtcError, match="incomplete"):
        bench.apply(session)


def test_a_killed_preview_is_incomplete(bench, root):
    session = killed_in(bench, root, "workspace.begin_preview(session); workspace.unlink('a'); die()")
    with pytest.raises(PtcError, match="interrupted"):
        bench.apply(session)


def test_a_preview_changes_nothing_outside_even_with_full_access(bench, root):
    workspace, _ = bench.previewing(root)
    workspace.full_access = True
    with pytest.raises(PermissionError, match="preview"):
        workspace.write_bytes(f"{bench.folder}/outside", b"")
    workspace.close()
    assert "Incomplete" in workspace.preview.summary()


def test_pruning_keeps_what_is_recent_and_fits(bench, root):
    sessions = {}
    for days in (0, 2, 3, 40):
        (root / "big").write_bytes(bytes(400_000))
        workspace, sessions[days] = bench.recording(root)
        workspace.unlink("big")
        workspace.close()
        os.utime(sessions[days] / "undo/journal.jsonl", (then := time.time() - days * 86_400, then))
        (sessions[days] / "reads").touch()
    (reads_alone := bench.new_folder() / "reads").touch()
    os.utime(reads_alone, (0, 0))

    for settings, kept in ((Undo(), [0, 2, 3]), (Undo(max_mb=1), [0, 2]), (Undo(max_mb=0), [0])):
        prune(bench.folder, settings)
        assert [days for days, session in sessions.items() if (session / "undo").exists()] == kept
        assert [days for days, session in sessions.items() if (session / "reads").exists()] == kept
    assert not reads_alone.exists()
    with pytest.raises(PtcError, match="pruned"):
        bench.undo(sessions[40])
