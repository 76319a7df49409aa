"""Random operations agree through `os`, a workspace and a preview, and undo reverses them."""

import os
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from ptc_runtime.files.digest import CHUNK_BYTES, digest

EXAMPLES = int(os.environ.get("PTC_EXAMPLES", 20))

paths = st.sampled_from(
    [
        "a",
        "b",
        "d",
        "e",
        "l",
        "n",
        "d/a",
        "d/n",
        "d/s",
        "d/s/b",
        "e/a",
        "l/a",
        "l/n",
        "n/a",
        "n/s/b",
        "d/../a",
    ]
)
data = st.sampled_from([b"", b"x", b"line\n", b"old a", b"y" * CHUNK_BYTES, b"z" * (CHUNK_BYTES + 7)])
positions = st.sampled_from([0, 2, 5, CHUNK_BYTES - 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 3])
operation = st.one_of(
    st.tuples(st.just("write_bytes"), paths, data),
    st.tuples(st.just("write_at"), paths, st.none() | positions, data),
    st.tuples(st.just("truncate"), paths, positions),
    st.tuples(st.sampled_from(["create", "mkdir", "rmdir", "unlink"]), paths),
    st.tuples(st.just("rename"), paths, paths),
    st.tuples(st.just("rename"), st.sampled_from(["d", "d/s", "e", "l"]), paths),
    st.tuples(st.just("symlink"), st.sampled_from(["a", "d", "n", "s/b"]), paths),
    st.tuples(st.just("chmod"), paths, st.sampled_from([0o700, 0o751, 0o777])),
)
link = st.tuples(st.just("link"), paths, paths)
utime = st.tuples(st.just("utime"), paths, st.just(10**18), st.just(10**18))


def plant(root):
    (root / "d/s").mkdir(parents=True)
    (root / "e").mkdir(mode=0o750)
    for name, content in {"a": b"old a", "b": b"b" * 70_000, "d/a": b"inner\n", "d/s/b": b""}.items():
        (root / name).write_bytes(content)
    (root / "b").chmod(0o640)
    (root / "l").symlink_to("d")
    return root


class Plain:
    """The operations as a program makes them."""

    def __init__(self, root):
        self.root = root

    def __getattr__(self, name):
        return lambda path, *rest: getattr(os, name)(f"{self.root}/{path}", *rest)

    def write_bytes(self, path, data):
        with open(f"{self.root}/{path}", "wb") as file:
            file.write(data)

    def write_at(self, path, offset, data):
        with open(f"{self.root}/{path}", "r+b") as file:
            file.seek(*((0, os.SEEK_END) if offset is None else (offset,)))
            file.write(data)

    def create(self, path):
        open(f"{self.root}/{path}", "ab").close()

    def rename(self, source, path):
        os.rename(f"{self.root}/{source}", f"{self.root}/{path}")

    def symlink(self, target, path):
        os.symlink(target, f"{self.root}/{path}")


def outcome(actor, name, *arguments):
    try:
        return getattr(actor, name)(*arguments)
    except OSError as error:
        return error.errno


def view(workspace, folder="."):
    readers = {
        "file": workspace.read_bytes,
        "symlink": workspace.readlink,
        "dir": lambda p: view(workspace, p),
    }
    return {
        name: (workspace.stat(f"{folder}/{name}", follow=False).st_mode, readers[kind](f"{folder}/{name}"))
        for name, kind in workspace.scandir(folder)
    }


@settings(max_examples=EXAMPLES)
@given(st.lists(operation, min_size=5, max_size=25))
def test_a_workspace_does_what_os_does(bench, operations):
    plain, root = Plain(plant(bench.new_folder())), plant(bench.new_folder())
    workspace, _ = bench.recording(root)
    for one in operations:
        assert outcome(workspace, *one) == outcome(plain, *one), one
    workspace.close()
    assert bench.tree(root) == bench.tree(plain.root)


@settings(max_examples=EXAMPLES)
@given(st.lists(operation | link, min_size=5, max_size=25), st.integers(0, 25))
def test_a_preview_and_apply_equal_a_direct_run(bench, operations, resumed_at):
    direct, _ = bench.recording(plant(bench.new_folder()))
    original = bench.tree(root := plant(bench.new_folder()), times=True)
    previewing, session = bench.previewing(root)
    for index, one in enumerate(operations):
        if index == resumed_at:
            previewing.close()
            previewing, _ = bench.previewing(root, session)
        assert outcome(previewing, *one) == outcome(direct, *one), one
    assert view(previewing) == view(direct)
    previewing.close()
    direct.close()
    assert bench.tree(root, times=True) == original

    applying = bench.apply(session)
    assert bench.tree(root) == bench.tree(direct.root)
    assert bench.undo(applying)[0] == {}
    assert bench.tree(root, times=True) == original


@settings(max_examples=EXAMPLES)
@given(
    st.lists(
        st.tuples(st.just("tool"), operation | link | utime)
        | st.tuples(st.just("program"), operation)
        | st.tuples(st.sampled_from(["end run", "resume"]), st.none()),
        min_size=5,
        max_size=30,
    )
)
def test_undo_gives_back_the_tree_and_can_be_undone(bench, steps):
    original = bench.tree(root := plant(bench.new_folder()), times=True)
    workspace, session = bench.recording(root)
    for actor, one in steps:
        if actor == "tool":
            outcome(workspace, *one)
        elif actor == "program":
            workspace.before_program()
            outcome(Plain(root), *one)
        elif actor == "end run":
            workspace.after_run()
        else:
            workspace.close()
            workspace, _ = bench.recording(root, session)
    workspace.close()
    changed = bench.tree(root, times=True)

    conflicts, undoing = bench.undo(session)
    assert (conflicts, bench.tree(root, times=True)) == ({}, original)
    assert (bench.undo(undoing)[0], bench.tree(root, times=True)) == ({}, changed)


@settings(max_examples=EXAMPLES)
@given(st.lists(operation, min_size=5, max_size=25), st.booleans())
def test_every_version_that_was_read_can_be_had_again(bench, operations, preview):
    start = bench.previewing if preview else bench.recording
    workspace, session = start(root := plant(bench.new_folder()))
    reads = set()
    for one in operations:
        for path in ("a", "b", "n", "d/a", "d/s/b", "n/a"):
            with suppress(OSError):
                reads.add((path, workspace.read_bytes(path)))
        outcome(workspace, *one)
    workspace.close()

    resumed, _ = start(root, session)
    for path, content in reads:
        assert resumed.earlier_content(path, digest(content)) == content
    assert resumed.earlier_content("a", digest(b"never there")) is None
    resumed.close()
