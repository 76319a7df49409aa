"""Small records in the cache folder. Losing one costs time and nothing else."""

import contextlib
import hashlib
import os

import msgspec

from ptc_runtime.own_files import write_whole
from ptc_sandbox.folders import cache_folder


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(value)).hexdigest()[:32]


class CachedRecord[Value]:
    """`kind` names a folder, and ends in the version of what is stored there."""

    def __init__(self, kind: str, key: str, shape: type[Value]) -> None:
        self._path = cache_folder() / kind / digest(os.fsencode(key))
        self._shape = shape

    def load(self) -> Value | None:
        try:
            return msgspec.msgpack.decode(self._path.read_bytes(), type=self._shape)
        except OSError, ValueError, msgspec.DecodeError:
            return None

    def save(self, value: Value) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_whole(self._path, msgspec.msgpack.encode(value))
