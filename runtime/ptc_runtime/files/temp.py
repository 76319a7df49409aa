"""The private temp folder."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress

from ptc_runtime.errors import PtcError
from ptc_runtime.files.disk import is_within


def make_temp_folder(root: str | None) -> str:
    for parent in map(os.path.realpath, (tempfile.gettempdir(), "/tmp", "/var/tmp")):
        if root is None or not is_within(parent, root):
            with suppress(OSError):
                return tempfile.mkdtemp(prefix="ptc-", dir=parent)
    raise PtcError("There is no place for a temp folder outside the workspace. Set TMPDIR.")


def remove_folder(folder: str | os.PathLike[str]) -> None:
    """Remove a tree, even where a script has locked its folders."""
    with suppress(OSError):
        os.chmod(folder, stat.S_IRWXU)
    with suppress(RecursionError):
        for parent, names, _ in os.walk(folder):
            for name in names:
                with suppress(OSError, NotImplementedError):
                    os.chmod(os.path.join(parent, name), stat.S_IRWXU, follow_symlinks=False)
        shutil.rmtree(folder, ignore_errors=True)
