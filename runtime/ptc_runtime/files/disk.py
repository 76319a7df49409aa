"""File operations that never follow a symlink.

Every path here is absolute and already resolved. It is opened one name at a time, each relative to
the folder before it, so a symlink that is swapped in after the path was checked only causes an error.
"""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Literal

Kind = Literal["file", "dir", "symlink", "other"]

MAX_READ_BYTES = 1 << 30
BLOCK_BYTES = 1 << 20

_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, opening a FIFO would wait for its other end.
_PLAINLY = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL


def os_error(code: int, path: str | None = None, message: str | None = None) -> OSError:
    message = message or os.strerror(code)
    return OSError(code, message) if path is None else OSError(code, message, path)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def child_of(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder != "/" else "/" + name


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(child_of(folder, ""))


def is_locked(info: os.stat_result | None) -> bool:
    """Whether this is a folder of the user's own whose mode keeps them from looking inside."""
    needed = stat.S_IRUSR | stat.S_IXUSR
    return bool(
        info and stat.S_ISDIR(info.st_mode) and ~info.st_mode & needed and info.st_uid == os.geteuid()
    )


def write_all(fd: int, data: bytes, offset: int) -> None:
    written = os.pwrite(fd, data, offset)
    while written < len(data):
        written += os.pwrite(fd, memoryview(data)[written:], offset + written)


def blocks_of(fd: int, start: int = 0, size: int = -1) -> Iterator[bytes]:
    while size and (block := os.pread(fd, BLOCK_BYTES if size < 0 else min(size, BLOCK_BYTES), start)):
        yield block
        start += len(block)
        size -= len(block) if size > 0 else 0


class Disk:
    """`trusted` is a folder whose own path no script can alter, so it need not be opened name by name."""

    def __init__(self, trusted: str | None) -> None:
        self._trusted = child_of(trusted or "/", "")
        self.scratch_name = f".ptc-{os.urandom(8).hex()}.tmp"

    def lstat(self, path: str) -> os.stat_result:
        folder, name = self._enter(path)
        try:
            return os.stat(name, dir_fd=folder, follow_symlinks=False)
        finally:
            _leave(folder)

    def find(self, path: str) -> os.stat_result | None:
        """Like `lstat`, with None where there is nothing."""
        try:
            return self.lstat(path)
        except FileNotFoundError, NotADirectoryError:
            return None

    def readlink(self, path: str) -> str:
        with self._at(path) as (folder, name):
            return os.readlink(name, dir_fd=folder)

    def scandir(self, path: str) -> list[tuple[str, Kind]]:
        fd = self._open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with os.scandir(fd) as entries:
                found = [
                    (entry.name, "file" if entry.is_file(follow_symlinks=False) else _other_kind(entry))
                    for entry in entries
                    if entry.name != self.scratch_name
                ]
        finally:
            os.close(fd)
        found.sort()
        return found

    def stat_each(self, path: str) -> list[tuple[str, os.stat_result]]:
        """The entries of a folder, in no order."""
        found = []
        fd = self._open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in os.listdir(fd):
                try:  # noqa: SIM105 (suppress would double the cost of a scan)
                    found.append((name, os.stat(name, dir_fd=fd, follow_symlinks=False)))
                except FileNotFoundError:
                    pass
        finally:
            os.close(fd)
        return found

    def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        return _read_and_close(self._open(path, os.O_RDONLY), offset, size)

    def read_each(self, folder: str, names: Iterable[str], size: int) -> Iterator[bytes | OSError]:
        """The first `size` bytes of each of one folder's files, or why it can't be read."""
        fd = self._open(folder, _PASS_THROUGH)
        try:
            for name in names:
                try:
                    yield _read_and_close(os.open(name, _PLAINLY, dir_fd=fd), 0, size)
                except OSError as error:
                    yield error
        finally:
            os.close(fd)

    def blocks(self, path: str, start: int = 0, size: int = -1) -> Iterator[bytes]:
        fd = self._open(path, os.O_RDONLY)
        try:
            left = max(0, _require_file(os.fstat(fd)).st_size - start)
            yield from blocks_of(fd, start, left if size < 0 else min(size, left))
        finally:
            os.close(fd)

    def write(self, path: str, data: bytes) -> None:
        if (old := self.find(path)) is not None:
            _require_file(old)
            self.require_writable(path)
        self.replace(path, [data], old and stat.S_IMODE(old.st_mode), owner=old)

    def require_writable(self, path: str) -> None:
        with self._at(path) as (folder, name):
            if not os.access(name, os.W_OK, dir_fd=folder):
                raise os_error(errno.EACCES)

    def replace(
        self,
        path: str,
        blocks: Iterable[bytes],
        mode: int | None,
        times_ns: tuple[int, int] | None = None,
        owner: os.stat_result | None = None,
    ) -> None:
        """Put a whole new file at `path` in one step. Other hard links keep the old one."""
        with self._changing(path) as (folder, name):
            scratch = name[: name.rfind("/") + 1] + self.scratch_name
            fd = os.open(scratch, _NEW, 0o666 if mode is None else 0o600, dir_fd=folder)
            try:
                size = 0
                for block in blocks:
                    write_all(fd, block, size)
                    size += len(block)
                if owner is not None and (owner.st_uid, owner.st_gid) != (os.geteuid(), os.getegid()):
                    _give_to(fd, owner)
                if mode is not None:
                    os.fchmod(fd, mode)
                if times_ns is not None:
                    os.utime(fd, ns=times_ns)
                os.rename(scratch, name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with suppress(OSError):
                    os.unlink(scratch, dir_fd=folder)
                raise
            finally:
                os.close(fd)

    def create(self, path: str, mode: int) -> None:
        self._before_change(path)
        os.close(self._open(path, _NEW, mode))

    def write_at(self, path: str, offset: int | None, data: bytes) -> None:
        with self._unshared(path, os.O_WRONLY | (os.O_APPEND if offset is None else 0)) as (fd, info):
            start = info.st_size if offset is None else offset
            inside = max(0, info.st_size - start)
            try:
                # What extends the file goes first: a full disk then strikes before anything is overwritten.
                if len(data) > inside:
                    write_all(fd, data[inside:], start + inside)
                if inside:
                    write_all(fd, data[:inside], start)
            except OSError:
                os.ftruncate(fd, info.st_size)  # A full disk leaves no half of a record behind.
                raise

    def truncate(self, path: str, size: int) -> None:
        with self._unshared(path, os.O_WRONLY) as (fd, _):
            os.ftruncate(fd, size)

    def mkdir(self, path: str, mode: int) -> None:
        with self._changing(path) as (folder, name):
            os.mkdir(name, mode, dir_fd=folder)

    def rmdir(self, path: str) -> None:
        with self._changing(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)

    def unlink(self, path: str) -> None:
        with self._changing(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def symlink(self, path: str, target: str) -> None:
        with self._changing(path) as (folder, name):
            os.symlink(target, name, dir_fd=folder)

    def rename(self, source: str, path: str) -> None:
        with self._changing(source) as (old_folder, old_name), self._changing(path) as (folder, name):
            os.rename(old_name, name, src_dir_fd=old_folder, dst_dir_fd=folder)

    def link(self, source: str, path: str) -> None:
        with self._changing(source) as (old_folder, old_name), self._changing(path) as (folder, name):
            os.link(old_name, name, src_dir_fd=old_folder, dst_dir_fd=folder, follow_symlinks=False)

    def chmod(self, path: str, mode: int) -> None:
        self._unshare(path)
        with self._changing(path) as (folder, name):
            try:
                os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
            except NotImplementedError, ValueError:  # How Python reports that it met a symlink.
                raise os_error(errno.ELOOP) from None

    def utime(self, path: str, atime_ns: int, mtime_ns: int) -> None:
        self._unshare(path)
        with self._changing(path) as (folder, name):
            os.utime(name, ns=(atime_ns, mtime_ns), dir_fd=folder, follow_symlinks=False)

    def walk(self, path: str) -> Iterator[tuple[str, Kind]]:
        """Everything below a folder, parents first."""
        pending = [path]
        while pending:
            folder = pending.pop()
            for name, kind in self.scandir(folder):
                yield (child := child_of(folder, name)), kind
                if kind == "dir":
                    pending.append(child)

    @contextmanager
    def opened_up(self, folder: str) -> Iterator[None]:
        """Lend the owner full use of a folder whose mode withholds it."""
        mode = stat.S_IMODE(self.lstat(folder).st_mode)
        if mode & stat.S_IRWXU == stat.S_IRWXU:
            yield
            return
        self.chmod(folder, mode | stat.S_IRWXU)
        try:
            yield
        finally:
            self.chmod(folder, mode)

    def _before_change(self, path: str) -> None:
        """For an overlay to copy the path aside."""

    def _changing(self, path: str) -> AbstractContextManager[tuple[int | None, str]]:
        self._before_change(path)
        return self._at(path)

    def _unshare(self, path: str) -> None:
        """Give `path` a copy of its own, since another hard link to it may lie outside the workspace."""
        info = self.lstat(path)
        if info.st_nlink > 1 and not stat.S_ISDIR(info.st_mode):
            _require_file(info)
            times = info.st_atime_ns, info.st_mtime_ns
            self.replace(path, self.blocks(path), stat.S_IMODE(info.st_mode), times, info)

    @contextmanager
    def _unshared(self, path: str, flags: int) -> Iterator[tuple[int, os.stat_result]]:
        self._before_change(path)
        while True:
            fd = self._open(path, flags)
            try:
                if (info := _require_file(os.fstat(fd))).st_nlink <= 1:
                    yield fd, info
                    return
            finally:
                os.close(fd)
            self._unshare(path)

    def _open(self, path: str, flags: int, mode: int = 0) -> int:
        folder, name = self._enter(path)
        try:
            return os.open(name, flags | _PLAINLY, mode, dir_fd=folder)
        finally:
            _leave(folder)

    @contextmanager
    def _at(self, path: str) -> Iterator[tuple[int | None, str]]:
        folder, name = self._enter(path)
        try:
            yield folder, name
        finally:
            _leave(folder)

    def _enter(self, path: str) -> tuple[int | None, str]:
        """Open the folder that holds `path`. Directly inside the trusted folder there is no need to."""
        cut = path.find("/", len(self._trusted) if path.startswith(self._trusted) else 1)
        if cut < 0:
            return None, path
        folder = os.open(path[:cut], _PASS_THROUGH)
        *between, name = path[cut + 1 :].split("/")
        for step in between:
            outer = folder
            try:
                folder = os.open(step, _PASS_THROUGH, dir_fd=outer)
            finally:
                os.close(outer)
        return folder, name


def _leave(folder: int | None) -> None:
    if folder is not None:
        os.close(folder)


def _other_kind(entry: os.DirEntry[str]) -> Kind:
    return "dir" if entry.is_dir(follow_symlinks=False) else "symlink" if entry.is_symlink() else "other"


def _give_to(fd: int, owner: os.stat_result) -> None:
    with suppress(OSError):  # Only root may give a file away, but a member may keep its group.
        os.fchown(fd, -1, owner.st_gid)
        os.fchown(fd, owner.st_uid, -1)


def _require_file(info: os.stat_result) -> os.stat_result:
    if stat.S_ISREG(info.st_mode):
        return info
    if stat.S_ISDIR(info.st_mode):
        raise os_error(errno.EISDIR)
    raise os_error(errno.EINVAL, message="Not a regular file")


def _read_and_close(fd: int, offset: int, size: int) -> bytes:
    try:
        left = _require_file(os.fstat(fd)).st_size - offset
        wanted = left if size < 0 or size > left else size
        if wanted > MAX_READ_BYTES:
            raise os_error(
                errno.EFBIG, message="Over 1 GiB, too large to read at once; open() reads in parts"
            )
        if wanted > 0:
            return os.pread(fd, wanted, offset)
        # Files in /proc claim to be empty.
        return b"".join(blocks_of(fd, offset, size if 0 <= size < MAX_READ_BYTES else MAX_READ_BYTES))
    finally:
        os.close(fd)
