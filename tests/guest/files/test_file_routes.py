"""What file code in a script costs, keeps safe and is refused."""

import gzip
import threading
import zipfile

import pytest

import ptc


def names(result):
    return [call.name for call in result.calls]


@pytest.mark.parametrize(
    ("code", "calls"),
    [
        ("open('a/one.txt').read()", ["fs.read"]),
        ("list(open('a/one.txt'))", ["fs.read"]),
        ("pathlib.Path('a/one.txt').read_bytes()", ["fs.read"]),
        ("os.path.exists('absent')", ["fs.stat"]),
        ("list(os.walk('.'))", ["fs.list"] * 3),
        ("glob.glob('**/*.txt', recursive=True)", ["fs.list"] * 3),
        ("len(list(pathlib.Path().rglob('*.txt')))", ["fs.list"] * 3),
        ("len(list(pathlib.Path('a').iterdir()))", ["fs.list"]),
        ("with open('a/one.txt', 'w') as f: json.dump(list(range(99_999)), f)", ["fs.open", "fs.write"]),
    ],
)
def test_everyday_operations_take_few_calls(code, calls, run, workspace):
    (workspace / "a/b").mkdir(parents=True)
    (workspace / "a/one.txt").write_text("1\n2\n")
    assert names(run(f"import glob, json, os, pathlib\n{code}")) == calls


def test_a_script_killed_while_rewriting_keeps_the_original_and_what_it_flushed(workspace):
    (workspace / "data.txt").write_text("original")
    code = """
log = open('log.txt', 'w'); log.write('started'); log.flush()
with open('data.txt', 'w') as file:
    file.write('new' * 500_000)
    while True: pass
"""
    with ptc.Sandbox(workspace=workspace, limits=ptc.Limits(timeout=1)) as box:
        assert box.run(code).error.kind == "timeout"
    assert (workspace / "data.txt").read_text() == "original"
    assert (workspace / "log.txt").read_text() == "started"


def test_unclosed_files_are_written_by_the_end_of_each_run(box, run, workspace):
    failed = box.run("""
import gzip, io, zipfile
text = open('text.txt', 'w'); text.write('one')
wrapped = io.TextIOWrapper(open('wrapped.txt', 'wb')); wrapped.write('wrapped')
packed = gzip.open('packed.gz', 'wt'); packed.write('packed')
archive = zipfile.ZipFile('archive.zip', 'w'); archive.writestr('member', 'zipped')
1 / 0
""")
    assert "ZeroDivisionError" in failed.error.message
    assert (workspace / "text.txt").read_text() == "one"
    assert (workspace / "wrapped.txt").read_text() == "wrapped"
    assert gzip.decompress((workspace / "packed.gz").read_bytes()) == b"packed"
    with zipfile.ZipFile(workspace / "archive.zip") as archive:
        assert archive.read("member") == b"zipped"
    run("text.write(' two')")
    assert (workspace / "text.txt").read_text() == "one two"


@pytest.mark.parametrize("backend", ["wasm", "restricted"])
@pytest.mark.parametrize("code", ["open('a', 'w').write('new')", "open('a', 'wb').write(b'new')"])
def test_a_failed_write_to_a_dropped_file_fails_the_run(workspace, monkeypatch, backend, code):
    def full(*_):
        raise OSError(28, "No space left on device")

    (workspace / "a").write_text("old")
    with ptc.Sandbox(workspace=workspace, backend=backend) as box:
        monkeypatch.setattr(box.runtime.workspace, "write_bytes", full)
        assert "No space left on device: 'a'" in box.run(code).error.message
        assert box.run("try:\n with open('a', 'w') as f: f.write('new')\nexcept OSError: pass").error is None
    assert (workspace / "a").read_text() == "old"


def test_tools_and_open_see_each_others_changes(run):
    code = """
await tools.write('a.txt', 'old')
file = open('a.txt', 'w+')
emptied = await tools.read('a.txt')
file.write('new'); file.flush()
written = await tools.read('a.txt')
await tools.bash('printf er >> a.txt')
emptied, written, file.read()
"""
    assert run(code).value == ("", "new", "er")


def test_a_file_replaced_in_mid_read_is_never_mixed_with_its_successor(box, run, workspace):
    for name, lines in (("small", 3), ("large", 200_000)):
        (workspace / name).write_text("old\n" * lines)
    code = "file = open({0!r}); file.readline(); await tools.write({0!r}, 'new!\\n' * 300_000); set(file)"
    assert run(code.format("small")).value == {"old\n"}
    assert "replaced or removed while it was read" in box.run(code.format("large")).error.message


def test_a_large_file_outlives_its_name(run, workspace):
    (workspace / "big").write_bytes(b"0123456789" * 2_000_000)
    code = "import os\nwith open('big', 'rb') as f:\n os.remove('big'); data = f.read()\nlen(data), data[-3:]"
    assert run(code).value == (20_000_000, b"789")
    assert run("import tempfile; os.listdir(tempfile.gettempdir())").value == []


@pytest.mark.parametrize(
    "code",
    [
        "open('../secret.txt').read()",
        "open('way_out').read()",
        "open('../new.txt', 'w')",
        "os.listdir('..')",
        "os.rename('inside.txt', '../moved.txt')",
        "os.remove('../secret.txt')",
    ],
)
def test_files_outside_the_workspace_are_a_permission_error(code, box, workspace, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    (workspace / "inside.txt").touch()
    (workspace / "way_out").symlink_to(tmp_path / "secret.txt")
    assert box.run(f"import os\n{code}").error.message.startswith("PermissionError: [Errno 13]")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["secret.txt", "workspace"]


def test_without_a_workspace_only_temporary_files_exist():
    with ptc.Sandbox() as box:
        for code in ("open('a.txt', 'w')", "import os; os.listdir()", "import os; os.system('true')"):
            assert box.run(code).error.message.startswith("PermissionError")
        code = """
import pathlib, tempfile
with tempfile.TemporaryDirectory() as folder:
    path = pathlib.Path(folder, 'a')
    path.write_text('kept')
    text = path.rename(path.with_name('b')).resolve(strict=True).read_text()
text
"""
        assert box.run(code).value == "kept"


def test_the_shared_temp_folder_is_refused_with_a_way_forward(box, tmp_path):
    if not tmp_path.is_relative_to("/tmp"):
        pytest.skip("temporary files are kept elsewhere here")
    assert "tempfile.gettempdir()" in box.run(f"open('{tmp_path}/out.txt', 'w')").error.message


def test_read_only_mode_refuses_a_write_when_the_file_is_opened(workspace):
    (workspace / "a.txt").write_text("kept")
    with ptc.Sandbox(workspace=workspace, mode="read-only") as box:
        for mode in ("w", "a", "r+"):
            refused = box.run(f"try: open('a.txt', {mode!r})\nexcept PermissionError: print('refused')")
            assert refused.stdout == "refused\n"
        assert box.run("open('a.txt').read()").value == "kept"


def test_each_run_starts_in_the_workspace(run, workspace):
    run("import os; os.mkdir('sub'); os.chdir('sub')")
    assert run("os.getcwd()").value == str(workspace)


def test_an_edited_module_is_imported_afresh_in_the_next_run(run, workspace):
    (workspace / "outer.py").write_text("from inner import VALUE")
    (workspace / "inner.py").write_text("VALUE = 1")
    assert run("import outer; outer.note = 'kept'; outer.VALUE").value == 1
    assert run("import outer; outer.note").value == "kept"
    run("await tools.write('inner.py', 'VALUE = 2')")
    assert run("import outer; outer.VALUE").value == 2
    assert not (workspace / "__pycache__").exists()


def test_compressed_streams_are_bounded_on_the_host(box, run):
    run("import bz2, lzma; packed = lzma.compress(bytes(9_000_000), preset=0)")
    hoard = "held = [lzma.LZMADecompressor() for _ in range(50)]; [d.decompress(packed, 1) for d in held]"
    assert "Too many bz2 or lzma streams" in box.run(hoard).error.message
    assert run("del held; import gc; gc.collect(); len(lzma.decompress(packed))").value == 9_000_000


def resident_megabytes():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096 / 1e6


@pytest.mark.parametrize(
    ("megabytes", "memory_mb"), [(120, 96), pytest.param(1000, 256, marks=pytest.mark.slow)]
)
def test_a_log_larger_than_memory_is_counted_line_by_line(megabytes, memory_mb, workspace):
    block = (b"INFO  " + b"x" * 93 + b"\n") * 9_999 + b"ERROR " + b"y" * 93 + b"\n"
    with open(workspace / "big.log", "wb") as log:
        for _ in range(megabytes):
            log.write(block)
    code = """
lines = errors = 0
for line in open('big.log'):
    lines += 1
    errors += line.startswith('ERROR')
lines, errors
"""
    samples, finished = [], threading.Event()

    def watch():
        while not finished.wait(0.02):
            samples.append(resident_megabytes())

    with ptc.Sandbox(workspace=workspace, limits=ptc.Limits(memory_mb=memory_mb, timeout=200)) as box:
        box.run("open('big.log').readline()")
        before = resident_megabytes()
        threading.Thread(target=watch, daemon=True).start()
        result = box.run(code)
        finished.set()
    (workspace / "big.log").unlink()
    assert result.value == (megabytes * 10_000, megabytes), result.error
    print(f"host memory grew by {max(samples) - before:.1f} MB")
    assert max(samples) - before < 40
