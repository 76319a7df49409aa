"""ptc's costs that no peer shares: scale, the log and undo, memory, search, bash and the agent loop.

python benchmarks/costs.py [scale] [undo] [memory] [busy] [search] [bash] [run]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peers import duration, in_alternation, starting
from workloads import add

import ptc
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import ScriptedServer
from ptc_sandbox.template import start_template

PTC = Path(sys.executable).with_name("ptc")
CALLS = """import time
began = time.perf_counter()
for i in range({0}): await tools.add(i, 1)
print((time.perf_counter() - began) / {0})"""
THROUGH_SANDBOX = (
    "import ptc, sys\nfrom workloads import add\nprint(ptc.Sandbox([add]).run(sys.stdin.read()).stdout)"
)
BARE_CLIENT = """import openai, sys
client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
for _ in range(2):
    list(client.chat.completions.create(model="m", messages=[{"role": "user", "content": "x"}], stream=True))
print(2)"""


def timing(function):
    def take():
        began = time.perf_counter()
        function()
        return time.perf_counter() - began

    return take


def against(label, times):
    (_, ours), (other, theirs) = times.items()
    return f"{label}: {duration(ours)}, {other} {duration(theirs)}, {ours / theirs:.2f}x"


def checked(box, code, value=None):
    def run():
        result = box.run(code)
        assert result.ok and result.value == value, result

    return timing(run)


def scale(folder):
    (folder / "adding.py").write_text("def add(a: int, b: int) -> int:\n    return a + b")
    commands = {
        "Sandbox": [sys.executable, "-c", THROUGH_SANDBOX],
        "ptc exec, with its log": [PTC, "exec", "-", "-w", folder, "--tools", folder / "adding.py"],
    }
    for name, command in commands.items():
        for count in (2000, 20_000, 200_000):
            process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, cwd=Path(__file__).parent)
            process.stdin.write("await tools.add(0, 0)\n" + CALLS.format(count))
            process.stdin.close()
            seconds = float(process.stdout.read())
            peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1000
            print(f"{name}, {count:,} calls: {duration(seconds)} a call, host peak {peak:.0f} MB")


def undo(folder):
    for i in range(2000):
        (folder / f"{i}.txt").write_text(f"line {i}\n" * 20)
    scripts = {
        "a sync call": "for i in range(2000): await tools.add(i, 1)",
        "a read": "for i in range(2000): await tools.read(f'{i}.txt')",
        "a rewrite": "import os\nfor i in range(2000): await tools.write(f'{i}.txt', os.urandom(99).hex())",
    }

    def session_taking(code, session):
        def take():
            with ptc.Sandbox([add], folder, session=session) as box:
                return checked(box, code)() / 2000

        return take

    for name, code in scripts.items():
        times = in_alternation({session: session_taking(code, session) for session in (False, True)}, 5)
        print(f"{name}: {duration(times[False])} plain, {duration(times[True])} with the log and undo")


def workers():
    """The fields of /proc/PID/stat after the name, by pid, for the template's process group."""
    group, found = start_template("wasm")._process.pid, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[2]) == group and fields[0] != "Z":
            found[stat.parent] = fields
    return found


def memory(folder):
    def megabytes():
        rollups = [(process / "smaps_rollup").read_text() for process in [*workers(), Path("/proc/self")]]
        return sum(int(text.split("\nPss:")[1].split()[0]) for text in rollups if text) * 1024 / 1e6

    def ticks():
        return (
            sum(int(fields[11]) + int(fields[12]) for fields in workers().values())
            + sum(os.times()[:2]) * 100
        )

    with ptc.Sandbox([add]) as box:
        box.run("await tools.add(1, 2)")
    time.sleep(0.5)
    before, boxes = megabytes(), [ptc.Sandbox([add]) for _ in range(100)]
    assert all(box.run("x = await tools.add(1, 2)\nx").value == 3 for box in boxes)
    time.sleep(1)
    print(f"100 idle sandboxes: {(megabytes() - before) / 100:.1f} MB PSS each, standby and host included")
    spent = ticks()
    time.sleep(5)
    print(f"CPU that they use in 5 s: {(ticks() - spent) * 10:.0f} ms, the measuring included")
    for box in boxes:
        box.close()


def busy(folder):
    for name, code in {
        "calls": "for i in range(5000): await tools.add(i, 1)",
        "computing": "x = sum(i for i in range(2_000_000))",
    }.items():
        boxes = [ptc.Sandbox([add]) for _ in range(8)]
        runs = [checked(box, code) for box in boxes]
        with ThreadPoolExecutor(8) as pool:
            ways = {"in turn": map, "at once": pool.map}
            takers = {
                way: timing(lambda each=each, runs=runs: list(each(lambda run: run(), runs)))
                for way, each in ways.items()
            }
            times = in_alternation(takers, 5)
        print(
            f"eight sandboxes, {name}: "
            + ", ".join(f"{duration(seconds)} {way}" for way, seconds in times.items())
        )
        for box in boxes:
            box.close()


def search(folder):
    for i in range(20_000):
        (folder / f"d{i % 200}").mkdir(exist_ok=True)
        needle = "ERROR code 4711\n" * (i % 100 == 0)
        (folder / f"d{i % 200}/{i}.log").write_text(f"INFO request {i} served in {i % 97} ms\n" * 40 + needle)
    rg = shutil.which("rg") or sys.exit("ripgrep is not installed")
    with ptc.Sandbox(workspace=folder) as box:
        for name, code, count, flags in (
            ("grep", r"len(await tools.grep(r'ERROR code \d+'))", 200, ["-n", r"ERROR code \d+"]),
            ("glob", "len(await tools.glob('**/*.log'))", 20_000, ["--files", "-g", "**/*.log"]),
        ):
            theirs = starting(rg, "--no-ignore", "--hidden", *flags, folder, expect=b".log")
            times = in_alternation({"ptc": checked(box, code, count), "ripgrep": theirs}, 9)
            print(against(f"{name}, 20,000 files", times))


def bash(folder):
    from ptc_runtime.settings import Bash, Settings

    for confinement in ("bubblewrap", "landlock"):
        with ptc.Sandbox(
            workspace=folder, settings=Settings(tools=("bash",), bash=Bash(confinement=confinement))
        ) as box:
            take = checked(box, "[(await tools.bash('true'))['exit_code'] for _ in range(20)]", [0] * 20)
            seconds = statistics.median(take() for _ in range(7)) / 20
            print(f"bash('true') under {confinement}: {duration(seconds)}")


def run(folder):
    model = ScriptedModel(
        lambda messages, tools: (
            call("run_code", code="1+1") if tools and messages[-1]["role"] == "user" else "2"
        )
    )
    with ScriptedServer(model) as server:
        takers = {
            "ptc": starting(PTC, "run", "add", "-w", folder, "--model", "m", "--base-url", server.base_url),
            "a bare client": starting(sys.executable, "-c", BARE_CLIENT, server.base_url),
        }
        times = in_alternation(takers, 9)
    print(against("ptc run, two scripted requests", times))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("scale", "undo", "memory", "busy", "search", "bash", "run"):
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as workspace:
            os.environ["PTC_HOME"] = home
            globals()[part](Path(workspace))
