import re
import subprocess
import sys
from pathlib import Path

import pytest

from ptc.cli import COMMANDS, build_parser

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
    )
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name, workspace, tmp_path):
    (tmp_path / "example.py").write_text(EXAMPLES[name], "utf-8")
    done = subprocess.run(
        [sys.executable, tmp_path / "example.py"], cwd=workspace, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def options_of(parser, prefix=()):
    """Rows of usage and help, with those of subcommands. argparse's own layout differs between versions."""
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for choice in action._choices_actions:
                yield " ".join([*prefix, choice.dest]), choice.help
                yield from options_of(action.choices[choice.dest], (*prefix, choice.dest))
        elif action.dest != "help":
            value = ",".join(map(str, action.choices or ())) or action.metavar or action.dest.upper()
            words = [*action.option_strings[:1], *([value] if action.nargs != 0 else [])]
            yield " ".join([*prefix, *words]), (action.help or "") % vars(action)


def table(rows):
    lines = [f"| `{usage}` | {text.replace('|', chr(92) + '|')} |" for usage, text in rows]
    return "\n".join(["| Argument | What |", "|---|---|", *lines]) if lines else ""


def command_reference():
    rows = {name: list(options_of(build_parser(name)._actions[-1].choices[name])) for name in COMMANDS}
    shared = [row for row in rows["doctor"] if row in rows["run"]]
    parts = [
        "# Commands",
        "Results go to stdout and progress to stderr, and a failure exits non-zero.\n"
        "`PTC_HOME` moves settings and sessions from `~/.ptc`. The sandbox image is in `~/.cache/ptc`.",
        "## Settings flags",
        table(shared),
    ]
    for name, summary in COMMANDS.items():
        own = [row for row in rows[name] if row[1] not in [text for _, text in shared]]
        takes_all = {text for _, text in shared} <= {text for _, text in rows[name]}
        note = " It takes the [settings flags](#settings-flags)." if takes_all else ""
        parts += [
            f"## ptc {name}",
            f"{summary[0].upper()}{summary[1:]}.{note}",
            table(own if takes_all else rows[name]),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == command_reference(), (
        "run: python tests/test_docs.py"
    )


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(command_reference(), "utf-8")
