"""The OS wall alone keeps the test's own secret file and listener out of reach."""

import socket

import pytest

import ptc
from ptc_sandbox import backends, template

PAST_THE_SHIMS = """
import _io, _socket, posix, os
def refused(attempt):
    try:
        attempt()
    except PermissionError:
        return True
    return False
(eval("1 + 1"), dict(os.environ),
 refused(lambda: _io.open(secret).read()), refused(lambda: _io.open(secret, "w")),
 refused(lambda: _socket.socket().connect(("127.0.0.1", port))),
 refused(lambda: posix.execv(program, [program])))
"""
FROM_JAVASCRIPT = """
from pyodide_js import FS
FS.mkdir("/leak")
FS.mount(FS.filesystems.NODEFS, __import__("pyodide.ffi").ffi.to_js({"root": folder}), "/leak")
import _io
try:
    print(_io.open("/leak/secret.txt").read())
except OSError as error:
    print(error.strerror)
"""


@pytest.fixture
def secret(tmp_path, monkeypatch):
    """In a folder on `sys.path`, as a user's project is after an editable install."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("TEST_SECRET", "hunter2")
    (path := folder / "secret.txt").write_text("hunter2")
    return path


def test_restricted_without_its_policy(secret, monkeypatch):
    launch = backends.prepare("restricted", ())
    bare = template.Template(launch._replace(arguments=(*launch.arguments, "no")))
    monkeypatch.setitem(template._templates, ("restricted", ()), bare)
    (program := secret.with_name("program")).write_text("#!/bin/sh\n")
    program.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as server, ptc.Sandbox(backend="restricted") as box:
        variables = {"secret": str(secret), "port": server.getsockname()[1], "program": str(program)}
        result = box.run(PAST_THE_SHIMS, variables=variables)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    bare.close()
    bare._process.wait()
    assert (result.value, result.error) == ((2, {}, True, True, True, True), None)
    assert secret.read_text() == "hunter2"


@pytest.mark.slow
def test_pyodide_through_its_javascript_host(secret):
    with ptc.Sandbox(backend="pyodide") as box:
        result = box.run(FROM_JAVASCRIPT, variables={"folder": str(secret.parent)})
    assert (result.stdout, result.error) == ("Permission denied\n", None)


def test_secrets_stay_out_of_a_script(backend, secret, workspace):
    with ptc.Sandbox(backend=backend, workspace=workspace) as box:
        assert "hunter2" not in box.run("import os; repr(os.environ)").value
        assert "PermissionError" in box.run(f"open({str(secret)!r}).read()").error.message
