"""Annotations are evaluated late, and may name what only a type checker imports."""

import inspect
from typing import TYPE_CHECKING
from unittest import mock

import pytest
from pydantic import BaseModel

import ptc
from ptc.cli import main

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptc import Context

PLUGIN = '''
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

def ordered(numbers: Sequence[int]) -> Sequence[int]:
    """Sort numbers."""
    return sorted(numbers)
'''


@pytest.mark.parametrize("name", ptc.__all__)
def test_a_public_name_can_be_inspected_and_mocked(name):
    public = getattr(ptc, name)
    inspect.get_annotations(public)
    for _, method in inspect.getmembers(public, inspect.isfunction):
        if method.__name__ == "__init__" or not method.__name__.startswith("_"):
            inspect.signature(method)
    mock.create_autospec(public)


def test_a_tool_may_quote_a_local_type_and_import_others_for_the_type_checker():
    class Point(BaseModel):
        x: int

    @ptc.tool
    def total(context: Context, first: "Point", rest: Sequence["Point"]) -> int:  # noqa: UP037
        return first.x + sum(point.x for point in rest)

    with ptc.Sandbox([total]) as box:
        assert box.run("await tools.total({'x': 1}, [{'x': 2}])").value == 3


def test_a_file_of_such_functions_loads_and_passes_the_check(tmp_path):
    (path := tmp_path / "late.py").write_text(PLUGIN)
    assert main(["tools", "check", "--tools", str(path), "--effects"]) == 0
