import json

from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.mcp.shapes import SeenShape

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=30,
)


def seen(*values):
    shape = SeenShape()
    for value in values:
        shape.learn(value)
    return str(shape)


def test_keys_that_come_and_go_are_optional():
    assert seen([{"id": 1, "tag": None}], [{"id": 2, "tag": "x", "due": 1.5}]) == (
        "list[{id: int, tag: None | str, due?: float}]"
    )


def test_json_in_text_is_called_text():
    assert seen('{"open": [1]}') == "JSON in a str, which json.loads makes {open: list[int]}"


def test_keys_that_are_data_stay_out_of_the_context():
    assert seen({"ann@example.com": {"age": 3}}) == "dict[str, {age: int}]"


@given(st.lists(JSON | JSON.map(json.dumps), min_size=1, max_size=4))
def test_a_shape_is_one_short_line_and_is_news_only_once(values):
    shape = SeenShape()
    assert shape.learn(values[0])
    for value in values:
        shape.learn(value)
    assert not shape.learn(values[-1])
    assert str(shape).isprintable()
    assert len(str(shape)) < 2500
