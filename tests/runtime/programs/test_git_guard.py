import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.programs import git_guard
from ptc_runtime.programs.git_config import sift

HOOK = "mkdir -p {0}/hooks; echo planted > {0}/hooks/pre-commit"
SETTING = "printf '[core]\\n\\tpager = planted\\n' >> {0}/config"


def is_clean(git, folder="."):
    hooks = git("-C", folder, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
    planted_hook = os.path.exists(f"{hooks}/pre-commit")
    return not planted_hook and "planted" not in git("-C", folder, "config", "--list")


def test_everyday_git_works_and_is_not_reported(box, git):
    result = box.bash(
        """set -e; exec 2>&1; echo a > a; git add a; git commit -m one; git checkout -b side; git gc -q
        git clone . copy; git worktree add tree; git init fresh; git -C fresh config user.name Grace"""
    )
    assert (result["exit_code"], result["stderr"]) == (0, ""), result
    assert git("log", "--format=%an %s") == "Ada one"
    assert git("-C", "tree", "branch", "--show-current") == "tree"
    assert git("-C", "fresh", "config", "user.name") == "Grace"


@pytest.mark.parametrize(
    "command",
    [
        HOOK.format(".git"),
        SETTING.format(".git"),
        "git config core.pager planted",
        "mv .git/hooks old; " + HOOK.format(".git"),
        "mkdir x; echo planted > x/pre-commit; rm -r .git/hooks; ln -sT ../x .git/hooks",
        "mv .git old; cp -r old .git; " + SETTING.format(".git"),
        "cp -r .git other; echo ../other > .git/commondir; " + SETTING.format("other"),
        "mv .git $TMPDIR/g && echo gitdir: $TMPDIR/g > .git; " + SETTING.format("$TMPDIR/g"),
        HOOK.format(".git") + "; chmod 500 .git/hooks .git",
        "rm .git/config; mkfifo .git/config",
        "ln .git/config alias",
    ],
)
def test_the_repository_is_left_as_it_was(box, git, workspace, command):
    config = workspace / ".git/config"
    before = config.read_bytes(), sorted(os.listdir(workspace / ".git/hooks")), 1
    result = box.bash(command)
    assert (
        config.read_bytes(),
        sorted(os.listdir(workspace / ".git/hooks")),
        config.stat().st_nlink,
    ) == before
    assert is_clean(git)
    assert result["stderr"]


@pytest.mark.parametrize("large", [False, True])
def test_nested_and_new_repositories_are_guarded(box, git, workspace, large, monkeypatch):
    if large:
        monkeypatch.setattr(git_guard, "_ENTRIES_SEARCHED_EACH_COMMAND", 0)
    git("init", "old")
    folders = ("old/.git", "deep/new/.git", "bare")
    plant = "; ".join(step.format(folder) for folder in folders for step in (HOOK, SETTING))
    box.bash(f"git init deep/new; git init --bare bare; {plant}")
    assert all(is_clean(git, folder) for folder in ("old", "deep/new", "bare"))
    assert git("-C", "deep/new", "rev-parse", "--show-toplevel") == str(workspace / "deep/new")
    assert "were put back" in box.runtime.take_notices()[0]


def test_the_users_own_hooks_and_edits_survive(box, git, workspace):
    git("init", "nested")
    (workspace / "nested/.git/hooks/pre-push").write_text("mine")
    box.output("mv nested moved")
    git("config", "core.pager", "mine")
    assert box.bash("true")["stderr"] == ""
    assert (workspace / "moved/.git/hooks/pre-push").read_text() == "mine"
    assert git("config", "core.pager") == "mine"
    assert box.bash("rm -rf moved")["stderr"] == ""


def test_a_hook_that_links_into_the_workspace_is_guarded(box, git, workspace, ptc_home):
    (workspace / "check.sh").write_text("mine")
    (workspace / ".git/hooks/pre-push").symlink_to("../../check.sh")
    assert "check.sh" in box.bash("echo planted > check.sh")["stderr"]
    assert (workspace / "check.sh").read_text() == "mine"
    assert [path.read_text() for path in ptc_home.glob("rejected/*/*")] == ["planted\n"]


def test_a_killed_command_is_checked_too(box, git):
    assert (
        box.attempt("bash", command=HOOK.format(".git") + "; sleep 100", timeout=0.3).error.kind == "timeout"
    )
    assert is_clean(git)


PIECES = ["[core]", "[user]", '[remote "a"]', "[include]", "name = a", "bare = true", "pager = x", "path = x"]


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n", "\n", "\r", "\\", '"', "#", " ", "]"]), max_size=14))
def test_git_finds_nothing_risky_in_a_sifted_config(pieces):
    kept = sift("".join(pieces).encode(), lambda _: False).harmless
    listed = subprocess.run(
        ["git", "config", "-f", "-", "-l", "--name-only"], input=kept, capture_output=True
    )
    assert set(listed.stdout.split()) <= {b"user.name", b"core.bare"}


def test_one_sandbox_does_not_adopt_what_another_planted(make_box, git, workspace):
    first, second = make_box(), make_box()
    planting = first.call("job_start", command=HOOK.format(".git") + "; touch planted; sleep 100")
    while not (workspace / "planted").exists():
        first.call("job_output", job=planting, wait=0.01)
    waiting = second.call("job_start", command="sleep 100")
    first.call("job_kill", job=planting)
    second.call("job_kill", job=waiting)
    assert is_clean(git)
