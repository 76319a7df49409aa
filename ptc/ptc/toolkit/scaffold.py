"""Writes a small working plugin package with its tests."""

import importlib.util
import keyword
import re
from pathlib import Path
from string import Template

from ptc_runtime.errors import PtcError

_FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "$name"
version = "0.1.0"
requires-python = ">=3.14"
# Install this beside ptc, and don't list ptc here: on PyPI that name is not this ptc's.
dependencies = []

[project.entry-points."ptc.plugins"]
$name = "$module"

[tool.hatch.build.targets.wheel]
packages = ["src/$module"]
""",
    "README.md": """\
# $name

A plugin for ptc. In the environment that holds ptc and its `test` extra:

```sh
pip install -e .
pytest
ptc tools check $name
ptc run --preset $preset "Which words does README.md use most?"
```
""",
    "src/$module/__init__.py": '''\
"""Tools for ptc."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import ptc


@dataclass
class WordCount:
    word: str
    count: int


@ptc.tool(read_only=True)
def count_words(text: str, top: int = 10) -> list[WordCount]:
    """The most frequent words of a text, most frequent first.

    Args:
        top: How many words to return.
    """
    if top < 1:
        raise ptc.ToolError("top must be at least 1")
    counts = Counter(text.lower().split())
    return [WordCount(word, count) for word, count in counts.most_common(top)]


class Setup(ptc.Plugin):
    """Also the place for setup, teardown, before_call and after_call."""

    presets = (Path(__file__).with_name("$preset.yml"),)
''',
    "src/$module/$preset.yml": """\
description: The ptc preset with the tools of $name.
extends: ptc
plugins: ["$name"]
""",
    "tests/test_$module.py": """\
import pytest

import ptc
from $module import count_words


# A test that takes `call_tool` runs twice: with native calls, and with calls from a sandboxed script.
def test_the_most_frequent_word_comes_first(call_tool):
    assert call_tool(count_words, text="b a B", top=1) == [{"word": "b", "count": 2}]
    call_tool.trace.assert_called("count_words", top=1)


def test_asking_for_no_words_is_an_error(call_tool):
    with pytest.raises(ptc.ToolError, match="at least 1"):
        call_tool(count_words, text="a", top=0)
""",
}


def write_package(folder: Path) -> list[Path]:
    """The folder's own name is the plugin's. Returns the files written."""
    name = folder.name
    module = name.lower().replace("-", "_")
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]{0,62}[A-Za-z0-9])?", name) or keyword.iskeyword(module):
        raise PtcError(
            f"{name!r} can't name a package. Use letters, digits, - and _, start with a letter, "
            "and avoid Python's keywords."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PtcError(f"{folder} already exists. Choose another name.")
    existing = importlib.util.find_spec(module)
    if existing and existing.origin:
        raise PtcError(f"Python already has a module called {module}. Choose another name.")
    words = {"name": name, "module": module, "preset": name.lower()}
    written = []
    for path_template, text in _FILES.items():
        path = folder / Template(path_template).substitute(words)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(words), encoding="utf-8")
        written.append(path)
    return written
