"""The project around a workspace, and the reading of the text files that steer a model."""

import contextlib
import os

from ptc_runtime.errors import PtcError
from ptc_runtime.files.disk import Disk, is_within
from ptc_runtime.files.resolve import resolve
from ptc_runtime.files.text import decode

MAX_FILE_BYTES = 4_000_000


class UnusableFile(PtcError):
    """Its message is the reason alone, to be shown beside the path."""


class LeavesProject(UnusableFile):
    pass


def folders_down(top: str, bottom: str) -> list[str]:
    """`top`, then each folder on the way down to `bottom`."""
    folders = [bottom]
    while len(folders[-1]) > len(top):
        folders.append(os.path.dirname(folders[-1]))
    return folders[::-1]


class Project:
    """The nearest folder at or above the workspace that has `.git`, else the workspace itself."""

    def __init__(self, workspace: str | os.PathLike[str] | None) -> None:
        self.workspace = None if workspace is None else os.path.realpath(workspace)
        self.folders = [] if self.workspace is None else folders_down(_root(self.workspace), self.workspace)

    def follow(self, path: str) -> str:
        """The real path. Anyone may have put a link in the project, so a way that uses one must end there."""
        real = os.path.realpath(path)
        if real != path and not self._holds(real) and self._uses_project_link(path):
            raise LeavesProject("it is a link that leads out of the project")
        return real

    def read_text(self, path: str) -> str:
        """The text with plain line ends, or UnusableFile."""
        real = self.follow(path)
        # Otherwise a link would let an agent read any file of the project from a smaller workspace.
        leaves_workspace = real != path and self._holds(real) and not is_within(real, self.folders[-1])
        if leaves_workspace and not real.lower().endswith((".md", ".cursorrules")):
            raise UnusableFile("it is a link to a file outside the workspace that is not Markdown")
        try:
            data = Disk(None).read(real, size=MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise UnusableFile(f"it is larger than {MAX_FILE_BYTES:,} bytes")
            text = decode(data, None)
        except OSError as error:
            raise UnusableFile(unreadable(error)) from error
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UnusableFile(f"line {line} is not UTF-8; save the file as UTF-8") from error
        if "\0" in text:
            raise UnusableFile("it holds NUL bytes; save the file as UTF-8")
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def _holds(self, path: str) -> bool:
        return bool(self.folders) and is_within(path, self.folders[0])

    def _uses_project_link(self, path: str) -> bool:
        links: list[str] = []
        with contextlib.suppress(OSError):
            resolve(_WatchedDisk(links), os.sep, path, lambda _: True, follow=True)
        return any(self._holds(os.path.dirname(link)) for link in links)


class _WatchedDisk(Disk):
    """Notes each link that is read."""

    def __init__(self, links: list[str]) -> None:
        super().__init__(None)
        self._links = links

    def readlink(self, path: str) -> str:
        self._links.append(path)
        return super().readlink(path)


def unreadable(error: OSError) -> str:
    return f"it can't be read: {error.strerror}"


def _root(workspace: str) -> str:
    # A repository of dotfiles does not make one project of everything in the home folder.
    home = os.path.realpath(os.path.expanduser("~"))
    for folder in reversed(folders_down(os.sep, workspace)):
        if is_within(home, folder):
            break
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
    return workspace
