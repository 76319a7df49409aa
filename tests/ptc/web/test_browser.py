import asyncio
import contextlib
import time

import msgspec
import pytest

import ptc
from ptc.compare import report as shapes
from ptc.web.export import report_html, session_html
from ptc_runtime.agent.conversation import Conversation
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.models.server import Response
from ptc_runtime.sessions.store import create_session, find_session
from ptc_runtime.settings import Settings

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"


def script(code):
    return call("run_code", code=code)


def recorded(workspace, steps, prompt="go", preset="ptc", tools=()):
    with ptc.Agent(preset, ScriptedModel(steps), workspace, tools) as agent:
        return find_session(agent.run(prompt).session_id)


def open_file(page, tmp_path, text):
    (tmp_path / "page.html").write_text(text, "utf-8")
    page.goto((tmp_path / "page.html").as_uri())


def assert_only_text(page):
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("window.ran") is None


def test_start_watch_approve_diff_chat_and_undo(serve, page, workspace):
    (workspace / "note.txt").write_text("old\n")
    (workspace / "page.html").write_text(MARKUP)
    code = "await tools.glob('*')\nhit, = await tools.grep('onerror')\n"
    code += "await tools.write('note.txt', hit['text'] + '\\n')\nprint(hit['text'])"
    site = serve([script(code), MARKUP, "You are welcome."])
    page.goto(site.url)
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    assert "token" not in page.url and page.evaluate("document.cookie") == ""
    expect(page.get_by_label("Workspace", exact=True)).to_have_value(str(workspace))
    page.get_by_label("Ask before changes").check()
    page.get_by_label("Describe the task").fill("Copy the page")
    page.keyboard.press("Enter")

    expect(page.locator(".call b")).to_have_text(["glob", "grep"])
    expect(page.locator(".token-keyword").first).to_have_text("await")
    expect(page.locator(".question")).to_contain_text(MARKUP)
    assert (workspace / "note.txt").read_text() == "old\n"
    page.get_by_role("button", name="Allow once").click()
    expect(page.locator(".call.done b")).to_have_text(["glob", "grep", "write"])
    expect(page.locator(".conversation .reply .prose")).to_have_text(MARKUP)
    page.locator(".call").nth(1).click()
    expect(page.locator(".call-detail .result")).to_contain_text(MARKUP)
    page.get_by_role("tab", name="Changes").click()
    expect(page.locator(".diff-line.deleted span")).to_have_text("-old")
    expect(page.locator(".diff-line.added span")).to_have_text(f"+{MARKUP}")
    assert_only_text(page)

    expect(page.locator(".status")).to_have_text("done")
    page.get_by_label("Send a message").fill("Thanks")
    page.keyboard.press("Enter")
    expect(page.locator(".conversation .reply .prose").last).to_have_text("You are welcome.")
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Undo changes").click()
    expect(page.locator("dialog")).to_contain_text("1 file modified")
    assert (workspace / "note.txt").read_text() == "old\n"
    expect(page.locator(".actions .badge")).to_be_visible()


def test_a_reply_streams_and_can_be_stopped(serve, page):
    chunk = {"choices": [{"index": 0, "delta": {"reasoning_content": "Hmm", "content": "So far"}}]}
    stalled = [Response(body=[chunk], headers={"Content-Length": "9999"})]
    site = serve([call("ask_user", question="Which colour?", options=["red"]), "Blue it is."])
    site.model.intercept = lambda _: stalled.pop() if stalled else None
    page.goto(f"{site.url}#/{site.start(preset='standard')}")
    expect(page.locator(".draft .prose")).to_have_text(["Hmm", "So far"])
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".divider")).to_have_text("Cancelled")
    expect(page.locator(".draft")).to_be_empty()
    page.get_by_role("button", name="Resume").click()
    page.get_by_label("Or answer in your own words").fill("blue")
    page.keyboard.press("Enter")
    expect(page.locator(".conversation .reply .prose")).to_have_text("Blue it is.")
    assert site.model.requests[-1]["messages"][-1]["content"] == "blue"


def test_search_side_by_side_subagents_and_errors_by_keyboard(serve, page, workspace):
    recorded(
        workspace,
        [
            call("subagent", prompt="Count"),
            [call("glob", pattern="*"), call("read", path="absent"), call("bash", command="true")],
            "Seven.",
            "Done.",
        ],
        "apples",
        "standard",
    )
    recorded(workspace, [script("1 / 0"), "It failed."], "pears")
    site = serve()
    page.goto(site.url)
    expect(page.locator(".item-title")).to_have_text(["pears", "apples"])
    page.get_by_label("Search sessions").fill("appl")
    expect(page.locator(".item-title")).to_have_text(["apples"])
    page.keyboard.press("Enter")
    page.get_by_role("listbox").press("ArrowDown")
    expect(page.locator(".subagent .call b")).to_have_text(["glob", "read", "bash"])
    expect(page.locator(".subagent .reply .prose")).to_have_text("Seven.")
    page.get_by_role("tab", name="Trajectory").press("ArrowRight")
    expect(page.get_by_text("No files were changed")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("row", name="Subagents").get_by_role("cell").nth(1)).to_have_text("2")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_text("tool: subagent")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_text("No skills")).to_be_visible()
    page.keyboard.press("/")
    page.get_by_label("Search sessions").fill("")
    page.get_by_label("Open side by side: pears").click()
    expect(page.locator("h1")).to_have_text(["apples", "pears"])
    expect(page.locator(".labelled.bad")).to_contain_text("ZeroDivisionError")
    page.goto(page.url.partition("#")[0] + "#/absent")
    expect(page.get_by_role("alert")).to_contain_text("There is no session")


def test_an_exported_session_stands_alone_and_shows_overlap(page, workspace, tmp_path):
    together = asyncio.Barrier(3)

    @ptc.tool(read_only=True)
    async def fetch(number: int) -> str:
        """Waits for two others."""
        await together.wait()
        await asyncio.sleep(0.01)
        return MARKUP

    code = f"import asyncio\nawait asyncio.gather(*map(tools.fetch, range(3)))\n# {MARKUP}"
    steps = [{"reasoning_content": MARKUP, "tool_calls": [{"function": script(code)._asdict()}]}, MARKUP]
    open_file(
        page, tmp_path, session_html(recorded(workspace, steps, f"</title>{MARKUP}", tools=[fetch]).folder)
    )
    expect(page.locator(".totals")).to_contain_text("up to 3 at once")
    page.locator(".call").first.click()
    expect(page.locator(".call-detail .result pre")).to_have_text(MARKUP)
    expect(page.locator(".reasoning")).to_contain_text(MARKUP)
    assert page.title() == f"</title>{MARKUP}"
    assert_only_text(page)


def test_a_report_draws_intervals_and_opens_each_trace(page, workspace, tmp_path):
    arms = ["standard", MARKUP]
    figures = [
        shapes.Figure(mean=9, low=8, high=10),
        shapes.Figure(mean=8, low=5, high=11, verdict="within noise"),
    ]
    report = shapes.Report(
        id="1",
        suite=MARKUP,
        repeats=1,
        scripted=True,
        notes=[MARKUP],
        metrics=list(shapes.METRICS),
        arms=[shapes.Arm(name=arm, preset=arm, model="m", scripted=True) for arm in arms],
        tasks=[shapes.TaskEntry(name="t", prompt=MARKUP)],
        rows=[
            shapes.Row(task="t", arm=arm, trials=1, passed=1, figures={"input_tokens": figure})
            for arm, figure in zip(arms, figures, strict=True)
        ],
        trials=[shapes.Trial(id=f't/"{arm}', task="t", arm=arm, repeat=1, status="passed") for arm in arms],
    )
    folders = [tmp_path / "absent", recorded(workspace, ["The answer."], preset="standard").folder]
    traces = {trial.id: folder for trial, folder in zip(report.trials, folders, strict=True)}
    open_file(page, tmp_path, report_html(msgspec.to_builtins(report), traces))
    expect(page.locator("svg .interval")).to_have_count(2)
    expect(page.locator("svg")).to_contain_text("within noise")
    page.get_by_role("link").nth(1).click()
    expect(page.locator(".reply .prose")).to_have_text("The answer.")
    page.locator(".contexts > summary").click()
    page.locator(".part > summary").first.click()
    expect(page.locator("pre.text")).to_contain_text("workspace")
    assert_only_text(page)
    page.go_back()
    page.get_by_role("link", name="standard").click()
    expect(page.get_by_text("This trace is not in the file")).to_be_visible()


def test_usage_shows_cache_hits_and_keeps_compaction_apart(page, tmp_path):
    def reply(conversation, text, sent, cached):
        usage = {"input_tokens": sent, "cached_tokens": cached, "output_tokens": 10}
        conversation.append({"role": "assistant", "content": text}, "model", usage=usage)

    with contextlib.closing(create_session("agent", Settings(), None)) as log:
        own, aside = Conversation(None, log), Conversation(7, log)
        reply(own, "First.", 64_000, 0)
        aside.inherit(own, [0], purpose="summary")
        reply(aside, "In short.", 65_000, 64_000)
        own.rewrite([({"role": "user", "content": "In short."}, "summary")], reason="summary")
        reply(own, "Second.", 32_000, 24_000)
    open_file(page, tmp_path, session_html(log.folder))
    expect(page.locator(".reply .prose")).to_have_text(["First.", "Second."])
    expect(page.locator(".compaction")).to_be_visible()
    page.get_by_role("tab", name="Usage").click()
    expect(page.locator("table").first.locator("td")).to_have_text(
        [
            *("Main agent", "2", "96,000", "24,000", "25%", "20", "50%"),
            *("Compaction", "1", "65,000", "64,000", "98%", "10", "51%"),
        ]
    )


# A locator would look only every half second.
ANSWER_DRAWN = """async () => {
  while (!document.querySelector(".reply .prose")) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
}"""
SCROLL = """async (rows) => {
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 1; frame <= FRAMES; frame++) {
    rows.scrollTop = (rows.scrollHeight * frame) / FRAMES;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps.sort((a, b) => a - b);
}"""


@pytest.mark.parametrize("calls", [1_000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_a_long_session_opens_quickly_and_holds_few_rows(serve, page, workspace, tmp_path, calls):
    @ptc.tool(read_only=True)
    async def price(sku: str) -> dict:
        """Look up a price."""
        return {"sku": sku, "price": 12.5}

    code = f"import asyncio\nlen(await asyncio.gather(*(tools.price(f'A{{n}}') for n in range({calls}))))"
    session = recorded(workspace, [script(code), "Done."], tools=[price])
    (tmp_path / "long.html").write_text(session_html(session.folder), "utf-8")
    site = serve()
    site.get("defaults")  # The server's own start is not what is timed.
    for url in (f"{site.url}#/{session.id}", (tmp_path / "long.html").as_uri()):
        began = time.monotonic()
        page.goto(url)
        page.evaluate(ANSWER_DRAWN)
        seconds = time.monotonic() - began
        expect(page.locator(".totals b")).to_have_text(f"{calls:,} calls")
        gaps = page.locator(".rows").evaluate(SCROLL.replace("FRAMES", str(calls // 100)))
        print(
            f"{url[:4]}: {seconds:.2f} s to open; frame ms: median {gaps[len(gaps) // 2]:.1f}, "
            f"worst {gaps[-1]:.1f}"
        )
        expect(page.locator(".call").last).to_contain_text(f"sku='A{calls - 1}'")
        assert page.locator(".call").count() <= 11
        assert seconds < 2 or calls < 20_000
    page.get_by_label("Filter the calls").fill("'a777'")
    expect(page.locator(".call-result")).to_have_text("{'sku': 'A777', 'price': 12.5}")
