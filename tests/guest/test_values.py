import collections
import dataclasses
import datetime as dt
import enum
import json
import math
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

import pydantic
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ptc
from ptc_guest.values import flatten, untag

hashable = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(st.characters(categories=["L", "P", "Cs", "Cc", "Sc"])),
    st.binary(),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.uuids(),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1), timezones=st.sampled_from([None, dt.UTC])),
)
values = st.recursive(
    hashable,
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.sets(hashable),
        st.dictionaries(hashable | st.just("$"), inner),
    ),
    max_leaves=10,
)
held = {}


def give() -> Any:
    return held["out"]


def take(value: Any) -> None:
    held["in"] = value


@pytest.fixture(scope="module")
def box(backend):
    with ptc.Sandbox(tools=[give, take], backend=backend) as box:
        yield box


def through(box, value):
    held["out"] = value
    result = box.run("value = await tools.give()\nawait tools.take(value)\nvalue")
    assert result.ok, result.error
    return held["in"], result.value


@given(values)
@example(10**5000)
@example({"$": ["bytes", 0, 1]})
@example(["\ud83d\ude00", "é\udc80" * 9000, b"\0" * 100_000])
@example(
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")).timetz().replace(tzinfo=None)
)
def test_values_cross_intact_both_ways(box, value):
    for returned in through(box, value):
        assert (returned, type(returned)) == (value, type(value))


@given(values)
def test_the_stored_form_is_strict_json_and_reads_back(value):
    assert (
        json.loads(json.dumps(flatten([value, math.inf]), allow_nan=False), object_hook=untag)[1] == math.inf
    )
    if "\\ud" not in json.dumps(flatten(value)):
        assert json.loads(json.dumps(flatten(value)), object_hook=untag) == value


@pytest.mark.parametrize("piece", ["ab", "é", b"\xff\0"])
def test_values_of_several_megabytes(box, piece):
    value = piece * 1_500_001
    assert through(box, value) == (value, value)
    assert (
        box.run("import asyncio\n[len(v) for v in await asyncio.gather(tools.give(), tools.give())]").value
        == [len(value)] * 2
    )


def test_nan_and_zones(box):
    moment = dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
    nan, decimal_nan, zoned = through(box, [math.nan, Decimal("NaN"), moment])[1]
    assert math.isnan(nan) and decimal_nan.is_nan()
    assert (zoned.tzinfo, zoned.fold, zoned.utcoffset()) == (moment.tzinfo, 1, dt.timedelta(hours=1))


def test_rich_objects_arrive_as_plain_data(box):
    class Colour(enum.Enum):
        RED = "red"

    class Model(pydantic.BaseModel):
        at: dt.datetime

    @dataclasses.dataclass
    class Row:
        model: Model
        colour: Colour
        path: Path
        counts: collections.Counter

    row = Row(Model(at="2024-01-01T00:00+02:00"), Colour.RED, Path("a/b"), collections.Counter("aab"))
    at = dt.datetime.fromisoformat("2024-01-01T00:00+02:00")
    assert through(box, row)[1] == {
        "model": {"at": at},
        "colour": "red",
        "path": "a/b",
        "counts": {"a": 2, "b": 1},
    }


def test_a_set_of_objects_that_become_dicts_is_a_list(box):
    @dataclasses.dataclass(frozen=True)
    class Point:
        x: int

    assert through(box, [{Point(1)}, SimpleNamespace(a=1)])[1] == [[{"x": 1}], {"a": 1}]
    box.run("import dataclasses\nP = dataclasses.make_dataclass('P', ['x'], frozen=True)")
    assert box.run("{P(1)}, {P(2): 3}").value == ({"P(x=1)"}, {"P(x=2)": 3})
    assert box.run("{P(1)}").value == [{"x": 1}]
    assert "keys must be plain" in box.run("await tools.take({P(1): 2})").error.message


def test_only_the_part_of_a_value_that_cannot_cross_is_described(box):
    assert box.run("[1, {'e': ValueError('x')}]").value == [1, {"e": "ValueError('x')"}]


def test_what_cannot_cross_is_named(box):
    held["out"] = [object()]
    assert "object can't cross" in box.run("await tools.give()").error.message
    assert "function can't cross" in box.run("await tools.take(lambda: 1)").error.message
    assert "contains itself" in box.run("x = []; x.append(x); await tools.take(x)").error.message
    assert box.run("x").value == "[[...]]"
