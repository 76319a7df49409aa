import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.project import UnusableFile
from ptc_runtime.skills.front_matter import parse_skill


def summary(front_matter):
    return parse_skill(f"---\n{front_matter}\n---\nBody", "folder")[0]


@pytest.mark.parametrize(
    ("front_matter", "description"),
    [
        ("description: Checks: lint, tests", "Checks: lint, tests"),
        ("description: Checks: lint,\n  and tests\nlicense: MIT", "Checks: lint, and tests"),
        ("description: @Observable state", "@Observable state"),
        ("description: [WIP] Deploys", "[WIP] Deploys"),
        ("description: [WIP]", "[WIP]"),
        ('description: "Say "hi" first"', 'Say "hi" first'),
        ("description:Deploys", "Deploys"),
        ("description：部署", "部署"),
        ("Description:\tDeploys", "Deploys"),
        ("  name: a\n  description: Checks: lint", "Checks: lint"),
        ("description: >-\n  One\n  two\nbroken: a: b", "One two"),
        ("description: |\n  One\n  ---\n  two", "One\n---\ntwo"),
        ("description: >\n\tOne\n\ttwo", "One two"),
        ("description: no", "no"),
        ("description: Real\nmetadata:\n  description: Inner: x", "Real"),
        ('{"name": "a", "description": "JSON"}', "JSON"),
    ],
)
def test_descriptions_as_people_write_them(front_matter, description):
    assert summary(front_matter).description == description


def test_a_lenient_reading_and_a_comment_are_pointed_out():
    assert "line 3" in summary("name: a\ndescription: x: y").warnings[0]
    assert "quote it" in summary("description: Post to #general").warnings[0]


def test_names_and_flags():
    found = summary("name: My Skill\ndescription: d\nwhen_to_use: [a, b]\nUser_Invocable: No")
    assert (found.name, found.when_to_use, found.user_invocable) == ("My-Skill", "a; b", False)
    found = summary("description: d\ndisable-model-invocation: 'TRUE' # by hand only")
    assert (found.name, found.model_invocable, found.user_invocable) == ("folder", False, True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("# Title", "no front matter"),
        ("\n---\nname: a\n", "opens on line 2 has no closing"),
        ("---\nname: a\n---", "no description"),
        ("---\ndescription: d\ndisable-model-invocation: ture\n---", "line 3: disable-model-invocation must"),
        ('---\nname: "a\\e"\ndescription: d\n---', "printable"),
        ("---\ndescription: " + "x" * 20_000 + "\n---", "over 16,000"),
        ("---\nmetadata: " + "[" * 15_000 + "\n---", "no description"),
        ("\n" * 1_000_000 + "x", "no front matter"),
    ],
    ids=range(8),
)
def test_the_reason_is_named(text, reason):
    with pytest.raises(UnusableFile, match=reason):
        parse_skill(text, "folder")


@given(st.text(min_size=1).map(str.strip).filter(bool), st.sampled_from([None, '"', "'", "|", ">"]))
def test_whatever_yaml_writes_is_read_back(description, style):
    assert (
        summary(yaml.safe_dump({"description": description}, default_style=style)).description == description
    )


@given(
    st.lists(st.sampled_from(["description", "name", ": ", "\n", " ", "\t", '"\\ud800"', *"-[{'\"&*!|>#x"]))
)
def test_any_front_matter_loads_or_is_explained(pieces):
    with contextlib.suppress(UnusableFile):
        assert summary("description: " + "".join(pieces)).description.encode()
