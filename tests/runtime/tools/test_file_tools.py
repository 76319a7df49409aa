import codecs
import glob as python_glob
import os
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ptc
from ptc_runtime.errors import ToolError
from ptc_runtime.files.matching import LineMatcher
from ptc_runtime.files.replace import replace_text
from ptc_runtime.files.workspace import Workspace
from ptc_runtime.runtime import Runtime
from ptc_runtime.settings import Limits, Rule, Settings
from ptc_runtime.tool import Context
from ptc_runtime.tools.files import edit, read, write
from ptc_runtime.tools.search import glob, grep


def context(root, **limits):
    return Context(Runtime(Settings(limits=Limits(**limits)), Workspace(root)), 0)


@pytest.fixture
def ctx(workspace):
    return context(workspace)


def plant(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def notices(ctx):
    return "\n".join(ctx.runtime.take_notices())


FORMS = [
    (b"", "utf-8", None),
    (codecs.BOM_UTF8, "utf-8", None),
    (codecs.BOM_UTF8, "utf-8", "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16-le", None),
    (codecs.BOM_UTF16_BE, "utf-16-be", "utf-16"),
    (b"", "utf-16-le", "utf-16-le"),
    (codecs.BOM_UTF32_LE, "utf-32-le", "utf-32"),
    (b"", "cp1252", "cp1252"),
    (b"", "gbk", "GBK"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize(("bom", "codec", "encoding"), FORMS)
def test_every_form_of_a_file_is_read_searched_and_kept(ctx, workspace, bom, codec, encoding, end):
    def saved(text):
        return bom + text.replace("\n", end).encode(codec)

    plant(workspace, {"f": saved("one\ncafé\nthree\n")})
    assert read(ctx, "f", encoding=encoding) == f"one{end}café{end}three{end}"
    assert read(ctx, "f", 2, 1, encoding) == f"café{end}"
    assert grep(ctx, "^caf.$", encoding=encoding) == [{"path": "f", "line": 2, "text": "café"}]
    edit(ctx, "f", "café\nthree", "thé\n2\n3", encoding=encoding)
    assert (workspace / "f").read_bytes() == saved("one\nthé\n2\n3\n")
    if encoding is None:
        write(ctx, "f", read(ctx, "f"))
        assert (workspace / "f").read_bytes() == saved("one\nthé\n2\n3\n")
    assert notices(ctx) == ""


@pytest.mark.parametrize("data", [b"caf\xe9", "text".encode("utf-16-le"), "text".encode("utf-32")])
def test_an_undecodable_file_names_the_parameter(ctx, workspace, data):
    plant(workspace, {"f": data})
    with pytest.raises(ToolError, match="`encoding`"):
        read(ctx, "f")
    assert read(ctx, "f", encoding="binary") == data


def test_encodings_are_pythons(ctx, workspace):
    write(ctx, "deep/er/f", b"\x80")
    assert [read(ctx, "deep/er/f", encoding=name) for name in ("latin-1", "cp1252")] == ["\x80", "€"]
    for name in ("nope", "hex", "punycode"):
        with pytest.raises(ToolError, match="not a known text encoding"):
            read(ctx, "deep/er/f", encoding=name)
    with pytest.raises(ToolError, match="can't be saved"):
        write(ctx, "deep/er/f", "€", "latin-1")
    assert (workspace / "deep/er/f").read_bytes() == b"\x80"


def test_edit_wants_exactly_one_match(ctx):
    write(ctx, "f", "a a")
    for old, problem in (("a", "2 times"), ("b", "does not occur"), ("", "empty")):
        with pytest.raises(ToolError, match=problem):
            edit(ctx, "f", old, "c")
    assert edit(ctx, "f", "a", "c", replace_all=True) == {"path": "f", "replacements": 2}


def test_mixed_line_ends_stay_where_they_were():
    assert replace_text("a\r\nb\nc\r\nd\n", "a\nb\nc", "A\nB\nC\nC") == ("A\r\nB\nC\r\nC\r\nd\n", 1)
    assert replace_text("a\r\nb\r\n", "\r\n", "\n") == ("a\nb\n", 2)


@given(st.text("ab\n", max_size=12), st.text("ab\n", min_size=1, max_size=3), st.text("c\n", max_size=4))
def test_an_edit_with_crlf_equals_the_edit_with_lf(text, old, new):
    text += "\n"
    expected = text.replace(old, new).replace("\n", "\r\n"), text.count(old)
    assert replace_text(text.replace("\n", "\r\n"), old, new) == expected


def test_a_native_read_is_numbered_and_paged(ctx):
    write(ctx, "f", "".join(f"{number}\r\n" for number in range(1, 2501)))
    assert read.render(read(ctx, "f"), {}).endswith("2000\t2000\n(500 more lines; go on with offset=2001)")
    assert read.render(read(ctx, "f", 2500), {"offset": 2500}) == "2500\t2500"
    assert "ends before" in read.render(read(ctx, "f", 2501), {"offset": 2501})


TREE = ["a.py", "b.txt", ".h", "d/a.py", "d/.h/c.py", "d/d/a.txt", "d/d/d/b.py", "e/[x].py", "e.py/a"]


@given(st.lists(st.sampled_from(["*", "**", "d", "*.py", "?", "[ab].*", ".h", "e*"]), min_size=1, max_size=4))
def test_glob_agrees_with_python(steps):
    with tempfile.TemporaryDirectory() as root:
        plant(Path(root), dict.fromkeys(TREE, b""))
        found = python_glob.glob("/".join(steps), root_dir=root, recursive=True, include_hidden=True)
        assert glob(context(root), "/".join(steps)) == sorted(set(found) & set(TREE))


def test_glob_forms(ctx, workspace):
    plant(workspace, dict.fromkeys([*TREE, ".git/HEAD", ".gitignore"], b"*"))
    (workspace / "link").symlink_to("d")
    (workspace / "d/up").symlink_to("..")
    assert glob(ctx, "{a,b}.{py,t{x,y}t}") == ["a.py", "b.txt"]
    assert (
        glob(ctx, "*.py", "d") == glob(ctx, f"{workspace}/d/*.py") == glob(ctx, "./e/../d/*.py") == ["d/a.py"]
    )
    assert glob(ctx, "*/") == ["d/", "e.py/", "e/", "link/"]
    assert glob(ctx, "*/a.py") == ["d/a.py", "link/a.py"]
    assert glob(ctx, "e/[x].py") == ["e/[x].py"]
    assert glob(ctx, "**/HEAD") == glob(ctx, "missing/*") == glob(ctx, "") == []
    assert glob(ctx, ".git/*") == [".git/HEAD"]
    with pytest.raises(PermissionError):
        glob(ctx, "../*")
    with pytest.raises(FileNotFoundError):
        glob(ctx, "*", "missing")


@given(
    st.text("ab \n", max_size=20),
    st.sampled_from(["a", "^a", "b$", "^$", "a b", r"a\sb", "[^a]+", "x*", "", "(?i)A|bb", r"\bb"]),
)
def test_grep_agrees_with_re_line_by_line(text, pattern):
    with tempfile.TemporaryDirectory() as root:
        Path(root, "f").write_text(text)
        expected = [(n, line) for n, line in enumerate(text.splitlines(), 1) if re.search(pattern, line)]
        assert [(match["line"], match["text"]) for match in grep(context(root), pattern)] == expected


def test_grep_counts_lines_through_a_large_file(ctx, workspace):
    plant(workspace, {"f": b"".join(b"%d\n" % number for number in range(1, 100_001))})
    assert [match["line"] for match in grep(ctx, r"^\d+0000$|^$")] == list(range(10_000, 100_001, 10_000))


def test_grep_takes_a_path_and_an_include(ctx, workspace):
    plant(workspace, dict.fromkeys(TREE, b"x"))

    def paths(*args):
        return [match["path"] for match in grep(ctx, "x", *args)]

    assert paths() == sorted(TREE)
    assert paths("d", "*.txt") == ["d/d/a.txt"]
    assert paths(None, "d/*.py") == paths("d/a.py") == ["d/a.py"]


def test_grep_names_whatever_it_leaves_out(ctx, workspace, tmp_path):
    plant(workspace, {"blob": b"needle\0", "legacy": b"needle \xe9", ".git/x": b"needle", "d/f": b""})
    (tmp_path / "secret").write_text("needle")
    (workspace / "out").symlink_to(tmp_path / "secret")
    (workspace / "folder").symlink_to("d")
    os.mkfifo(workspace / "pipe")
    assert grep(ctx, "needle") == [{"path": "legacy", "line": 1, "text": "needle \ufffd"}]
    said = notices(ctx)
    assert [
        name for name in ("blob", "legacy", ".git", "out", "folder", "pipe") if f" {name} (" not in said
    ] == []


def test_no_pattern_hangs(ctx, workspace):
    plant(workspace, {"a" * 200: b"a" * 100_000 + b"!", "a/" * 30 + "f": b""})
    assert grep(ctx, "(a+)+$") == glob(ctx, "*a" * 50 + "b") == glob(ctx, "**/a/" * 30 + "b") == []
    with pytest.raises(ToolError, match="alternatives"):
        glob(ctx, "{a,b}" * 40)
    with pytest.raises(ToolError, match="RE2"):
        grep(ctx, "(?=a)")
    with pytest.raises(ToolError, match="took over"):
        grep(context(workspace, tool_timeout=1e-9), "a")


def test_search_sees_a_preview(ctx, workspace, tmp_path):
    plant(workspace, {"d/a": b"old", "d/b": b"old", "c": b"old"})
    (files := ctx.runtime.workspace).begin_preview(tmp_path / "session")
    files.rename("d", "e")
    write(ctx, "e/b", "new")
    assert glob(ctx, "**") == ["c", "e/a", "e/b"]
    assert [match["path"] for match in grep(ctx, "old")] == ["c", "e/a"]
    files.close()


@given(st.lists(st.sampled_from(["a", "a", "ab", "é a", "b", ""]), max_size=30), st.sampled_from(["", "\n"]))
def test_dense_and_sparse_matches_are_the_lines_that_re_finds(lines, end):
    text = "\n".join(lines) + end
    for pattern in ("a", "", "^a", "a$", "^$", "é.a|b"):
        groups = LineMatcher(pattern, bool).lines(text.encode())
        expected = [(n, line) for n, line in enumerate(text.splitlines(), 1) if re.search(pattern, line)]
        assert [pair for group in groups for pair in group] == expected


@pytest.mark.parametrize("path", [".", "secrets/key", "link"])
def test_grep_heeds_a_rule_on_read(tmp_path, caplog, path):
    (root := tmp_path / "root").joinpath("secrets").mkdir(parents=True)
    (root / "secrets/key").write_text("word")
    (root / "link").symlink_to("secrets/key")
    rules = [Rule(action="deny", tool="read", args={"path": "secrets"})]
    with ptc.Sandbox(workspace=root, rules=rules) as box:
        assert box.run(f"await tools.grep('word', {path!r})").value == []
    assert "permission rule" in caplog.text
