import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.search import keyword
from ptc_runtime.search.keyword import KeywordIndex

DOCUMENTS = [
    ("getHTTPStatus", "Check a server."),
    ("close_issue", "Close an issue."),
    ("get_issue", "Fetch an issue."),
    ("ledger", "Reconciling invoices at the café."),
    ("meetings", "查询会议记录，整理会议纪要。"),
    ("freight", "处理货物延误和索赔，会计不适用。"),
    ("cpp", "Lint C++ sources."),
    ("csharp", "Lint C# sources."),
    ("it", "Helpdesk."),
]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("http status", "getHTTPStatus"),
        ("closing issues", "close_issue"),
        ("get the issue", "get_issue"),
        ("reconcile an invoice", "ledger"),
        ("CAFE", "ledger"),
        ("ｌｅｄｇｅｒ", "ledger"),
        ("帮我写会议纪要", "meetings"),
        ("货物丢了怎么索赔", "freight"),
        ("lint c#", "csharp"),
        ("lint c++", "cpp"),
        ("IT", "it"),
    ],
)
def test_the_best_match(query, name):
    assert DOCUMENTS[KeywordIndex(DOCUMENTS).search(query, 3)[0][0]][0] == name


@pytest.mark.parametrize("query", ["", " ", "zebra", "?!"])
def test_no_match_gives_nothing(query):
    assert KeywordIndex(DOCUMENTS).search(query, 5) == []


@given(st.lists(st.tuples(st.text(), st.text()), max_size=8), st.text(), st.integers(0, 9))
def test_any_text_gives_a_sorted_bounded_ranking(documents, query, limit):
    ranking = KeywordIndex(documents).search(query, limit)
    scores = [score for _, score in ranking]
    assert len({position for position, _ in ranking}) == len(ranking) <= limit
    assert scores == sorted(scores, reverse=True)
    assert all(score > 0 for score in scores)


def test_a_cached_index_follows_its_documents(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    documents = [(f"n{number}", "filler") for number in range(300)] + DOCUMENTS
    expected = KeywordIndex(documents, "key").search("invoice", 5)
    with monkeypatch.context() as patch:
        patch.delattr(keyword, "_build")
        assert KeywordIndex(documents, "key").search("invoice", 5) == expected
    assert KeywordIndex([("zebra", "stripes"), *documents[1:]], "key").search("stripe", 5)[0][0] == 0
    next(tmp_path.glob("ptc/keywords-v1/*")).write_bytes(b"\x84damaged")
    assert KeywordIndex(documents, "key").search("invoice", 5) == expected


def test_recall_on_the_tuning_split(shared_data):
    tools = json.loads((shared_data / "retrieval/tools.json").read_bytes())
    index = KeywordIndex([(tool["name"], tool["description"]) for tool in tools])
    queries = map(json.loads, (shared_data / "retrieval/queries.jsonl").read_bytes().splitlines())
    hits = [
        query["tools"][0] in {tools[position]["name"] for position, _ in index.search(query["query"], 5)}
        for query in queries
        if (query["split"], query["kind"]) == ("dev", "single")
    ]
    assert sum(hits) / len(hits) >= 0.70
