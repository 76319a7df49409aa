"""Everyday scripts print what CPython prints."""

import json
import re
from pathlib import Path

import pytest

import ptc

# In these files a script follows `### name`, and what CPython 3.13 printed follows `--- stdout`.
RECORDED = [
    pytest.param(code, stdout, id=f"{path.stem}-{name}")
    for path in sorted(Path(__file__).with_name("scripts").glob("*.txt"))
    for name, code, stdout in re.findall(
        r"^### (\w+)\n(.*?)^--- stdout\n(.*?)(?=^### |\Z)", path.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
]

IN_A_THREAD = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor() as pool:
    pool.submit({}).result()
"""


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def run(code, backend="wasm"):
    with ptc.Sandbox(backend=backend) as box:
        result = box.run(code)
    return result.stdout, result.error and (result.error.traceback or result.error.message)


@pytest.mark.parametrize(("code", "stdout"), RECORDED)
def test_recorded_script(code, stdout):
    assert run(code) == (stdout, None)


def test_model_written_scripts(shared_data, backend):
    scripts = records(shared_data / "scripts.jsonl")
    assert len(scripts) == 70
    assert {s["name"]: run(s["code"], backend) for s in scripts} == {
        s["name"]: (s["stdout"], None) for s in scripts
    }


@pytest.mark.parametrize(
    "start",
    [
        pytest.param("check({})", id="directly"),
        pytest.param(IN_A_THREAD.format("check, {}"), id="in_a_thread", marks=pytest.mark.slow),
    ],
)
def test_humaneval(shared_data, backend, start):
    problems = records(shared_data / "humaneval" / "HumanEval.jsonl")
    assert len(problems) == 164
    failed = {}
    for problem in problems:
        parts = (problem["prompt"] + problem["canonical_solution"], problem["test"])
        if error := run("\n".join([*parts, start.format(problem["entry_point"])]), backend)[1]:
            failed[problem["task_id"]] = error
    if backend == "restricted":
        failed.pop("HumanEval/160", None)  # Its solution calls eval, which that backend refuses.
    assert failed == {}
