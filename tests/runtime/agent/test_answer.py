import pytest

from ptc_runtime.agent.answer import AnswerSchema, Misfit
from ptc_runtime.errors import ToolError


@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [
        ({"type": "string"}, "42", "42"),
        ({"type": "string"}, '"quoted"', "quoted"),
        ({"enum": ["good", "bad"]}, "good\n", "good"),
        ({"type": "array"}, "<think>[0]?</think>\n[1]", [1]),
        ({"type": "array"}, "Here:\n```JSON\n[1]\n```", [1]),
        ({"type": "array"}, '["</think>"]', ["</think>"]),
        ({"type": "string", "pattern": "^a+$"}, "aa", "aa"),
    ],
)
def test_answers_as_models_write_them(schema, answer, value):
    assert AnswerSchema(schema).value_of(answer) == value


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"required": ["n"]}, "I could not tell"),
        ({"type": "number"}, "NaN"),
        ({"type": "string", "pattern": "^(a+)+$"}, "a" * 100 + "!"),
    ],
)
def test_misfits(schema, answer):
    with pytest.raises(Misfit):
        AnswerSchema(schema).value_of(answer)


@pytest.mark.parametrize("schema", [{"type": "text"}, {"$ref": "#/$defs/absent"}, {"pattern": "(?=a)"}])
def test_a_faulty_schema_is_the_callers_mistake(schema):
    with pytest.raises(ToolError, match="`schema`") as caught:
        AnswerSchema(schema).value_of('"a"')
    assert caught.value.kind == "bad_arguments"
