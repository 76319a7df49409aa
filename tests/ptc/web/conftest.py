import contextlib
import shutil
import threading
import time

import httpx2
import pytest

from ptc.web.launch import Launch
from ptc.web.server import WebServer
from ptc_runtime.models.scripted import ScriptedModel
from ptc_runtime.models.server import ScriptedServer

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


class Site:
    """`ptc web` and a scripted model, both over loopback HTTP."""

    def __init__(self, server, model, client):
        self.server, self.model, self.client = server, model, client
        self.url = server.url

    def get(self, path, **params):
        return self.client.get(f"/api/{path}", params=params).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(f"/api/{path}", json=body)

    def start(self, prompt="go", **choices):
        return self.post("sessions", prompt=prompt, **choices).raise_for_status().json()["id"]

    def wait(self, session, status):
        deadline = time.monotonic() + 120
        while (state := self.get(f"sessions/{session}"))["summary"]["status"] != status:
            assert time.monotonic() < deadline and state["summary"]["status"] in ("running", "waiting"), state
            time.sleep(0.02)
        return state


@pytest.fixture
def serve(workspace):
    with contextlib.ExitStack() as stack:

        def start(steps=(), **flags):
            model = stack.enter_context(ScriptedServer(ScriptedModel(steps)))
            flags["model"] = {"name": "scripted", "base_url": model.base_url, "retries": 0}
            server = WebServer(Launch(str(workspace), flags=flags))
            thread = threading.Thread(target=server.serve_until_stopped, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            client = httpx2.Client(
                base_url=server.url.partition("/?")[0],
                headers={"Authorization": f"Bearer {server.token}"},
                timeout=120,
                trust_env=False,
            )
            return Site(server, model, stack.enter_context(client))

        yield start


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=60_000)
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=[*QUIET.split(), "--disable-sync"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content policy, or a request to another host."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(60_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on(
        "request", lambda sent: sent.url.startswith(("file:", "http://127.0.0.1:")) or faults.append(sent.url)
    )
    yield page
    page.close()
    assert not faults
