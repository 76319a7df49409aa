"""Runs the same work on ptc, pydantic-monty and pyeryx in alternation, and prints ratios.

    python benchmarks/peers.py [--python PYTHON] [--rounds 7] [--only sync,read]

ptc and the peers are installed in separate environments, on one interpreter.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import WORKLOADS, write_orders

ROOT = Path(__file__).resolve().parent.parent
PEERS = ("pydantic-monty==1.7.0", "pyeryx==0.11.0")
MONTY_START = "import pydantic_monty as m\nwith m.Monty() as p, p.checkout() as s: print(s.feed_run('1+1'))"


def environment(name, python, *requirements):
    folder = ROOT / f".venv-bench-{name}"
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", python, folder], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", folder / "bin/python", *requirements]
    subprocess.run([*uv, *install], check=True)
    return folder / "bin"


def duration(seconds):
    if seconds is None:
        return ""
    return (
        f"{seconds * 1e6:.0f} µs" if seconds < 0.001 else f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f} ms"
    )


def judged(seconds, base, name, most):
    if not most:
        return f"{seconds / base:.2f}x {name}", ""
    return f"{seconds / base:.2f}x {name}", f"{most:g}x: {'met' if seconds <= most * base else 'missed'}"


def in_alternation(contenders, rounds):
    """The median of each function's seconds, after one round to warm up."""
    samples = [{name: take() for name, take in contenders.items()} for _ in range(rounds + 1)][1:]
    return {
        name: None if samples[0][name] is None else statistics.median(sample[name] for sample in samples)
        for name in contenders
    }


def asking(process, workload):
    def take():
        print(workload, file=process.stdin, flush=True)
        answer = process.stdout.readline().strip()
        if not answer:
            raise SystemExit(f"{process.args[2]} failed at {workload}")
        return None if answer == "None" else float(answer)

    return take


def starting(*command, expect=b"2\n", **options):
    def take():
        began = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True, **options).stdout
        assert expect in output, output
        return time.perf_counter() - began

    return take


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", help=f"of {', '.join(WORKLOADS)}, start")
    parser.add_argument(
        "--backends", default="wasm", help="wasm first; add restricted and pyodide to compare them"
    )
    args = parser.parse_args()
    ours = environment("ptc", args.python, "--reinstall-package", "ptc", ROOT)
    theirs = environment("peers", args.python, *PEERS)
    backends = args.backends.split(",")
    homes = dict.fromkeys(backends, ours) | dict.fromkeys(("monty", "eryx", "native"), theirs)
    chosen = args.only.split(",") if args.only else [*WORKLOADS, "start"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "orders")
        folder.mkdir()
        write_orders(folder)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes = {
            name: subprocess.Popen([home / "python", ROOT / "benchmarks/contender.py", name, folder], **pipes)
            for name, home in homes.items()
        }
        row("Work", *(f"ptc {name}" for name in backends), "Monty", "Eryx", "CPython", "Ratio", "Target")
        row(*["---"] * (len(homes) + 3))
        medians = {}
        for name in (name for name in chosen if name in WORKLOADS):
            takers = {each: asking(process, name) for each, process in processes.items()}
            times = medians[name] = in_alternation(takers, args.rounds)
            base, most = WORKLOADS[name].target
            peer, _, other = base.partition(":")
            if peer == "ms":
                verdict = "", f"{most:g} ms: {'met' if times['wasm'] <= most / 1000 else 'missed'}"
            else:
                base_time = (
                    medians.get(other) or in_alternation({peer: asking(processes[peer], other)}, 3)
                    if other
                    else times
                )[peer]
                verdict = judged(
                    times["wasm"], base_time, peer.title() + (f" ({other})" if other else ""), most
                )
            row(WORKLOADS[name].label, *map(duration, times.values()), *verdict)
        for process in processes.values():
            process.communicate()
        if "start" in chosen:
            starts(ours, theirs, folder, backends, args.rounds * 2)


def starts(ours, theirs, folder, backends, rounds):
    options = {
        "cwd": folder,
        "env": {
            "PTC_HOME": str(folder.parent / "home"),
            "HOME": str(Path.home()),
            "PATH": os.environ["PATH"],
        },
    }
    takers = {
        b: starting(ours / "ptc", "exec", "-", "--backend", b, input=b"print(1+1)", **options)
        for b in backends
    }
    takers["monty"] = starting(theirs / "python", "-c", MONTY_START)
    takers["help"] = starting(ours / "ptc", "--help", expect=b"usage")
    times = in_alternation(takers, rounds)
    helped = times.pop("help")
    row(
        "`ptc exec` from process start",
        *map(duration, times.values()),
        "",
        "",
        *judged(times["wasm"], times["monty"], "Monty", 3),
    )
    gaps = [""] * (len(backends) - 1)
    row(
        "`ptc --help`",
        duration(helped),
        *gaps,
        duration(times["monty"]),
        "",
        "",
        *judged(helped, times["monty"], "Monty", 1),
    )


if __name__ == "__main__":
    main()
