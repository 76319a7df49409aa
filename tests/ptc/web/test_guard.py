import re
import signal
import socket
import subprocess
import sys

import httpx2

from ptc.cli import main


def get(url, **headers):
    return httpx2.get(url, headers=headers, trust_env=False, timeout=60)


def test_nothing_is_served_without_the_token(serve):
    site = serve()
    base = site.url.partition("/?")[0]
    routes = site.client.get("/openapi.json").json()["paths"]
    asked = [(method, re.sub(r"\{\w+\}", "1", path)) for path in routes for method in routes[path]]
    asked += [("get", path) for path in ("/", "/openapi.json", "/app.js", "/?token=", "/?token=é", "/no")]
    with httpx2.Client(base_url=base, trust_env=False) as stranger:
        for method, path in asked:
            response = stranger.request(method, path, headers={"Authorization": "Bearer wrong"})
            assert (path, response.status_code) == (path, 401)
            assert "set-cookie" not in response.headers


def test_the_token_becomes_a_cookie_that_only_its_own_server_takes(serve):
    site, other = serve(), serve()
    response = get(site.url)
    cookie, *attributes = response.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert get(site.url.partition("?")[0] + "api/sessions", cookie=cookie).json() == []
    assert get(other.url.partition("?")[0] + "api/sessions", cookie=cookie).status_code == 401


def test_a_foreign_host_or_origin_is_refused_even_with_the_token(serve):
    site = serve()
    port = site.client.base_url.port
    foreign = [
        {"Host": host} for host in ("example.test", f"example.test:{port}", "127.0.0.1:1", "127.0.0.1")
    ]
    foreign += [{"Origin": each} for each in ("http://example.test", "null", "http://127.0.0.1:1", "")]
    foreign += [{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}]
    for headers in foreign:
        assert site.client.get("/", headers=headers).status_code == 403, headers
        assert site.client.post("/api/sessions", json={"prompt": "x"}, headers=headers).status_code == 403
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert site.client.get("/api/sessions", headers=own).json() == []
    assert get(site.url, **{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status_code == 200


def test_only_the_static_folder_is_served_and_bodies_are_bounded(serve):
    site = serve()
    assert site.client.get("/%2e%2e/guard.py").status_code == 404
    assert site.client.get("/docs").status_code == 404
    assert site.post("sessions", prompt="x" * 2_000_001).status_code == 413
    assert site.client.post("/api/sessions", content=iter([b"{}"])).status_code == 411


def test_the_command_prints_its_address_and_stops_on_ctrl_c(workspace):
    command = [sys.executable, "-m", "ptc", "web"]
    with subprocess.Popen(
        command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as web:
        try:
            line = web.stdout.readline()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{43}\n", line)
            assert get(line.strip()).status_code == 200
        finally:
            web.send_signal(signal.SIGINT)
        assert web.communicate() == ("", "")
    assert web.returncode == 0


def test_the_command_names_a_bad_port_or_workspace(workspace, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["web", "-w", str(workspace), "--port", str(taken.getsockname()[1])]) == 1
    assert main(["web", "-w", str(workspace), "--port", "70000"]) == 1
    assert main(["web", "-w", str(workspace / "absent")]) == 1
    in_use, too_high, absent = capsys.readouterr().err.splitlines()
    assert "is in use" in in_use and "65535" in too_high and "does not exist" in absent
