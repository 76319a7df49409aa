import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

import ptc
from ptc.testing import ScriptedModel, call
from ptc_runtime.config import load_settings
from ptc_runtime.models.wire import encode
from ptc_runtime.names import python_names

SDK_SERVER = str(Path(__file__).with_name("sdk_server.py"))
NPM_SERVERS = ("filesystem", "memory")


@pytest.fixture(scope="module")
def npm_programs():
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    folder = user_cache_path("ptc-tests", ensure_exists=True) / "npm"
    programs = {name: folder / "node_modules" / ".bin" / f"mcp-server-{name}" for name in NPM_SERVERS}
    with FileLock(f"{folder}.lock"):
        if not all(program.exists() for program in programs.values()):
            packages = [f"@modelcontextprotocol/server-{name}" for name in NPM_SERVERS]
            subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *packages], check=True)
    return programs


@pytest.fixture
def http_url(request):
    transport = getattr(request, "param", "streamable-http")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, SDK_SERVER, transport, str(port)]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}", process
        finally:
            process.kill()


@pytest.fixture
def real_definitions(shared_data):
    return {path.stem: json.loads(path.read_text()) for path in sorted((shared_data / "mcp").glob("*.json"))}


def least_value(schema):
    """A value that fits, with every property at the top."""
    if "enum" in schema:
        return schema["enum"][0]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return least_value(schema | choices[0] | {"anyOf": None, "oneOf": None})
    kind = schema.get("type", "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {name: least_value(value) for name, value in schema.get("properties", {}).items()}
        case "array":
            return [least_value(schema.get("items", {}))] * schema.get("minItems", 1)
        case "string":
            return "x" * max(schema.get("minLength", 1), 1)
        case "boolean":
            return True
    return schema.get("minimum", 1)


def test_a_script_joins_the_real_filesystem_and_memory_servers(npm_programs, tmp_path, workspace):
    (workspace / "hours.csv").write_text("name,hours\nann,3\nbo,4\ncy,5\n")
    servers = {
        "filesystem": {"command": str(npm_programs["filesystem"]), "args": [str(workspace)]},
        "memory": {"command": str(npm_programs["memory"]), "env": {"MEMORY_FILE_PATH": f"{tmp_path}/graph"}},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    (tmp_path / "join.py").write_text(f"""
import collections, csv
teams = {{"ann": "red", "bo": "blue", "cy": "red"}}
await tools.memory_create_entities([dict(name=n, entityType=t, observations=[]) for n, t in teams.items()])
team_of = {{e["name"]: e["entityType"] for e in (await tools.memory_read_graph())["entities"]}}
table = await tools.filesystem_read_text_file("{workspace}/hours.csv")
hours = collections.Counter()
for row in csv.DictReader(table["content"].splitlines()):
    hours[team_of[row["name"]]] += int(row["hours"])
print(dict(hours))
try:
    await tools.filesystem_read_text_file("{workspace}/absent")
except ToolError as error:
    print(error.tool)
""")
    command = [sys.executable, "-m", "ptc", "exec", "join.py", "--mcp-config", "mcp.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "{'red': 8, 'blue': 4}\nfilesystem_read_text_file\n", done.stderr
    assert "running on stdio" not in done.stderr


def test_streamable_http_with_headers_recursion_large_results_and_changes(
    mount, http_url, value_of, monkeypatch
):
    url, process = http_url
    monkeypatch.setenv("SDK_TOKEN", "secret")
    box = mount(sdk={"type": "http", "url": url, "headers": {"Authorization": "Bearer ${SDK_TOKEN}"}})
    assert "list[Node]" in box.prompt
    assert value_of(box, "await tools.sdk_header('authorization')") == {"result": "Bearer secret"}
    tree = {"label": "a", "children": [{"label": "b"}, {"label": "c"}]}
    assert value_of(box, "(await tools.sdk_mirror(tree))['children'][0]['label']", tree=tree) == "c"
    assert value_of(box, "len(await tools.sdk_repeat('x', 3_000_000))") == 3_000_000
    value_of(box, "await tools.sdk_grow()")
    while "sdk_grown" not in box.runtime.tools:  # The announcement comes on a stream of its own.
        time.sleep(0.02)
    assert value_of(box, "await tools.sdk_grown()") == "here"
    value_of(box, "await tools.sdk_sprout()")
    assert value_of(box, "await tools.sdk_sprouted()") == "here"
    with pytest.raises(ptc.PtcError, match="HTTP 404 Not Found"):
        mount(lost={"url": f"{url}/absent"}).run("1")
    process.kill()
    process.wait()
    assert "MCP server sdk" in box.run("await tools.sdk_grown()").error.message


def test_every_real_definition_is_called_with_its_own_names_on_the_wire(
    mount, wire, value_of, real_definitions
):
    box = mount(**{name: wire(*tools) for name, tools in real_definitions.items()})
    lines, expected = [], []
    for server, tools in real_definitions.items():
        for tool in tools:
            arguments = least_value(tool["inputSchema"])
            (spelling,) = python_names([f"{server}_{tool['name']}"]).values()
            written = [f"{alias}={arguments[name]!r}" for name, alias in python_names(arguments).items()]
            lines.append(f"await tools.{spelling}({', '.join(written)}),")
            expected.append({"name": tool["name"], "arguments": arguments})
    assert len(expected) == 232
    assert value_of(box, "\n".join(["[", *lines, "]"])) == expected


def test_with_every_real_definition_the_first_request_is_small(wire, workspace, real_definitions):
    servers = {name: wire(*tools) for name, tools in real_definitions.items()}
    code = "await tools.describe_tools((await tools.search_tools('merge a pull request'))[0]['name'])"
    model = ScriptedModel([call("run_code", code=code), "done"])
    settings = load_settings("ptc", workspace, flags={"mcp_servers": servers})
    with ptc.Agent(model=model, workspace=workspace, settings=settings) as agent:
        agent.run("Merge it.")
    size = len(encode(model.requests[0]._asdict()))
    print(f"The first request has {size:,} bytes.")
    assert size <= 16_000
    assert "merge_pull_request(owner: str, " in model.requests[1].messages[-1]["content"]


@pytest.mark.parametrize("http_url", ["sse"], indirect=True)
def test_the_older_http_transport_is_found_whether_or_not_it_is_named(mount, http_url, value_of):
    url, process = http_url
    box = mount(named={"type": "sse", "url": url, "headers": {"X-Who": "me"}}, found={"url": url})
    code = "await tools.named_header('x-who'), len(await tools.found_repeat('x', 3_000_000))"
    assert value_of(box, code) == ({"result": "me"}, 3_000_000)
    process.kill()
    process.wait()
    assert "MCP server found" in box.run("await tools.found_repeat('x', 1)").error.message
