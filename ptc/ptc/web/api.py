"""The routes of the HTTP API. Their docstrings go into the OpenAPI document."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, Response, StreamingResponse

from ptc.web import inspection, shapes
from ptc.web.changes import Changes, read_changes
from ptc.web.display import LONGEST_TEXT, shown
from ptc.web.export import session_html
from ptc.web.hub import Hub
from ptc.web.trace import CallDetail, Page, as_json, read_details
from ptc.web.watching import Watcher, described
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions import index
from ptc_runtime.sessions.log import LOG_NAME
from ptc_runtime.sessions.store import StoredSession, find_session

router = APIRouter(prefix="/api", responses={"4XX": {"model": shapes.Problem}})


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


def _stored(id: str) -> StoredSession:
    try:
        return find_session(id)
    except PtcError as error:
        raise HTTPException(404, str(error)) from None


TheHub = Annotated[Hub, Depends(_hub)]
Session = Annotated[StoredSession, Depends(_stored)]


def _position(session: Session, after: Annotated[int, Query(ge=0, lt=2**50)] = 0) -> int:
    if after:
        with open(session.folder / LOG_NAME, "rb") as log:
            log.seek(after - 1)
            if log.read(1) != b"\n":
                raise PtcError("`after` must be the `next` of an earlier page")
    return after


Position = Annotated[int, Depends(_position)]


def json_response(value: Any, status: int = 200) -> Response:
    """FastAPI's own encoding is too slow for large pages, and fails on names that are not UTF-8."""
    return Response(as_json(value), status, media_type="application/json")


@router.get("/defaults", response_model=shapes.Defaults)
def defaults(hub: TheHub, workspace: shapes.Name | None = None) -> Response:
    """What a new session would have in a workspace, and the presets that it could choose."""
    return json_response(hub.launch.defaults(workspace))


@router.post("/context", response_model=shapes.Context)
async def preview_context(hub: TheHub, wish: shapes.NewSession) -> Response:
    """What a new session's first request would hold. It starts the session's plugins, but calls no model."""
    workspace, settings = await asyncio.to_thread(hub.launch.settings_for, wish)
    return json_response(await inspection.first_context(workspace, settings, wish.prompt))


@router.get("/sessions", response_model=list[shapes.Listed])
def list_sessions(
    hub: TheHub,
    q: str = "",
    workspace: shapes.Name | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Response:
    """Newest first. With `q`, those that hold every word, best first; a final * makes a prefix."""
    if q.strip():
        matches = index.search(q, workspace, limit)
    else:
        matches = [index.Match(summary, "") for summary in index.list_summaries(workspace, limit)]
    return json_response([{**described(summary, hub), "excerpt": shown(text)} for summary, text in matches])


@router.post("/sessions", status_code=201)
async def start_session(hub: TheHub, wish: shapes.NewSession) -> shapes.Started:
    """Start an agent on a prompt. It returns at once."""
    return shapes.Started(id=await hub.start(wish))


@router.get("/sessions/{id}", response_model=shapes.SessionState)
async def session_state(hub: TheHub, session: Session) -> Response:
    """Its summary, the reply so far, and any question that waits."""
    return json_response(await Watcher(session, hub).state())


@router.get("/sessions/{id}/trace", response_model=Page)
async def trace(hub: TheHub, session: Session, after: Position) -> Response:
    """One page of the trajectory."""
    return json_response(await Watcher(session, hub).page(after))


@router.get(
    "/sessions/{id}/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream(hub: TheHub, session: Session, after: Position) -> Response:
    """Server-sent events, each a JSON object with a new `page`, a changed `state`, both, or a `problem`."""
    return StreamingResponse(Watcher(session, hub).events(after), media_type="text/event-stream")


@router.get("/sessions/{id}/calls/{call}", response_model=CallDetail)
def call_detail(session: Session, call: int) -> Response:
    """One call's arguments and result, as text."""
    if detail := read_details(session.folder, LONGEST_TEXT, call).get(call):
        return json_response(detail)
    raise HTTPException(404, f"The session has no call {call}")


@router.get("/sessions/{id}/changes", response_model=Changes)
def changes(session: Session) -> Response:
    """The files that it changed, or that its dry run would change."""
    return json_response(read_changes(session.folder))


@router.get("/sessions/{id}/context", response_model=shapes.Context)
def context(session: Session) -> Response:
    """The messages and tools that the agent holds now, each with its source."""
    return json_response(inspection.present_context(session))


@router.get("/sessions/{id}/skills", response_model=shapes.Skills)
def skills(session: Session) -> Response:
    """The skills that its workspace and settings give today, and those that were skipped."""
    return json_response(inspection.skills_of(session))


@router.get("/sessions/{id}/export", response_class=HTMLResponse)
def export(session: Session) -> Response:
    """The session as one HTML file."""
    headers = {"Content-Disposition": 'attachment; filename="session.html"'}
    return HTMLResponse(session_html(session.folder), headers=headers)


@router.post("/sessions/{id}/messages", status_code=204)
async def send_message(hub: TheHub, session: Session, message: shapes.NewMessage) -> None:
    """Begin the next turn. A session that has been closed is opened again."""
    await hub.send(session, message.text)


@router.post("/sessions/{id}/questions/{question}", status_code=204)
async def answer_question(hub: TheHub, session: Session, question: str, answer: shapes.Answer) -> None:
    """Answer the open question. An approval takes `once`, `session` or `no`."""
    hub.driven(session).answer(question, answer.answer)


@router.post("/sessions/{id}/cancel", status_code=204)
async def cancel(hub: TheHub, session: Session) -> None:
    """Stop the turn. It returns once that is done."""
    await hub.driven(session).cancel()


@router.post("/sessions/{id}/resume", status_code=204)
async def resume(hub: TheHub, session: Session) -> None:
    """Finish an agent's interrupted turn, as `ptc resume` does."""
    await hub.resume(session)


@router.post("/sessions/{id}/undo", response_model=shapes.Undone)
async def undo(hub: TheHub, session: Session, choice: shapes.UndoChoice | None = None) -> Response:
    """Take back all its changes to the workspace, as `ptc undo` does."""
    return json_response(await hub.undo(session, bool(choice and choice.force)))
