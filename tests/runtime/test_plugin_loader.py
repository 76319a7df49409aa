import json
import sys

import pytest

from ptc_runtime import plugin_loader
from ptc_runtime.errors import PtcError
from ptc_runtime.plugin_loader import find_installed_tool, installed_plugins, load_plugin, plugin_presets

DECLARED = """
from ptc_runtime.tool import tool

@tool
def price(sku: str) -> float:
    return 1.5

def helper(x: int) -> int: ...
"""


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    def forget():
        for cached in ("_entry_points", "_load_entry_point", "_load_named"):
            getattr(plugin_loader, cached).cache_clear()

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    forget()
    yield
    forget()


@pytest.fixture
def install(tmp_path, monkeypatch):
    site = tmp_path / "site"

    def install(name, source, attribute=""):
        module = f"{tmp_path.name}_{name}"
        info = site / f"{module}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[ptc.plugins]\n{name} = {module}{attribute}\n")
        (site / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(site)

    return install


def names(plugin):
    return [tool.name for tool in plugin.tools]


def test_a_file_offers_its_declared_tools_and_is_loaded_once(tmp_path):
    (tmp_path / "shop.py").write_text(DECLARED)
    assert names(load_plugin("shop.py")) == names(load_plugin("shop")) == ["price"]
    assert load_plugin("shop.py") is load_plugin("shop.py")
    assert [path.name for path in tmp_path.iterdir()] == ["shop.py"]


def test_a_file_with_no_declared_tool_offers_its_public_typed_functions(tmp_path):
    source = "from tomllib import loads\ndef add(a: int): ...\ndef _own(a: int): ...\ndef main(): ...\n"
    (tmp_path / "plain.py").write_text(source)
    assert names(load_plugin("plain.py")) == ["add"]


def test_a_file_with_a_bom_crlf_and_a_taken_name_loads(tmp_path):
    (tmp_path / "json.PY").write_bytes(b"\xef\xbb\xbf" + DECLARED.replace("\n", "\r\n").encode())
    assert names(load_plugin("json.PY")) == ["price"]
    assert sys.modules["json"] is json


def test_a_file_imports_its_neighbours(tmp_path):
    (tmp_path / "neighbour_of_shop.py").write_text("RATE = 2")
    (tmp_path / "shop.py").write_text("from neighbour_of_shop import RATE\ndef rate() -> int: return RATE")
    assert load_plugin("shop.py").tools[0]() == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\nimport absent_library", r"No module named 'absent_library' \(.*bad.py, line 2\)"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("x = 1", "offers nothing"),
        (DECLARED + "again = tool(helper, name='price')", "two tools called price"),
    ],
)
def test_a_failure_names_the_plugin_and_the_cause(tmp_path, source, cause):
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(PtcError, match=f"plugin bad.py.*{cause}"):
        load_plugin("bad.py")


@pytest.mark.parametrize("spec", ["absent", "absent.part", "absent.py", "absent/", "", "."])
def test_a_plugin_that_is_not_there_is_named(spec):
    with pytest.raises(PtcError, match=f"plugin {spec} failed to load"):
        load_plugin(spec)


def test_an_entry_point_wins_over_an_unrelated_module(install):
    install("calendar", DECLARED)
    assert names(load_plugin("calendar")) == ["price"]
    assert find_installed_tool("price").name == "calendar"
    assert find_installed_tool("other") is None


def test_an_installed_plugins_project_folder_stands_for_it(install, tmp_path):
    install("shop", DECLARED)
    (tmp_path / "shop").mkdir()
    assert load_plugin(str(tmp_path / "shop")) is load_plugin("shop")


def test_a_class_brings_tools_and_presets(install):
    source = """
from ptc_runtime.plugin import Plugin
def stock(sku: str) -> int: ...
class Shop(Plugin):
    tools = [stock]
    presets = ["shop.yml"]
"""
    install("shop", source, ":Shop")
    assert names(load_plugin("shop")) == ["stock"]
    assert [path.name for path in plugin_presets()] == ["shop.yml"]


def test_a_broken_plugin_spoils_no_other_and_explains_a_missing_tool(install):
    install("shop", DECLARED)
    install("broken", "1 / 0")
    assert "ZeroDivisionError" in str(installed_plugins()["broken"])
    assert find_installed_tool("price").name == "shop"
    with pytest.raises(PtcError, match=r"plugin broken failed to load: ZeroDivisionError"):
        find_installed_tool("stock")


def test_a_bare_name_means_the_file_in_the_current_folder(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "stall.py").write_text(f"def {name}() -> int: ...")
        monkeypatch.chdir(tmp_path / name)
        assert names(load_plugin("stall")) == [name]
