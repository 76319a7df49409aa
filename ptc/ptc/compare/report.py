"""The shape of a comparison's results, as `report.json` stores them. docs/compare.md describes it."""

from typing import Literal

from msgspec import Struct, field

FORMAT = "ptc-comparison"
VERSION = 1

Status = Literal["passed", "failed", "unchecked", "error", "unable"]
Verdict = Literal["better", "worse", "same", "within noise", "too few repeats"]


class Metric(Struct, frozen=True):
    key: str
    label: str
    unit: Literal["share", "count", "tokens", "money", "seconds"]


METRICS = (
    Metric("success", "Success", "share"),
    Metric("requests", "Requests", "count"),
    Metric("outer_calls", "Outer calls", "count"),
    Metric("nested_calls", "Nested calls", "count"),
    Metric("input_tokens", "Input tokens", "tokens"),
    Metric("cached_tokens", "Cached tokens", "tokens"),
    Metric("output_tokens", "Output tokens", "tokens"),
    Metric("cost", "Cost", "money"),
    Metric("seconds", "Time", "seconds"),
)


class Arm(Struct, kw_only=True):
    """One preset with one model. The three lists say how it differs from the first arm."""

    name: str
    preset: str
    model: str
    scripted: bool
    capability: list[str] = field(default_factory=list)
    presentation: list[str] = field(default_factory=list)
    other: list[str] = field(default_factory=list)


class TaskEntry(Struct, kw_only=True):
    name: str
    prompt: str


class Trial(Struct, kw_only=True):
    """`error`: the server or the set-up failed. `unable`: the arm lacks a tool. Neither has figures.

    `estimated` is about its tokens, and `alone` says that no other trial ran at the same time.
    """

    id: str
    task: str
    arm: str
    repeat: int
    status: Status
    reason: str = ""
    answer: str = ""
    session: str | None = None
    estimated: bool = False
    alone: bool = True
    figures: dict[str, float] = field(default_factory=dict)


class Figure(Struct, kw_only=True):
    """`low` and `high` bound a 95% interval. `ratio` and `verdict` are against the first arm."""

    mean: float
    low: float | None = None
    high: float | None = None
    ratio: float | None = None
    verdict: Verdict | None = None


class Row(Struct, kw_only=True):
    """One arm on one task, or with no `task`, summed over the tasks that every arm did."""

    task: str | None
    arm: str
    trials: int
    passed: int
    note: str = ""
    figures: dict[str, Figure] = field(default_factory=dict)


class Report(Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    id: str
    suite: str
    repeats: int
    scripted: bool
    notes: list[str]
    metrics: list[Metric]
    arms: list[Arm]
    tasks: list[TaskEntry]
    rows: list[Row]
    trials: list[Trial]
