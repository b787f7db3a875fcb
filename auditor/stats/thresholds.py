"""G-Pass@k and Cover@tau, which ask for a share of successes where Pass@K asks for one."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import betaln, softmax

from auditor.stats.arrays import Floats, Integers
from auditor.stats.metrics import PassAtK

Demand = tuple[int | None, float]  # how many rollouts are drawn (None: all), and tau


@lru_cache(maxsize=1024)
def chance_of_enough(size: int, k: int, tau: float) -> Floats:
    """Returns the chance that j = ceil(tau k) or more of k rollouts succeed.

    There is a value for each of 0 ... `size` successes among all the rollouts.
    With the successes in front, the j-th of the k places drawn must be one of theirs.
    """
    j = math.ceil(round(tau * k, 9))
    place = np.arange(j, size - k + j + 1)
    # The logarithm of binom(place - 1, j - 1) binom(size - place, k - j), up to a constant.
    log_ways = -betaln(j, place - j + 1) - np.log(place)
    log_ways -= betaln(k - j + 1, size - place - k + j + 1) + np.log(size - place + 1)
    at_or_before = softmax(log_ways).cumsum().clip(max=1)
    return np.concatenate([np.zeros(j), at_or_before, np.ones(k - j)])


class AtThreshold(PassAtK):
    """The same as `PassAtK`, with a row for each demand. Its `ks` are positions in `demands`."""

    def __init__(self, sizes: Integers, demands: Sequence[Demand]) -> None:
        self._demands = demands
        super().__init__(sizes, list(range(len(demands))))

    def _table_for(self, size: int) -> Floats:
        return np.array([chance_of_enough(size, k or size, tau) for k, tau in self._demands])
