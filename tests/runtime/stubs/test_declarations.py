import ast
import inspect
import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from ptc_runtime.stubs import STUB_HEADER, over_budget, signature, stubs, tool_prompt
from ptc_runtime.tool import Tool, tool


def described(name, parameters=None, returns=None, description=""):
    made = Tool(print, name=name, description=description)
    made.parameters = parameters or {}
    made.returns = returns
    made.parameter_names = list(made.parameters.get("properties", ()))
    return made


def run(tools):
    namespace = {}
    exec(STUB_HEADER + stubs(tools), namespace)
    return namespace


@pytest.fixture(scope="module")
def real_tools(shared_data):
    return [
        described(
            f"{path.stem}_{each['name']}", each["inputSchema"], each.get("outputSchema"), each["description"]
        )
        for path in sorted((shared_data / "mcp").glob("*.json"))
        for each in json.loads(path.read_text())
    ]


@dataclass
class Match:
    path: str
    line: int


class Tree(BaseModel):
    children: list[Tree]
    label: str | None = None


@tool
def find(
    pattern: str, case: Literal["same", "any"] = "any", *, limit: Annotated[int, Field(ge=1)]
) -> list[Match]:
    """Find lines.

    Args:
        pattern: What to look for.
    """


@tool
def grow(tree: Tree) -> Tree: ...


AWKWARD = [
    find,
    grow,
    described("list", {"properties": {"from": {"type": "array"}, "from_": {}, "cik-A": {}, "2fa": {}}}),
    described(
        "dict", {"properties": {"n": {"type": "integer", "default": "many"}}, "additionalProperties": True}
    ),
    described("str", returns={"properties": {"class": {"type": "string", "description": "type: ignore me"}}}),
    described("int", returns={"properties": {"list": {"type": "array", "description": "type: a ( b"}}}),
    described("get-it", {"properties": {"x": {"enum": [1.5, "a", None], "default": None}}}),
    described("get_it", {"properties": {"x": {"enum": ["a", "b"], "default": "c"}}}),
    described("loop", {"properties": {"x": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"$ref": "#/$defs/a"}}}),
    described("root", {"properties": {"next": {"$ref": "#"}, "far": {"$ref": "other.json#/x"}}}),
]


def test_a_stub_shows_parameters_notes_and_the_result_shape():
    assert stubs([find]) == (
        "class Match(TypedDict):\n  path: str\n  line: int\n"
        "async def find(pattern: str, case: Literal['same', 'any'] = 'any', *, limit: int) -> list[Match]:\n"
        '  """Find lines.\n  pattern: What to look for.\n  limit: (>=1)"""'
    )


def test_a_signature_is_one_line_that_needs_no_other():
    assert signature(find).endswith("*, limit: int) -> list[{path: str, line: int}]")
    assert signature(AWKWARD[6]) == "tools.get_it(x: float | str | None = None) -> Any"


def test_a_type_that_contains_itself_is_declared_once():
    text = stubs([grow])
    assert "class Tree(TypedDict):\n  children: list[Tree]\n" in text
    assert text.endswith("async def grow(tree: Tree) -> Tree: ...")
    assert text.count("class ") == 1


def test_a_cycle_with_no_object_loses_that_one_type():
    value = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"$ref": "#/$defs/v"}}]}
    schema = {"properties": {"a": {"$ref": "#/$defs/v"}, "b": {"type": "integer"}}, "$defs": {"v": value}}
    assert signature(described("t", schema)) == "tools.t(a: str | list[Any] = ..., b: int = ...) -> Any"


def test_names_that_python_forbids_get_distinct_spellings():
    namespace = run(AWKWARD)
    assert list(inspect.signature(namespace["list"]).parameters) == ["from__", "from_", "cik_A", "_2fa"]
    assert {"get_it", "get_it_"} <= namespace.keys()


def test_deep_and_exponential_schemas_stay_small():
    deep = {"type": "string"}
    for _ in range(5000):
        deep = {"properties": {"a": {"type": "array", "items": deep}}}
    doubling = {
        f"d{n}": {"properties": {side: {"$ref": f"#/$defs/d{n + 1}"} for side in "abc"}} for n in range(60)
    }
    tools = [described("deep", deep), described("wide", {"$ref": "#/$defs/d0", "$defs": doubling})]
    tools[1].returns = tools[1].parameters
    assert {"deep", "wide"} <= run(tools).keys()
    assert max(len(stubs(tools)), *(len(signature(each)) for each in tools)) < 5000


@given(st.text(st.sampled_from("\"'\\\n\r\0\x1b\u2028\ud800 a#") | st.characters()))
def test_any_description_stays_a_docstring(text):
    field = {"type": "string", "description": text}
    made = described("t", {"properties": {"x": field}}, {"properties": {"y": field}}, text)
    record, function = ast.parse(stubs([made])).body
    assert len(record.body) == len(function.body) == 1
    shown = "".join(c for c in text if c.isprintable() and c != " ")
    assert "".join((ast.get_docstring(function) or "").split()).startswith(shown)


KEYWORDS = (
    "type properties items prefixItems anyOf oneOf allOf enum const $ref required default title minimum"
)
LEAVES = st.sampled_from(["string", "object", "array", "#", "#/properties/type", None, True, 1, 0.5, "a b"])
JUNK = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner),
    max_leaves=20,
)


@given(JUNK, JUNK)
def test_any_schema_gives_stubs_that_run(parameter, result):
    made = described("t", {"properties": {"x": parameter}}, result)
    assert list(inspect.signature(run([made])["t"]).parameters) == ["x"]
    assert "\n" not in signature(made)


def test_real_and_awkward_stubs_type_check(real_tools, tmp_path):
    assert len(real_tools) == 232
    assert sum(map(inspect.iscoroutinefunction, run(real_tools).values())) == 232
    (tmp_path / "real.py").write_text(STUB_HEADER + stubs(real_tools))
    (tmp_path / "awkward.py").write_text(STUB_HEADER + stubs(AWKWARD))
    command = [sys.executable, "-m", "mypy", "--strict", "real.py", "awkward.py"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_within_the_budget_the_prompt_is_the_stubs():
    assert not over_budget([find], 1000)
    assert tool_prompt([find], 1000) == stubs([find])


@pytest.mark.parametrize("budget", [400, 1500, 5000, 12_000, 60_000])
def test_past_the_budget_built_in_tools_keep_their_stubs(real_tools, budget):
    tools = [*real_tools, described("read")]
    text = tool_prompt(tools, budget)
    assert over_budget(tools, budget)
    assert len(text.encode()) <= budget
    assert "async def read(" in text
    assert "tools.search_tools" in text
    compile(text, "prompt", "exec")


def test_the_default_budget_still_names_every_real_tool(real_tools):
    text = tool_prompt(real_tools, 12_000)
    assert all(each.name.replace("-", "_").partition("_")[2] in text for each in real_tools)
