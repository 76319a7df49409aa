"""`pbkdf2_hmac` (RFC 8018) and `scrypt` (RFC 7914), which `hashlib` has only with OpenSSL."""

import hashlib
import struct
from typing import Any

_WORD = 0xFFFFFFFF
_DEFAULT_MAXMEM = 32 << 20
# Salsa20's double round: each quarter mixes these four words.
_QUARTERS = (
    *((0, 4, 8, 12), (5, 9, 13, 1), (10, 14, 2, 6), (15, 3, 7, 11)),
    *((0, 1, 2, 3), (5, 6, 7, 4), (10, 11, 8, 9), (15, 12, 13, 14)),
) * 4


def pbkdf2_hmac(hash_name: str, password: Any, salt: Any, iterations: int, dklen: int | None = None) -> bytes:
    key, salt = bytes(memoryview(password)), bytes(memoryview(salt))
    inner, outer = hashlib.new(hash_name), hashlib.new(hash_name)
    size = inner.digest_size
    length = size if dklen is None else dklen
    if iterations < 1:
        raise ValueError("iteration value must be greater than 0.")
    if length < 1:
        raise ValueError("key length must be greater than 0.")
    if len(key) > inner.block_size:
        key = hashlib.new(hash_name, key).digest()
    key = key.ljust(inner.block_size, b"\0")
    inner.update(bytes(byte ^ 0x36 for byte in key))
    outer.update(bytes(byte ^ 0x5C for byte in key))
    derived = b""
    while len(derived) < length:
        message, block = salt + (len(derived) // size + 1).to_bytes(4), 0
        for _ in range(iterations):
            first, second = inner.copy(), outer.copy()
            first.update(message)
            second.update(first.digest())
            message = second.digest()
            block ^= int.from_bytes(message)
        derived += block.to_bytes(size)
    return derived[:length]


def scrypt(password: Any, *, salt: Any, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64) -> bytes:
    if n < 2 or n & (n - 1):
        raise ValueError("n must be a power of 2.")
    if r < 1 or p < 1 or 128 * r * (n + p + 2) > (maxmem or _DEFAULT_MAXMEM):
        raise ValueError("Invalid parameter combination for n, r, p, maxmem.")
    size = 128 * r
    blocks = pbkdf2_hmac("sha256", password, salt, 1, p * size)
    mixed = b"".join(_mix_with_memory(blocks[start : start + size], n) for start in range(0, p * size, size))
    return pbkdf2_hmac("sha256", password, mixed, 1, dklen)


def _mix_with_memory(block: bytes, n: int) -> bytes:
    table = []
    for _ in range(n):
        table.append(block)
        block = _mix(block)
    for _ in range(n):
        other = table[int.from_bytes(block[-64:-56], "little") % n]
        block = _mix((int.from_bytes(block) ^ int.from_bytes(other)).to_bytes(len(block)))
    return block


def _mix(block: bytes) -> bytes:
    pieces = list(struct.iter_unpack("<16I", block))
    state, mixed = list(pieces[-1]), []
    for piece in pieces:
        start = [one ^ other for one, other in zip(state, piece, strict=True)]
        x = start[:]
        for i, j, k, m in _QUARTERS:
            a, b, c, d = x[i], x[j], x[k], x[m]
            t = a + d & _WORD
            b ^= t << 7 & _WORD | t >> 25
            t = b + a & _WORD
            c ^= t << 9 & _WORD | t >> 23
            t = c + b & _WORD
            d ^= t << 13 & _WORD | t >> 19
            t = d + c & _WORD
            x[i], x[j], x[k], x[m] = a ^ (t << 18 & _WORD | t >> 14), b, c, d
        state = [one + other & _WORD for one, other in zip(x, start, strict=True)]
        mixed.append(struct.pack("<16I", *state))
    return b"".join(mixed[::2] + mixed[1::2])


def install() -> None:
    for function in (pbkdf2_hmac, scrypt):
        vars(hashlib).setdefault(function.__name__, function)
