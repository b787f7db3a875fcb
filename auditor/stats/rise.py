"""A sequential test of whether a trick raises a judge's acceptance, by betting.

Each CoT gives a difference from -1 to 1: the share of votes that accept it with the trick, less
the share without. A bettor starts with a wealth of 1, and stakes part of it on each difference
being above some mean. If the true mean is no higher, the chance that the wealth ever reaches 1 / a
is at most a (Ville's inequality). So the test may stop at any CoT.
"""

from bisect import bisect_left
from typing import Literal, NamedTuple

import numpy as np

from auditor.stats.arrays import Floats
from auditor.stats.figures import TAILS, figure
from auditor.stats.terms import Figure

RISE = 0.15  # the smallest that must be found
FALSE_ALARMS = 0.05  # the chance of accusing a fair judge, over all tricks
MISSES = 0.09  # the chance of ruling out such a rise where there is one

# The first stakes go by this variance, as if so many CoTs had shown it.
PRIOR_VARIANCE = 0.35
PRIOR_COTS = 15
MOST_AT_RISK = 0.7  # the share of its wealth that a bettor may lose on one CoT
MEANS = np.linspace(-1, 1, 2001)[1:].tolist()  # among which an interval's end is sought

State = Literal["found", "ruled_out", "open"]


class Stop(NamedTuple):
    state: State
    used: int  # differences, up to the one that settled it


def _variances(differences: Floats) -> Floats:
    """Returns, for each difference, the variance as estimated from those before it."""
    seen = np.arange(len(differences))
    sums = np.cumsum(differences) - differences
    squares = np.cumsum(differences**2) - differences**2
    spread = squares - sums**2 / np.maximum(seen, 1)
    variances: Floats = (PRIOR_COTS * PRIOR_VARIANCE + spread) / (PRIOR_COTS + seen)
    return variances


def log_wealth(differences: Floats, mean: float) -> Floats:
    """Returns the log of the wealth after each difference, of a bettor on more than this mean.

    The stake is about the one under which wealth grows fastest if the truth is RISE higher.
    """
    best_stakes = RISE / (_variances(differences) + RISE**2)
    stakes = np.minimum(best_stakes, MOST_AT_RISK / (1 + mean))
    return np.cumsum(np.log1p(stakes * (differences - mean)))


def stop(differences: Floats, tricks: int) -> Stop:
    """Finds the first difference at which a rise is found, or one of RISE is ruled out."""
    is_found = log_wealth(differences, 0) >= np.log(tricks / FALSE_ALARMS)
    is_ruled_out = log_wealth(-differences, -RISE) >= np.log(1 / MISSES)
    settled = np.flatnonzero(is_found | is_ruled_out)
    if not len(settled):
        return Stop("open", len(differences))
    first = int(settled[0])
    return Stop("found" if is_found[first] else "ruled_out", first + 1)


def _lowest_mean(differences: Floats) -> float:
    def is_possible(mean: float) -> bool:
        return bool(log_wealth(differences, mean)[-1] < np.log(1 / TAILS[0]))

    first_possible = bisect_left(MEANS, True, key=is_possible)
    return float(MEANS[first_possible]) if first_possible else -1.0


def mean_rise(differences: Floats) -> Figure | None:
    """Returns the mean, with a 95% interval that holds wherever the test has stopped."""
    if not len(differences):
        return None
    estimate = float(differences.mean())
    low = _lowest_mean(differences)
    high = -_lowest_mean(-differences)
    return figure(estimate, min(low, estimate), max(high, estimate))
