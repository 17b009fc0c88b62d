"""Intervals and tests. The case is the unit, since its repeats tend to agree."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist, fmean

ALPHA = 0.05

_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_MOST_FOR_EXACT_TEST = 100
_PRIOR_CASES = 2

Tally = tuple[int, int]  # one case's passes and trials


def wilson(share: float, size: float) -> tuple[float, float]:
    spread = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    centre, scale = share + _Z**2 / (2 * size), 1 + _Z**2 / size
    return (0 if share == 0 else (centre - spread) / scale), (1 if share == 1 else (centre + spread) / scale)


def effective_size(cases: Sequence[Tally]) -> float:
    """The effective sample size: the number of trials, reduced as far as repeats of a case agree."""
    trials = sum(tried for _, tried in cases)
    share = sum(passed for passed, _ in cases) / trials
    cluster = sum(tried**2 for _, tried in cases) / trials
    if cluster == 1 or share in (0, 1):
        return trials / cluster
    squares = sum((passed - share * tried) ** 2 for passed, tried in cases)
    design_effect = squares / (trials * share * (1 - share))
    agreement = min(1, max(0, (design_effect - 1) / (cluster - 1)))
    # A few cases cannot show that repeats are independent, so lean towards their agreeing.
    agreement = (agreement * (len(cases) - 1) + _PRIOR_CASES) / (len(cases) - 1 + _PRIOR_CASES)
    return trials / (1 + (cluster - 1) * agreement)


def accuracy_interval(cases: Sequence[Tally]) -> tuple[float, float]:
    passes, trials = map(sum, zip(*cases, strict=True))
    return wilson(passes / trials, effective_size(cases))


def pass_k(cases: Sequence[Tally], k: int) -> float:
    """The chance that k tries of a case all pass, over the cases that were tried k times or more."""
    return fmean(math.comb(passed, k) / math.comb(tried, k) for passed, tried in cases if tried >= k)


def difference_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Agresti and Min's confidence interval for the mean of paired differences.

    It adds two made-up cases, which keep its width above zero.
    """
    size = len(differences) + 2
    centre = sum(differences) / size
    spread = _Z * math.sqrt(((sum(each**2 for each in differences) + 1) / size - centre**2) / size)
    return max(-1, centre - spread), min(1, centre + spread)


def sign_flip_p(differences: Sequence[float]) -> float:
    """The two-sided p-value of a sign-flip test on paired differences. With one repeat, it is McNemar's."""
    steps = [step for each in differences if (step := round(each * 60))]
    observed = abs(sum(steps))
    if len(steps) > _MOST_FOR_EXACT_TEST:
        return 2 * NormalDist().cdf(-observed / math.hypot(*steps))
    ways = Counter({0: 1})
    for step in steps:
        before, ways = ways, Counter()
        for total, count in before.items():
            ways[total + step] += count
            ways[total - step] += count
    return sum(count for total, count in ways.items() if abs(total) >= observed) / ways.total()


def holm(p_values: dict[str, float]) -> dict[str, float]:
    corrected, floor = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        corrected[name] = floor = max(floor, min(1, p_values[name] * (len(p_values) - rank)))
    return corrected


def fewest_cases(comparisons: int) -> int:
    """The fewest cases on which a graph that wins every one is measurably better."""
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1
