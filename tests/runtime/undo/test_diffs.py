import difflib
import random
import time

import pytest

from ptc_runtime.undo.diffs import file_diff
from ptc_runtime.undo.states import Change, State


def diff(old, new):
    sides = {"old": "".join(old).encode(), "new": "".join(new).encode()}
    change = Change("f", *(State("file", 0o644, len(data), name) for name, data in sides.items()))
    return file_diff(change, lambda _, state: sides[state.content])["diff"]


@pytest.mark.parametrize("seed", range(20))
def test_short_files_get_the_diff_that_difflib_gives(seed):
    chance = random.Random(seed)
    old, new = ([f"{chance.randrange(9)}\n" for _ in range(chance.choice([0, 1, 40]))] for _ in "ab")
    assert diff(old, new) == "".join(difflib.unified_diff(old, new, "a/f", "b/f"))


def test_many_small_changes_to_a_long_file_are_quick_and_exact():
    old = [f"{number}\n" for number in range(20_000)]
    new = [line if number % 2 else f"x{line}" for number, line in enumerate(old)]
    began = time.process_time()
    lines = diff(old, new).splitlines(keepends=True)[3:]
    assert time.process_time() - began < 4
    assert [line[1:] for line in lines if line[0] != "+"] == old
    assert [line[1:] for line in lines if line[0] != "-"] == new
    assert len(lines) == 30_000
