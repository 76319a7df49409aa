import asyncio
import time

import pytest

import ptc

saved = []


def save(item: str, times: int = 1) -> int:
    saved.extend([item] * times)
    return len(saved)


async def after(seconds: float) -> float:
    await asyncio.sleep(seconds)
    return seconds


@pytest.fixture
def box(backend):
    saved.clear()
    with ptc.Sandbox(tools=[save, ptc.tool(read_only=True)(after)], backend=backend) as box:
        yield box


VALUES = [
    ("1 + 1", 2),
    ("x = 1", None),
    ("", None),
    ("for i in range(9):\n    if i == 3:\n        return i\nprint('no')", 3),
    ("try:\n    return 1\nexcept BaseException:\n    return 2", 1),
    ("from math import *\nn: int = 4\ndef f(): return n\nreturn sqrt(f())", 2.0),
    ("if False: return 1\nawait tools.after(0)", 0),
    ("```python\nprint(1)\n5\n```", 5),
    ("\ufeffx = '''a\r\nb'''\r\nx", "a\nb"),
    ("    x = 3\n    x", 3),
    ("__name__", "__main__"),
    ("import asyncio as a\nawait a.sleep(0)\na.get_event_loop().run_until_complete(tools.after(0))", 0),
    ("import asyncio as a\nawait a.sleep(0)\na.new_event_loop().run_until_complete(tools.after(0))", 0),
    ("import sys\nsys.exit(0)", None),
    ("await tools.save('a', 2), await tools.save(times=1, item='b')", (2, 3)),
    ("hasattr(tools, 'nope'), hasattr(tools, 'save')", (False, True)),
    ("import asyncio\nasync def m(): return await tools.after(0)\nasyncio.run(m())", 0),
    (
        "import asyncio\nasync def m(): return await tools.after(0)\nawait m(), asyncio.run(m()), await m()",
        (0, 0, 0),
    ),
    ("import asyncio\nasyncio.get_event_loop().run_until_complete(tools.after(0))", 0),
    ("import asyncio\n[await f for f in asyncio.as_completed([tools.after(0.2), tools.after(0)])]", [0, 0.2]),
    (
        "import asyncio\ntry: await asyncio.wait_for(tools.after(30), 0.02)\n"
        "except TimeoutError: return 'late'",
        "late",
    ),
    ("import asyncio\nasync with asyncio.TaskGroup() as g: t = g.create_task(tools.after(0))\nt.result()", 0),
    (
        "import asyncio\nt = asyncio.create_task(tools.after(0))\n"
        "while not t.done(): await asyncio.sleep(0)\n1",
        1,
    ),
]


def test_values_of_scripts(box):
    for code, value in VALUES:
        result = box.run(code)
        assert (result.value, result.error) == (value, None), code


def test_variables_last_even_past_a_return_or_an_exception(box):
    box.run("a = 1\ndef f(): return a + b\nreturn a")
    box.run("b = 2\n1 / 0")
    assert box.run("f()").value == 3


def test_return_leaves_a_with_block_normally(box):
    code = "class C:\n def __enter__(s): 0\n def __exit__(s, kind, *_): print(kind)\nwith C():\n return 1"
    assert box.run(code).stdout == "None\n"


def test_output_is_exact_and_kept_on_failure(box):
    result = box.run("import sys\nprint('a\\r\\n', 'é', end='')\nprint('w', file=sys.stderr)\nsys.exit(3)")
    assert (result.stdout, result.stderr, result.error.exit_code) == ("a\r\n é", "w\n", 3)


def test_a_traceback_has_only_the_scripts_frames(box):
    box.run("import json\ndef parse(text):\n    return json.loads(text)")
    error = box.run("\nawait tools.save('a')\nparse('{')").error
    assert [line.strip() for line in error.traceback.splitlines() if "File" in line][-2:] == [
        'File "<script 2>", line 3, in <module>',
        'File "<script>", line 3, in parse',
    ]
    assert "return json.loads(text)" in error.traceback and "decoder.py" not in error.traceback


def test_syntax_errors(box):
    error = box.run("x = 1\nif x\n  pass").error
    assert error.kind == "syntax" and "line 2" in error.message
    assert box.run("import ast; ast.parse('(')").error.kind == "exception"


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("await tools.saev('a')", "tools.save(item: str, times: int = 1) -> int"),
        ("await tools.save(itme='a')", "tools.save(item: str, times: int = 1) -> int"),
        ("x = 1\ntools.save('a')\nx", "tools.save(...) on line 2"),
        ("tools.save('a')['n']", "`await` is missing"),
        ("async def main(): await tools.save('a')\nmain()", "main() was never awaited"),
        ("save('a')", "await tools.save("),
        ("tools = [1]\ntools.save('a')", "del tools"),
        ("import asyncio; await asyncio.Event().wait()", "Deadlock"),
    ],
)
def test_mistakes_say_how_to_mend_them(box, code, advice):
    error = box.run(code).error
    assert advice in error.message and advice in str(error)
    assert saved == [] and str(error).count("Did you mean") <= 1


def test_a_task_that_nobody_awaits_still_has_its_effect(box):
    assert box.run("import asyncio\nasync def m(): asyncio.create_task(tools.save('a'))\nasyncio.run(m())").ok
    assert saved == ["a"]
    late = "async def late():\n await asyncio.sleep(5)\n await tools.save('b')\n"
    late += "asyncio.create_task(late())\nawait m()"
    assert "nothing awaited them: late" in box.run(late).stderr


def test_a_gather_with_no_await_still_has_its_effects(box):
    result = box.run("import asyncio\nasyncio.gather(tools.save('a'), tools.save('b'))\nprint('done')")
    assert (result.error, result.stderr, sorted(saved)) == (None, "", ["a", "b"])


def test_a_failed_call_that_nothing_awaits_is_reported(box):
    start = "import asyncio\ntask = asyncio.create_task(tools.save())\nawait asyncio.sleep(0.05)\n"
    assert "item is missing" in box.run(start).stderr
    assert box.run(start + "try: await task\nexcept ToolError: pass").stderr == ""


def test_a_runs_stream_settings_end_with_it(box):
    code = "import sys\nsys.stdout.reconfigure(encoding='ascii', write_through=False)\nprint('a')"
    assert (box.run(code).stdout, box.run("print('é')").stdout) == ("a\n", "é\n")


@pytest.mark.parametrize("code", ["bytearray(10**10)", "[0] * 10**10", "'x' * (4 << 30)", "'xyz' * 10**9"])
def test_asking_for_more_than_32_bits_hold_is_a_memory_error(code):
    with ptc.Sandbox() as box:
        box.run("x = 1")
        assert (box.run(f"x = 2\n{code}").error.kind, box.run("x").value) == ("memory", 1)


def test_a_script_that_returns_still_finds_its_variables_by_name():
    code = "q = 2\nexec('w = 3')\nreturn '{q}{w}'.format(**locals()), [n for n in dir() if n == 'q']"
    with ptc.Sandbox() as box:
        assert box.run(code).value == ("23", ["q"])


def test_os_exit():
    with ptc.Sandbox() as box:
        assert box.run("import os\nx = 1\nos._exit(0)\nx = 2").ok
        error = box.run("x = 3\ntry: os._exit(3)\nfinally: print('no')").error
        assert (error.kind, error.exit_code, box.run("x").value) == ("crash", 3, 1)


def test_the_summary_of_effects_names_files(workspace):
    code = "import os\nfor i in range(30): open(f'{i}.txt', 'w').write('x')\nos.rename('0.txt', 'z')\n1 / 0"
    with ptc.Sandbox(workspace=workspace) as box:
        effects = box.run(code).effects
    assert "wrote 30 files: '0.txt', " in effects and "'29.txt'; moved '0.txt' to 'z'" in effects


def test_the_model_is_told_of_effects_and_of_emptiness(box):
    text = box.handle({"code": "await tools.save('a'); await tools.after(0); print('hi'); 1 / 0"})
    assert text.startswith("hi\n") and "save x1" in text and "after x" not in text
    assert "printed nothing" in box.handle('{"code": "x = 1"}')


def test_the_clock_and_a_scripts_own_seed(box):
    now, slept = box.run(
        "import datetime as d, time\nt = time.monotonic(); time.sleep(0.05)\n"
        "d.datetime.now(d.UTC).timestamp(), time.monotonic() - t"
    ).value
    assert abs(now - time.time()) < 5 and slept >= 0.05
    box.run("import random; random.seed(1)")
    assert box.run("random.random()").value == 0.13436424411240122


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("lazy import json\njson.dumps([1])", "[1]"),
        ("lazy from pathlib import Path\nreturn Path('a/b').name", "b"),
        ("[*row for row in [[1], [2, 3]]], {**d for d in [{1: 2}]}", ([1, 2, 3], {1: 2})),
        ("frozendict(a=frozendict(b=1))", {"a": {"b": 1}}),
        ("MISSING = sentinel('MISSING')\nrepr(MISSING)", "MISSING"),
        ("t'{1 + 1}!'.values", (2,)),
    ],
)
def test_the_newest_syntax_and_built_ins(backend, code, value):
    with ptc.Sandbox(backend=backend) as box:
        if box.run("import sys; sys.version_info < (3, 15)").value and not code.startswith("t'"):
            pytest.skip("this backend runs Python 3.14")
        result = box.run(code)
    assert (result.value, result.error) == (value, None)


def test_a_failed_import_can_be_printed_by_the_script(box):
    code = "import traceback\ntry: import not_there\nexcept ImportError: traceback.print_exc()"
    result = box.run(code)
    assert result.ok and "ModuleNotFoundError" in result.stderr and "site-packages" not in result.stderr


def test_an_updating_file_names_its_mode_as_that_python_does(box):
    code = "import sys, tempfile\ntempfile.TemporaryFile().mode, sys.version_info >= (3, 15)"
    assert box.run(code).value in [("wb+", True), ("rb+", False)]
