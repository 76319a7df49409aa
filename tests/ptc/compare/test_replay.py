import pytest

import ptc
from ptc_runtime.models.scripted import ScriptedModel, call

WAYS = ("recorded", "grouped", "one_by_one")


def record(workspace, *steps, preset="ptc", tools=()):
    with ptc.Agent(preset, ScriptedModel([*steps, "done"]), workspace, tools) as agent:
        return agent.run("go")


def script(code):
    return call("run_code", code=code)


def test_the_estimate_is_close_to_a_native_run_of_the_same_calls(compare):
    report = compare("--only", "pages,join,fan-out", "--presets", "standard,ptc", "--repeats", 1)
    join, join_ptc, pages, pages_ptc, fan_out, fan_out_ptc = report["trials"]

    for native, scripted in ((join, join_ptc), (pages, pages_ptc), (fan_out, fan_out_ptc)):
        estimate = compare("--replay", scripted["session"])
        grouped, figures = estimate["grouped"], native["figures"]
        assert estimate["recorded"]["input_tokens"] == pytest.approx(
            scripted["figures"]["input_tokens"], rel=0.02
        )
        assert (grouped["requests"], grouped["calls"]) == (figures["requests"], figures["outer_calls"])
        assert grouped["output_tokens"] == pytest.approx(figures["output_tokens"], rel=0.1)
        # The estimate keeps the recorded prompt, which is shorter than the native one.
        assert 0.7 < grouped["input_tokens"] / figures["input_tokens"] < 1


@pytest.mark.parametrize(
    "code",
    [
        "for p in await tools.glob('*.txt'): await tools.write(p, (await tools.read(p)).upper() + '!')",
        "import pathlib\nfor p in pathlib.Path().iterdir(): p.write_text(p.read_text().upper() + '!')",
    ],
)
def test_a_loop_groups_into_list_read_and_write_and_no_effect_repeats(compare, workspace, code):
    for n in range(5):
        (workspace / f"{n}.txt").write_text("x" * 8000)
    record(workspace, script(code))

    estimate = compare("--replay", "-w", workspace)

    assert [(estimate[way]["requests"], estimate[way]["calls"]) for way in WAYS] == [
        (2, 1),
        (4, 11),
        (12, 11),
    ]
    assert estimate["grouped"]["output_tokens"] == pytest.approx(5 * 8000 / 4, rel=0.1)
    assert estimate["grouped"]["peak_tokens"] - estimate["recorded"]["peak_tokens"] > 2 * 5 * 8000 / 4
    assert estimate["estimate"]
    assert (workspace / "0.txt").read_text() == "X" * 8000 + "!"


def test_long_results_are_cut_and_scripts_without_calls_stay(compare, workspace):
    (workspace / "big").write_text("x" * 20_000_000)
    record(workspace, script("1 + 1"), script("len(open('big').read())"), script("open('gone')"))

    estimate = compare("--replay", "-w", workspace)

    assert estimate["grouped"]["requests"] == 4
    assert 7500 < estimate["grouped"]["peak_tokens"] < 10_000
    assert "cut to 30,000 bytes" in estimate["notes"][2]


def test_a_native_session_is_refused(compare, workspace):
    answer = record(workspace, call("glob", pattern="*"), preset="standard")

    assert "ran no script" in compare("--replay", answer.session_id, status=1)
