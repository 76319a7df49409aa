"""A test of the protocol, not of the model. docs/compare.md says how to start a server for it."""

import os

import pytest

URL = os.environ.get("PTC_TEST_SERVER")
MODEL = os.environ.get("PTC_TEST_MODEL", "local")
PATCH = "model: {retries: 0, options: {max_tokens: 120}}\nbudget: {steps: 4}\n"


@pytest.mark.skipif(not URL, reason="set PTC_TEST_SERVER to the base URL of an OpenAI-compatible server")
@pytest.mark.timeout(3600)
def test_a_comparison_against_a_real_server(compare, tmp_path, capfd):
    (tmp_path / "short.yml").write_text(PATCH)
    server = ("--model", MODEL, "--base-url", URL, "--patch", "short.yml")

    report = compare(*server, "--only", "one-read,one-edit", "--repeats", 3, "--seed", 1)

    with capfd.disabled():
        for trial in report["trials"]:
            print(trial["id"], trial["status"], trial["figures"], trial["reason"])
    assert not report["scripted"]
    assert [trial["status"] in ("passed", "failed") for trial in report["trials"]] == [True] * 12
    assert not any(trial["estimated"] for trial in report["trials"])
    for arm in ("standard", "ptc"):
        assert any(trial["figures"]["outer_calls"] for trial in report["trials"] if trial["arm"] == arm)
