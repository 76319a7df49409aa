"""The folders that tools and scripts may use, and every operation on them."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ptc_runtime.files.access import controls_bare_repository, git_refusal
from ptc_runtime.files.disk import MAX_READ_BYTES, Kind, os_error, parent_of
from ptc_runtime.files.resolve import resolve
from ptc_runtime.files.tracking import Tracking

_SET_ID = stat.S_ISUID | stat.S_ISGID


class Workspace(Tracking):
    """Paths are relative to the root, or absolute. Failures are the OSError that `os` would raise."""

    def __init__(self, root: str | os.PathLike[str] | None) -> None:
        super().__init__(None if root is None else os.fspath(root))
        self.on_touch: list[Callable[[str], object]] = []

    def close(self) -> None:
        with self._lock:
            try:
                self._stop_tracking()
            finally:
                self._remove_temp()

    def locate(self, path: str, follow: bool = True) -> str:
        """The absolute path, free of symlinks, that a readable `path` leads to."""
        with _Naming(path):
            return self._readable_path(path, follow)

    def read_bytes(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        if self.preview is not None:
            with self._lock:
                self.preview.note_read(self.locate(path))
        if real := self._as_written(path):
            try:
                data = self.disk.read(real, offset, size)
            except OSError, ValueError:  # Perhaps a symlink; resolving the path tells.
                real = None
        if not real:
            with _Naming(path):
                data = self.disk.read(real := self._readable_path(path), offset, size)
        self._touched(real)
        return data

    def earlier_content(self, path: str, digest: str) -> bytes | None:
        """The content with this digest: the file's, or any that this session overwrote or removed."""
        from ptc_runtime.files import digest as hashing

        try:
            current = self.disk.read(self._readable_path(path))
        except OSError:
            return self._earlier_version(digest, None)
        return current if hashing.digest(current) == digest else self._earlier_version(digest, current)

    def stat(self, path: str, follow: bool = True) -> os.stat_result:
        with _Naming(path):
            real = self._resolve(path, follow or path.endswith("/"))
            if not (self._may_read(real) or self._leads_to_allowed(real)):
                raise self._outside()
            return self.disk.lstat(real)

    def exists(self, path: str, follow: bool = True) -> bool:
        try:
            self.stat(path, follow)
        except OSError:
            return False
        return True

    def scandir(self, path: str) -> list[tuple[str, Kind]]:
        """Sorted pairs of a name and "file", "dir", "symlink" or "other"."""
        with _Naming(path):
            entries = self.disk.scandir(real := self._readable_path(path))
        self._touched(real)
        return entries

    def list_located(self, real: str) -> list[tuple[str, Kind]]:
        """`scandir` for a search: `real` comes from `locate` or from a listing, and counts as no touch."""
        if not self._may_read(real):
            raise self._outside()
        return self.disk.scandir(real)

    def first_bytes(self, path: str) -> bytes:
        """Enough of a file to hold its BOM; nothing if it can't be read."""
        try:
            return self.disk.read(self._readable_path(path), 0, 4)
        except OSError:
            return b""

    def readlink(self, path: str) -> str:
        with _Naming(path):
            return self.disk.readlink(self._readable_path(path, follow=False))

    def write_bytes(self, path: str, data: bytes, parents: bool = False) -> None:
        """Replace the file in one step, keeping its mode."""
        with self._changing("write", path, lenient=parents) as real:
            _refuse_folder_name(path)
            if parents:
                self._make_folders(parent_of(real))
            self._writer().write(real, data)

    def create(self, path: str, mode: int = 0o666, exclusive: bool = False) -> None:
        """Make an empty file. One that exists is left as it is, unless `exclusive` makes that an error."""
        with self._changing("create", path, follow=not exclusive) as real:
            _refuse_folder_name(path)
            if exclusive or (found := self.disk.find(real)) is None:
                self._writer().create(real, mode & 0o777)
            elif stat.S_ISDIR(found.st_mode):
                raise os_error(errno.EISDIR)

    def write_at(self, path: str, offset: int | None, data: bytes) -> None:
        """Write into an existing file; at its end if `offset` is None."""
        with self._changing("write_at", path) as real:
            if offset is not None:
                self._check_position(real, offset)
            self._writer().write_at(real, offset, data)

    def truncate(self, path: str, size: int) -> None:
        with self._changing("truncate", path) as real:
            self._check_position(real, size)
            self._writer().truncate(real, size)

    def mkdir(self, path: str, mode: int = 0o777) -> None:
        if self.exists(path, follow=False):
            raise os_error(errno.EEXIST, path)
        with self._changing("mkdir", path, follow=False) as real:
            self._writer().mkdir(real, mode & 0o1777)

    def rmdir(self, path: str) -> None:
        with self._changing("rmdir", path, follow=False) as real:
            _refuse_dots(path, errno.EINVAL)
            self._writer().rmdir(real)

    def unlink(self, path: str) -> None:
        with self._changing("unlink", path, follow=False) as real:
            if path.endswith("/"):
                is_folder = stat.S_ISDIR(self.disk.lstat(real).st_mode)
                raise os_error(errno.EISDIR if is_folder else errno.ENOTDIR)
            self._writer().unlink(real)

    def rename(self, src: str, dst: str) -> None:
        with self._changing("rename", src, follow=False, other=dst) as source:
            real = self._changeable_path("rename", dst.rstrip("/") or dst, follow=False)
            _refuse_dots(src, errno.EBUSY)
            _refuse_dots(dst, errno.EBUSY)
            if not stat.S_ISDIR(self.disk.lstat(source).st_mode):
                if src.endswith("/") or dst.endswith("/"):
                    raise os_error(errno.ENOTDIR)
            elif self._in_temp(source) and self._in_root(real) and self._holds_repository(source):
                raise git_refusal()
            self._writer().rename(source, real)
        self._touched(real)

    def symlink(self, target: str, path: str) -> None:
        with self._changing("symlink", path.rstrip("/") or path, follow=False) as real:
            if path.endswith("/"):
                raise os_error(errno.EEXIST if self.disk.find(real) else errno.ENOENT)
            self._writer().symlink(real, target)

    def link(self, src: str, dst: str) -> None:
        with self._changing("link", src, follow=False, other=dst) as source:
            self._writer().link(source, real := self._changeable_path("link", dst, follow=False))
        self._touched(real)

    def chmod(self, path: str, mode: int) -> None:
        with self._changing("chmod", path) as real:
            old = self.disk.lstat(real).st_mode
            if mode & _SET_ID & ~old and not (stat.S_ISDIR(old) or self.full_access):
                raise os_error(errno.EPERM, message="Operation not permitted (setuid and setgid files)")
            self._writer().chmod(real, stat.S_IMODE(mode))

    def utime(self, path: str, atime_ns: int, mtime_ns: int) -> None:
        with self._changing("utime", path) as real:
            self._writer().utime(real, atime_ns, mtime_ns)

    def _as_written(self, path: str) -> str | None:
        """The absolute path, where it is plainly inside the root. A symlink on the way fails later."""
        real = path if path[:1] == "/" else self._inside + path
        plain = self.root and "/." not in real[len(self.root) :] and "//" not in real and real[-1] != "/"
        return real if plain and real.startswith(self._inside) else None

    def _resolve(self, path: str, follow: bool, lenient: bool = False) -> str:
        start = "/" if path[:1] == "/" else self.root or self.temp
        if path.startswith(self._inside):
            start, path = self.root or "/", "./" + path[len(self._inside) :]
        return resolve(self.disk, start, path, self._may_read, follow, lenient)

    def _readable_path(self, path: str, follow: bool = True) -> str:
        if not self._may_read(real := self._resolve(path, follow)):
            raise self._outside()
        return real

    def _changeable_path(self, operation: str, path: str, follow: bool, lenient: bool = False) -> str:
        self._check_change(real := self._resolve(path, follow, lenient), operation)
        if (
            self._in_root(real)
            and not self.full_access
            and controls_bare_repository(self.disk, real, self._inside[:-1])
        ):
            raise git_refusal()
        if self.preview is not None and not (self._in_root(real) or self._in_temp(real)):
            self.preview.mark_incomplete("a change outside the workspace was refused")
            raise os_error(errno.EACCES, message="Permission denied (a preview covers only the workspace)")
        return real

    @contextmanager
    def _changing(
        self, operation: str, path: str, follow: bool = True, lenient: bool = False, other: str | None = None
    ) -> Iterator[str]:
        with self._lock, _Naming(path, other):
            yield (real := self._changeable_path(operation, path, follow, lenient))
        self._touched(real)

    def _make_folders(self, folder: str) -> None:
        missing = []
        while self.disk.find(folder) is None:
            self._changeable_path("mkdir", folder, follow=False, lenient=True)
            missing.append(folder)
            folder = parent_of(folder)
        for folder in reversed(missing):
            self._writer(labelled=False).mkdir(folder, 0o777)

    def _holds_repository(self, folder: str) -> bool:
        return not self.full_access and any(
            path.lower().endswith("/.git") or controls_bare_repository(self.disk, path, folder)
            for path, _ in self.disk.walk(folder)
        )

    def _check_position(self, real: str, position: int) -> None:
        if position < 0:
            raise os_error(errno.EINVAL)
        if position > MAX_READ_BYTES and position - self.disk.lstat(real).st_size > MAX_READ_BYTES:
            raise os_error(errno.EFBIG, message="File too large (a gap of over 1 GiB)")

    def _touched(self, real: str) -> None:
        for listener in self.on_touch:
            listener(real)


class _Naming:
    """Makes an OSError name the path as its caller wrote it."""

    __slots__ = ("other", "path")

    def __init__(self, path: str, other: str | None = None) -> None:
        self.path = path
        self.other = other

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, self.path, None, self.other) from None
        if isinstance(error, ValueError | OverflowError):  # A NUL or a lone surrogate; a huge number.
            raise OSError(errno.EINVAL, f"Invalid argument ({error})", self.path) from None


def _refuse_folder_name(path: str) -> None:
    if path.endswith("/"):
        raise os_error(errno.EISDIR)


def _refuse_dots(path: str, code: int) -> None:
    if path.rstrip("/").rpartition("/")[2] in (".", ".."):
        raise os_error(code)
