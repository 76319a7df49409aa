"""Two Ray nodes on loopback."""

import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from ptc_runtime.models.scripted import ScriptedModel
from ptc_runtime.models.server import ScriptedServer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="the ray extra is not installed"),
]

KEY = "sk-must-stay-on-its-node"
SCRIPT = """
import time
text = open(item).read()
open(item, "w").write(text + "!")
with open("ledger.log", "a") as ledger:
    ledger.write(item + "\\n")
time.sleep(0.3)
print(item)
{"length": len(text), "is_even": 1 / (len(text) % 25) and len(text) % 2 == 0}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += map(int, listing.read_text().split())
    return [pid, *(each for child in found for each in descendants(child))]


def kill_node(node):
    if node.poll() is None:
        for pid in descendants(node.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        node.wait()


class Cluster:
    def __init__(self, folder):
        self.folder, self.port, self.nodes = folder, free_port(), []
        self.address = f"127.0.0.1:{self.port}"

    def add_node(self):
        role = "worker" if self.nodes else "head"
        command = [sys.executable, Path(__file__).with_name("ray_node.py"), role, str(self.port), self.folder]
        log = self.folder / f"node{len(self.nodes)}.out"
        with log.open("w") as file:
            self.nodes.append(subprocess.Popen(command, stdout=file, stderr=file, cwd=self.folder))
        while "ready" not in log.read_text().splitlines():
            assert self.nodes[-1].poll() is None, log.read_text()
            time.sleep(0.2)


@pytest.fixture
def cluster(monkeypatch):
    # Without this, Ray finds its own address by a route to 8.8.8.8, and listens on that.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(32).hex())
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with tempfile.TemporaryDirectory(prefix="ray") as folder:  # Short, since it holds sockets.
        monkeypatch.setenv("RAY_TMPDIR", folder)
        cluster = Cluster(Path(folder))
        try:
            cluster.add_node()
            cluster.add_node()
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                kill_node(node)


def start(workspace, *words):
    command = [Path(sys.executable).with_name("ptc"), *words]
    return subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def ledger(workspace):
    path = workspace / "ledger.log"
    return sorted(path.read_text().split()) if path.exists() else []


def tree(workspace):
    files = {path.name: path.read_bytes() for path in workspace.iterdir() if path.name != "ledger.log"}
    return files, ledger(workspace)


def filled(workspace, count=80):
    workspace.mkdir()
    for number in range(count):
        (workspace / f"{number:02}.txt").write_text("x" * number)
    (workspace / "msgspec.py").write_text("raise SystemExit('a node imported from the workspace')")
    return workspace


def wait_for_ledger(workspace, process, lines):
    while len(ledger(workspace)) < lines:
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    time.sleep(0.1)


def test_the_same_results_as_locally_though_a_node_is_killed(cluster, tmp_path):
    (script := tmp_path / "job.py").write_text(SCRIPT)
    words = ["batch", "--script", script, "--glob", "*.txt"]
    here, there = filled(tmp_path / "here"), filled(tmp_path / "there")
    before = tree(there)
    expected, _ = start(here, *words, "--workers", "8").communicate()
    assert [json.loads(line)["ok"] for line in expected.splitlines()] == [n % 25 > 0 for n in range(80)]

    batch = start(there, *words, "--ray", cluster.address)
    wait_for_ledger(there, batch, 30)
    commands = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in descendants(cluster.nodes[1].pid)]
    assert any(command.startswith(b"ray::_on_node") for command in commands)
    kill_node(cluster.nodes[1])
    results, messages = batch.communicate()
    assert results == expected, messages
    assert tree(there) == tree(here) and ledger(there) == sorted(p.name for p in there.glob("*.txt"))
    assert start(there, "undo").wait() == 0
    assert tree(there) == before


def test_a_batch_moves_between_this_machine_and_the_cluster(cluster, tmp_path):
    (script := tmp_path / "job.py").write_text(SCRIPT.replace("% 25", "+ 1"))
    words, workspace = ["batch", "--script", script, "--glob", "*.txt"], filled(tmp_path / "files", 40)
    before = tree(workspace)
    for lines, where, ending in [(6, [], signal.SIGKILL), (20, ["--ray", cluster.address], signal.SIGINT)]:
        batch = start(workspace, *words, *where)
        wait_for_ledger(workspace, batch, lines)
        batch.send_signal(ending)
        batch.communicate(timeout=20)
    results, messages = start(workspace, *words).communicate()
    assert [json.loads(line)["value"]["length"] for line in results.splitlines()] == [*range(40)], messages
    assert ledger(workspace) == sorted(path.name for path in workspace.glob("*.txt"))
    assert start(workspace, "undo").wait() == 0
    assert tree(workspace) == before


def test_tasks_run_on_nodes_and_the_key_is_written_nowhere(cluster, tmp_path, ptc_home):
    workspace = filled(tmp_path / "files", 6)
    with ScriptedServer(ScriptedModel(lambda messages, tools: f"the key is {KEY}")) as server:
        words = ["batch", "--task", "Read {path}", "--glob", "*.txt", "--ray", cluster.address]
        results, messages = start(workspace, *words, "--model=m", "--base-url", server.base_url).communicate()
    assert [json.loads(line)["ok"] for line in results.splitlines()] == [True] * 6, messages
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    written = [path for top in (cluster.folder, ptc_home) for path in top.rglob("*") if path.is_file()]
    assert [path for path in written if KEY.encode() in path.read_bytes()] == []
    assert KEY not in results + messages


def test_a_comparison_runs_on_nodes(cluster, workspace):
    words = ["compare", "--only", "logs,parcels", "--presets", "standard,ptc", "--repeats", "1", "--json"]
    report, messages = start(workspace, *words, "--ray", cluster.address).communicate()
    assert [trial["status"] for trial in json.loads(report)["trials"]] == ["passed"] * 4, messages
