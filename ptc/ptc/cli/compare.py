"""`ptc compare`: the same tasks under several presets and models, or an estimate from one session."""

import argparse
import math
import os
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptc.cli import options
from ptc.cli.batch import count
from ptc.cli.terminal import say
from ptc_sandbox.errors import PtcError

if TYPE_CHECKING:
    from ptc.compare.plan import Request
    from ptc.compare.report import Report
    from ptc.compare.suite_file import Price
    from ptc.compare.user_task import Check

_FORMATS = ("json", "csv", "html")
_ONLY_WHEN_STARTING = (
    "what",
    "preset",
    "model",
    "live",
    "repeats",
    "only",
    "expect",
    "check",
    "price",
    "seed",
)
_SETTINGS = ("base_url", "provider", "backend", "tools", "mcp_config", "patch", "trial_timeout")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("what", nargs="?", metavar="TASK|SUITE.yml", help="a prompt or a suite (default: the bundled suite)")
    many: dict[str, Any] = {"action": "extend", "type": _names, "default": []}
    add("--preset", "--presets", **many, metavar="NAMES", help="with commas; the first is the baseline")
    add("--model", "--models", **many, metavar="NAMES", help="with commas; each runs under every preset")
    add("--only", **many, metavar="TASKS", help="just these tasks of the suite")
    add("--live", action="store_true", help="run the bundled suite on the model that the settings name")
    add("--repeats", type=count, metavar="N", help="trials of each task and arm (default: 5, scripted: 3)")
    add("--expect", action="append", metavar="TEXT", help="for a TASK: the answer must say this")
    add("--check", metavar="SCRIPT", help="for a TASK: must exit with 0 in the finished workspace")
    add("--price", action="append", metavar="[MODEL=]IN/OUT[/CACHED]", help="for a million tokens")
    add("--seed", type=int, help="for the order of trials and the bundled suite's data (default: random)")
    add("--trial-timeout", type=count, metavar="SECONDS", help="a slower trial fails (default: 900)")
    add("--workers", type=count, metavar="N", help="trials at once (default: 1, which keeps times clean)")
    add("--ray", metavar="ADDRESS", help="run the trials on this Ray cluster")
    add("--resume", nargs="?", const="", metavar="ID", help="finish a comparison (default: the latest)")
    add("--replay", nargs="?", const="", metavar="SESSION", help="estimate a ptc session's native cost")
    for name in _FORMATS:
        add(
            f"--{name}",
            nargs="?",
            const="-",
            metavar="FILE",
            help=f"write {name.upper()}; with no FILE, to stdout",
        )
    options.add_workspace(parser)
    add("--base-url", metavar="URL", help="an OpenAI-compatible endpoint (default: $OPENAI_BASE_URL)")
    add("--provider", help="a provider named in the settings")
    add("--backend", choices=("wasm", "restricted", "pyodide"), help="what runs scripts (default: wasm)")
    add("--tools", action="append", default=[], metavar="PLUGIN", help="tools for every arm")
    add("--mcp-config", metavar="FILE", help="MCP servers for every arm")
    add("--patch", action="append", default=[], metavar="FILE", help="settings to lay over every arm's")


def _names(text: str) -> list[str]:
    if names := [name.strip() for name in text.split(",") if name.strip()]:
        return names
    raise argparse.ArgumentTypeError("it needs a name")


def run(args: argparse.Namespace) -> int:
    outputs = _outputs(args)
    if args.replay is not None:
        _refuse(args, "--replay", [*_ONLY_WHEN_STARTING, *_SETTINGS, "resume", "csv", "html"])
        return _replay(args, outputs.get("json"))
    from ptc.compare import table
    from ptc.compare.arms import describe_arms
    from ptc.compare.plan import make_plan
    from ptc.compare.running import run_trials
    from ptc.compare.store import Comparison
    from ptc.compare.tally import make_report

    if args.resume is None:
        comparison = Comparison.start(plan := make_plan(_request(args, outputs)))
    else:
        _refuse(args, "--resume", [*_ONLY_WHEN_STARTING, *_SETTINGS])
        comparison = Comparison.find(args.resume)
    console = table.plain_console()
    console.quiet = "-" in outputs.values()
    workers = args.workers or (None if args.ray else 1)
    with closing(comparison):
        if args.resume is not None:
            plan = comparison.reopen()
        table.show_arms(console, describe_arms(plan.arms))
        sizes = f"tasks: {len(plan.tasks)}, arms: {len(plan.arms)}, repeats: {plan.repeats}"
        say(f"Trials: {plan.trial_count:,} ({sizes}). Seed: {plan.request.seed}")
        try:
            run_trials(comparison, plan, workers, args.ray)
        finally:
            if not comparison.has_finished(plan):
                say(f"To carry on: ptc compare --resume {comparison.id}")
        report = make_report(comparison.id, plan, comparison.trials.values())
        _save(report, comparison.folder, outputs)
    table.show_results(console, report)
    say(f"Charts and traces: {comparison.folder / 'report.html'} (and .json, .csv)")
    return 0 if comparison.has_finished(plan) else 1


def _outputs(args: argparse.Namespace) -> dict[str, str]:
    """Checked before the trials, which may be long and dear."""
    outputs = {name: path for name in _FORMATS if (path := getattr(args, name))}
    if len(set(map(os.path.abspath, outputs.values()))) < len(outputs):
        raise PtcError("Two formats would go to one place. Give each a FILE of its own.")
    for name, path in outputs.items():
        if path.lower().endswith((".yml", ".yaml")):
            raise PtcError(f"--{name} would overwrite {path}. Put the suite before the flag.")
        if args.what is None and " " in os.path.basename(path) and not path.lower().endswith(f".{name}"):
            raise PtcError(f"--{name} would take {path!r} for its file. Put the task before the flag.")
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
            raise PtcError(f"--{name} needs a file in a folder that exists, not {path}")
    return outputs


def _refuse(args: argparse.Namespace, other: str, names: list[str]) -> None:
    for name in names:
        if (value := getattr(args, name)) not in (None, []) and value is not False:
            flag = "a task or suite" if name == "what" else f"--{name.replace('_', '-')}"
            raise PtcError(f"{other} does not go with {flag}")


def _request(args: argparse.Namespace, outputs: dict[str, str]) -> Request:
    from ptc.compare.plan import Request, absolute_preset
    from ptc.compare.trial import DEFAULT_TIMEOUT

    what = sys.stdin.read() if args.what == "-" else args.what
    if what is not None and not what.strip():
        raise PtcError("The task is empty")
    is_file = what is not None and os.path.isfile(what)
    is_suite = is_file or (what and len(what.split()) == 1 and what.lower().endswith((".yml", ".yaml")))
    if is_suite or not what:
        _refuse(args, "A suite has its own checks, and", ["expect", "check"])
    plugins = [os.path.abspath(spec) if os.path.exists(spec) else spec for spec in args.tools]
    model = {"base_url": args.base_url, "provider": args.provider}
    return Request(
        workspace=os.path.abspath(args.workspace),
        seed=int.from_bytes(os.urandom(6)) if args.seed is None else args.seed,
        suite=os.path.abspath(what) if is_suite else None,
        prompt=None if is_suite else what,
        check=_check(args.expect or [], args.check),
        only=args.only,
        presets=[absolute_preset(each) for each in args.preset],
        models=args.model,
        is_live=args.live or any(model.values()),
        repeats=args.repeats,
        timeout=args.trial_timeout or DEFAULT_TIMEOUT,
        prices=dict(map(_price, args.price or ())),
        earlier_reports=[os.path.realpath(path) for path in outputs.values() if os.path.isfile(path)],
        patches=[os.path.abspath(patch) for patch in args.patch],
        mcp_config=args.mcp_config and os.path.abspath(args.mcp_config),
        flags={"model": model, "backend": args.backend, "plugins": plugins or None},
    )


def _check(phrases: list[str], script: str | None) -> Check | None:
    from ptc.compare.user_task import Check

    if not all(map(str.strip, phrases)):
        raise PtcError("--expect is empty")
    if script is None:
        return Check(answer=tuple(phrases)) if phrases else None
    path = Path(script).resolve()
    if not path.is_file():
        raise PtcError(f"--check takes a script, and there is no file {script}")
    program = (
        shlex.quote(sys.executable) if path.suffix == ".py" else "" if os.access(path, os.X_OK) else "bash"
    )
    return Check(
        answer=tuple(phrases), command=f'{program} "$CHECK"/{shlex.quote(path.name)}', uses=(str(path),)
    )


def _price(text: str) -> tuple[str, Price]:
    from ptc.compare.suite_file import Price

    model, _, figures = text.rpartition("=")
    try:
        amounts = [float(each) for each in figures.split("/")]
    except ValueError:
        amounts = []
    if len(amounts) not in (2, 3) or not all(0 <= amount < math.inf for amount in amounts):
        raise PtcError(f"--price takes IN/OUT or IN/OUT/CACHED, such as 2.5/10/0.25, not {figures!r}")
    return model, Price(input=amounts[0], output=amounts[1], cached=next(iter(amounts[2:]), None))


def _save(report: Report, folder: Path, outputs: dict[str, str]) -> None:
    from ptc.compare.outputs import FORMATS

    contents = {name: render(report) for name, render in FORMATS.items()}
    for name, content in contents.items():
        (folder / f"report.{name}").write_bytes(content)
    for name, path in outputs.items():
        _write(path, contents[name])


def _write(path: str, content: bytes) -> None:
    if path == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        Path(path).write_bytes(content)


def _replay(args: argparse.Namespace, json_path: str | None) -> int:
    import msgspec

    from ptc.compare.replay import estimate_native, session_to_replay
    from ptc.compare.table import plain_console, show_estimate

    estimate = estimate_native(session_to_replay(args.replay, args.workspace))
    if json_path:
        _write(json_path, msgspec.json.format(msgspec.json.encode(estimate), indent=1) + b"\n")
    if json_path != "-":
        show_estimate(plain_console(), estimate)
    return 0
