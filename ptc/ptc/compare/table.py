"""A report, or a replay's estimate, in the terminal."""

from collections.abc import Iterable, Iterator

from rich.box import SIMPLE_HEAD
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ptc.cli.terminal import printable
from ptc.compare.replay import Estimate
from ptc.compare.report import Arm, Figure, Metric, Report, Row

_MARKS = {
    "better": ("✓", "green"),
    "worse": ("✗", "red"),
    "within noise": ("~", "dim"),
    "too few repeats": ("?", "dim"),
}
_LEGEND = "✓ better, ✗ worse, ~ within noise, ? too few repeats to tell. ± is a 95% interval."
_ESTIMATED = {
    "requests": "Requests",
    "calls": "Outer calls",
    "input_tokens": "Input tokens",
    "output_tokens": "Output tokens",
    "peak_tokens": "Largest request",
}
_WIDTH_OF_A_PIPE = 200
_LONGEST_NOTE = 200


def plain_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    return console


def _new_table(*headings: str) -> Table:
    """A narrow terminal folds a cell, and never cuts a figure short."""
    columns = (Column(each, justify="right", overflow="fold") for each in headings)
    first = Column("", overflow="fold")
    return Table(first, *columns, box=SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))


def print_trimmed(console: Console, content: RenderableType, indent: int = 0) -> None:
    """Without the spaces that pad each line to the width of the longest."""
    for segments in console.render_lines(content, console.options.update_width(console.width - indent)):
        line = Text.assemble(" " * indent, *((each.text, each.style or "") for each in segments))
        line.rstrip()
        console.print(line)


def _print_table(console: Console, table: Table) -> None:
    console.print()
    print_trimmed(console, table)
    console.print()


def show_arms(console: Console, arms: list[Arm]) -> None:
    baseline, *others = arms
    lines = []
    for arm in others:
        lines.append(arm.name)
        lines.append(f"  capability:   {'; '.join(arm.capability) or 'the same'}")
        lines.append(f"  presentation: {'; '.join(arm.presentation) or 'the same'}")
        lines += [f"  other:        {'; '.join(arm.other)}"] * bool(arm.other)
    _section(console, f"How the arms differ from {baseline.name} (model: {baseline.model})", lines)


def show_results(console: Console, report: Report) -> None:
    table = _figures_table(report, before_interval="")
    if console.measure(table, options=console.options.update_width(_WIDTH_OF_A_PIPE)).maximum > console.width:
        table = _figures_table(report, before_interval="\n")
    if report.metrics:
        _print_table(console, table)
        console.print(printable(f"Against {report.arms[0].name}: {_LEGEND}\n"), style="dim")
    _section(console, f"Where an arm is worse than {report.arms[0].name}", _losses(report))
    setbacks = (
        f"{row.task}, {row.arm}: {' '.join(row.note.split())}" for row in report.rows if ":" in row.note
    )
    _section(console, "Trials that did not pass (the first of each)", (s[:_LONGEST_NOTE] for s in setbacks))
    _section(console, "Notes", report.notes)


def show_estimate(console: Console, estimate: Estimate) -> None:
    console.print(f"Estimate: session {estimate.session} with native calls", style="bold")
    table = _new_table(
        "As recorded\n(ptc)", "Native, independent\ncalls grouped", "Native, one\ncall a request"
    )
    for key, label in _ESTIMATED.items():
        ways = (estimate.recorded, estimate.grouped, estimate.one_by_one)
        table.add_row(label, *(f"{getattr(way, key):,}" for way in ways))
    _print_table(console, table)
    _section(console, "Notes", estimate.notes)


def _section(console: Console, title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        console.print(printable(title), style="bold")
        for line in lines:
            console.print(printable(f"  {line}"))


def _losses(report: Report) -> Iterator[str]:
    for arm in report.arms[1:]:
        rows = [row for row in report.rows if row.arm == arm.name and row.task]
        for metric in report.metrics:
            figures = {str(row.task): row.figures[metric.key] for row in rows if metric.key in row.figures}
            if tasks := [task for task, figure in figures.items() if figure.verdict == "worse"]:
                where = "every task" if len(tasks) == len(report.tasks) > 1 else ", ".join(tasks)
                yield f"{arm.name}, {metric.label.lower()}: {where}"


def _figures_table(report: Report, before_interval: str) -> Table:
    table = _new_table(*(_heading(metric) for metric in report.metrics))
    for row in report.rows:
        if row.arm == report.arms[0].name:
            table.add_row(Text(printable(row.task or "Total"), "bold"))
        is_summary = row.task is None or len(report.tasks) == 1
        cells = [_cell(row, metric, before_interval, is_summary) for metric in report.metrics]
        excuse = Text(row.note.partition(":")[0], "dim")
        table.add_row(Text(printable(f" {row.arm}")), *(cells if row.figures else [excuse]))
    return table


def _heading(metric: Metric) -> str:
    return metric.label.replace(" ", "\n") + "\n(s)" * (metric.unit == "seconds")


def _cell(row: Row, metric: Metric, before_interval: str, is_summary: bool) -> Text:
    figure = row.figures.get(metric.key)
    if figure is None:
        return Text("-", "dim")
    mark, style = _MARKS.get(figure.verdict or "", ("", ""))
    if metric.unit == "share":
        amount = f"{row.passed}/{row.trials}"
        interval = f"\n{100 * (figure.low or 0):.0f}-{figure.high:.0%}" if is_summary else ""
    else:
        margin = 0 if figure.high is None else figure.high - figure.mean
        digits = _digits(figure, metric, margin)
        amount = f"{figure.mean:,.{digits}f}"
        interval = f"{before_interval}±{margin:,.{digits}f}" if round(margin, digits) else ""
    return Text.assemble((f"{mark} " * bool(mark) + amount, style), (interval, "dim"))


def _digits(figure: Figure, metric: Metric, margin: float) -> int:
    if metric.unit == "seconds":
        return 3 if figure.mean < 1 else 1
    if metric.unit == "money":
        return 5 if figure.mean < 10 else 2
    return int(metric.unit == "count" and figure.mean < 100 and bool(margin or figure.mean % 1))
