import pytest
from hypothesis import given
from hypothesis import strategies as st

import ptc
from ptc_sandbox.errors import PtcError
from ptc_sandbox.packages import requirements

GREETER = {
    "greeter/__init__.py": "try:\n from greeter._fast import speed\nexcept ImportError:\n speed = 'slow'\n",
    "greeter/_fast.so": "not for any guest",
    "greeter/words/__init__.py": "",
    "greeter/words/en.txt": "héllo\n",
    "greeter.pth": "import os; os._exit(7)\n",
}
USE_GREETER = """
import greeter, importlib.metadata, importlib.resources, os
folder = os.path.dirname(greeter.__file__)
try:
    with open(f"{folder}/__init__.py", "w") as file:
        file.write("changed")
except OSError:
    print("read-only")
(greeter.speed, importlib.resources.files("greeter.words").joinpath("en.txt").read_text(),
 open(f"{folder}/words/../words/en.txt").read(), importlib.metadata.version("greeter"))
"""


def value_of(box, code):
    result = box.run(code)
    assert result.error is None, result.error
    return result.value


def test_a_wheel_with_data_and_an_optional_compiled_part(backend, make_wheel):
    with ptc.Sandbox(backend=backend, packages=[make_wheel("greeter", GREETER)]) as box:
        result = box.run(USE_GREETER)
    assert (result.value, result.error) == (("slow", "héllo\n", "héllo\n", "1.0"), None)
    assert result.stdout == "read-only\n"


@pytest.mark.parametrize("source", ["from needy import _core", "# as lxml, which imports it only later"])
def test_a_needed_compiled_part_is_refused_before_the_run(make_wheel, source):
    wheel = make_wheel("needy", {"needy/__init__.py": source, "needy/_core.so": "native"})
    with pytest.raises(PtcError, match=r"needy needs compiled code.*`restricted`"):
        ptc.Sandbox(packages=[wheel]).run("1")


def test_a_pure_package_that_cannot_load_is_refused(make_wheel):
    with pytest.raises(PtcError, match=r"caller does not load on the wasm backend.*ctypes"):
        ptc.Sandbox(packages=[make_wheel("caller", {"caller.py": "import ctypes"})]).run("1")


@pytest.mark.parametrize(
    "entry",
    ["--index-url=x", "-e .", ".", "a b", "x>=", "x @ file:///x", "x-1.tar.gz", "gone-1-py3-none-any.whl"],
)
def test_only_names_and_wheels_are_taken(entry):
    with pytest.raises(PtcError, match=r"neither a package's name|can't be used"):
        requirements.parse((entry,))


@given(st.permutations(["\ufeffPyYAML\r\n", " python_dateutil >= 2", "", "pyyaml"]))
def test_spelling_and_order_make_no_new_set(entries):
    assert requirements.parse(tuple(entries)) == requirements.parse(("python-dateutil>=2", "pyyaml"))


@pytest.mark.slow
def test_fifty_workbooks_and_everyday_packages_on_wasm(workspace):
    packages = ["PyYAML", "openpyxl", "python-dateutil", "beautifulsoup4", "pypdf"]
    write = """
import openpyxl
for n in range(50):
    book = openpyxl.Workbook()
    for row in range(1, 21):
        book.active.append([f"item {row}", row * n])
    book.save(f"{n:02}.xlsx")
"""
    summarise = """
import glob, openpyxl
summary = openpyxl.Workbook()
for path in sorted(glob.glob("*.xlsx")):
    summary.active.append([path, sum(row[1] for row in openpyxl.load_workbook(path).active.values)])
summary.save("summary.xlsx")
list(openpyxl.load_workbook("summary.xlsx").active.values)
"""
    others = """
import bs4, dateutil.parser, pypdf, yaml
pdf = pypdf.PdfWriter(); pdf.add_blank_page(9, 9); pdf.write("a.pdf")
(yaml.safe_load("a: [1]"), dateutil.parser.parse("3 May 2020").month, len(pypdf.PdfReader("a.pdf").pages),
 bs4.BeautifulSoup("<p>x", "html.parser").select_one("p").text)
"""
    with ptc.Sandbox(workspace=workspace, packages=packages) as box:
        value_of(box, write)
    with ptc.Sandbox(workspace=workspace, packages=packages) as box:
        assert value_of(box, summarise) == [(f"{n:02}.xlsx", 210 * n) for n in range(50)]
        assert value_of(box, others) == ({"a": [1]}, 5, 1, "x")


@pytest.mark.slow
def test_numpy_on_pyodide_works_on_a_tools_values(workspace):
    def readings() -> list[list[float]]:
        return [[2.0, 0.0], [0.0, 4.0]]

    code = """
import numpy as np, yaml
np.save("inverse.npy", np.linalg.inv(np.array(await tools.readings())))
np.load("inverse.npy").tolist(), yaml.safe_load("[1]")
"""
    options = {"tools": [readings], "workspace": workspace, "packages": ["numpy", "PyYAML"]}
    with ptc.Sandbox(backend="pyodide", **options) as box:
        assert value_of(box, code) == ([[0.5, 0], [0, 0.25]], [1])
    with pytest.raises(PtcError, match=r"numpy needs compiled code.*`pyodide`"):
        ptc.Sandbox(**options).run("1")
