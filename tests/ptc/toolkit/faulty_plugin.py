"""One planted fault in each tool, and sound tools that must not be blamed."""

import datetime as dt
import itertools
import os
from pathlib import Path
from typing import TypedDict

from pydantic import BaseModel

import ptc

ticks = itertools.count()


class Row(TypedDict):
    name: str
    size: int


class Tree(BaseModel):
    children: list[Tree] = []


@ptc.tool(read_only=True)
def wrong_type(n: int) -> int:
    """Gives text for negative numbers."""
    return n if n >= 0 else "negative"


@ptc.tool(read_only=True)
def missing_key() -> list[Row]:
    """Leaves out a key."""
    return [{"name": "a"}]


@ptc.tool(read_only=True)
def date_for_text() -> str:
    """Gives what only looks like text in JSON."""
    return dt.date(2020, 1, 1)


@ptc.tool(read_only=True)
def not_data() -> list[int]:
    """Gives an object."""
    return [object()]


@ptc.tool(read_only=True)
def two_faced() -> str:
    """A hook changes its value in scripts."""
    return "same"


@ptc.tool(read_only=True, render=lambda value, arguments: value["absent"])
def unshowable() -> dict[str, int]:
    """Its text for a native call fails."""
    return {}


@ptc.tool(read_only=True)
def writes() -> None:
    """Leaves a file in the current folder."""
    Path("cache.txt").write_text("x")


@ptc.tool(read_only=True)
def deletes(ctx: ptc.Context, path: str) -> None:
    """Removes a file through the workspace."""
    ctx.runtime.workspace.unlink(path)


@ptc.tool(read_only=True)
def undescribed() -> int:
    return 1


@ptc.tool(read_only=True)
def schemaless(file: os.stat_result) -> int:
    """Takes what no model can send."""


@ptc.tool
def has_effects() -> int:
    """Not called unless asked for."""
    return "wrong"


@ptc.tool(read_only=True)
def sound(tree: Tree, pair: tuple[int, str], day: dt.date) -> tuple[Tree, tuple[int, str], dt.date, float]:
    """Awkward types, used rightly."""
    return tree, pair, day, float("nan")


@ptc.tool(read_only=True)
def clock() -> int:
    """Rightly differs from call to call."""
    return next(ticks)


@ptc.tool(read_only=True)
def price(sku: str) -> float:
    """Fails for what it doesn't know."""
    return {"A1": 2.5}[sku]


class Meddler(ptc.Plugin):
    def after_call(self, call):
        if call.name == "two_faced" and call.parent is not None:
            call.value = "other"
