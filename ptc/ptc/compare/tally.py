"""Sums trials up into a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ptc.compare import statistics
from ptc.compare.arms import describe_arms
from ptc.compare.plan import Plan
from ptc.compare.report import METRICS, Arm, Figure, Report, Row, TaskEntry, Trial
from ptc.compare.statistics import Share
from ptc.compare.suite_file import Price
from ptc.compare.user_task import UserTask

# More of these is neither better nor worse.
_NEUTRAL = ("nested_calls", "cached_tokens")

Cells = list[list[Trial]]


def make_report(name: str, plan: Plan, finished: Iterable[Trial]) -> Report:
    arms = describe_arms(plan.arms)
    models = {arm.name: arm.model for arm in arms}
    cells: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in sorted(finished, key=lambda trial: trial.repeat):
        cells[trial.task, trial.arm].append(_priced(trial, plan.prices.get(models[trial.arm])))
    names = [task.name for task in plan.tasks]
    shared = [task for task in names if all(_measured(cells[task, arm.name]) for arm in arms)]

    checked = {task.name for task in plan.tasks if task.is_checked}

    def row(task: str | None, arm: Arm) -> Row:
        tasks, first = [task] if task else shared, arms[0]
        baseline = None if arm is first else [cells[each, first.name] for each in tasks]
        ours = [cells[each, arm.name] for each in tasks]
        return _row(task, arm.name, ours, baseline, checked, arm.scripted and first.scripted)

    rows = [row(task, arm) for task in names for arm in arms]
    if len(names) > 1 and shared:
        rows += [row(None, arm) for arm in arms]
    trials = [trial for task in names for arm in arms for trial in cells[task, arm.name]]
    return Report(
        id=name,
        suite=plan.title,
        repeats=plan.repeats,
        scripted=any(arm.scripted for arm in arms),
        notes=list(_notes(plan, arms, trials, [task for task in names if task not in shared])),
        metrics=[metric for metric in METRICS if any(metric.key in each.figures for each in rows)],
        arms=arms,
        tasks=[TaskEntry(name=task.name, prompt=task.prompt) for task in plan.tasks],
        rows=rows,
        trials=trials,
    )


def _priced(trial: Trial, price: Price | None) -> Trial:
    figures = trial.figures
    if not price or not figures:
        return trial
    cached = figures.get("cached_tokens", 0)
    cost = (figures["input_tokens"] - cached) * price.input + figures["output_tokens"] * price.output
    cost += cached * (price.input if price.cached is None else price.cached)
    return msgspec.structs.replace(trial, figures=figures | {"cost": cost / 1e6})


def _measured(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.figures]


def _share(cells: Cells, checked: set[str]) -> Share:
    statuses = [trial.status for cell in cells for trial in cell if trial.task in checked]
    return Share(statuses.count("passed"), statuses.count("passed") + statuses.count("failed"))


def _samples(cells: Cells, key: str) -> list[list[float]]:
    """Nothing, unless every task has this figure."""
    samples = [[trial.figures[key] for trial in cell if key in trial.figures] for cell in cells]
    return samples if all(samples) else []


def _row(
    task: str | None, arm: str, cells: Cells, baseline: Cells | None, checked: set[str], are_scripted: bool
) -> Row:
    share = _share(cells, checked)
    trials = [trial for cell in cells for trial in cell]
    row = Row(task=task, arm=arm, trials=share.trials, passed=share.passed)
    if task and (setback := next((trial for trial in trials if trial.reason), None)):
        row.note = f"{setback.status}: {setback.reason}"
    elif not trials:
        row.note = "not run"
    if share.trials:
        low, high = statistics.share_interval(share)
        figure = row.figures["success"] = Figure(mean=share.passed / share.trials, low=low, high=high)
        if baseline and (theirs := _share(baseline, checked)).trials:
            figure.verdict = statistics.judge_shares(share, theirs, are_scripted)
    for key in (metric.key for metric in METRICS):
        if not (samples := _samples(cells, key)):
            continue
        figure = row.figures[key] = Figure(mean=statistics.total(samples))
        figure.low, figure.high = statistics.total_interval(samples) or (None, None)
        if baseline and (other := _samples(baseline, key)):
            figure.ratio = figure.mean / base if (base := statistics.total(other)) else None
            if key not in _NEUTRAL:
                figure.verdict = statistics.judge_totals(samples, other, are_scripted and key != "seconds")
    return row


def _notes(plan: Plan, arms: list[Arm], trials: list[Trial], unshared: list[str]) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if any(arm.scripted for arm in arms):
        yield (
            "Scripted: the scripted model plays a written solution and never errs, so its figures show what "
            "a presentation costs and not how well a model uses it. Its times leave out a model's own."
        )
    if any(trial.estimated for trial in trials):
        whose = "Tokens" if all(t.estimated for t in _measured(trials)) else "Some trials' tokens"
        yield f"{whose} are estimated as bytes / 4, with no caching."
    if missing := plan.trial_count - len(trials):
        yield f"Incomplete: {missing:,} trials have not run."
    if errors := [trial for trial in trials if trial.status == "error"]:
        yield f"{len(errors):,} trials broke down and are left out. The first: {errors[0].reason}"
    if any(trial.status == "failed" for trial in trials):
        yield "Failed trials count in every figure, so an arm that gives up early looks cheap."
    if unchecked := [task.name for task in plan.tasks if not task.is_checked]:
        yield f"Nothing checked the work on: {', '.join(unchecked)}."
    if unshared and len(unshared) < len(plan.tasks):
        yield f"The totals leave out what not every arm did: {', '.join(unshared)}."
    if not all(trial.alone for trial in trials):
        yield "Trials ran side by side, which adds noise to their times."
    if any(isinstance(task, UserTask) and task.withholds for task in plan.tasks):
        yield "The checks' files were left out of each copy, and so was .git, which may hold them."
    if unbound := [name for name, each in plan.arms.items() if each.permissions.mode == "full-access"]:
        yield f"With full access, these could reach the checks and the originals: {', '.join(unbound)}."
