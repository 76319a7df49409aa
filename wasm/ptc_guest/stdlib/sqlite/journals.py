"""Reads a database file together with the files that SQLite keeps beside it."""

import os
import struct
from sqlite3 import OperationalError

_WAL_HEADER = struct.Struct(">8I")  # magic, format, page size, sequence, two salts, two sums
_FRAME_HEADER = struct.Struct(">6I")  # page, pages after a commit, two salts, two sums
_WAL_MAGIC = 0x377F0682
_HOT_JOURNAL = bytes.fromhex("d9d505f920a163d7")

Version = tuple[tuple[int, int, int] | None, ...]


def version(path: str, uses_wal: bool) -> Version:
    """Changes whenever the database does. A missing file is None."""
    return (_stamp(path), _stamp(f"{path}-wal")) if uses_wal else (_stamp(path),)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ino


def read_committed(path: str) -> bytearray:
    with open(path, "rb", buffering=0) as file:
        image = bytearray(os.fstat(file.fileno()).st_size)
        view = memoryview(image)
        while view and (count := file.readinto(view[: 8 << 20])):
            view = view[count:]
        view.release()
    if is_wal(image):
        _apply_wal(image, _read_beside(f"{path}-wal", -1))
    elif image and _read_beside(f"{path}-journal", len(_HOT_JOURNAL)) == _HOT_JOURNAL:
        raise OperationalError(
            f"database is locked: {os.path.basename(path)}-journal holds an unfinished write. "
            "Open the database once with a program run by bash, which rolls it back."
        )
    return image


def is_wal(image: bytearray) -> bool:
    return image[18:20] == b"\2\2"


def _read_beside(path: str, size: int) -> bytes:
    if _stamp(path) is None:
        return b""
    with open(path, "rb") as file:
        return file.read(size)


def _apply_wal(image: bytearray, log: bytes) -> None:
    """The format is at https://www.sqlite.org/fileformat.html#the_write_ahead_log."""
    if len(log) < _WAL_HEADER.size:
        return
    magic, _, page_size, _, *expected = _WAL_HEADER.unpack_from(log)
    pairs = ">II" if magic & 1 else "<II"
    sums = _checksum(pairs, log[:24], (0, 0))
    if magic & ~1 != _WAL_MAGIC or list(sums) != expected[2:]:
        return
    uncommitted: dict[int, bytes] = {}
    frame_size = _FRAME_HEADER.size + page_size
    for start in range(_WAL_HEADER.size, len(log) - frame_size + 1, frame_size):
        number, page_count, *found = _FRAME_HEADER.unpack_from(log, start)
        page = log[start + _FRAME_HEADER.size : start + frame_size]
        sums = _checksum(pairs, log[start : start + 8] + page, sums)
        if found != [*expected[:2], *sums]:
            return
        uncommitted[number] = page
        if page_count:
            del image[page_count * page_size :]
            image.extend(bytes(page_count * page_size - len(image)))
            for number, page in uncommitted.items():
                if number <= page_count:
                    image[(number - 1) * page_size : number * page_size] = page
            uncommitted.clear()


def _checksum(pairs: str, data: bytes, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for left, right in struct.iter_unpack(pairs, data):
        first = (first + left + second) & 0xFFFFFFFF
        second = (second + right + first) & 0xFFFFFFFF
    return first, second
