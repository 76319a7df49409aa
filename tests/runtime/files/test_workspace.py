import errno
import itertools
import os
import stat
import threading
from contextlib import closing, suppress

import pytest

from ptc_runtime.errors import PtcError
from ptc_runtime.files.workspace import Workspace


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "workspace-not"
    folder.mkdir()
    (folder / "secret").write_text("secret")
    return folder


@pytest.fixture
def files(workspace):
    (workspace / "a").write_text("inside")
    with closing(Workspace(workspace)) as files:
        yield files


OPERATIONS = {
    "read_bytes": lambda w, p: w.read_bytes(p),
    "stat": lambda w, p: w.stat(p),
    "scandir": lambda w, p: w.scandir(p),
    "write_bytes": lambda w, p: w.write_bytes(p, b"x", parents=True),
    "write_at": lambda w, p: w.write_at(p, None, b"x"),
    "create": lambda w, p: w.create(p),
    "truncate": lambda w, p: w.truncate(p, 0),
    "mkdir": lambda w, p: w.mkdir(p),
    "rmdir": lambda w, p: w.rmdir(p),
    "unlink": lambda w, p: w.unlink(p),
    "rename from": lambda w, p: w.rename(p, "moved"),
    "rename to": lambda w, p: w.rename("a", p),
    "link from": lambda w, p: w.link(p, "linked"),
    "link to": lambda w, p: w.link("a", p),
    "symlink": lambda w, p: w.symlink("a", p),
    "chmod": lambda w, p: w.chmod(p, 0o777),
    "utime": lambda w, p: w.utime(p, 0, 0),
}
READS = {"read_bytes", "stat", "scandir"}


@pytest.mark.parametrize("name", OPERATIONS)
def test_nothing_reaches_outside_or_tells_what_is_there(files, workspace, outside, name):
    (workspace / "out").symlink_to(outside)
    before = (outside / "secret").stat()
    for folder in (outside, "../workspace-not", "out", f"{workspace}/../workspace-not"):
        for leaf in ("secret", "missing", "missing/deeper", "secret/deeper"):
            with pytest.raises(PermissionError):
                OPERATIONS[name](files, f"{folder}/{leaf}")
    assert os.listdir(outside) == ["secret"]
    assert (outside / "secret").stat().st_ctime_ns == before.st_ctime_ns


def test_a_folder_swapped_for_a_symlink_meanwhile_leads_nowhere(files, workspace, outside):
    (workspace / "folder").mkdir()
    (workspace / "folder/secret").write_text("plain")
    (workspace / "link").symlink_to(outside)
    stop = threading.Event()

    def swap():
        while not stop.is_set():
            for name in ("folder", "link"):
                os.rename(workspace / name, workspace / "here")
                os.rename(workspace / "here", workspace / name)

    (swapper := threading.Thread(target=swap)).start()
    try:
        for _ in range(1500):
            with suppress(OSError):
                assert files.read_bytes("here/secret") == b"plain"
            with suppress(OSError):
                files.write_bytes("here/secret", b"plain")
    finally:
        stop.set()
        swapper.join()
    assert (os.listdir(outside), (outside / "secret").read_text()) == (["secret"], "secret")


def test_symlinks_that_stay_inside_work(workspace, tmp_path):
    (alias := tmp_path / "alias").symlink_to(workspace)
    (workspace / "absolute").symlink_to(alias / "a")
    files = Workspace(alias)
    files.write_bytes("absolute", b"through")
    assert files.read_bytes(f"{alias}/absolute") == (workspace / "a").read_bytes() == b"through"
    assert (workspace / "absolute").is_symlink()


@pytest.mark.parametrize("name", ["write_bytes", "write_at", "truncate", "chmod", "utime"])
def test_a_hard_link_is_no_way_out(files, workspace, outside, name):
    os.link(outside / "secret", workspace / "linked")
    before = (outside / "secret").stat()
    OPERATIONS[name](files, "linked")
    after = (outside / "secret").stat()
    assert (outside / "secret").read_text() == "secret"
    assert (after.st_mode, after.st_mtime_ns) == (before.st_mode, before.st_mtime_ns)
    assert not (workspace / "linked").samefile(outside / "secret")


@pytest.mark.parametrize("name", ["read_bytes", "scandir", "write_bytes", "write_at", "truncate"])
def test_a_fifo_is_refused_at_once(files, workspace, name):
    os.mkfifo(workspace / "pipe")
    with pytest.raises(OSError, match="pipe"):
        OPERATIONS[name](files, "pipe")


@pytest.mark.parametrize("name", sorted(OPERATIONS.keys() - READS))
def test_gits_hooks_and_config_are_read_only(files, workspace, name):
    for folder in (".git/hooks", "nested/.git", ".git/modules/m"):
        (workspace / folder).mkdir(parents=True)
    (workspace / "alias").symlink_to(".git")
    for path in (".git/hooks/pre-commit", ".git/config", "alias/config", "nested/.git/config"):
        with pytest.raises(PermissionError, match="git"):
            OPERATIONS[name](files, path)
    with pytest.raises(PermissionError, match="git"):
        OPERATIONS[name](files, ".git/modules/m/config")
    files.write_bytes(".git/refs/heads/config", b"a branch", parents=True)
    files.write_bytes(".gitignore", b"")


def test_a_repository_cannot_be_moved_away_or_into_place(files, workspace):
    (workspace / ".git").mkdir()
    (workspace / "sub").mkdir()
    files.write_bytes("made/hooks/pre-commit", b"", parents=True)
    files.write_bytes(f"{files.temp}/repo/.git/config", b"", parents=True)
    for source, target in ((".git", "old"), ("made", "sub/.git"), (f"{files.temp}/repo", "repo")):
        with pytest.raises(PermissionError, match="git"):
            files.rename(source, target)
    with pytest.raises(PermissionError, match="git"):
        files.write_bytes("sub/.git", b"gitdir: ../made")


def test_hooks_that_are_symlinked_elsewhere_are_read_only_too(files, workspace):
    (workspace / ".git").mkdir()
    (workspace / "hooks").mkdir()
    (workspace / ".git/hooks").symlink_to("../hooks")
    with pytest.raises(PermissionError, match="git"):
        files.write_bytes("hooks/pre-commit", b"")


def test_a_write_keeps_the_mode_and_leaves_no_other_file(files, workspace):
    (workspace / "a").chmod(0o751)
    files.write_bytes("a", b"new")
    assert stat.S_IMODE((workspace / "a").stat().st_mode) == 0o751
    assert os.listdir(workspace) == ["a"]


def test_modes(files, outside, ptc_home):
    files.read_only = True
    with pytest.raises(PermissionError, match="read-only"):
        files.write_bytes("a", b"")
    files.write_bytes(f"{files.temp}/t", b"temp")

    files.read_only, files.full_access = False, True
    files.write_bytes(f"{outside}/new", b"anywhere")
    assert (outside / "new").read_text() == "anywhere"
    with pytest.raises(PermissionError, match="ptc's own"):
        files.write_bytes(f"{ptc_home}/settings.yml", b"")
    with pytest.raises(OSError, match="in use by ptc"):
        files.rename(str(ptc_home.parent), f"{outside}/moved")


def test_a_folder_allowed_for_reading_stays_unwritable(files, ptc_home):
    (ptc_home / "skill.md").write_text("text")
    files.allow_reading(ptc_home)
    assert files.read_bytes(f"{ptc_home}/skill.md") == b"text"
    with pytest.raises(PermissionError):
        files.write_bytes(f"{ptc_home}/skill.md", b"")


def test_without_a_root_there_is_only_the_temp_folder(outside):
    files = Workspace(None)
    files.write_bytes("note", b"text")
    assert files.read_bytes(f"{(temp := files.temp)}/note") == b"text"
    with pytest.raises(PermissionError):
        files.read_bytes(f"{outside}/secret")
    files.close()
    assert not os.path.exists(temp)


def test_bad_workspaces_are_refused(tmp_path, ptc_home, outside):
    (ptc_home / "sessions").mkdir()
    for root, problem in (
        (tmp_path / "missing", "does not exist"),
        (outside / "secret", "not a folder"),
        (ptc_home.parent, "contains ptc's own"),
        ("/", "contains ptc's own"),
        (ptc_home / "sessions", "lies in ptc's own"),
    ):
        with pytest.raises(PtcError, match=problem):
            Workspace(root)


@pytest.mark.parametrize(
    ("path", "code"),
    [("", errno.ENOENT), ("a/", errno.ENOTDIR), ("loop", errno.ELOOP), ("x" * 5000, errno.ENAMETOOLONG),
     ("a\0", errno.EINVAL), ("\ud800", errno.EINVAL), (".", errno.EISDIR), ("no/../a", errno.ENOENT)],
    ids=range(8),
)  # fmt: skip
def test_bad_paths_raise_an_oserror_that_names_them(files, workspace, path, code):
    (workspace / "loop").symlink_to("loop")
    with pytest.raises(OSError) as caught:
        files.read_bytes(path)
    assert (caught.value.errno, caught.value.filename) == (code, path)


def test_limits(files, workspace):
    with pytest.raises(OSError, match="too large"):
        files.truncate("a", 1 << 40)
    with pytest.raises(PermissionError, match="setuid"):
        files.chmod("a", 0o4755)
    os.truncate(workspace / "a", 1 << 31)
    with pytest.raises(OSError, match="too large"):
        files.read_bytes("a")
    assert files.read_bytes("a", 2, 4) == b"side"


def test_listeners_hear_the_resolved_path(files, workspace):
    (workspace / "link").symlink_to("a")
    files.on_touch.append((heard := []).append)
    files.read_bytes("link")
    files.write_bytes("b", b"")
    assert heard == [f"{workspace}/a", f"{workspace}/b"]


@pytest.mark.parametrize("order", list(itertools.permutations(["HEAD", "objects/x", "refs/x", "config"])))
def test_a_bare_repository_with_a_config_cannot_be_laid_out(tmp_path, order):
    (root := tmp_path / "root").mkdir()
    files = Workspace(root)
    for name in order[:-1]:
        files.write_bytes(f"bare/{name}", b"", parents=True)
    with pytest.raises(PermissionError, match="git"):
        files.write_bytes(f"bare/{order[-1]}", b"", parents=True)
    for name in order:
        files.write_bytes(f"{files.temp}/bare/{name}", b"", parents=True)
    with pytest.raises(PermissionError, match="git"):
        files.rename(f"{files.temp}/bare", "moved")
    files.close()
