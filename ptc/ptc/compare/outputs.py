"""A report as JSON, CSV and HTML."""

import io
import json
from collections.abc import Callable

import msgspec

from ptc.batch.spreadsheet import write_csv
from ptc.compare.folders import traces_folder
from ptc.compare.report import METRICS, Report

_FIGURES = [metric.key for metric in METRICS if metric.key != "success"]


def as_json(report: Report) -> bytes:
    return (
        json.dumps(msgspec.to_builtins(report), indent=1, ensure_ascii=False).encode(errors="replace") + b"\n"
    )


def as_csv(report: Report) -> bytes:
    """One line a trial, which is what a pivot table or a data frame wants."""
    arms = {arm.name: arm for arm in report.arms}
    header = ["task", "arm", "preset", "model", "scripted", "repeat", "status", *_FIGURES]
    header += ["tokens_estimated", "reason", "session", "version"]
    rows = []
    for trial in report.trials:
        arm = arms[trial.arm]
        row = [trial.task, arm.name, arm.preset, arm.model, arm.scripted, trial.repeat, trial.status]
        figures = map(trial.figures.get, _FIGURES)
        rows.append([*row, *figures, trial.estimated, trial.reason, trial.session, report.version])
    text = io.StringIO(newline="")
    write_csv(text, header, rows)
    return text.getvalue().encode("utf-8-sig")


def as_html(report: Report) -> bytes:
    from ptc.web.export import report_html

    traces = {trial.id: traces_folder(report.id) / trial.session for trial in report.trials if trial.session}
    return report_html(json.loads(as_json(report)), traces).encode(errors="replace")


FORMATS: dict[str, Callable[[Report], bytes]] = {"json": as_json, "csv": as_csv, "html": as_html}
