import asyncio
import itertools
import json
import random
import socket
import time

import pytest

from ptc_runtime.models import ContextOverflow, ModelError, open_model, remote
from ptc_runtime.models.scripted import ScriptedCall, ScriptedModel, call
from ptc_runtime.models.server import Response, ScriptedServer
from ptc_runtime.settings import Model, Provider, Settings

KEY = "sk-test-0123456789"
HELLO = [{"role": "user", "content": "hello"}]
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_BACKOFF", 0.001)


def model_at(url, **options):
    return open_model(Settings(model=Model(name="m", base_url=url, **options)))


def ask_all(model, conversations, tools=TOOLS, on_delta=None):
    async def main():
        try:
            return await asyncio.gather(*(model.complete(each, tools, on_delta) for each in conversations))
        finally:
            await model.close()

    return asyncio.run(main())


def ask(model, messages=HELLO, **arguments):
    return ask_all(model, [messages], **arguments)[0]


def echo_server(intercept=None):
    return ScriptedServer(ScriptedModel(lambda messages, tools: messages[-1]["content"]), intercept)


def first(*responses):
    remaining = iter(responses)
    return lambda body: next(remaining, None)


def text_chunk(text, finish=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}


def error(status, message, **fields):
    return Response(status, {"error": {"message": message, **fields}})


@pytest.mark.parametrize("stream", [True, False])
def test_a_turn_comes_back_whole(stream):
    text, seen = "naïve\u2028文本\n", []
    with ScriptedServer(ScriptedModel([[text, call("read", path="a"), call("read", path="b")]])) as server:
        model = model_at(server.base_url, stream=stream, options={"temperature": 0})
        reply = ask(model, on_delta=lambda kind, piece: seen.append(piece))
    assert reply.message["content"] == "".join(seen) == text
    assert [each["function"]["arguments"] for each in reply.message["tool_calls"]] == [
        '{"path":"a"}',
        '{"path":"b"}',
    ]
    assert reply.usage.input_tokens > 0 and not reply.usage.estimated
    streaming = {"stream_options": {"include_usage": True}} if stream else {}
    expected = {"model": "m", "messages": HELLO, "tools": TOOLS, "temperature": 0, "stream": stream}
    assert server.requests == [expected | streaming]


def test_reasoning_is_sent_back_and_broken_arguments_do_not_poison_the_history():
    turn = {
        "content": None,
        "reasoning_content": "hm",
        "tool_calls": [{"function": {"name": "read", "arguments": '{"a": '}}],
    }
    with ScriptedServer(ScriptedModel([turn, "done"])) as server:
        model = model_at(server.base_url)
        message = ask(model).message
        assert message["tool_calls"][0]["function"]["arguments"] == '{"a": '
        ask(model, [*HELLO, message, {"role": "tool", "tool_call_id": "1", "content": ""}], tools=[])
    _, assistant, result = server.requests[1]["messages"]
    assert (assistant["content"], assistant["reasoning_content"]) == ("", "hm")
    assert json.loads(assistant["tool_calls"][0]["function"]["arguments"]) == {"invalid_json": '{"a": '}
    assert result["content"] == "(no output)"
    assert "tools" not in server.requests[1]


@pytest.mark.parametrize(
    "failure",
    [
        429,
        500,
        503,
        Response(body=[text_chunk("half")]),
        Response(body=[text_chunk("half")], broken=True),
        Response(body={"choices": []}, broken=True),
        Response(body=[text_chunk("half"), "{not json", "[DONE]"]),
        Response(body=[text_chunk("half"), {"error": {"message": "overloaded"}}]),
        Response(body=[text_chunk("half", "insufficient_system_resource"), "[DONE]"]),
        Response(body=[text_chunk("", "stop"), "[DONE]"]),
        Response(body=[{"choices": [7]}]),
    ],
)
def test_a_passing_failure_is_retried_from_the_start(failure):
    kinds = []
    with echo_server(first(failure)) as server:
        reply = ask(model_at(server.base_url), on_delta=lambda kind, text: kinds.append(kind))
    assert reply.message["content"] == "hello"
    assert len(server.requests) == 2 and kinds.count("retry") == 1


@pytest.mark.parametrize(
    "response",
    [
        Response(body=[text_chunk("ok", "stop")]),
        Response(body=[text_chunk("ok", "stop")], broken=True),
        Response(body=[text_chunk("ok"), "[DONE]"]),
        Response(body={"choices": [{"message": {"content": "ok"}, "finish_reason": "eos"}]}),
        Response(body={"choices": [{"message": {"content": [{"type": "text", "text": "ok"}]}}]}),
        Response(body=f": ping\r\n\r\ndata: {json.dumps(text_chunk('ok'))}\r\n\r\ndata: [DONE]\r\n\r\n"),
    ],
)
def test_a_loosely_framed_answer_is_taken_without_paying_twice(response):
    with echo_server(first(response)) as server:
        reply = ask(model_at(server.base_url))
    assert (reply.message["content"], reply.finish_reason, reply.usage.estimated) == ("ok", "stop", True)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(401, f"Incorrect API key:\n{KEY}"), "refused the API key in OPENAI_API_KEY.*401"),
        (error(404, "The model `m` does not exist"), "no model named 'm'"),
        (Response(400, {"error": 'model "m" not found, try pulling it'}), "no model named 'm'"),
        (Response(404, "<html>\n" + "x" * 9000), "check the base URL"),
        (Response(200, "<html>", {"Content-Type": "text/html"}), "check the base URL"),
        (Response(200, {"status": "ok"}), "check the base URL"),
        (error(429, "no", code="insufficient_quota"), "quota"),
        (error(402, "Insufficient Balance"), "quota"),
        (error(400, "bad \x1b[2J temperature"), "rejected the request.*temperature"),
        (Response(429, "", {"Retry-After": "3600"}), "wait of 3600 s"),
        (Response(body=[text_chunk("", "content_filter")]), "content filter"),
    ],
)
def test_a_lasting_failure_is_one_line_that_names_the_cause(response, cause, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with echo_server(lambda body: response) as server, pytest.raises(ModelError, match=cause) as raised:
        ask(model_at(server.base_url))
    message = str(raised.value)
    assert message.isprintable() and len(message) < 500 and KEY not in message
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        error(400, "too much", code="context_length_exceeded"),
        Response(400, {"object": "error", "message": "This model's maximum context length is 4096 tokens"}),
        error(500, "the request exceeds the available context size"),
        Response(body=[{"error": {"code": 400, "message": "prompt is too long"}}]),
    ],
)
def test_overflow_has_its_own_error(response):
    with echo_server(lambda body: response) as server, pytest.raises(ContextOverflow):
        ask(model_at(server.base_url))


def test_retries_are_bounded():
    with echo_server(lambda body: 500) as server, pytest.raises(ModelError, match="HTTP 500"):
        ask(model_at(server.base_url, retries=2))
    assert len(server.requests) == 3


def test_a_closed_port_a_wrong_path_and_silence_are_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match=r"Cannot connect to http://127\.0\.0\.1") as raised:
            ask(model_at(f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}/v1"))
        assert "hunter2" not in str(raised.value)
    with echo_server(lambda body: time.sleep(1)) as server:
        with pytest.raises(ModelError, match="often ends in /v1"):
            ask(model_at(server.base_url.removesuffix("/v1")))
        with pytest.raises(ModelError, match="silent"):
            ask(model_at(server.base_url, timeout=0.2, retries=0))


def test_a_server_without_stream_options_is_asked_without_them():
    def strict(body):
        return error(400, "Unknown field stream_options") if "stream_options" in body else None

    with echo_server(strict) as server:
        model = model_at(server.base_url)
        assert ask(model).message["content"] == ask(model).message["content"] == "hello"
    assert len(server.requests) == 3


def test_retry_after_holds_back_every_caller():
    times = []

    def limit_once(body):
        times.append(time.monotonic())
        return Response(429, "", {"Retry-After": "0.3"}) if len(times) == 1 else None

    with echo_server(limit_once) as server:
        ask_all(model_at(server.base_url, concurrency=1), [HELLO] * 3)
    assert len(times) == 4 and times[1] - times[0] >= 0.3


def test_requests_per_minute_spaces_requests():
    with echo_server() as server:
        model = model_at(server.base_url, requests_per_minute=600)
        ask(model)
        started = time.monotonic()
        ask_all(model, [HELLO] * 4)
    assert time.monotonic() - started >= 0.3


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_fan_out_through_a_flaky_server_pays_once_for_each_answer(count):
    chance, active, peaks = random.Random(1), set(), []
    failures = [500, Response(429, "", {"Retry-After-Ms": "5"}), Response(429, "", {"Retry-After": "0"})]

    def flaky(body):
        active.add(id(body))
        time.sleep(0.002)
        peaks.append(len(active))
        active.remove(id(body))
        return chance.choice(failures) if chance.random() < 0.2 else None

    with echo_server(flaky) as server:
        conversations = [[{"role": "user", "content": str(n)}] for n in range(count)]
        replies = ask_all(model_at(server.base_url, concurrency=8), conversations)
    assert [reply.message["content"] for reply in replies] == [str(n) for n in range(count)]
    assert len(server.model.requests) == count < len(server.requests)
    assert max(peaks) <= 8


def test_cancelling_frees_the_slot():
    numbers = itertools.count()

    async def main(model):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(model.complete(HELLO, []), 0.2)
        reply = await asyncio.wait_for(model.complete(HELLO, []), 20)
        await model.close()
        return reply

    with echo_server(lambda body: time.sleep(0 if next(numbers) else 1)) as server:
        assert asyncio.run(main(model_at(server.base_url, concurrency=1))).message["content"] == "hello"


def test_the_environment_names_the_server_and_a_provider_gets_only_its_own_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("OTHER_KEY", "other")
    with echo_server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.base_url}/chat/completions/?api-version=1")
        providers = {
            "keyed": Provider(base_url=server.base_url, api_key_env="OTHER_KEY"),
            "local": Provider(base_url=server.base_url),
        }
        for provider in (None, "keyed", "local"):
            ask(open_model(Settings(model=Model(name="m", provider=provider), providers=providers)))
    assert [sent["authorization"] for sent in server.headers] == [
        f"Bearer {KEY}",
        "Bearer other",
        "Bearer none",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "--model"),
        ({"name": "m"}, "set OPENAI_API_KEY"),
        ({"name": "m", "provider": "nope"}, "No provider is named 'nope'"),
        ({"name": "m", "base_url": "localhost:8000"}, "not an http"),
        ({"name": "m", "base_url": "http://localhost:port"}, "not an http"),
    ],
)
def test_bad_settings_fail_before_any_request(options, cause):
    with pytest.raises(ModelError, match=cause):
        open_model(Settings(model=Model(**options)))


def test_the_scripted_model_follows_its_steps_and_records_requests():
    async def later(messages, tools):
        return ScriptedCall("read", "{oops")

    model = ScriptedModel([call("read", name="x"), later, ContextOverflow("full"), "done"])
    assert ask(model).message["tool_calls"][0]["function"] == {"name": "read", "arguments": '{"name":"x"}'}
    assert ask(model).message["tool_calls"][0]["function"]["arguments"] == "{oops"
    with pytest.raises(ContextOverflow):
        ask(model)
    assert ask(model).message == {"role": "assistant", "content": "done"}
    assert model.requests == [(HELLO, TOOLS)] * 4
    with pytest.raises(ModelError, match="4 steps"):
        ask(model)


@pytest.mark.parametrize("stream", [True, False])
def test_the_plain_openai_client_can_use_the_scripted_server(stream):
    import openai

    with echo_server() as server, openai.OpenAI(base_url=server.base_url, api_key="none") as client:
        reply = client.chat.completions.create(model="m", messages=HELLO, stream=stream)
        if stream:
            assert (
                "".join(chunk.choices[0].delta.content or "" for chunk in reply if chunk.choices) == "hello"
            )
        else:
            assert reply.choices[0].message.content == "hello"


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        (400, "After the optional system message, conversation roles must alternate user/assistant"),
        (500, "Jinja Exception: conversation roles must alternate user and assistant roles"),
        (400, "Unexpected role 'user' after role 'tool'"),
    ],
)
def test_a_template_that_wants_alternating_roles_gets_them(status, complaint):
    def strict(body):
        roles = " ".join(message["role"] for message in body["messages"])
        return error(status, complaint) if "user user" in roles or "tool user" in roles else None

    asked = {"id": "1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    step = [
        {"role": "assistant", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "1", "content": "x"},
    ]
    with echo_server(strict) as server:
        model = model_at(server.base_url)
        assert ask(model, HELLO * 2).message["content"] == "hello\n\nhello"
        assert ask(model, [*HELLO * 2, *step, *HELLO]).message["content"] == "hello"
    assert len(server.requests) == 3
    with echo_server(lambda _: error(status, complaint)) as server, pytest.raises(ModelError, match="order"):
        ask(model_at(server.base_url))
