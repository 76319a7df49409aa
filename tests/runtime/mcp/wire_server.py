"""An MCP server that speaks the protocol by hand, so that it can misbehave and starts at once.

Its argument is a JSON file of tool definitions. A tool echoes what came over the wire, unless
its definition has a `reply`, or its name is one of those below.
"""

import json
import os
import sys
import time

PAGE = 7

with open(sys.argv[1]) as file:
    TOOLS = json.load(file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call(name, arguments):
    if name == "die":
        sys.exit("out of luck")
    if name == "hang":
        time.sleep(60)
    if name == "pid":
        return text(str(os.getpid()))
    if name == "env":
        return text(json.dumps(dict(os.environ)))
    if name == "noisy":
        print("not JSON \x1b[2J", flush=True)
        print("\x1b[2J" * 100_000, file=sys.stderr, flush=True)
    if name == "swap":
        TOOLS[:] = [tool for tool in TOOLS if tool["name"] != "old"]
        TOOLS.append({"name": "new", "description": "Fresh.", "inputSchema": {"type": "object"}})
        send(method="notifications/tools/list_changed")
    echo = {"content": [], "structuredContent": {"name": name, "arguments": arguments}}
    return next(tool for tool in TOOLS if tool["name"] == name).get("reply", echo)


def listing(cursor):
    start = int(cursor or 0)
    following = "0" if os.environ.get("CIRCLE") else str(start + PAGE)
    if os.environ.get("EMPTY_CURSOR") == "second page":
        return {"tools": TOOLS[1:]} if cursor == "" else {"tools": TOOLS[:1], "nextCursor": ""}
    if os.environ.get("EMPTY_CURSOR") == "the end":
        return {"tools": TOOLS[start : start + PAGE], "nextCursor": following * (start + PAGE < len(TOOLS))}
    return {
        "tools": TOOLS[start : start + PAGE],
        "nextCursor": following if start + PAGE < len(TOOLS) else None,
    }


for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "wire", "version": "1"},
        }
    elif request["method"] == "tools/list":
        result = listing(params.get("cursor"))
    elif request["method"] == "tools/call":
        result = call(params["name"], params.get("arguments"))
    elif os.environ.get("FRAGILE"):
        sys.exit("expected initialize")
    else:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        continue
    send(id=request["id"], result=result)
