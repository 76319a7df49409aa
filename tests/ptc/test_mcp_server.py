import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, types

WIRE_SERVER = Path(__file__).parents[1] / "runtime" / "mcp" / "wire_server.py"
CHATTY = """
import os
print("at import")
def shout(text: str) -> str:
    print("in a call")
    os.system("echo from a child")
    return text.upper()
"""


@pytest.fixture
def arguments(workspace, tmp_path):
    (workspace / "a.txt").write_text("one\ntwo\n")
    (tmp_path / "chatty.py").write_text(CHATTY)
    listed = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "swap")]
    (tmp_path / "tools.json").write_text(json.dumps(listed))
    upstream = {"command": sys.executable, "args": [str(WIRE_SERVER), str(tmp_path / "tools.json")]}
    flags = {
        "--workspace": workspace,
        "--tools": tmp_path / "chatty.py",
        "--mcp-config": tmp_path / "mcp.json",
    }
    arguments = ["-m", "ptc", "mcp", *(f"{flag}={value}" for flag, value in flags.items())]
    itself = {"command": sys.executable, "args": arguments}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"up": upstream, "itself": itself}}))
    return arguments


def client(arguments, **options):
    return Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ)), **options
    )


def test_the_official_client_runs_scripts(arguments):
    async def drive():
        async with client(arguments) as session:
            (tool,) = (await session.list_tools()).tools
            assert tool.name == "run_code"
            assert "async def up_echo(" in tool.description
            assert "itself_run_code" not in tool.description
            code = "kept = await tools.up_echo(n=await tools.shout(open('a.txt').read()))\nkept['arguments']"
            result = await session.call_tool("run_code", {"code": code})
            assert (result.is_error, result.content[0].text) == (False, '{"n":"ONE\\nTWO\\n"}')
            assert "tools.up_echo was seen to return" in result.content[1].text
            failed = await session.call_tool("run_code", {"code": "print(kept['name'])\n1 / 0"})
            assert failed.is_error
            assert failed.content[0].text.startswith("echo\n")
            assert "ZeroDivisionError" in failed.content[0].text
            assert (await session.call_tool("read", {"path": "a.txt"})).is_error
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(session.call_tool("run_code", {"code": "while True: pass"}), 0.5)
            after = await asyncio.wait_for(session.call_tool("run_code", {"code": "kept['name']"}), 30)
            assert after.content[0].text == "echo"

    asyncio.run(drive())


def test_the_standard_preset_serves_each_tool_and_announces_changes(arguments):
    async def drive():
        changed = asyncio.Event()

        async def on_message(message):
            if isinstance(message, types.ToolListChangedNotification):
                changed.set()

        standard = [*arguments, "--preset", "standard"]
        async with client(standard, mode="legacy", message_handler=on_message) as session:
            tools = {tool.name: tool for tool in (await session.list_tools()).tools}
            assert {"read", "bash", "shout", "up_echo"} <= tools.keys()
            assert "run_code" not in tools
            assert tools["read"].annotations.read_only_hint
            assert "two" in (await session.call_tool("read", {"path": "a.txt"})).content[0].text
            assert (await session.call_tool("read", {"path": "absent"})).is_error
            await session.call_tool("up_swap")
            await asyncio.wait_for(changed.wait(), 30)
            assert "up_new" in [tool.name for tool in (await session.list_tools()).tools]

    asyncio.run(drive())


@pytest.mark.parametrize("ending", ["close", "terminate"])
def test_only_the_protocol_reaches_stdout(arguments, ending):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    run = {"name": "run_code", "arguments": {"code": "print(await tools.shout('é'))"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": run},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as process:
        process.stdin.writelines(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
        process.stdin.flush()
        replies = [json.loads(process.stdout.readline()) for _ in range(2)]
        process.stdin.close() if ending == "close" else process.terminate()
        assert process.stdout.read() == ""
        said = process.stderr.read()
    assert replies[1]["result"]["content"][0]["text"] == "É"
    assert all(text in said for text in ("at import", "in a call", "from a child"))
    assert "Traceback" not in said
