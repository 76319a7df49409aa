import os

import pytest

import ptc


@pytest.fixture(scope="session")
def tree():
    def describe(root):
        found = {}
        for path in sorted(root.rglob("*")):
            content = (
                os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            )
            found[str(path.relative_to(root))] = oct(path.lstat().st_mode), content
        return found

    return describe


@pytest.fixture
def box(workspace):
    with ptc.Sandbox(workspace=workspace) as sandbox:
        yield sandbox


@pytest.fixture
def run(box):
    def run_successfully(code):
        result = box.run(code)
        assert result.error is None, result.error
        return result

    return run_successfully
