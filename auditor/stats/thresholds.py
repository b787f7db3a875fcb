"""G-Pass@k and Cover@tau, which ask for a share of successes where Pass@K asks for one."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, softmax

from auditor.stats.arrays import Floats, Integers
from auditor.stats.metrics import PassAtK

Demand = tuple[int | None, float]  # how many rollouts are drawn (None: all), and tau


def chance_of_enough(size: int, k: int, tau: float) -> Floats:
    """That ceil(tau k) or more of k rollouts succeed, for 0 ... `size` successes among all.

    With the successes in front, the j-th of the k places drawn must be one of theirs.
    """
    j = math.ceil(round(tau * k, 9))
    place = np.arange(j, size - k + j + 1)
    # The logarithm of binom(place - 1, j - 1) binom(size - place, k - j).
    ways = -betaln(j, place - j + 1) - np.log(place)
    ways -= betaln(k - j + 1, size - place - k + j + 1) + np.log(size - place + 1)
    return np.concatenate([np.zeros(j), softmax(ways).cumsum().clip(max=1), np.ones(k - j)])


class AtThreshold(PassAtK):
    """Its `ks` are places in `demands`."""

    def __init__(self, sizes: Integers, demands: Sequence[Demand]) -> None:
        super().__init__(sizes, [1])
        self.ks = list(range(len(demands)))
        self._table = np.hstack(
            [
                [chance_of_enough(size, k or size, tau) for k, tau in demands]
                for size in np.unique(sizes).tolist()
            ]
        )
