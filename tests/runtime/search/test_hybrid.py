import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ptc_runtime.search.hybrid import HybridIndex
from ptc_runtime.search.keyword import KeywordIndex
from ptc_runtime.settings import Embeddings, Settings, Skills
from ptc_runtime.skills.library import Library

pytest.importorskip("numpy")

DOCUMENTS = [("garage", "Mend a car."), ("kitchen", "Cook a meal."), ("clinic", "See a doctor.")]
TOPICS = [("car", "automobile"), ("meal", "supper"), ("doctor", "physician")]


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.texts += body["input"]
        if body["model"] == "slow":
            self.server.release.wait(30)
        vectors = [[float(any(word in text for word in topic)) for topic in TOPICS] for text in body["input"]]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        self.send_response(400 if self.server.fault == "status" else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(
            json.dumps({"data": data[:1] if self.server.fault == "short" else data[::-1]}).encode()
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.texts, server.fault, server.release = [], None, threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.settings = lambda model="m", consent=True: Embeddings(
            model=model, base_url=url, allow_remote=consent
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.release.set()
        server.shutdown()


def search(index, query, patience=None, documents=DOCUMENTS):
    ranking, method, note = index.search(query, 1, KeywordIndex(documents), patience)
    return [documents[position][0] for position, _ in ranking], method, note


def test_meaning_finds_what_keywords_miss(endpoint):
    index = HybridIndex(DOCUMENTS, endpoint.settings(), "key")
    assert search(index, "supper") == (["kitchen"], "hybrid", "")


def test_nothing_is_sent_without_consent(endpoint):
    names, method, note = search(HybridIndex(DOCUMENTS, endpoint.settings(consent=False), "key"), "meal")
    assert (names, method, endpoint.texts) == (["kitchen"], "keyword-only", [])
    assert "allow_remote" in note


def test_the_endpoint_gets_only_names_descriptions_and_queries(endpoint, workspace):
    folder = workspace / ".ptc/skills"
    folder.mkdir(parents=True)
    (folder / "a.md").write_text(
        "---\nname: garage\ndescription: Mend a car.\nwhenToUse: SECRET\n---\nSECRET"
    )
    (folder / "b.md").write_text("---\ndescription: SECRET\ndisable-model-invocation: true\n---\n")
    library = Library(workspace, Settings(skills=Skills(discovery="hybrid", embeddings=endpoint.settings())))
    matches = library.index(library.scan().offered).search("automobile", 5)
    assert [skill.summary.name for skill, _ in matches.skills] == ["garage"]
    assert set(endpoint.texts) == {"garage: Mend a car.", "automobile"}


@pytest.mark.parametrize("fault", ["status", "short"])
@pytest.mark.parametrize("built", [False, True])
def test_a_failure_is_labelled_keyword_only(endpoint, fault, built):
    endpoint.fault = None if built else fault
    index = HybridIndex(DOCUMENTS, endpoint.settings(), "key")
    search(index, "car")
    endpoint.fault = fault
    names, method, note = search(index, "doctor")
    assert (names, method) == (["clinic"], "keyword-only")
    assert note


def test_only_new_documents_are_embedded(endpoint):
    search(HybridIndex(DOCUMENTS, endpoint.settings(), "key"), "car")
    endpoint.texts.clear()
    more = [*DOCUMENTS, ("zoo", "Feed animals.")]
    assert search(HybridIndex(more, endpoint.settings(), "key"), "zoo", documents=more)[0] == ["zoo"]
    assert set(endpoint.texts) == {"zoo: Feed animals.", "zoo"}


def test_the_old_model_serves_while_the_new_index_is_built(endpoint):
    search(HybridIndex(DOCUMENTS, endpoint.settings("old"), "key"), "car")
    index = HybridIndex(DOCUMENTS, endpoint.settings("slow"), "key")
    assert search(index, "physician", 30) == (
        ["clinic"],
        "hybrid",
        "old serves while the index for slow is built",
    )
    endpoint.release.set()
    assert search(index, "physician") == (["clinic"], "hybrid", "")


def test_an_endpoint_that_was_given_up_gets_no_more_queries(endpoint, monkeypatch):
    search(HybridIndex(DOCUMENTS, endpoint.settings(), "key"), "car")
    endpoint.texts.clear()
    monkeypatch.setitem(sys.modules, "fastembed", None)
    names, method, note = search(HybridIndex(DOCUMENTS, Embeddings(model="local"), "key"), "car", 30)
    assert (names, method, endpoint.texts) == (["garage"], "keyword-only", [])
    assert "needs an extra" in note


@pytest.mark.slow
def test_the_local_model():
    pytest.importorskip("fastembed")
    documents = [*DOCUMENTS, ("meetings", "整理会议纪要"), ("board", "查询和编辑画板")]
    index = HybridIndex(documents, Embeddings(), "test")
    assert search(index, "my automobile won't start", documents=documents) == (["garage"], "hybrid", "")
    assert search(index, "画板怎么用", documents=documents)[0] == ["board"]
