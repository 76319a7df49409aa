"""`ptc demo`: one batch job under both presets, with a scripted model."""

import argparse
import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.table import Table

    from ptc.compare.report import Trial

_PRESETS = ("standard", "ptc")
_SEED = 1
_PROSE_WIDTH = 74
_LINES = {
    "requests": "Model requests",
    "outer_calls": "Calls written by the model",
    "nested_calls": "Calls made by its script",
    "input_tokens": "Tokens in (estimated, uncached)",
    "output_tokens": "Tokens out (estimated)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(args: argparse.Namespace) -> int:
    from ptc_runtime.background import wait_for
    from ptc_runtime.config import load_settings
    from ptc_sandbox.template import start_template

    presets = {name: load_settings(name) for name in _PRESETS}
    start_template(presets["ptc"].backend, presets["ptc"].packages)  # The first time, this builds the image.
    from rich.syntax import Syntax

    from ptc.cli.terminal import say
    from ptc.compare.bundled.tool_jobs import Parcels
    from ptc.compare.table import plain_console, print_trimmed
    from ptc.compare.trial import Job, run_trial, with_model

    task = Parcels(_SEED)
    console = plain_console()

    def section(title: str, body: str | Syntax | Table) -> None:
        console.print(title, style="bold")
        print_trimmed(console, body, indent=2)
        console.print()

    job = f"The job: {len(task.files)} generated files, and a `track` tool that bash can't reach"
    section(job, textwrap.fill(task.prompt, _PROSE_WIDTH))
    section(
        "standard: native tool calls",
        f"One bash call for the files, {len(task.files)} parallel `track` calls, and one write.",
    )
    code = Syntax(task.script, "python", theme="ansi_dark", word_wrap=True, background_color="default")
    section("ptc: one script, in the sandbox", code)
    trials = [wait_for(run_trial(Job(task, name, with_model(each, None)))) for name, each in presets.items()]
    section("Results", _side_by_side(trials))
    console.print(
        "The model is scripted: tokens are bytes / 4, and times leave out a model's own.\n"
        "The tools, the sandbox and the check are real.\n"
        "Next: `ptc web` shows these runs; `ptc compare` also shows where ptc loses.",
        style="dim",
    )
    failed = [trial for trial in trials if trial.status != "passed"]
    for trial in failed:
        say(f"ptc: the {trial.arm} run failed: {trial.reason}. {trial.answer}\nSee `ptc doctor`.")
    return 1 if failed else 0


def _side_by_side(trials: list[Trial]) -> Table:
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(trial.arm, justify="right") for trial in trials)
    table = Table("", *columns, "", box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    verdicts = (Text("correct", "green") if t.status == "passed" else Text("wrong", "red") for t in trials)
    table.add_row("Answer and late.csv", *verdicts)
    if all(trial.status == "passed" for trial in trials):
        for key, label in _LINES.items():
            standard, ptc = (trial.figures[key] for trial in trials)
            saving = f"{standard / ptc:.0f}x fewer" if 0 < 2 * ptc <= standard else ""
            table.add_row(label, f"{standard:,.0f}", f"{ptc:,.0f}", Text(saving, "green"))
        table.add_row("Time", *(f"{trial.figures['seconds']:.2f} s" for trial in trials))
    return table
