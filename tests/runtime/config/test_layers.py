import importlib.util
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.config import ConfigError, load_settings, preset_names, read_mcp_config, resolve_settings
from ptc_runtime.config.documents import parse_yaml
from ptc_runtime.config.schema import entries_of
from ptc_runtime.settings import Limits, Rule, Settings
from ptc_runtime.tools import BUILT_IN


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def test_the_shipped_presets():
    assert {"creator", "minimal", "ptc", "standard"} <= set(preset_names())
    standard, ptc, minimal, creator = map(load_settings, ["standard", None, "minimal", "Creator"])
    differences = {
        name for name in Settings.__struct_fields__ if getattr(ptc, name) != getattr(standard, name)
    }
    assert differences == {"preset", "description", "presentation"}
    assert (standard.presentation, ptc.presentation) == ("native", "ptc")
    assert minimal.tools == ("shell",)
    assert not (minimal.context.runtime or minimal.context.compaction or minimal.instructions.enabled)
    assert set(creator.tools) >= set(standard.tools)


def test_the_presets_list_every_built_in_tool():
    present = {name: module for name, module in BUILT_IN.items() if importlib.util.find_spec(module)}
    assert set(load_settings("creator").tools) == set(present) - {"shell"}
    assert not any(BUILT_IN[name].endswith(".creator") for name in load_settings("standard").tools)


def test_each_layer_wins_over_the_one_before(ptc_home, workspace, tmp_path):
    names = ["timeout", "memory_mb", "concurrency", "max_calls", "output_mb", "tool_timeout"]
    paths = [
        ptc_home / "settings.yml",
        ptc_home / "presets/mine.yml",
        workspace / ".ptc/settings.yaml",
        tmp_path / "a.yml",
        tmp_path / "b.yml",
    ]
    for number, path in enumerate(paths):
        write(path, "version: 1\nlimits:\n" + "".join(f"  {name}: {number + 1}\n" for name in names[number:]))
    flags = {"limits": {"tool_timeout": 6, "timeout": None}, "backend": None}
    settings, origins, warnings = resolve_settings("mine", workspace, paths[3:], flags)
    assert msgspec.structs.astuple(settings.limits) == (1, 2, 3, 4, 5, 6)
    assert [origins["limits", name] for name in names] == [*([f"{path}:3"] for path in paths), ["flag"]]
    assert not warnings


def test_a_preset_can_extend_a_path_and_the_preset_it_shadows(ptc_home, tmp_path):
    write(ptc_home / "presets/standard.yml", "extends: standard\ntools-: bash\n")
    write(tmp_path / "base.yml", "extends: ptc\ntools+: [shell]\nplugins: [mine.py, a.module]\n")
    settings = load_settings(write(tmp_path / "sub/top.yml", "extends: ../base.yml\npersona: Terse.\n"))
    assert (settings.preset, settings.presentation, settings.persona) == ("top", "ptc", "Terse.")
    assert {"read", "shell"} <= set(settings.tools) and "bash" not in settings.tools
    assert settings.plugins == (str(tmp_path / "mine.py"), "a.module")


def test_settings_choose_the_default_preset(ptc_home):
    write(ptc_home / "settings.yml", "preset: minimal\n")
    assert (load_settings().preset, load_settings("ptc").preset) == ("minimal", "ptc")


def test_rules_of_lower_layers_stay(ptc_home, tmp_path):
    write(ptc_home / "settings.yml", "permissions:\n  rules:\n    - {action: deny, tool: bash}\n")
    patch = write(tmp_path / "patch.yml", "permissions: {rules: []}\n")
    allow = Rule(action="allow", tool="read")
    settings = load_settings(
        patches=[patch], flags={"permissions": {"rules": [allow]}, "limits": Limits(timeout=5)}
    )
    assert settings.permissions.rules == (Rule(action="deny", tool="bash"), allow)
    assert settings.limits.timeout == 5


def test_one_layers_provider_is_not_paired_with_anothers_url(ptc_home):
    write(ptc_home / "settings.yml", "model: {name: m, provider: deepseek}\n")
    model = load_settings(flags={"model": {"base_url": "http://127.0.0.1:1/v1"}}).model
    assert (model.name, model.provider) == ("m", None)


def test_a_server_is_replaced_whole_or_removed(ptc_home, tmp_path):
    write(
        ptc_home / "settings.yml",
        "mcp_servers: {a: {command: x, args: [y]}, b: {command: x}, c: {command: x}}",
    )
    patch = write(tmp_path / "patch.yml", "mcp_servers: {a: {command: z}, b: null}")
    load_settings(patches=[patch]).mcp_servers["a"]["command"] = "changed"
    assert load_settings(patches=[patch]).mcp_servers == {"a": {"command": "z"}, "c": {"command": "x"}}


PLAIN = "extends: standard\npersona: Café\npermissions:\n  mode: read-only\nlimits:\n  timeout: 1000\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n"),
        f"---\n# note\n\n{PLAIN}\n---\n",
        PLAIN.replace("1000", '"1000"').replace("read-only", "Read_Only"),
        PLAIN.replace("1000", "1e3") + "bash:\n",
        PLAIN.replace("  timeout: 1000", "  <<: {timeout: 1000}"),
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    expected = load_settings(write(tmp_path / "plain/p.yml", PLAIN))
    assert load_settings(write(tmp_path / "p.yml", content)) == expected


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))
MISTAKES = [
    ("\nlimits:\n  timout: 5\n", "p.yml:3: unknown key 'limits.timout'; did you mean 'timeout'"),
    ("memory_mb: 5\n", "p.yml:1: .*did you mean 'limits.memory_mb'"),
    ("permissions:\n  rules:\n  - action: deny\n    tol: x\n", "p.yml:4: .*did you mean 'tool'"),
    ("permissions:\n  rules:\n  - tool: x\n", "p.yml:3: .*action"),
    ("permissions:\n  mode: readonly\n", "p.yml:2: .*did you mean 'read-only'"),
    ("limits: {timeout: 0}\n", "p.yml:1: limits.timeout must be a number above 0"),
    ("limits: {timeout: .nan}\n", "above 0"),
    ("limits: {timeout: 5s}\n", "must be a number, not '5s'"),
    ("model: gpt\n", "name: ..."),
    ("model: {name: 4.10}\n", "text in quotes"),
    ("model: {options: {a: !!binary eA==}}\n", "p.yml:1: .*not a valid value"),
    ("providers: {a: {api_key_env: sk-123}}\n", "not a key$"),
    ("tools: read, write\n", r"a list such as \[a, b\]"),
    ("persona+: x\n", "lists of names"),
    ("bash: {timeout: 1}\n\nbash: {timeout: 2}\n", "p.yml:3: 'bash' is already set on line 1"),
    ("bash:\n\ttimeout: 1\n", "p.yml:2: .*not tabs"),
    ("persona: a\n---\npersona: b\n", "p.yml:3: a second YAML document"),
    ("persona: !!python/name:os.getcwd ''\n", "p.yml:1: "),
    ("", "the preset is empty"),
    ("persona:\xa0a\nextends: ptc\n", "no-break"),
    ("```yaml\nextends: ptc\n```", "Markdown fence"),
    ("- a\n", "the file must be"),
    ("version: 2\n", "reads version 1"),
    ("\nextends: standart\n", "p.yml:2: no preset is named 'standart'; did you mean 'standard'"),
    ("extends: p.yml\n", "circle"),
    ("extends: missing.yml\n", "missing.yml: No such file"),
    (b"\npersona: caf\xe9\n", "p.yml:2: not UTF-8"),
    ("a: " + "[" * 40 + "]" * 40, "nested more than"),
    ("a: " + "[" * 200_000, "p.yml:1: .*nest"),
    ("a: &a [*a]\n", "expands past"),
    (BOMB, "expands past"),
    ("#" * 1_000_001, "larger than the limit"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_named(content, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        load_settings(write(tmp_path / "p.yml", content))


WORDS = st.sampled_from(
    [
        "limits",
        "timeout",
        "permissions",
        "rules",
        "action",
        "deny",
        "model",
        "options",
        "providers",
        "tools+",
        "",
        "<<",
    ]
)
TREES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(st.dictionaries(WORDS, TREES, max_size=2).map(json.dumps).map(str.encode) | st.binary())
def test_any_file_is_read_or_refused_by_name(content):
    try:
        entries = entries_of(parse_yaml(content, "file"))
    except ConfigError as error:
        assert str(error).startswith("file")
    else:
        assert all(entry.key[0] in Settings.__struct_fields__ for entry in entries)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("section", ["mcpServers", "servers"])
def test_an_mcp_config_is_read_unchanged(encoding, section, tmp_path):
    servers = {"é": {"command": "x", "env": {"A": "${B}"}}}
    text = json.dumps({section: servers, "other": 1}, ensure_ascii=False)
    assert read_mcp_config(write(tmp_path / "mcp.json", text.encode(encoding))) == servers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"mcpServers": {,}}', "mcp.json:2: invalid JSON"),
        ('{"mcpservers": {}}', 'expected {"mcpServers"'),
        ('{"mcpServers": {"a": "x"}}', "the server 'a' must be an object"),
        ('{"mcpServers": {"a": {}, "a": {"url": "x"}}}', "'a' is set twice"),
        ("[" * 5000, "invalid JSON"),
        ('{"mcpServers": {},\n}', "remove the comma"),
        ('// mine\n{"mcpServers": {}}', "remove the // or"),
    ],
    ids=range(7),
)
def test_a_bad_mcp_config_is_named(text, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        read_mcp_config(write(tmp_path / "mcp.json", text))


def test_an_unknown_provider_is_named_with_its_line(ptc_home):
    (ptc_home / "settings.yml").write_text("model:\n  provider: opnai")
    with pytest.raises(ConfigError, match=r"settings\.yml:2: .*did you mean 'openai'"):
        load_settings()
