import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

REAL_CACHE = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def ptc_home(tmp_path_factory, monkeypatch):
    """Keeps tests away from the user's settings, sessions and models."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PTC_HOME", str(home))
    monkeypatch.setenv("XDG_CACHE_HOME", REAL_CACHE)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    for name in list(os.environ):
        if name.startswith("OPENAI_"):
            monkeypatch.delenv(name)
    return home


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the outside test data is not beside this checkout")
    return SHARED_DATA


@pytest.fixture(
    scope="module", params=["wasm", "restricted", pytest.param("pyodide", marks=pytest.mark.slow)]
)
def backend(request):
    return request.param


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    return folder


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.timeout(1200))
