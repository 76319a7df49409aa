from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc.compare.statistics import (
    Share,
    fisher,
    judge_shares,
    judge_totals,
    share_interval,
    t_quantile,
    total_interval,
)

OPPOSITE = {"better": "worse", "worse": "better"}
samples = st.lists(st.lists(st.integers(0, 10**6), min_size=1, max_size=6), min_size=1, max_size=3)


@pytest.mark.parametrize(("freedom", "t"), [(1, 12.706), (4.9, 2.776), (5, 2.571), (10, 2.228), (120, 1.980)])
def test_t_matches_the_tables(freedom, t):
    assert t_quantile(freedom) == pytest.approx(t, abs=0.002)


def test_intervals_and_p_values_match_worked_examples():
    assert total_interval([[10, 12, 14]]) == pytest.approx((7.03, 16.97), abs=0.01)
    assert total_interval([[10, 12, 14], [5]]) is None
    assert share_interval(Share(8, 10)) == pytest.approx((0.490, 0.943), abs=0.001)
    assert share_interval(Share(3, 3)) == pytest.approx((0.439, 1), abs=0.001)
    assert float(fisher(Share(1, 10), Share(11, 14))) == pytest.approx(0.002759, abs=1e-6)


@pytest.mark.parametrize(
    ("arm", "baseline", "verdict"),
    [
        ([1, 2], [900, 901], "too few repeats"),
        ([10, 14, 12], [13, 11, 15], "within noise"),
        ([10, 11, 12], [30, 31, 33], "better"),
        ([2, 2, 2], [2, 2, 2], "same"),
        ([3, 3, 3], [2, 2, 2], "too few repeats"),
        ([3, 3, 3, 3], [2, 2, 2, 2], "worse"),
    ],
)
def test_verdicts_on_amounts(arm, baseline, verdict):
    assert judge_totals([arm], [baseline]) == verdict


@pytest.mark.parametrize(
    ("arm", "baseline", "verdict"),
    [
        ((3, 3), (0, 3), "too few repeats"),
        ((4, 4), (0, 4), "better"),
        ((3, 5), (5, 5), "within noise"),
        ((5, 5), (5, 5), "within noise"),
        ((8, 20), (18, 20), "worse"),
    ],
)
def test_verdicts_on_success(arm, baseline, verdict):
    assert judge_shares(Share(*arm), Share(*baseline)) == verdict


def test_equal_arms_are_seldom_told_apart():
    random = Random(1)
    pairs = ([[[random.gauss(100, 20) for _ in range(5)]] for _ in range(2)] for _ in range(1000))

    assert 15 < sum(judge_totals(*pair) != "within noise" for pair in pairs) < 60


@given(samples, samples)
def test_swapping_the_arms_swaps_the_verdict(one, other):
    verdict = judge_totals(one, other)

    assert judge_totals(other, one) == OPPOSITE.get(verdict, verdict)
