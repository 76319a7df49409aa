"""A resumed script knows its temp folder by path, so the folder must be where it was."""

import os
import stat
from contextlib import suppress

from ptc_runtime.files.workspace import Workspace
from ptc_runtime.sessions.log import Event


def take_back_temp(workspace: Workspace, temp: Event) -> str | None:
    """Returns what is wrong, if a script could notice the difference."""
    path, is_new = temp["path"], False
    with suppress(OSError):
        os.mkdir(path, 0o700)
        is_new = True
    with suppress(OSError):
        info = os.lstat(path)
        is_private = info.st_uid == os.geteuid() and not info.st_mode & 0o077
        if stat.S_ISDIR(info.st_mode) and is_private and os.path.realpath(path) == path:
            workspace.existing_temp = path
            return f"The files in the temp folder {path} are gone" if is_new and temp["files"] else None
    return f"The temp folder {path} can't be used again"
