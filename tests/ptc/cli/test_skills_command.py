import json

import pytest

from ptc.cli import main


@pytest.fixture
def skills(workspace, capsys):
    root = workspace / ".claude/skills"
    root.mkdir(parents=True)
    (root / "ship.md").write_text('---\ndescription: "Deploy the site \\e[2J"\n---\n')
    (root / "lint.md").write_text("---\ndescription: Check the style\n---\n")
    (root / "notes.md").write_text("# Notes\n")

    def run(*arguments):
        return main(["skills", *arguments, "--workspace", str(workspace)]), *capsys.readouterr()

    return run


def test_list_explains_what_is_skipped_and_shows_controls_as_text(skills):
    code, out, _ = skills("list")
    assert code == 0
    assert "ship (project): Deploy the site \\x1b[2J" in out
    assert "notes.md: it has no front matter" in out


def test_json_holds_only_the_skills(skills):
    _, out, err = skills("list", "--json")
    assert [skill["name"] for skill in json.loads(out)] == ["lint", "ship"]
    assert "notes.md" in err


def test_search_uses_keywords_in_catalog_mode(skills):
    (found,) = json.loads(skills("search", "checking", "styles", "--json")[1])
    assert (found["name"], found["description"], found["method"]) == ("lint", "Check the style", "keyword")
    assert skills("search", "zebra", "--json")[:2] == (0, "[]\n")
    assert skills("search", " ")[0] == 1


def test_listing_works_in_the_folder_that_holds_ptcs_home(tmp_path, monkeypatch, capsys):
    (tmp_path / ".ptc/skills").mkdir(parents=True)
    (tmp_path / ".ptc/skills/mine.md").write_text("---\ndescription: Mine.\n---\n")
    monkeypatch.setenv("PTC_HOME", str(tmp_path / ".ptc"))
    monkeypatch.chdir(tmp_path)
    assert main(["skills", "list"]) == main(["tools", "list"]) == main(["tools", "stubs", "read"]) == 0
    shown = capsys.readouterr()
    assert "Mine." in shown.out and "async def read(" in shown.out and "web.searxng_url" in shown.err
