"""Random sequences of file operations leave the same tree and raise the same errors as in CPython."""

import contextlib
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptc

PERFORM = """
import os, shutil
from pathlib import Path

def perform(steps):
    files, outcomes = {}, []

    def reopen(slot, path, mode, buffering):
        if slot in files:
            files.pop(slot).close()
        files[slot] = open(path, mode, buffering)

    def write(slot, data):
        count = files[slot].write(data)
        files[slot].flush()
        return count

    def append(path, data):
        with open(path, "ab") as file:
            return file.write(data), file.tell()

    actions = {
        "open": reopen,
        "write": write,
        "read": lambda slot, size: files[slot].read(size),
        "seek": lambda slot, offset, whence: files[slot].seek(offset, whence),
        "resize": lambda slot, size: files[slot].truncate(size),
        "size": lambda slot: os.fstat(files[slot].fileno()).st_size,
        "close": lambda slot: files[slot].close(),
        "append": append,
        "write_bytes": lambda path, data: Path(path).write_bytes(data),
        "read_bytes": lambda path: open(path, "rb").read(),
        "touch": lambda path: Path(path).touch(),
        "listdir": lambda path: sorted(os.listdir(path)),
        "kind": lambda path: [test(path) for test in (os.path.isfile, os.path.isdir, os.path.islink)],
        "mode": lambda path: os.stat(path).st_mode,
        "copy": shutil.copy,
        "rmtree": shutil.rmtree,
    }
    for name, *arguments in steps:
        try:
            outcomes.append((actions.get(name) or getattr(os, name))(*arguments))
        except OSError as error:
            # How these two fail differs between versions of Python.
            outcomes.append([] if name in ("rmtree", "copy") else [type(error).__name__, str(error)])
        except (KeyError, ValueError) as error:
            outcomes.append(type(error).__name__)
    for file in files.values():
        file.close()
    return outcomes
"""
SETUP = [("mkdir", "d"), ("write_bytes", "a", b"0123456789"), ("write_bytes", "d/a", b"inner")]

names = st.sampled_from(["a", "b", "d", "d/a", "d/b", "e", "e/a", "./a", "d/../b", "é x"])
paths = st.one_of(names, names, st.sampled_from(["a/", "d/"]))
data = st.binary(max_size=12)
slots = st.integers(0, 2)
sizes = st.integers(0, 20)


def step(actions, *arguments):
    return st.tuples(st.sampled_from(actions.split()), *arguments)


by_path = st.one_of(
    step("write_bytes append", paths, data),
    step("read_bytes touch listdir kind mode mkdir makedirs rmdir unlink rmtree", paths),
    step("rename replace copy", names, names),
    step("truncate", paths, sizes),
    step("chmod", paths, st.sampled_from([0o700, 0o755])),
)
links = step("symlink", st.sampled_from(["a", "b", "d", "d/a", "e"]), names) | step("readlink", paths)
modes = st.sampled_from(["rb", "wb", "ab", "xb", "rb+", "wb+", "ab+"])
opening = step("open", slots, st.sampled_from(["a", "b", "d/a"]) | paths, modes, st.just(0))
by_file = st.one_of(
    opening,
    step("write", slots, data),
    step("read", slots, st.integers(-1, 6)),
    step("seek", slots, st.integers(-3, 12), st.integers(0, 2)),
    step("resize", slots, sizes),
    step("size close", slots),
)
numbers = itertools.count()


@pytest.fixture(scope="module")
def compare(tmp_path_factory, tree):
    plain, workspace = tmp_path_factory.mktemp("plain"), tmp_path_factory.mktemp("workspace")
    native = {}
    exec(PERFORM, native)

    def compare(steps):
        case = str(next(numbers))
        (plain / case).mkdir()
        (workspace / case).mkdir()
        with contextlib.chdir(plain / case):
            expected = native["perform"](SETUP + steps)
        result = box.run(f"os.chdir({case!r})\nperform({SETUP + steps!r})")
        assert result.error is None, result.error
        assert result.value == expected
        assert tree(workspace / case) == tree(plain / case)

    with ptc.Sandbox(workspace=workspace) as box:
        box.run(PERFORM)
        yield compare


@settings(max_examples=120)
@given(steps=st.lists(st.one_of(by_path, links), min_size=8, max_size=30))
def test_operations_on_paths(compare, steps):
    compare(steps)


@settings(max_examples=120)
@given(
    first=st.lists(opening, min_size=3, max_size=5),
    steps=st.lists(by_file | by_path, min_size=8, max_size=30),
)
def test_operations_while_files_are_open(compare, first, steps):
    compare(first + steps)
