"""What the HTTP API takes and gives. The OpenAPI document is made from these."""

from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ptc_runtime.settings import Mode

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4096, pattern=r"^[^\x00]*$")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewSession(Body):
    """What is left out comes from the flags of `ptc web`, and then from the settings."""

    prompt: Text
    workspace: Name | None = None
    preset: Name | None = None
    model: Name | None = None
    mode: Mode | None = None
    plan: bool | None = Field(None, description="Change nothing until a plan is approved.")
    ask: bool = Field(False, description="Ask before each change to a file, and each command.")


class NewMessage(Body):
    text: Text


class Answer(Body):
    """An approval takes one of its options. Any other question takes any text."""

    answer: Text


class UndoChoice(Body):
    force: bool = Field(False, description="Also revert the paths that were changed since.")


class Problem(TypedDict):
    detail: str


class Started(TypedDict):
    id: str


class Defaults(TypedDict):
    workspace: str
    preset: str
    presets: list[str]
    model: str | None


class TokenUsage(TypedDict):
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    estimated: bool


class SessionSummary(TypedDict):
    """`waiting` means that a question is open. Times are seconds since the epoch."""

    id: str
    kind: str
    workspace: str | None
    title: str
    status: Literal["running", "waiting", "interrupted", "done", "failed", "budget"]
    error: str
    preset: str | None
    model: str | None
    scripted: bool
    dry_run: bool
    started: float
    updated: float
    requests: int
    calls: int
    subagents: int
    usage: TokenUsage


class Listed(SessionSummary):
    excerpt: str


class OpenQuestion(TypedDict):
    """For an approval, `tool` and `arguments` describe the call that waits."""

    id: str
    text: str
    options: list[str]
    tool: str | None
    arguments: list[tuple[str, str]]


class Draft(TypedDict):
    """The reply so far. `retry` is why the request is being sent again, if it is."""

    text: str
    reasoning: str
    retry: str


class SessionState(TypedDict):
    """`holder` is who has the session open: this server, another process, or nobody."""

    summary: SessionSummary
    holder: Literal["server", "other", "nobody"]
    undone: bool
    draft: Draft | None
    question: OpenQuestion | None


class Undone(TypedDict):
    """`id` is the undo's own session, which can be undone in turn, or null if there was nothing to do.

    `conflicts` gives the reason for each path that was left as it is. `partly` has those that went back only
    as far as an edit that someone made during the session.
    """

    id: str | None
    changes: str
    conflicts: dict[str, str]
    partly: list[str]


class ContextPart(TypedDict):
    source: str
    bytes: int
    text: str


class Context(TypedDict):
    """The messages and tools of a request."""

    parts: list[ContextPart]
    left_out: list[dict[str, str]]


class Skills(TypedDict):
    """Each skill is as `ptc skills list --json` gives it. `skipped` has `path`, `status` and `reason`."""

    skills: list[dict[str, Any]]
    skipped: list[dict[str, str]]
