import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap

import pytest

from ptc_sandbox.confine import landlock

pytestmark = pytest.mark.skipif(not landlock.version(), reason="this kernel has no Landlock")

PRELUDE = """
import json, mmap, os, resource, signal, socket, sys, threading
from ptc_sandbox.confine.worker import confine_worker

def refused(action):
    try:
        action()
    except PermissionError:
        return True
    return False
"""


def run(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code), *map(str, arguments)],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_worker_reaches_nothing_but_what_it_may_read(tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/module").write_text("text")
    (tmp_path / "secret").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        allowed = run(
            """
            os.chdir(sys.argv[1])
            unconnected = socket.socket()
            confine_worker(["library"], required=True)
            attempts = {
                "read library": lambda: open("library/module").read(),
                "read": lambda: open("secret"),
                "list": lambda: os.listdir("."),
                "write": lambda: open("library/module", "a"),
                "create": lambda: open("new", "w"),
                "truncate": lambda: os.truncate("secret", 0),
                "unlink": lambda: os.unlink("secret"),
                "chmod": lambda: os.chmod("secret", 0o777),
                "fchmod": lambda: os.fchmod(os.open("library/module", os.O_RDONLY), 0o777),
                "utime": lambda: os.utime("secret", (0, 0)),
                "xattr": lambda: os.setxattr("secret", "user.x", b"1"),
                "environ": lambda: open(f"/proc/{os.getppid()}/environ"),
                "socket": socket.socket,
                "datagrams": lambda: socket.socketpair(type=socket.SOCK_DGRAM),
                "connect": lambda: unconnected.connect(("127.0.0.1", int(sys.argv[2]))),
                "exec": lambda: os.execv("/bin/true", ["true"]),
                "setsid": os.setsid,
                "setpgid": lambda: os.setpgid(0, 0),
                "limits of others": lambda: resource.prlimit(os.getppid(), resource.RLIMIT_CORE),
            }
            print(json.dumps([name for name, action in attempts.items() if not refused(action)]))
            """,
            tmp_path,
            listener.getsockname()[1],
        )
    assert allowed == ["read library"]


def test_a_worker_still_forks_threads_and_passes_descriptors():
    outcome = run(
        """
        import array
        walls = confine_worker()
        near, far = socket.socketpair()
        if (child := os.fork()) == 0:
            reading, writing = os.pipe()
            thread = threading.Thread(target=os.write, args=(writing, b"hello"))
            thread.start()
            socket.send_fds(far, [b"x"], [reading])
            signal.pause()
        text = os.read(socket.recv_fds(near, 1, 1)[1][0], 5).decode()
        mmap.mmap(-1, 4096).close()
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps([text, status, "signals" in walls, refused(lambda: os.kill(os.getppid(), 0))]))
        """
    )
    scoped = landlock.version() >= landlock.SCOPES_VERSION
    assert outcome == ["hello", -9, scoped, scoped]


def test_only_the_named_program_can_be_started():
    code = """
        confine_worker(["/usr", "/lib", "/etc/ld.so.cache"], executable=[sys.argv[1]])
        os.execv(sys.argv[1], ["echo", json.dumps(refused(lambda: os.execv("/bin/sh", ["sh", "-c", ":"])))])
    """
    assert run(code, os.path.realpath(shutil.which("echo"))) is True


def test_a_missing_wall_is_an_error_only_when_required():
    code = """
        from ptc_sandbox.confine import seccomp
        from ptc_sandbox.errors import PtcError
        seccomp.install(seccomp.assemble({"landlock_create_ruleset": seccomp.ABSENT}, seccomp.ALLOW))
        try:
            confine_worker(required=True)
        except PtcError as error:
            print(json.dumps([str(error), confine_worker()]))
    """
    message, walls = run(code)
    assert "Landlock" in message
    assert walls == ["capabilities", "syscalls"]
