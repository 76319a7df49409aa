"""Reads and rewrites small trees of files while a command may be swapping their folders for links."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_BYTES = 64_000_000
_MAX_DEPTH = 32


class Node(NamedTuple):
    """A file with its bytes, a link with its target, or a folder with its children."""

    mode: int
    data: bytes = b""
    children: dict[str, Node] | None = None
    # Through a hard link, it could later be changed under another name.
    has_other_names: bool = False


def read_tree(root: str, path: str) -> Node | None:
    """None if nothing is there, or if the way to it leads through a link."""
    try:
        with _parent(root, path) as (folder, name):
            return _read(folder, name, _MAX_DEPTH)
    except OSError:
        return None


def write_tree(root: str, path: str, node: Node | None) -> None:
    """Make `path` hold exactly `node`, replacing whatever is in the way."""
    with _parent(root, path, repair=True) as (folder, name):
        _remove(folder, name)
        if node:
            _write(folder, name, node)


@contextmanager
def _parent(root: str, path: str, repair: bool = False) -> Iterator[tuple[int, str]]:
    *steps, name = path.split("/")
    folder = os.open(root, _FOLDER)
    try:
        if repair and not steps:
            _unlock(folder, ".")
        for step in steps:
            if repair:
                _make_folder(folder, step)
            parent, folder = folder, os.open(step, os.O_PATH | _FOLDER, dir_fd=folder)
            os.close(parent)
        yield folder, name
    finally:
        os.close(folder)


@contextmanager
def _opened(folder: int, name: str) -> Iterator[int]:
    fd = os.open(name, _FOLDER, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def _read(folder: int, name: str, depth: int) -> Node:
    mode = os.lstat(name, dir_fd=folder).st_mode
    with suppress(PermissionError):
        if stat.S_ISLNK(mode):
            return Node(mode, os.readlink(os.fsencode(name), dir_fd=folder))
        if stat.S_ISDIR(mode) and depth:
            with _opened(folder, name) as fd:
                return Node(mode, children={child: _read(fd, child, depth - 1) for child in os.listdir(fd)})
        if stat.S_ISREG(mode):
            fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                status = os.fstat(fd)
                return Node(mode, os.read(fd, min(status.st_size, _MAX_BYTES)), None, status.st_nlink > 1)
            finally:
                os.close(fd)
    # What can't be read is told apart by its lack of a type, and can't be written back.
    return Node(stat.S_IMODE(mode))


def _unlock(folder: int, name: str) -> None:
    if (mode := os.lstat(name, dir_fd=folder).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
        with suppress(NotImplementedError, ValueError):
            os.chmod(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=folder, follow_symlinks=False)


def _make_folder(folder: int, name: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            return _unlock(folder, name)
        os.unlink(name, dir_fd=folder)
    os.mkdir(name, dir_fd=folder)


def _remove(folder: int, name: str) -> None:
    try:
        os.unlink(name, dir_fd=folder)
    except FileNotFoundError:
        pass
    except IsADirectoryError:
        _unlock(folder, name)
        with _opened(folder, name) as fd:
            for child in os.listdir(fd):
                _remove(fd, child)
        os.rmdir(name, dir_fd=folder)


def _write(folder: int, name: str, node: Node) -> None:
    if stat.S_ISLNK(node.mode):
        os.symlink(node.data, name, dir_fd=folder)
    elif node.children is not None:
        os.mkdir(name, dir_fd=folder)
        with _opened(folder, name) as fd:
            for child, below in node.children.items():
                _write(fd, child, below)
            os.chmod(fd, stat.S_IMODE(node.mode))
    elif stat.S_ISREG(node.mode):
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(node.data)
            os.chmod(file.fileno(), stat.S_IMODE(node.mode))
