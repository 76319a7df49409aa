from hypothesis import given
from hypothesis import strategies as st

from ptc_runtime.wording import clipped, count_of, first_few, one_line


@given(st.text(), st.integers(1, 20))
def test_clipped_text_fits_and_is_whole_when_it_can_be(text, length):
    assert len(clipped(text, length)) == min(len(text), length)
    assert clipped(text, length) == text or (len(text) > length and clipped(text, length).endswith("…"))


def test_one_line_has_no_controls():
    assert one_line(" a\r\n\tb\x1b\u202ec ") == "a b c"


def test_counts_and_short_lists():
    assert [count_of(n, "file") for n in (0, 1, 1200)] == ["0 files", "1 file", "1,200 files"]
    assert first_few(list("abcde")) == "a, b, c, d, e"
    assert first_few(list("abcdefg")) == "a, b, c, d, e and 2 more"
