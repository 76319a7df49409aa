"""The one hash of file contents.

It is SHA-256 over the SHA-256 of each chunk, so that after a write into a large file only the
chunks that were touched need hashing again.
"""

from collections.abc import Iterable
from hashlib import sha256

CHUNK_BYTES = 1 << 15


def digest(data: bytes) -> str:
    return combine(chunk_hashes(data))


def chunk_hashes(data: bytes) -> list[bytes]:
    if len(data) <= CHUNK_BYTES:
        return [sha256(data).digest()] if data else []
    view = memoryview(data)
    return [sha256(view[start : start + CHUNK_BYTES]).digest() for start in range(0, len(data), CHUNK_BYTES)]


def combine(hashes: Iterable[bytes]) -> str:
    return sha256(b"".join(hashes)).hexdigest()[:32]
