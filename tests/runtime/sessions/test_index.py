import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_guest.values import flatten
from ptc_runtime.errors import PtcError
from ptc_runtime.resume.values import unflattened
from ptc_runtime.sessions import index
from ptc_runtime.sessions.fingerprint import fingerprint
from ptc_runtime.sessions.log import LOG_NAME, SessionLog, decode, encode, read_events
from ptc_runtime.sessions.store import create_session
from ptc_runtime.settings import Settings

SURROGATES_TOO = st.text(st.characters() | st.just("\udcff"))
KEYS = st.integers() | SURROGATES_TOO | st.binary() | st.just("$") | st.dates()
VALUES = st.recursive(
    KEYS | st.none() | st.floats(allow_nan=False) | st.sets(KEYS),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


def said(text, workspace="/w", status="done"):
    log = create_session("agent", Settings(), workspace)
    log.write({"type": "message", "agent": None, "source": "user", "message": {"content": text}})
    if status:
        log.write({"type": "end", "status": status})
        log.close()
    return log


def found(query, **options):
    return {match.summary.title for match in index.search(query, **options)}


def test_search_finds_words_phrases_and_chinese():
    english, chinese = "Renaming the café invoices", "把所有发票转换成PDF文件"
    said(english), said(chinese, "/other")
    assert found("rename CAFE") == found('"café invoices"') == found("invo*") == {english}
    assert found("发票") == found("票") == found("pdf 转换") == found("成PDF") == {chinese}
    assert found("票发") == found('"invoices café"') == found("发票", workspace="/w") == set()
    assert index.search("发票")[0].excerpt == chinese


@given(st.text(st.sampled_from('ab"*:^()-+ \0\udcff发') | st.characters()) | st.just("a NEAR OR NOT"))
def test_any_query_is_only_text(query):
    if any(map(str.isalnum, query)):
        assert index.search(query) == []
    else:
        with pytest.raises(PtcError, match="no words"):
            index.search(query)


def test_the_index_follows_the_logs_and_is_rebuilt_when_damaged():
    gone, damaged, growing = said("first"), said("second"), said("third \udcff", status=None)
    assert [each.status for each in index.list_summaries()] == ["running", "done", "done"]
    assert found("later") == set()
    growing.write({"type": "notice", "text": "later"})
    growing.close()
    shutil.rmtree(gone.folder)
    (damaged.folder / LOG_NAME).write_text("not json\n")
    for _ in range(2):
        assert [each.status for each in index.list_summaries()] == ["interrupted"]
        assert (found("later"), found("first")) == ({"third \ufffd"}, set())
        index.index_path().write_bytes(b"rubbish" * 1000)


def test_a_torn_last_line_is_skipped_and_then_cut_off():
    folder = said("hello").folder
    with open(folder / LOG_NAME, "a") as log:
        log.write('{"type":"notice","text":"' + "x" * 100_000)
    assert [event["type"] for event in read_events(folder)] == ["session", "message", "end"]
    reopened = SessionLog(folder)
    reopened.write({"type": "resume"})
    reopened.close()
    assert [json.loads(line)["type"] for line in (folder / LOG_NAME).read_text().splitlines()][-1] == "resume"


@given(VALUES)
def test_a_value_comes_back_from_the_log_with_the_same_fingerprint(ptc_home, value):
    again = unflattened(decode(encode({"type": "result", "value": flatten(value)}), ptc_home, 1)["value"])
    assert again == value and type(again) is type(value)
    assert fingerprint("f", [again], {}) == fingerprint("f", [value], {}) != fingerprint("f", [[value]], {})
