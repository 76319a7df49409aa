import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.models import Usage, stray_tool_call
from ptc_runtime.models.assembly import Assembly
from ptc_runtime.models.wire import encode, sendable


def assemble(deltas, history=(), finish="stop", on_delta=None):
    assembly = Assembly(on_delta)
    for delta in deltas:
        assembly.add_chunk({"choices": [{"index": 0, "delta": delta}]})
    assembly.add_chunk({"choices": [{"delta": {}, "finish_reason": finish}]})
    return assembly.reply(history, 400)


def piece(name=None, arguments=None, **fields):
    return {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}


def calls_of(reply):
    functions = [call["function"] for call in reply.message["tool_calls"]]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


DIALECTS = {
    "openai": lambda n, first: {"index": n, "id": f"c{n}" if first else None},
    "no index": lambda n, first: {"id": f"c{n}" if first else None},
    "index always 0": lambda n, first: {"index": 0, "id": f"c{n}" if first else ""},
    "id in every chunk": lambda n, first: {"index": 0, "id": f"c{n}"},
    "no id": lambda n, first: {"index": n},
    "one id for all": lambda n, first: {"index": n, "id": "call_0"},
    "neither": lambda n, first: {},
    "new id in every chunk": lambda n, first: {"index": n, "id": f"c{n}{first}"},
}
arguments = st.dictionaries(st.text(max_size=5), st.text(max_size=9) | st.integers(), max_size=3)


@given(
    st.lists(st.tuples(st.sampled_from(["read", "write"]), arguments), min_size=1, max_size=4),
    st.sampled_from(sorted(DIALECTS)),
    st.integers(1, 30),
)
def test_calls_survive_any_split_in_any_dialect(calls, dialect, size):
    deltas = []
    for number, (name, args) in enumerate(calls):
        text = json.dumps(args)
        for start in range(0, len(text), size):
            fields = DIALECTS[dialect](number, start == 0)
            deltas.append(piece(None if start else name, text[start : start + size], **fields))
    reply = assemble(deltas)
    assert calls_of(reply) == calls
    assert len({call["id"] for call in reply.message["tool_calls"]} - {""}) == len(calls)
    assert (reply.finish_reason, reply.message["content"]) == ("tool_calls", "")


@pytest.mark.parametrize(
    "deltas",
    [
        [piece("read", {"path": "a"}, index=0, id="x")],
        [piece("read", json.dumps('{"path": "a"}'), index=0, id="x")],
        [piece("read", "{}", index=0, id="x"), piece(None, '{"path": "a"}', index=0)],
        [piece("read", '{"path"', index=0, id="x"), piece("read", ': "a"}', index=0)],
        [piece("read", '{"path": "a"}', index=0), piece("read", "", index=0)],
        [piece("re", index=0, id="x"), piece("ad", index=0), piece(None, '{"path": "a"}', index=0)],
        [piece("read", '{"path": "a"}', index=0, id="x")] * 2,
        [{"function_call": {"name": "read", "arguments": '{"path": "a"}'}}],
    ],
)
def test_odd_spellings_of_one_call(deltas):
    assert calls_of(assemble(deltas)) == [("read", {"path": "a"})]


def test_interleaved_calls_are_grouped_by_index():
    deltas = [
        piece("a", '{"x":', index=0, id="1"),
        piece("b", "", index=1, id="2"),
        piece(None, "1}", index=0),
    ]
    assert calls_of(assemble(deltas)) == [("a", {"x": 1}), ("b", {})]


def test_an_id_from_an_earlier_turn_is_replaced_and_a_fresh_one_kept():
    earlier = assemble([piece("a", "{}", id="call_0")]).message
    assert earlier["tool_calls"][0]["id"] == "call_0"
    assert assemble([piece("a", "{}", id="call_0")], [earlier]).message["tool_calls"][0]["id"] != "call_0"


def test_provider_fields_are_kept_and_shown_once():
    seen = []
    signature = {"google": {"thought_signature": "s"}}
    reply = assemble(
        [
            {"role": "assistant", "content": None, "reasoning_content": "", "refusal": None},
            {"reasoning_content": "ha", "reasoning": "ha", "channel": "analysis"},
            {"reasoning_content": "ha", "reasoning": "ha", "channel": "analysis"},
            {"content": "\ud83d"},
            {"content": "\ude00"},
            piece("a", "{}", id="1", extra_content=signature),
        ],
        on_delta=lambda kind, text: seen.append((kind, text)),
    )
    assert [text for kind, text in seen if kind == "reasoning"] == ["ha", "ha"]
    assert reply.message.pop("tool_calls")[0]["extra_content"] == signature
    expected = {"content": "😀", "reasoning_content": "haha", "reasoning": "haha", "channel": "analysis"}
    assert reply.message == {"role": "assistant", **expected}


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 6}}, {"prompt_cache_hit_tokens": 6}]
)
def test_the_last_usage_wins(cached):
    assembly = Assembly()
    assembly.add_chunk({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 1}})
    assembly.add_chunk({"choices": None, "usage": {"prompt_tokens": 10, "completion_tokens": 3, **cached}})
    assembly.add_chunk({"choices": [], "usage": None})
    assert assembly.reply([], 0).usage == Usage(10, 6, 3)


def test_missing_usage_is_estimated_and_stays_marked_in_a_sum():
    usage = assemble([{"content": "hi"}]).usage
    assert usage.input_tokens == 100
    assert usage + Usage(1, 1, 1) == Usage(101, 1, usage.output_tokens + 1, estimated=True)


def test_a_raw_line_break_in_arguments_is_escaped_in_the_history():
    message = assemble([piece("run_code", '{"code": "a\nb"}')]).message
    assert sendable([message])[0]["tool_calls"][0]["function"]["arguments"] == '{"code":"a\\nb"}'


@given(st.text(st.characters()), st.text(st.characters()))
def test_any_history_is_sent_as_valid_json_and_left_unchanged(arguments, output):
    call = {"id": "1", "type": "function", "function": {"name": "a", "arguments": arguments}}
    history = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": output},
    ]
    assistant, result = json.loads(encode(sendable(history)).decode())
    assert isinstance(json.loads(assistant["tool_calls"][0]["function"]["arguments"]), dict)
    assert assistant["content"] == "" and result["content"]
    assert call["function"]["arguments"] == arguments


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "run_code", "arguments": {"code": "1"}}\n</tool_call>',
        "Let me look.\n<tool_call><function=run_code><parameter=code>1",
        '<tool_call>{"name": "python", "arguments": {}}</tool_call>',
        '[TOOL_CALLS]run_code[ARGS]{"code": "1"}',
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>run_code<｜tool▁sep｜>{"code": "1"}',
        '{"name": "run_code", "parameters": {"code": "1"}}',
        'I will run it.\n```json\n{"name": "run_code", "arguments": {"code": "1"}}\n```',
        '{"arguments": {"code": "1"}, "name": "run_code"}',
        '[run_code(code="print(1)")]',
    ],
)
def test_a_call_left_as_text_is_noticed(text):
    assert stray_tool_call({"content": text}, ["run_code"])
    assert not stray_tool_call({"content": text, "tool_calls": [{}]}, ["run_code"])
    assert not stray_tool_call({"content": text}, [])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I used run_code(code=...) to count them: 4.",
        '{"name": "Ada", "arguments": {"for": 1}}',
        '{"name": "run_code", "calls": 3}',
        "The parser looks for `<tool_call>` before run_code is called.",
        'The log has {"name": "run_code", "arguments": {}} on line 3.',
    ],
)
def test_an_answer_is_not_taken_for_a_call(text):
    assert not stray_tool_call({"content": text}, ["run_code"])
