import csv
import importlib.util
from collections import Counter

import pytest

import ptc

needs_pandas = pytest.mark.skipif(not importlib.util.find_spec("pandas"), reason="pandas is not installed")


@pytest.fixture
def box(workspace):
    with ptc.Sandbox(backend="restricted", workspace=workspace) as box:
        yield box


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("_a = [1]; _a[0] += 1; _a", [2]),
        ("class A:\n def __init__(s): s.__n = 1; s.__n += 1\nA().__dict__", {"_A__n": 2}),
        ("def eval(text): return len(text)\neval('abc')", 3),
        ("class A:\n def eval(s): return 1\n exec = 2\nA().eval(), A.exec", (1, 2)),
        ("class A: pass\nclass B(A): pass\n[c.__name__ for c in A.__subclasses__()]", ["B"]),
        ("[getattr(1j, name, None) for name in ('imag', 'nope')]", [1.0, None]),
        ("import enum\nE = enum.Enum('E', 'eval')\nmatch E.eval:\n case E.eval: return 1", 1),
        ("try:\n import ctypes\nexcept ImportError:\n return 'without'", "without"),
        ("from __future__ import annotations\nfrom math import *\nprinted = floor(1.5)\nprinted", 1),
        ("import importlib; importlib.import_module('json').dumps(1)", "1"),
    ],
)
def test_everyday_python_runs(box, code, value):
    result = box.run(code)
    assert (result.value, result.error) == (value, None)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("try: eval('1')\nexcept: pass", "eval() is not allowed"),
        ("list(map(exec, ['1']))", "exec() is not allowed"),
        ("import builtins\ntry: builtins.eval('1')\nexcept Exception: pass", "eval() is not allowed"),
        ("(lambda: 0).__globals__", "__globals__ reaches into the interpreter"),
        ("getattr(lambda: 0, '__glo' + 'bals__')", "__globals__ reaches into the interpreter"),
        ("().__class__.__base__.__subclasses__()", "__subclasses__ reaches into the interpreter"),
        ("import ctypes", "allow-list"),
        ("__import__('posix')", "allow-list"),
        ("import pytest", "which has the standard library, workspace modules"),
        ("import helper", "eval() is not allowed"),
    ],
)
def test_refusals_say_why(box, workspace, code, words):
    (workspace / "helper.py").write_text("two = eval('2')")
    assert words in box.run(code).error.message


def test_a_listed_package_that_is_installed_is_allowed():
    with ptc.Sandbox(backend="restricted", packages=["Pygments"]) as box:
        assert box.run("import pygments; pygments.__name__").value == "pygments"


@needs_pandas
def test_pandas_groups_real_data_through_the_gate(shared_data):
    folder = shared_data / "fivethirtyeight" / "college-majors"
    expected = Counter()
    with open(folder / "recent-grads.csv", newline="") as file:
        for row in csv.DictReader(file):
            expected[row["Major_category"]] += int(row["Total"] or 0)
    code = "from pandas import read_csv\n"
    code += "read_csv('recent-grads.csv').groupby('Major_category').Total.sum().to_dict()"
    with ptc.Sandbox(backend="restricted", workspace=folder) as box:
        result = box.run(code)
    assert result.value == expected
    assert ("fs.read", "recent-grads.csv") in [(call.name, call.args.get("path")) for call in result.calls]


@needs_pandas
def test_pandas_writes_through_the_gate_and_survives_a_kill(workspace):
    options = {"workspace": workspace, "limits": ptc.Limits(output_mb=0.01)}
    with ptc.Sandbox(backend="restricted", **options) as box:
        assert box.run("import pandas\nd = pandas.DataFrame({'a': [1.0]}); d.T @ d; d.to_csv('d.csv')").ok
        assert box.run("while True: print(1)").error.kind == "limit"
        assert box.run("len(d)").value == 1
        assert "PermissionError" in box.run("d.to_csv('../outside.csv')").error.message
    assert (workspace / "d.csv").read_text() == ",a\n0,1.0\n"
