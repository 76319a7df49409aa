import json
import time

import ptc
from ptc.cli import main
from ptc.web import hub, live
from ptc_runtime.models.scripted import ScriptedModel, call
from ptc_runtime.sessions.log import is_in_use
from ptc_runtime.sessions.store import find_session


def script(code):
    return call("run_code", code=code)


def texts(site, session, kind):
    return [each["text"] for each in site.get(f"sessions/{session}/trace")["entries"] if each["kind"] == kind]


def test_turns_share_their_variables_even_after_the_session_closed_itself(serve, monkeypatch):
    site = serve([script("x = 20"), "set", script("x += 1"), "more", script("x * 2"), "told"])
    session = site.start("first")
    assert site.wait(session, "done")["holder"] == "server"
    monkeypatch.setattr(live, "IDLE_SECONDS", 0.01)
    assert site.post(f"sessions/{session}/messages", text="second").status_code == 204
    while is_in_use(find_session(session).folder):
        time.sleep(0.02)
    site.post(f"sessions/{session}/messages", text="third").raise_for_status()
    site.wait(session, "done")
    assert texts(site, session, "prompt") == ["first", "second", "third"]
    assert "42" in texts(site, session, "answer")[-1]


def test_an_approval_takes_only_its_own_id_and_options(serve, workspace):
    site = serve([call("write", path="a.txt", content="A"), call("write", path="b.txt", content="B"), "ok"])
    session = site.start(preset="standard", ask=True)
    first = site.wait(session, "waiting")["question"]
    assert (first["tool"], first["arguments"]) == ("write", [["path", "a.txt"], ["content", "A"]])
    assert site.post(f"sessions/{session}/questions/{first['id']}", answer="maybe").status_code == 400
    assert site.post(f"sessions/{session}/messages", text="hurry").status_code == 409
    assert site.post(f"sessions/{session}/undo").status_code == 409
    site.post(f"sessions/{session}/questions/{first['id']}", answer="once").raise_for_status()
    second = site.wait(session, "waiting")["question"]
    assert site.post(f"sessions/{session}/questions/{first['id']}", answer="once").status_code == 409
    site.post(f"sessions/{session}/questions/{second['id']}", answer="no").raise_for_status()
    site.wait(session, "done")
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]


def test_cancel_drops_the_question_and_resume_goes_on_inside_the_script(serve, workspace):
    site = serve([script("await tools.write('a.txt', 'A')"), "written"])
    session = site.start(ask=True)
    site.wait(session, "waiting")
    site.post(f"sessions/{session}/cancel").raise_for_status()
    state = site.get(f"sessions/{session}")
    assert (state["summary"]["status"], state["question"]) == ("interrupted", None)
    assert not (workspace / "a.txt").exists()
    site.post(f"sessions/{session}/resume").raise_for_status()
    question = site.wait(session, "waiting")["question"]
    site.post(f"sessions/{session}/questions/{question['id']}", answer="once").raise_for_status()
    site.wait(session, "done")
    assert (workspace / "a.txt").read_text() == "A"
    assert site.post(f"sessions/{session}/resume").status_code == 409


def test_undo_leaves_later_edits_unless_forced(serve, workspace):
    site = serve([[call("write", path=name, content="new") for name in ("a", "b")], "ok"])
    session = site.start(preset="standard")
    site.wait(session, "done")
    (workspace / "b").write_text("mine")
    undone = site.post(f"sessions/{session}/undo").json()
    assert (undone["changes"], list(undone["conflicts"])) == ("1 file deleted", ["b"])
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"b": "mine"}
    assert site.get(f"sessions/{session}")["undone"]
    forced = site.post(f"sessions/{session}/undo", force=True).json()
    assert not list(workspace.iterdir())
    site.post(f"sessions/{forced['id']}/undo").raise_for_status()
    assert (workspace / "b").read_text() == "mine"


def test_a_session_of_another_process_is_followed_but_not_driven(serve, workspace):
    site = serve()
    with ptc.Agent("standard", ScriptedModel(["the aardvark"]), workspace) as agent:
        path = f"sessions/{agent.session_id}"
        with site.client.stream("GET", f"/api/{path}/stream") as stream:
            events = (json.loads(line[6:]) for line in stream.iter_lines() if line)
            assert next(events)["state"]["holder"] == "other"
            agent.run("name an animal")
            entries = (entry for event in events for entry in event.get("page", {}).get("entries", ()))
            assert next(entry for entry in entries if entry["kind"] == "reply")["text"] == "the aardvark"
        for action, body in (("messages", {"text": "x"}), ("undo", {}), ("cancel", {})):
            assert site.post(f"{path}/{action}", **body).status_code == 409
    assert [found["id"] for found in site.get("sessions", q="aardv*")] == [agent.session_id]
    assert site.get("sessions", q="zebra") == []


def test_context_and_skills(serve, workspace):
    (workspace / "AGENTS.md").write_text("Use tabs.")
    folder = workspace / ".ptc/skills/tidy"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidy up.\n---\nSweep.")
    site = serve(["hello"])
    preview = site.post("context", prompt="hi").json()["parts"]
    assert site.get("sessions") == []
    session = site.start("hi")
    site.wait(session, "done")
    held = site.get(f"sessions/{session}/context")["parts"]
    assert [part["source"] for part in held if part["source"] != "model"] == [
        part["source"] for part in preview
    ]
    sent = [message["content"] for message in site.model.requests[0]["messages"]]
    assert [part["text"] for part in held[: len(sent)]] == sent
    assert any("Use tabs." in text for text in sent)
    assert [skill["name"] for skill in site.get(f"sessions/{session}/skills")["skills"]] == ["tidy"]


def test_the_forms_choices_lie_over_the_flags(serve, workspace):
    (workspace / "part").mkdir()
    site = serve([call("write", path="a", content=""), "no"], permissions={"mode": "read-only"})
    session = site.start(preset="standard", workspace="part", model="other")
    assert site.wait(session, "done")["summary"]["workspace"] == str(workspace / "part")
    assert site.model.requests[0]["model"] == "other"
    assert [result[3] for result in site.get(f"sessions/{session}/trace")["results"]] == ["denied"]


def test_bad_input_is_told_its_cause(serve):
    site = serve([])
    for body, status, cause in [
        ({"prompt": " "}, 422, "prompt"),
        ({"prompt": "x", "mode": "all"}, 422, "mode"),
        ({"prompt": "x", "base_url": "y"}, 422, "base_url"),
        ({"prompt": "x", "workspace": "a\0"}, 422, "workspace"),
        ({"prompt": "x", "workspace": "absent"}, 400, "does not exist"),
        ({"prompt": "x", "preset": "standrad"}, 400, "standard"),
    ]:
        response = site.post("sessions", **body)
        assert response.status_code == status and cause in response.json()["detail"]
    assert site.client.get("/api/sessions/absent").status_code == 404
    session = site.start()
    assert "0 steps" in site.wait(session, "failed")["summary"]["error"]
    assert site.client.get(f"/api/sessions/{session}/trace?after=3").status_code == 400
    assert site.client.get(f"/api/sessions/{session}/calls/9").status_code == 404


def test_an_idle_session_makes_room_and_a_working_one_does_not(serve, monkeypatch):
    monkeypatch.setattr(hub, "MOST_OPEN", 1)
    site = serve(["done", call("ask_user", question="Which?")])
    idle = site.start(preset="standard")
    site.wait(idle, "done")
    site.wait(site.start(preset="standard"), "waiting")
    assert site.get(f"sessions/{idle}")["holder"] == "nobody"
    assert site.post("sessions", prompt="third").status_code == 409


def test_the_openapi_document_describes_every_route(serve):
    document = serve().client.get("/openapi.json").json()
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert len(operations) > 15 and all(operation["description"] for operation in operations)
    assert document["components"]["securitySchemes"]["token"]["scheme"] == "bearer"


def test_an_idle_session_gives_way_to_a_command(serve, workspace):
    site = serve([script("await tools.write('a.txt', 'A')"), "written"])
    session = site.start("write")
    site.wait(session, "done")
    while not (find_session(session).folder / "idle").exists():
        time.sleep(0.01)
    assert main(["undo", session]) == 0
    assert list(workspace.iterdir()) == []
