"""Runs the trials that a comparison still lacks."""

from contextlib import closing

from ptc.batch.executor import JobFailure, execute
from ptc.batch.progress import Progress
from ptc.compare.folders import SNAPSHOTS
from ptc.compare.plan import Plan
from ptc.compare.store import Comparison
from ptc.compare.trial import Job, run_trial
from ptc_runtime.files.temp import remove_folder
from ptc_sandbox.template import start_template

MOST_ERRORS_IN_A_ROW = 3


def run_trials(comparison: Comparison, plan: Plan, workers: int | None, ray_address: str | None) -> None:
    """Trials that broke down before are tried again, last. An outage ends the run early."""
    everything, earlier = plan.jobs(comparison.id), comparison.trials
    jobs = [job for job in everything if job.id not in earlier]
    jobs += [job for job in everything if job.id in earlier and earlier[job.id].status == "error"]
    store = comparison.folder / SNAPSHOTS
    if jobs:
        for task in plan.tasks:
            task.prepare(store)
        for settings in plan.arms.values():
            if settings.presentation == "ptc" and not ray_address:  # A first build has a display of its own.
                start_template(settings.backend, settings.packages)
        _run(comparison, jobs, len(everything), workers, ray_address)
    if comparison.has_finished(plan):
        remove_folder(store)


def _run(
    comparison: Comparison, jobs: list[Job], total: int, workers: int | None, ray_address: str | None
) -> None:
    errors_in_a_row = 0
    with (
        Progress(total, "trials", done=total - len(jobs)) as progress,
        closing(execute(run_trial, jobs, workers=workers, ray_address=ray_address)) as outcomes,
    ):
        for job, outcome in outcomes:
            trial = job.trial("error", outcome.message) if isinstance(outcome, JobFailure) else outcome
            trial.alone = workers == 1
            comparison.add(trial)
            tokens = trial.figures.get("input_tokens", 0) + trial.figures.get("output_tokens", 0)
            progress.advance(failed=trial.status in ("failed", "error"), tokens=int(tokens))
            if trial.status == "error":
                progress.line(f"{job.id}: {trial.reason}")
                errors_in_a_row += 1
            elif trial.status != "unable":
                errors_in_a_row = 0
            if errors_in_a_row == MOST_ERRORS_IN_A_ROW:
                progress.line(f"Stopping, since {errors_in_a_row} trials in a row broke down.")
                return
