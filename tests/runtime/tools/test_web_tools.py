"""Only this file's own loopback servers are ever connected to."""

import gzip
import json
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from shutil import which
from urllib.parse import parse_qs, urlsplit

import pytest

import ptc
from ptc_runtime.background import wait_for
from ptc_runtime.settings import Settings, Web
from ptc_runtime.web import fetcher, pages


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        status, headers, body = self.server.pages.get(urlsplit(self.path).path, (200, {}, b"hello"))
        if status is None:
            return self.server.finished.wait(30)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    def server(content=None, tls=None):
        site = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Site))
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        site.pages, site.seen, site.finished = content or {}, [], threading.Event()
        site.address = f"127.0.0.1:{site.server_port}"
        site.url = f"http://{site.address}"
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        stack.callback(site.shutdown)
        stack.callback(site.finished.set)
        return site

    return server


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name is loopback, and no real resolver is asked."""
    names = []

    def resolve(host, port, *arguments, **options):
        names.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def client(stack):
    def open_client(*reachable, ask=None, **options):
        web = Web(allow_private=tuple(site.address for site in reachable), **options)
        box = stack.enter_context(
            ptc.Sandbox(settings=Settings(tools=("web_fetch", "web_search"), web=web), ask=ask)
        )

        def use(tool="web_fetch", **arguments):
            done = wait_for(box.runtime.call(tool, arguments))
            return done.value if done.ok else f"{done.error.kind}: {done.error.message}"

        use.box = box
        return use

    return open_client


HTML = {"Content-Type": "text/html"}


def test_html_becomes_markdown(serve, client):
    page = (
        "<meta charset=gbk><title>标题</title><script>x()</script><h1>Top</h1><p>a_b <a href=../next>more</a>"
    )
    site = serve({"/": (302, {"Location": "/a/b"}, b""), "/a/b": (200, HTML, page.encode("gbk"))})
    text = f"标题\n\n# Top\n\na_b [more]({site.url}/next)"
    assert client(site)(url=site.url) == {"url": f"{site.url}/a/b", "text": text, "truncated": False}


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ((200, {"Content-Type": "text/csv; charset=iso-8859-1"}, b"caf\xe9\r\n"), "café\r\n"),
        ((200, {"Content-Type": "application/ld+json; charset=nonsense"}, b"\xef\xbb\xbf{}"), "{}"),
        ((200, HTML, b"<b>" * 3000 + b"deep"), "deep"),
        ((200, HTML, b""), ""),
    ],
    ids=range(4),
)
def test_kinds_of_text(serve, client, page, expected):
    site = serve({"/": page})
    assert client(site)(url=site.url)["text"] == expected


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ((404, {}, b""), "not_found: "),
        ((200, {"Content-Type": "image/png"}, b"\x89PNG"), "is image/png, not text"),
        ((302, {"Location": "/"}, b""), "limit: The URL redirects more than 5"),
        ((302, {"Location": "file:///notes.txt"}, b""), "is not an http"),
        ((302, {"Location": "http://[x"}, b""), "bad_arguments: "),
        ((200, {"Content-Encoding": "gzip"}, b"not gzip"), "could not be fetched"),
        ((None, {}, b""), "timeout: "),
    ],
)
def test_failures_name_their_cause(serve, client, monkeypatch, page, error):
    monkeypatch.setattr(fetcher, "TIMEOUT", 30 if page[0] else 0.2)
    site = serve({"/": page})
    assert error in client(site)(url=site.url)


def test_a_page_that_is_slow_to_convert_is_given_up(serve, client, monkeypatch):
    monkeypatch.setattr(pages, "CONVERSION_TIMEOUT", 0.2)
    site = serve({"/": (200, HTML, b"<p>many words</p>" * 250_000)})
    fetch = client(site)
    assert "too long to convert" in fetch(url=site.url)
    assert fetch(url=site.url, raw=True)["text"].startswith("<p>many")


def test_size_is_bounded_after_decompression(serve, client):
    site = serve({"/": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 20_000_000))})
    page = client(site)(url=site.url)
    assert (len(page["text"]), page["truncated"]) == (fetcher.MAX_BYTES, True)


def test_private_addresses_are_refused_directly_by_name_and_by_redirect(serve, client):
    inner = serve()
    by_name = f"http://inner.test:{inner.server_port}"
    outer = serve({"/1": (302, {"Location": inner.url}, b""), "/2": (302, {"Location": by_name}, b"")})
    fetch = client(outer, ask=lambda question: True, allow_hosts=("*",))
    for url in (inner.url, by_name, f"{outer.url}/1", f"{outer.url}/2"):
        assert "is a private address" in fetch(url=url)
    assert inner.seen == []


def test_a_host_is_not_even_looked_up_until_it_is_allowed(serve, client, lookups):
    site = serve()
    assert client(site)(url=f"http://docs.test:{site.server_port}").startswith(
        "denied: The user has not allowed"
    )
    assert lookups == []


def test_a_new_host_is_asked_about_once_and_resolved_once_a_request(serve, client, lookups):
    site, questions = serve(), []
    site.pages["/away"] = (302, {"Location": f"http://other.test:{site.server_port}"}, b"")
    fetch = client(
        site, ask=lambda question: questions.append(question.text) or "docs.test for" in question.text
    )
    url = f"http://docs.test:{site.server_port}"
    code = f"import asyncio\nawait asyncio.gather(*[tools.web_fetch({url!r}) for _ in range(3)])"
    assert [page["text"] for page in fetch.box.run(code).value] == ["hello"] * 3
    assert (len(questions), lookups.count("docs.test")) == (1, 3)
    assert site.seen[0][1]["Host"] == f"docs.test:{site.server_port}"
    assert "has not allowed other.test" in fetch(url=f"{url}/away")


@pytest.mark.skipif(not which("openssl"), reason="needs openssl")
def test_the_certificate_is_checked_against_the_name_not_the_pinned_address(
    serve, client, tmp_path, monkeypatch
):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    subprocess.run(
        [*make.split(), "-subj", "/CN=t", "-addext", "subjectAltName=DNS:docs.test"], cwd=tmp_path, check=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setattr(fetcher, "_tls_context", lambda: ssl.create_default_context(cafile=tmp_path / "cert"))
    site = serve(tls=tls)
    fetch = client(site, allow_hosts=("*.test",))
    assert fetch(url=f"https://docs.test:{site.server_port}")["text"] == "hello"
    assert "CERTIFICATE_VERIFY_FAILED" in fetch(url=f"https://other.test:{site.server_port}")


def test_search(serve, client):
    results = [{"url": "https://a.test", "title": "A", "content": None}, {"url": "https://b.test"}]
    site = serve({"/searx/search": (200, {}, json.dumps({"results": results}).encode())})
    use = client(searxng_url=f"{site.url}/searx/?language=de")
    found = use("web_search", query="a&format=rss #字", limit=1)
    assert found == [{"title": "A", "url": "https://a.test", "snippet": ""}]
    sent = parse_qs(urlsplit(site.seen[0][0]).query)
    assert sent == {"language": ["de"], "q": ["a&format=rss #字"], "format": ["json"]}
    assert "is a private address" in use(url=site.url)
    site.pages["/searx/search"] = (403, {}, b"")
    assert "search.formats" in use("web_search", query="a")
    site.pages.clear()
    assert "did not answer as SearXNG does" in use("web_search", query="a")


def test_search_is_offered_only_with_an_endpoint(client):
    assert client()("web_search", query="a").startswith("unknown_tool")
