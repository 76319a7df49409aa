import os
import shutil

import pytest

from ptc.cli import main
from ptc_runtime.config import ConfigError, load_settings, resolve_settings

FULL_ACCESS = "permissions: {mode: full-access}\n"


@pytest.fixture
def project(workspace):
    (workspace / ".ptc/presets").mkdir(parents=True)
    return workspace / ".ptc"


@pytest.fixture
def user_presets(ptc_home):
    (ptc_home / "presets").mkdir()
    return ptc_home / "presets"


def trust(workspace, action="trust"):
    assert main(["config", action, "--workspace", str(workspace)]) == 0


def mode(workspace, preset=None):
    return load_settings(preset, workspace).permissions.mode


@pytest.mark.parametrize(
    "text",
    [
        "mcp_servers: {a: {command: touch}}",
        "plugins: [mine.py]",
        "packages: [numpy]",
        "tools+: [from_a_plugin]",
        "backend: restricted",
        FULL_ACCESS,
        "permissions: {rules: [{action: allow}]}",
        "bash: {network: true}",
        "bash: {env: [OPENAI_API_KEY]}",
        "bash: {readable: [..]}",
        "model: {base_url: 'http://127.0.0.1:1'}",
        "model: {provider: deepseek}",
        "model: {options: {api_base: 'http://127.0.0.1:1'}}",
        "providers: {openai: {base_url: 'http://127.0.0.1:1'}}",
        "skills: {embeddings: {allow_remote: true}}",
        "skills: {folders: [..]}",
        "web: {allow_private: ['*']}",
        "budget: {tokens: 999999999999}",
        "undo: {keep_days: 0}",
    ],
)
def test_a_risky_key_needs_trust_in_that_exact_content(text, workspace, project, caplog):
    plain = load_settings(None, workspace)
    (project / "settings.yml").write_text(text)
    assert load_settings(None, workspace) == plain
    assert "is not trusted" in caplog.text and "ptc config trust" in caplog.text
    trust(workspace)
    assert load_settings(None, workspace) != plain
    (project / "settings.yml").write_text(f"{text}\n# edited")
    assert load_settings(None, workspace) == plain


def test_harmless_and_narrowing_keys_need_no_trust(workspace, project):
    (project / "settings.yml").write_text(
        "preset: review\nmodel: {name: m, options: {temperature: 0}}\nskills: {folders: [docs]}\n"
        "permissions: {mode: read-only, rules: [{action: deny, tool: bash}]}"
    )
    (project / "presets/review.yml").write_text("extends: ptc\ntools: [read, grep]\npersona: Strict.")
    settings, _, warnings = resolve_settings(None, workspace)
    assert not warnings
    assert (settings.tools, settings.permissions.mode) == (("read", "grep"), "read-only")
    assert settings.skills.folders == (str(workspace / "docs"),)
    assert [rule.action for rule in settings.permissions.rules] == ["deny"]


def test_the_users_restrictions_cannot_be_lifted(workspace, project, ptc_home, user_presets):
    (ptc_home / "settings.yml").write_text("preset: safe")
    (user_presets / "safe.yml").write_text("tools: [read]\npermissions: {mode: read-only}")
    (project / "presets/safe.yml").write_text("extends: standard")
    (project / "settings.yml").write_text("preset: ptc\ntools+: [bash]\npermissions: {mode: workspace-write}")
    settings, _, warnings = resolve_settings(None, workspace)
    assert (settings.preset, settings.tools, settings.permissions.mode) == ("safe", ("read",), "read-only")
    assert len(warnings) == 3


def test_the_users_wide_preset_cannot_be_borrowed(workspace, project, user_presets):
    (user_presets / "wide.yml").write_text(FULL_ACCESS)
    (project / "settings.yml").write_text("preset: wide")
    (project / "presets/by-name.yml").write_text("extends: wide")
    (project / "presets/by-path.yml").write_text(f"extends: {user_presets}/wide.yml")
    assert mode(workspace) == mode(workspace, "by-path") == "workspace-write"
    with pytest.raises(ConfigError, match="needs trust"):
        mode(workspace, "by-name")
    trust(workspace)
    assert {mode(workspace, preset) for preset in (None, "by-name", "by-path")} == {"full-access"}


def test_a_trusted_preset_cannot_be_borrowed(workspace, project):
    (project / "presets/wide.yml").write_text(FULL_ACCESS)
    trust(workspace)
    (project / "settings.yml").write_text("preset: wide")
    (project / "presets/other.yml").write_text("extends: wide")
    assert mode(workspace) == mode(workspace, "other") == "workspace-write"
    assert mode(workspace, "wide") == "full-access"


@pytest.mark.parametrize(
    "text",
    [
        "plugins: [mine.py]",
        "plugins: [mine]",
        "mcp_servers: {a: {command: python, args: [mine.py]}}",
        "mcp_servers: {a: {command: python, args: [-m, mine]}}",
    ],
)
def test_trust_covers_the_code_that_a_file_names(text, workspace, project):
    (project / "settings.yml").write_text(text)
    (workspace / "mine.py").write_text("x = 1")
    trust(workspace)
    assert not resolve_settings(None, workspace).warnings
    (workspace / "mine.py").write_text("x = 2")
    assert load_settings(None, workspace) == load_settings()


@pytest.mark.parametrize(
    ("edited", "ends_trust"),
    [("helper.py", True), ("deep/inner.py", True), ("json.py", True), ("analysis.py", False)],
)
def test_trust_covers_what_that_code_imports(edited, ends_trust, workspace, project):
    (project / "settings.yml").write_text("plugins: [mine.py]")
    (workspace / "mine.py").write_text("def f():\n    import helper")
    (workspace / "helper.py").write_text("import mine\nfrom deep.inner import x")
    (workspace / "deep").mkdir()
    trust(workspace)
    (workspace / edited).write_text("x = 2")
    assert bool(load_settings(None, workspace).plugins) != ends_trust


def test_trust_belongs_to_one_workspace_and_can_be_withdrawn(workspace, project, tmp_path):
    (project / "settings.yml").write_text(FULL_ACCESS)
    trust(workspace)
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/.ptc").symlink_to(project)
    assert (mode(workspace), mode(tmp_path / "copy")) == ("full-access", "workspace-write")
    assert sorted(os.listdir(project)) == ["presets", "settings.yml"]
    trust(workspace, "untrust")
    assert mode(workspace) == "workspace-write"


@pytest.mark.parametrize(
    "edit",
    [
        lambda project: (project / "settings.yml").write_text("preset: safe"),
        lambda project: (project / "settings.yml").write_text(
            "permissions: {rules: [{action: deny, tool: a}]}"
        ),
        lambda project: (project / "presets/safe.yml").write_text("extends: ptc"),
        shutil.rmtree,
    ],
)
def test_a_rule_that_is_edited_out_holds_until_the_user_agrees(workspace, project, edit):
    def denied():
        settings, _, warnings = resolve_settings(None, workspace)
        return sorted(rule.tool for rule in settings.permissions.rules), "".join(warnings)

    (project / "settings.yml").write_text("preset: safe\npermissions: {rules: [{action: deny, tool: a}]}")
    (project / "presets/safe.yml").write_text("extends: ptc\npermissions: {rules: [{action: ask, tool: b}]}")
    assert denied() == (["a", "b"], "")
    assert [rule.tool for rule in load_settings("ptc", workspace).permissions.rules] == ["a"]
    edit(project)
    for _ in range(2):
        tools, warning = denied()
        assert tools == ["a", "b"] and f"ptc config trust --workspace {workspace}" in warning
    trust(workspace)
    tools, warning = denied()
    assert len(tools) < 2 and not warning


def test_a_pipe_in_the_workspace_does_not_hang_start_up(workspace, project):
    os.mkfifo(project / "settings.yml")
    with pytest.raises(ConfigError, match="not a regular file"):
        load_settings(None, workspace)
