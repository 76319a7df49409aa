import shlex
from pathlib import Path

from ptc_runtime.extras import install_command


def test_an_extra_is_installed_from_the_project_and_never_by_name():
    source = shlex.split(install_command("test"))[-1]
    assert source.endswith("[test]")
    assert Path(source.removesuffix("[test]")).is_absolute()
