"""The work that every contender does. In a script, `@name(` is a tool call, spelled as each one needs."""

import asyncio
import json
from pathlib import Path
from typing import Any, NamedTuple

FILES = 2000
_TEXT = "0123456789" * 1_000_000
_ROWS = [{"id": i, "name": f"item {i}", "price": i / 4} for i in range(50_000)]


def add(a: int, b: int) -> int:
    return a + b


async def add_async(a: int, b: int) -> int:
    return a + b


async def wait(a: int) -> int:
    await asyncio.sleep(0.01)
    return a


def text() -> str:
    return _TEXT


def rows() -> list[dict[str, Any]]:
    return _ROWS


def read(path: str) -> str:
    """The peers' read tool. ptc uses its own, with its checks."""
    with open(path, encoding="utf-8") as file:
        return file.read()


def write_orders(folder: Path) -> None:
    for i in range(FILES):
        order = {"id": i, "region": "nesw"[i % 4], "items": [{"sku": f"s{k}", "qty": k} for k in range(4)]}
        (folder / f"{i}.json").write_text(json.dumps(order))


class Workload(NamedTuple):
    label: str
    script: str
    answer: Any
    target: tuple[str, float]
    per: int = 1
    is_async: bool = False
    for_ptc: str | None = None


def _sequential(tool: str) -> str:
    return f"result = 0\nfor i in range(3000):\n    result = @{tool}(a=result, b=1)"


def _gathered(call: str, count: int) -> str:
    return f"import asyncio\nresult = sum(await asyncio.gather(*[{call} for i in range({count})]))"


def _orders(reading: str) -> str:
    return f"""import json
totals = {{}}
for i in range({FILES}):
    order = json.loads({reading})
    totals[order["region"]] = totals.get(order["region"], 0) + sum([item["qty"] for item in order["items"]])
result = totals["n"]"""


_READ = '@read(path=f"{i}.json")'
_LOOPS = """
def steps(n):
    count = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        count += 1
    return count
result = max([steps(n) for n in range(1, 20000)])"""
_WORDS = """
counts = {}
for i in range(300000):
    word = ("w" + str(i * 7919 % 5003)).upper()
    counts[word] = counts.get(word, 0) + 1
result = len(sorted(counts.items(), key=lambda pair: pair[1]))"""

WORKLOADS = {
    "sync": Workload("Sequential call, sync tool", _sequential("add"), 3000, ("monty", 0.5), 3000),
    "async": Workload(
        "Sequential call, async tool", _sequential("add_async"), 3000, ("monty", 0.5), 3000, True
    ),
    "gather": Workload(
        "10,000 gathered calls, each",
        _gathered("&add_async(a=i, b=0)", 10_000),
        49_995_000,
        ("monty:sync", 0.25),
        10_000,
        True,
    ),
    "gather_sync": Workload(
        "The same with a sync tool",
        "",
        49_995_000,
        ("monty:sync", 0.25),
        10_000,
        for_ptc=_gathered("&add(a=i, b=0)", 10_000),
    ),
    "read": Workload("2,000 small files by `tools.read`", _orders(_READ), 3000, ("monty", 0.5)),
    "open": Workload(
        "The same by `open()`", "", 3000, ("monty:read", 0.5), for_ptc=_orders('open(f"{i}.json").read()')
    ),
    "dicts": Workload("50,000 small dicts from a tool", "result = len(@rows())", 50_000, ("monty", 0.5)),
    "string": Workload("A 10 MB string from a tool", "result = len(@text())", 10_000_000, ("monty", 1)),
    "waits": Workload(
        "200 gathered 10 ms calls", _gathered("&wait(a=i)", 200), 19_900, ("monty", 1), is_async=True
    ),
    "loops": Workload("CPU-bound: integer loops", _LOOPS, 278, ("eryx", 1)),
    "words": Workload("CPU-bound: strings and dicts", _WORDS, 5003, ("eryx", 1)),
    "fresh": Workload("Fresh sandbox to first result, spare ready", "result = 1 + 1", 2, ("eryx", 0.5)),
    "sustained": Workload("The same back to back, closing included", "result = 1 + 1", 2, ("eryx", 0)),
    "live": Workload("A run in a live sandbox, idle gaps between", "result = 1 + 1", 2, ("ms", 3)),
}
SYNC_TOOLS = (add, text, rows)
ASYNC_TOOLS = (add_async, wait)
