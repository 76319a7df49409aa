from __future__ import annotations

import asyncio
import dataclasses
import functools
import itertools
import sys
import threading
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

import pydantic
import pytest

import ptc

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Iterator, Sequence
    from pathlib import Path

    from nowhere import Frame


class Node(TypedDict):
    name: str
    children: NotRequired[list[Node]]


def run(tools, code, **options):
    with ptc.Sandbox(tools=tools, **options) as box:
        result = box.run(code)
        return result.error.message if result.error else result.value, box.prompt


def test_types_that_are_local_to_a_function():
    @dataclasses.dataclass
    class Item:
        count: int

    @dataclasses.dataclass
    class Order:
        items: list[Item]

    class Total(pydantic.BaseModel):
        count: int

    def total(order: Order) -> Total:
        return Total(count=sum(item.count for item in order.items))

    value, prompt = run([total], "await tools.total({'items': [{'count': 1}, {'count': '2'}]})")
    assert value == {"count": 3} and "items: list[Item]" in prompt


def test_types_of_a_function_that_has_returned():
    def make():
        class Point(pydantic.BaseModel):
            x: int

        @ptc.tool
        def decorated(point: Point) -> int:
            return point.x

        def enclosing(point: Point) -> Point:
            return Point(x=-point.x)

        return decorated, enclosing

    assert run(make(), "await tools.decorated(await tools.enclosing({'x': 1}))")[0] == -1


def test_types_that_only_a_type_checker_imports():
    def suffixes(paths: Sequence[Path]) -> Frame:
        return [path.suffix for path in paths]

    def takes(frame: Frame): ...

    assert run([suffixes], "await tools.suffixes(['a.txt'])")[0] == [".txt"]
    with pytest.raises(ptc.PtcError, match="frame of tool takes has a type that can't be found: Frame"):
        run([takes], "")


def test_the_standard_typed_dict():
    def last(nodes: Annotated[list[Node], pydantic.Field(min_length=1)] | None) -> Node:
        return nodes[-1]

    tree = {"name": "a", "children": [{"name": "b"}]}
    value, prompt = run([last], f"await tools.last([{tree}])")
    assert value == tree and "name: str" in prompt
    assert (
        "children.0.name is missing" in run([last], "await tools.last([{'name': '', 'children': [{}]}])")[0]
    )


def test_stars():
    def join(first: str, *more: int, sep: str = "-", **flags: bool) -> str:
        return sep.join(map(str, [first, *more, *flags.values()]))

    code = "await tools.join('a', 1, '2', sep='+', x='yes'), await tools.join(first='a', more=[1])"
    code += ", await tools.join('a')"
    value, prompt = run([join], code)
    assert value == ("a+1+2+True", "a-1", "a") and "join(first: str, *more: int, sep: str = '-'" in prompt


def test_what_the_host_has_bound_is_neither_shown_nor_given():
    def query(text: str, token: str, lock: threading.Event = threading.Event()) -> str:  # noqa: B008
        return text + token

    bound = functools.partial(query, token="s3cret")
    value, prompt = run([bound], "await tools.query('a')")
    assert value == "as3cret" and "query(text: str)" in prompt
    assert "no parameter token" in run([bound], "await tools.query('a', token='x')")[0]


def test_a_decorated_method():
    class Counter:
        def __init__(self, count):
            self.count = count

        @ptc.tool
        async def add(self, step: int) -> int:
            return self.count + step

    assert [run([Counter(n).add], "await tools.add(1)")[0] for n in (1, 5)] == [2, 6]


def test_none_as_a_default_and_decimal_nan():
    def show(amount: Decimal, digits: int = None) -> str:  # noqa: RUF013
        return f"{amount} {digits}"

    assert run([show], "from decimal import Decimal\nawait tools.show(Decimal('NaN'), None)")[0] == "NaN None"


def test_iterators_arrive_as_lists():
    async def pages(count: int) -> AsyncIterator[int]:
        for number in range(count):
            yield number

    def mapped() -> Iterator[str]:
        return map(str, range(2))

    def endless():
        return itertools.repeat(0)

    value, prompt = run([pages, mapped], "await tools.pages(2), await tools.mapped()")
    assert value == ([0, 1], ["0", "1"]) and "-> list[int]" in prompt
    assert "more than 10,000,000 items" in run([endless], "await tools.endless()")[0]


def test_a_hung_async_generator_is_cancelled():
    ended = threading.Event()

    async def hang():
        try:
            yield await asyncio.sleep(60)
        finally:
            ended.set()

    assert "did not finish" in run([hang], "await tools.hang()", limits=ptc.Limits(tool_timeout=0.1))[0]
    assert ended.wait(5)


def test_a_task_that_exits_does_not_stop_the_event_loop():
    async def leave():
        sys.exit(1)

    async def start():
        await asyncio.gather(leave(), return_exceptions=True)

    assert run([start], "await tools.start()\n1")[0] == 1
