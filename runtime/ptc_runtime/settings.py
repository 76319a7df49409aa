"""Every setting with its default. Presets and settings files are layers over these."""

from typing import Any, Literal

from msgspec import Struct, field

from ptc_runtime.errors import PtcError

Mode = Literal["read-only", "workspace-write", "full-access"]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Limits(Section, frozen=True, kw_only=True):
    """Bounds on one run of a script. `timeout` leaves out time spent waiting for a tool or a person."""

    timeout: float = 60
    memory_mb: int = 1024
    concurrency: int = 64
    max_calls: int = 1_000_000
    output_mb: float = 64
    tool_timeout: float = 120

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if not isinstance(value, int | float) or not value > 0:
                raise LimitsError(f"The limit {name} must be a number above 0, not {value!r}")


class LimitsError(PtcError, ValueError):
    pass


class Rule(Section, frozen=True, kw_only=True):
    """`tool` and each value of `args` are shell-style patterns."""

    action: Literal["allow", "ask", "deny"]
    tool: str = "*"
    args: dict[str, str] = field(default_factory=dict)


class Permissions(Section, frozen=True, kw_only=True):
    mode: Mode = "workspace-write"
    rules: tuple[Rule, ...] = ()
    plan: bool = False


class Bash(Section, frozen=True, kw_only=True):
    confinement: Literal["auto", "bubblewrap", "landlock"] = "auto"
    timeout: float = 120
    network: bool = False
    readable: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


class Provider(Section, frozen=True, kw_only=True):
    base_url: str | None = None
    api_key_env: str = ""


class Model(Section, frozen=True, kw_only=True):
    name: str | None = None
    provider: str | None = None
    base_url: str | None = None
    stream: bool = True
    retries: int = 5
    timeout: float = 300
    concurrency: int = 32
    requests_per_minute: float | None = None
    context_window: int = 128_000
    options: dict[str, Any] = field(default_factory=dict)


class Budget(Section, frozen=True, kw_only=True):
    """`tokens` and `subagents` count a whole session with its children; `steps` counts one turn."""

    steps: int = 500
    tokens: int = 50_000_000
    subagents: int = 10_000
    subagent_depth: int = 2
    subagent_steps: int = 50
    goal_rounds: int = 20


class Instructions(Section, frozen=True, kw_only=True):
    enabled: bool = True
    strategy: Literal["merge", "first"] = "merge"
    max_bytes: int = 65_536


class Embeddings(Section, frozen=True, kw_only=True):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    allow_remote: bool = False


class Skills(Section, frozen=True, kw_only=True):
    discovery: Literal["catalog", "keyword", "hybrid"] = "catalog"
    folders: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    core: tuple[str, ...] = ()
    catalog_bytes: int = 16_000
    embeddings: Embeddings = field(default_factory=Embeddings)


class ModelContext(Section, frozen=True, kw_only=True):
    runtime: bool = True
    compaction: bool = True
    result_bytes: int = 30_000
    stub_bytes: int = 12_000


class Web(Section, frozen=True, kw_only=True):
    searxng_url: str | None = None
    allow_hosts: tuple[str, ...] = ()
    allow_private: tuple[str, ...] = ()


class Undo(Section, frozen=True, kw_only=True):
    keep_days: float = 30
    max_mb: int = 4096


class Settings(Section, frozen=True, kw_only=True):
    preset: str = "ptc"
    description: str = ""
    presentation: Literal["native", "ptc"] = "ptc"
    persona: str = ""
    tools: tuple[str, ...] = ()
    native_tools: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    mcp_servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    backend: Literal["wasm", "restricted", "pyodide"] = "wasm"
    packages: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    permissions: Permissions = field(default_factory=Permissions)
    bash: Bash = field(default_factory=Bash)
    model: Model = field(default_factory=Model)
    providers: dict[str, Provider] = field(default_factory=dict)
    budget: Budget = field(default_factory=Budget)
    context: ModelContext = field(default_factory=ModelContext)
    instructions: Instructions = field(default_factory=Instructions)
    skills: Skills = field(default_factory=Skills)
    web: Web = field(default_factory=Web)
    undo: Undo = field(default_factory=Undo)
