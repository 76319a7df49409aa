"""95% intervals, and whether two arms differ by more than noise."""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

from ptc.compare.report import Verdict

_Z = NormalDist().inv_cdf(0.975)
_ALPHA = Fraction(5, 100)
_EXACT_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}
_FEWEST_REPEATS = 3
# A scripted count this close to another may differ by the spelling of a name alone.
_SLIGHT = 0.025
# Two arms that never vary fall apart by chance 1 time in 10 with three repeats, and 1 in 35 with four.
_FEWEST_WITHOUT_SPREAD = 4

Interval = tuple[float, float]
Samples = Sequence[Sequence[float]]


class Share(NamedTuple):
    passed: int
    trials: int


def t_quantile(freedom: float) -> float:
    """Student's t at 97.5%, by its expansion about the normal. A fraction is rounded down, to be safe."""
    n = max(1, math.floor(freedom + 1e-9))
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return _EXACT_T.get(n) or sum(term / n**power for power, term in enumerate(terms))


def total(samples: Samples) -> float:
    """Each sample is the repeats of one task. The total is the sum of their means."""
    return math.fsum(map(fmean, samples))


def total_interval(samples: Samples) -> Interval | None:
    if min(map(len, samples)) < 2:
        return None
    middle, margin = total(samples), _margin(samples)
    return max(middle - margin, 0), middle + margin


def _margin(samples: Samples) -> float:
    """Half the interval of a sum or a difference of means, by Welch and Satterthwaite."""
    errors = [variance(sample) / len(sample) for sample in samples]
    if not (whole := math.fsum(errors)):
        return 0
    freedom = 1 / sum((error / whole) ** 2 / (len(s) - 1) for error, s in zip(errors, samples, strict=True))
    return t_quantile(freedom) * math.sqrt(whole)


def judge_totals(arm: Samples, baseline: Samples, is_exact: bool = False) -> Verdict:
    """Less is better. `is_exact` means that repeats can't differ, as with a scripted model's counts."""
    difference = total(arm) - total(baseline)
    direction: Verdict = "better" if difference < 0 else "worse"
    if is_exact:
        is_slight = abs(difference) <= _SLIGHT * total(baseline)
        return "same" if not difference else "within noise" if is_slight else direction
    repeats = min(map(len, [*arm, *baseline]))
    if repeats < _FEWEST_REPEATS:
        return "too few repeats"
    if margin := _margin([*arm, *baseline]):
        return direction if abs(difference) > margin else "within noise"
    if not difference:
        return "same"
    return direction if repeats >= _FEWEST_WITHOUT_SPREAD else "too few repeats"


def share_interval(share: Share) -> Interval:
    """Wilson's, which holds near 0 and 1 as well."""
    passed, trials = share
    middle = (passed + _Z**2 / 2) / (trials + _Z**2)
    margin = _Z * math.sqrt(passed * (trials - passed) / trials + _Z**2 / 4) / (trials + _Z**2)
    return (middle - margin if passed else 0), (middle + margin if passed < trials else 1)


def judge_shares(arm: Share, baseline: Share, is_exact: bool = False) -> Verdict:
    """More is better."""
    difference = arm.passed * baseline.trials - baseline.passed * arm.trials
    direction: Verdict = "better" if difference > 0 else "worse"
    if is_exact:
        return direction if difference else "same"
    if fisher(Share(arm.trials, arm.trials), Share(0, baseline.trials)) >= _ALPHA:
        return "too few repeats"
    return direction if fisher(arm, baseline) < _ALPHA else "within noise"


def fisher(one: Share, other: Share) -> Fraction:
    """The two-sided p-value of Fisher's exact test."""
    passed = one.passed + other.passed
    ways = [math.comb(one.trials, k) * math.comb(other.trials, passed - k) for k in range(passed + 1)]
    return Fraction(sum(count for count in ways if count <= ways[one.passed]), sum(ways))
