import ptc
from ptc_runtime.programs.program import Output
from ptc_runtime.tools import jobs


def test_a_job_runs_across_calls_and_gives_only_new_output(box, workspace):
    job = box.call("job_start", command="echo one; until [ -e go ]; do sleep 0.01; done; echo two; exit 4")
    while not (first := box.call("job_output", job=job, wait=0.02))["stdout"]:
        pass
    assert first == {"exit_code": None, "stdout": "one\n", "stderr": ""}
    (workspace / "go").touch()
    assert box.call("job_output", job=job, wait=30) == {"exit_code": 4, "stdout": "two\n", "stderr": ""}
    assert box.attempt("job_output", job=0).error.kind == "not_found"


def test_a_job_ends_when_killed_or_when_the_session_does(box, daemon):
    for end in (lambda job: box.call("job_kill", job=job), lambda _: box.close()):
        job = box.call("job_start", command=f"{daemon.command}; sleep 100")
        daemon.wait_until(alive=True)
        end(job)
        assert not daemon.is_alive()


def test_a_job_keeps_the_end_of_long_output(box, monkeypatch):
    monkeypatch.setattr(jobs, "KEPT_BYTES", 4)
    job = box.call("job_start", command="printf 0123456789")
    assert box.call("job_output", job=job, wait=30)["stdout"] == "[6 earlier bytes were dropped]\n6789"


def test_a_character_is_not_split_between_two_looks():
    output = Output(100)
    output.add("aé".encode()[:-1])
    assert output.take(whole_characters=True) == (b"a", 0)
    output.add("é".encode()[-1:])
    assert output.take(whole_characters=True) == ("é".encode(), 0)


def test_the_shell_keeps_its_state(box, workspace):
    def shell(command):
        return tuple(box.call("shell", command=command).values())

    assert shell("mkdir sub; cd sub; X='it'\\''s'; f() { printf $X; }; cat") == (0, "", "")
    assert shell("pwd >&2; f; false") == (1, "it's", f"{workspace}/sub\n")
    assert shell("echo 'unclosed")[0] == 2
    assert shell(f"cat <<EOF | wc -c\n{'x' * 100_000}\nEOF") == (0, "100001\n", "")
    assert shell("exec > log; f") == (0, "", "")
    assert (workspace / "sub/log").read_text() == "it's"
    code, _, note = shell("exit 7")
    assert (code, "new shell" in note) == (7, True)
    assert shell("echo $PWD$X") == (0, f"{workspace}\n", "")


def test_the_shell_starts_afresh_after_a_timeout_or_too_much_output(make_box, daemon):
    box = make_box(limits=ptc.Limits(output_mb=1))
    box.call("shell", command=daemon.command)
    daemon.wait_until(alive=True)
    error = box.attempt("shell", command="sleep 100", timeout=0.1).error
    assert (error.kind, "new shell" in error.message, daemon.is_alive()) == ("timeout", True, False)
    assert box.attempt("shell", command="yes").error.kind == "limit"
    assert box.call("shell", command="echo a")["stdout"] == "a\n"


def test_the_shell_follows_the_mode_and_guards_git(box, git, workspace):
    assert box.call("shell", command="echo x > .git/hooks/pre-commit")["stderr"]
    assert not (workspace / ".git/hooks/pre-commit").exists()
    box.runtime.mode = "read-only"
    result = box.call("shell", command="touch a")
    assert result["exit_code"] == 1
    assert "mode changed" in result["stderr"]
