"""`pbkdf2_hmac` (RFC 8018) and `scrypt` (RFC 7914), which `hashlib` has only with OpenSSL."""

import hashlib
import operator
import struct
from typing import Any

_DEFAULT_MAXMEM = 32 << 20
# Salsa20's sixteen words are held as four diagonals. Each is one integer with a word in every 64 bits,
# so that one Python operation does the work of four.
_DIAGONALS = (0, 5, 10, 15, 4, 9, 14, 3, 8, 13, 2, 7, 12, 1, 6, 11)
_WORDS = int.from_bytes(bytes.fromhex("00000000ffffffff") * 4)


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


def _mix_with_memory(data: bytes, n: int) -> bytes:
    spread = b"".join(
        struct.pack("<16Q", *(words[i] for i in _DIAGONALS)) for words in struct.iter_unpack("<16I", data)
    )
    block = [int.from_bytes(spread[start : start + 32], "little") for start in range(0, len(spread), 32)]
    table = []
    for _ in range(n):
        table.append(block)
        block = _mix(block)
    for _ in range(n):
        block = _mix(list(map(operator.xor, block, table[block[-4] % n], strict=False)))
    spread = b"".join(diagonal.to_bytes(32, "little") for diagonal in block)
    return b"".join(
        struct.pack("<16I", *(words[_DIAGONALS.index(i)] for i in range(16)))
        for words in struct.iter_unpack("<16Q", spread)
    )


def _mix(block: list[int]) -> list[int]:
    a, b, c, d = block[-4:]
    halves: tuple[list[int], list[int]] = [], []
    for i in range(0, len(block), 4):
        a, b, c, d = start = a ^ block[i], b ^ block[i + 1], c ^ block[i + 2], d ^ block[i + 3]
        for _ in range(8):
            t = a + d & _WORDS
            b ^= (t << 7 | t >> 25) & _WORDS
            t = b + a & _WORDS
            c ^= (t << 9 | t >> 23) & _WORDS
            t = c + b & _WORDS
            d ^= (t << 13 | t >> 19) & _WORDS
            t = d + c & _WORDS
            a ^= (t << 18 | t >> 14) & _WORDS
            # Rows become columns.
            b, d = (d >> 64 | d << 192) & _WORDS, (b >> 192 | b << 64) & _WORDS
            c = (c >> 128 | c << 128) & _WORDS
        a, b, c, d = mixed = [one + other & _WORDS for one, other in zip((a, b, c, d), start, strict=True)]
        halves[i // 4 % 2].extend(mixed)
    return halves[0] + halves[1]


def install() -> None:
    for function in (pbkdf2_hmac, scrypt):
        vars(hashlib).setdefault(function.__name__, function)
