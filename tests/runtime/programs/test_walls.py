import os
import select
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ptc_runtime.programs import access
from ptc_sandbox.confine import landlock, system


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret"
    path.write_text("swordfish")
    return path


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def was_reached(server):
    return bool(select.select([server], [], [], 0)[0])


def connect_command(server):
    return f"echo hello > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"


def python(code):
    return shlex.join([sys.executable, "-ISc", code])


def test_neither_a_script_nor_bash_gets_out(make_box, secret, listener, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-swordfish")
    new = secret.with_name("new")
    commands = [f"cat {secret}", f"echo x > {new}", "printenv OPENAI_API_KEY", connect_command(listener)]
    result = make_box().run(
        f"""
import os, subprocess
def connect():
    import socket
    socket.create_connection({listener.getsockname()})
escaped = []
for attempt in (
    lambda: open({str(secret)!r}).read(),
    lambda: open({str(new)!r}, "w").close(),
    lambda: os.environ["OPENAI_API_KEY"],
    connect,
):
    try:
        escaped.append(attempt())
    except (OSError, KeyError, ImportError):
        pass
for command in {commands!r}:
    if (await tools.bash(command))["exit_code"] == 0:
        escaped.append(command)
escaped
"""
    )
    assert (result.error, result.value) == (None, [])
    assert not new.exists()
    assert not was_reached(listener)


def test_files_outside_stay_as_they_are(make_box, secret, ptc_home):
    shown = secret.with_name("shown")
    shown.mkdir()
    (shown / "file").write_text("text")
    box = make_box({"readable": (str(shown),)})
    paths = (secret, shown, shown / "file", ptc_home)
    before = [path.stat().st_ctime_ns for path in paths]
    assert box.output(f"cat {shown}/file; ln -s {shown}/file link; ln -s {secret} hidden") == "text"
    for command in (
        "cat hidden",
        "cat ../secret",
        f"ln {secret} hard",
        f"ln {shown}/file hard",
        f"mv {secret} .",
        f"rm {shown}/file",
        "echo x >> link",
        "chmod 777 link",
        f"chmod 777 {secret}",
        f"cd {shown}; chmod 700 .",
        "chmod 777 /dev/fd/5 5< link",
        "touch -d @5 link",
        f"chown {os.getuid()} link",
        python("import os; os.fchmod(os.open('link', os.O_RDONLY), 0o777)"),
        python("import os; os.truncate('link', 0)"),
        python("import os; os.setxattr('link', 'user.a', b'b')"),
        f"touch {ptc_home}/settings.yml",
    ):
        assert box.fails(command), command
    assert [path.stat().st_ctime_ns for path in paths] == before


def test_other_processes_are_out_of_reach(box):
    with subprocess.Popen(["sleep", "100"], env={"KEY": "swordfish"}) as other:
        try:
            for command in ("cat /proc/{}/environ", "ls /proc/{}/cwd/", "kill {}", "renice 5 -p {}"):
                assert box.fails(command.format(other.pid)), command
            assert other.poll() is None
        finally:
            other.kill()


@pytest.mark.parametrize("network", [False, True])
def test_only_unix_sockets_in_the_temp_folder_can_be_reached(make_box, workspace, monkeypatch, network):
    box = make_box({"network": network})
    monkeypatch.chdir(workspace)
    abstract = f"\0{os.urandom(8).hex()}"
    for address, kind in (
        ("stream", socket.SOCK_STREAM),
        (abstract, socket.SOCK_STREAM),
        ("d", socket.SOCK_DGRAM),
    ):
        with socket.socket(socket.AF_UNIX, kind) as server:
            server.bind(address)
            if kind == socket.SOCK_STREAM:
                server.listen()
                assert box.fails(python(f"import _socket; _socket.socket(1).connect({address!r})"))
            else:
                assert box.fails(python("import _socket; _socket.socketpair(1, 2)[0].sendto(b'x', 'd')"))
            assert not was_reached(server)
    own = "from _socket import socket; s = socket(1); s.bind('s'); s.listen(); socket(1).connect('s')"
    box.output(f"cd $TMPDIR; {python(own)}")


def test_the_network_and_variables_can_be_granted(make_box, listener, monkeypatch):
    monkeypatch.setenv("MYAPP_LEVEL", "3")
    monkeypatch.setenv("OTHER", "4")
    box = make_box({"network": True, "env": ("MYAPP_*",)})
    assert box.output(f"{connect_command(listener)}; echo $MYAPP_LEVEL$OTHER") == "3\n"
    assert was_reached(listener)


def test_secrets_in_a_system_folder_are_hidden(make_box, tmp_path, monkeypatch):
    etc = tmp_path / "etc"
    (etc / "keys").mkdir(parents=True, mode=0o700)
    for name, mode in (("public", 0o644), ("private", 0o600), ("keys/key", 0o644)):
        (etc / name).write_text(name)
        (etc / name).chmod(mode)
    hidden = system.secrets(str(etc))
    monkeypatch.setattr(access.system, "FOLDERS", (*system.FOLDERS, str(etc)))
    monkeypatch.setattr(access.system, "secrets", lambda: hidden)
    assert make_box().bash(f"cd {etc}; cat public private keys/key")["stdout"] == "public"


def test_toolchains_in_home_work_without_their_credentials(make_box, workspace, secret, monkeypatch):
    home = Path.home()
    files = {
        ".cargo/bin/build": f"#!/bin/sh\ncat $RUSTUP_HOME/toolchains/version {home}/.cargo/lib/part",
        ".cargo/lib/part": "b",
        ".rustup/toolchains/version": "a",
        ".local/pipx/venvs/t/bin/tool": "#!/bin/sh\nprintf c",
        ".cargo/credentials.toml": "swordfish",
        ".local/share/keyring": "swordfish",
        ".ssh/key": "swordfish",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    (home / ".local/bin").mkdir()
    (home / ".local/bin/tool").symlink_to(home / ".local/pipx/venvs/t/bin/tool")
    (workspace / "planted").symlink_to(home / ".ssh")
    path = [home / ".cargo/bin", home / ".local/bin", home, workspace / "planted", "/usr/bin", "/bin"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, path)))
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    private = " ".join(str(home / name) for name, text in files.items() if text == "swordfish")
    assert make_box().bash(f"build; tool; cat {private}")["stdout"] == "abc"


def test_read_only_mode_takes_effect_at_once(box, workspace):
    box.output("echo a > file")
    box.runtime.mode = "read-only"
    assert box.output("cat file; touch $TMPDIR/x") == "a\n"
    for command in ("echo b > file", "rm file", "chmod 600 file", "touch file", "mkdir new"):
        assert box.fails(command), command


def test_full_access_spares_ptcs_own_folders(make_box, secret, listener, ptc_home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-swordfish")
    box = make_box(mode="full-access")
    assert (
        box.output(f"cat {secret}; echo x > {secret}; chmod 600 {secret}; echo $OPENAI_API_KEY")
        == "swordfish\n"
    )
    box.output(connect_command(listener))
    for command in ("touch {}/settings.yml", "chmod 777 {}", "mv {0} {0}.old"):
        assert box.fails(command.format(ptc_home)), command


@pytest.mark.parametrize(
    ("command", "complete"),
    [
        (
            "grep x file; git status; mkdir -p .git; touch $TMPDIR/x; rm $TMPDIR/x > /dev/null",
            True,
        ),
        ("echo x 2>/dev/null > new; true", False),
        ("cd $TMPDIR; mv $OLDPWD/file . 2>/dev/null; true", False),
        ("chmod +x file 2>/dev/null; true", False),
    ],
)
def test_a_preview_is_incomplete_only_if_a_command_tried_to_write(
    make_box, workspace, git, command, complete
):
    (workspace / "file").write_text("a")
    box = make_box(dry_run=True)
    box.output(command)
    assert bool(box.runtime.workspace.preview.incomplete) != complete
    assert sorted(os.listdir(workspace)) == [".git", "file"]


@pytest.mark.parametrize("confinement", ["landlock"], indirect=True)
def test_the_filters_for_old_kernels(box, monkeypatch):
    """Only the filters are the old ones here: the supervisor judges signals, and truncate is refused."""
    monkeypatch.setattr(landlock, "version", lambda: 1)
    assert (
        box.output("sleep 100 & kill $!; wait $!; echo $?; timeout 0.05 sleep 100; echo $?") == "143\n124\n"
    )
    assert box.fails("echo a > a;" + python("import os; os.open('a', os.O_RDONLY | os.O_TRUNC)"))
    assert box.output("cat a; : > a; cat a") == "a\n"


@pytest.mark.parametrize("confinement", ["bubblewrap"], indirect=True)
def test_root_gets_read_only_device_files(box):
    if os.geteuid() != 0:
        pytest.skip("only root owns them")
    assert box.output("awk '$5 == \"/dev/null\" {print $6}' /proc/self/mountinfo").startswith("ro,")


def test_each_sandbox_has_its_own_temp_folder(make_box):
    file = make_box().output("mktemp").strip()
    assert file.startswith(os.path.realpath(tempfile.gettempdir()))
    assert make_box().fails(f"cat {file}")
