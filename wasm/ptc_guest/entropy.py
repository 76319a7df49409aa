"""Randomness grown from a seed that the host draws for each run.

Forked guests would otherwise repeat one another, and a resumed script could not repeat itself.
"""

import hashlib
import os
import random
import sys
from typing import Any

_seed = b""
_drawn = 0
_seed_generator = random.Random.seed


def urandom(size: int, /) -> bytes:
    global _drawn
    if size < 0:
        raise ValueError("negative argument not allowed")
    _drawn += 1
    return hashlib.shake_256(_seed + _drawn.to_bytes(8)).digest(size)


def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    _seed_generator(self, int.from_bytes(urandom(32)) if a is None else a, version)


def install() -> None:
    os.urandom = sys.modules["posix"].urandom = random._urandom = urandom  # type: ignore[attr-defined]
    random.Random.seed = seed  # type: ignore[method-assign]
    random.seed = random._inst.seed  # type: ignore[attr-defined]


def begin_run(setup: dict[str, Any]) -> None:
    global _seed, _drawn
    _seed, _drawn = setup["seed"], 0
    # Not on every run, since a script's own `random.seed(1)` holds for the runs after it.
    if setup["reseed"]:
        random.seed()
