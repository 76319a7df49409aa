import os
import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.settings import Settings, Skills
from ptc_runtime.skills import roots
from ptc_runtime.skills.catalogue import build_catalogue
from ptc_runtime.skills.front_matter import Summary
from ptc_runtime.skills.library import Library, describe


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "home"


def write(path, description="d", encoding="utf-8", newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\ndescription: {description}\n---\nBody\n", encoding=encoding, newline=newline)
    return path


def list_skills(workspace, settings):
    listing = Library(workspace, settings).scan()
    return {
        "skills": [describe(skill) for skill in listing.skills],
        "diagnostics": [diagnostic._asdict() for diagnostic in listing.diagnostics],
    }


def scan(workspace, *folders):
    found = list_skills(workspace, Settings(skills=Skills(folders=tuple(map(str, folders)))))
    return (
        {skill["name"]: skill["description"] for skill in found["skills"]},
        {note["path"]: f"{note['status']}: {note['reason']}" for note in found["diagnostics"]},
    )


def test_real_skills_load_with_their_descriptions(shared_data, workspace):
    found = list_skills(workspace, Settings(skills=Skills(folders=(str(shared_data / "skills"),))))
    assert len(found["skills"]) == 67
    for skill in found["skills"]:
        with open(skill["path"], encoding="utf-8") as file:
            source = file.read().split("\n---")[0].removeprefix("---\n")
        try:
            expected = yaml.safe_load(source)["description"]
        except yaml.YAMLError:
            expected = source.partition("description: ")[2].splitlines()[0]
        assert skill["description"] == expected.strip()
    unusable = {d["path"].split("/")[-2] for d in found["diagnostics"] if "no front matter" in d["reason"]}
    assert unusable == {"browser-qa", "verification-loop"}


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("会议纪要", "lark-vc"),
        ("帮我处理一下待办的审批", "lark-approval"),
        ("货物丢失了怎么索赔", "logistics-exception-management"),
        ("我想看今天的A股新闻", "ashare-news-fetcher"),
    ],
)
def test_chinese_queries_find_chinese_skills(shared_data, workspace, query, name):
    library = Library(workspace, Settings(skills=Skills(folders=(str(shared_data / "skills"),))))
    assert library.index(library.scan().offered).search(query, 1).skills[0][0].summary.name == name


def test_each_root_shadows_those_after_it(workspace, tmp_path, ptc_home, home):
    ranked = [workspace / name / "skills" for name in (".ptc", ".agents", ".claude", ".dsh")]
    ranked += [tmp_path / "extra", ptc_home / "skills", home / ".agents/skills", home / ".claude/skills"]
    paths = [write(root / "same/SKILL.md", f"rank {rank}") for rank, root in enumerate(ranked)]
    for rank, path in enumerate(paths):
        skills, notes = scan(workspace, tmp_path / "extra")
        assert skills == {"same": f"rank {rank}"}
        shadowed = {where for where, note in notes.items() if note.endswith(f"taken by {path}")}
        assert shadowed == set(map(str, paths[rank + 1 :]))
        path.unlink()


def test_the_project_root_counts_but_a_repository_of_dotfiles_does_not(home):
    for folder in (home, home / "repo"):
        (folder / ".git").mkdir(parents=True)
    write(home / "repo/.ptc/skills/above.md")
    write(home / ".ptc/skills/dotfiles.md")
    assert list(scan(home / "repo/package")[0]) == ["above"]
    assert scan(home / "other") == ({}, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(workspace, encoding, newline):
    write(workspace / ".ptc/skills/a/skill.MD", "café", encoding, newline)
    assert scan(workspace) == ({"a": "café"}, {})


def test_whatever_is_skipped_is_explained(workspace):
    root = workspace / ".ptc/skills"
    write(root / "legacy.md", "café", "cp1252")
    write(root / "group/nested/SKILL.md")
    (root / "broken").symlink_to("nowhere")
    os.mkfifo(root / "pipe.md")
    skills, notes = scan(workspace, "missing")
    assert skills == {}
    assert "line 2 is not UTF-8" in notes[f"{root}/legacy.md"]
    assert "no SKILL.md" in notes[f"{root}/group"]
    assert "broken link" in notes[f"{root}/broken"]
    assert "can't be read" in notes[f"{root}/pipe.md"]
    assert "No such file" in notes[f"{workspace}/missing"]


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".ptc", ""),
        (".ptc/skills", "skills"),
        (".ptc/skills/a", "skills/a"),
        (".ptc/skills/a/SKILL.md", "skills/a/SKILL.md"),
        (".ptc/skills/a.md", "skills/a/SKILL.md"),
    ],
)
def test_a_project_link_out_of_the_project_is_not_followed(workspace, tmp_path, link, target):
    write(tmp_path / "outside/skills/a/SKILL.md")
    (workspace / link).parent.mkdir(parents=True, exist_ok=True)
    (workspace / link).symlink_to(tmp_path / "outside" / target)
    skills, notes = scan(workspace)
    assert skills == {}
    (note,) = notes.values()
    assert note.startswith("skipped: it is a link that leads out of the project; link it from")


def test_other_links_are_followed_unless_they_go_by_way_of_the_project(workspace, tmp_path, ptc_home):
    write(tmp_path / "outside/mine/SKILL.md")
    write(workspace / "docs/ours/SKILL.md")
    for root in (workspace / ".ptc/skills", ptc_home / "skills"):
        root.mkdir(parents=True)
    (ptc_home / "skills/mine").symlink_to(tmp_path / "outside/mine")
    (workspace / ".ptc/skills/ours").symlink_to("../../docs/ours")
    (workspace / "hop").symlink_to(tmp_path / "outside/mine")
    (ptc_home / "skills/through").symlink_to(workspace / "hop")
    assert set(scan(workspace)[0]) == {"mine", "ours"}


def test_bundled_skills_need_their_tool(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(roots, "BUNDLED", str(tmp_path / "bundled"))
    write(tmp_path / "bundled/creator/make/SKILL.md")
    assert Library(workspace, Settings(), ["read"]).scan().skills == []
    assert [skill.origin for skill in Library(workspace, Settings(), ["define_tool"]).scan().skills] == [
        "bundled"
    ]


def test_only_changed_files_are_parsed_again(workspace, monkeypatch):
    paths = [write(workspace / f".ptc/skills/s{number}/SKILL.md", "old") for number in range(60)]
    time.sleep(0.1)
    scan(workspace)
    parsed, parse = [], roots.parse_skill
    monkeypatch.setattr(roots, "parse_skill", lambda text, name: parsed.append(name) or parse(text, name))
    before = paths[7].stat()
    os.utime(write(paths[7], "new"), ns=(before.st_atime_ns, before.st_mtime_ns))
    paths[8].unlink()
    skills, _ = scan(workspace)
    assert (parsed, skills["s7"], skills["s9"], len(skills)) == (["s7"], "new", "old", 59)


@given(st.lists(st.text(min_size=1, max_size=300), max_size=40), st.integers(300, 3000))
def test_the_catalogue_keeps_to_its_budget_and_accounts_for_every_skill(descriptions, budget):
    skills = [
        roots.Skill(Summary(f"skill-number-{n}", d), "", None, "user") for n, d in enumerate(descriptions)
    ]
    catalogue = build_catalogue(skills, budget)
    assert len(catalogue.text.encode()) <= budget
    assert catalogue.text.count("\n- ") + len(catalogue.omitted) == len(skills)
