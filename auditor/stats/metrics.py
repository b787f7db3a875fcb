"""Pass@K and its relatives: equations 20 to 27 of arXiv 2506.14245."""

import numpy as np

from auditor.stats.arrays import Floats, Integers, chunks


def k_values(size: int) -> list[int]:
    """Powers of two, and G itself."""
    return sorted({2**power for power in range(size.bit_length())} | {size})


def pass_at_k_table(size: int, ks: list[int]) -> Floats:
    """1 - binom(G - C, K) / binom(G, K), with a row for each K and a column for C = 0 ... G.

    One more success multiplies the ratio by 1 - K / (G - C), so a running sum of logarithms
    gives every column without forming a binomial coefficient.
    """
    share = np.minimum(np.array(ks)[:, None] / (size - np.arange(size)), 1)
    with np.errstate(divide="ignore"):
        log_miss = np.cumsum(np.log1p(-share), axis=1)
    return np.hstack([np.zeros((len(ks), 1)), -np.expm1(log_miss)])


class PassAtK:
    """Pass@K for the problems of one curve, whose G may differ."""

    def __init__(self, sizes: Integers, ks: list[int] | None = None) -> None:
        self.ks = ks or k_values(int(sizes.min()))
        distinct, which = np.unique(sizes, return_inverse=True)
        self._table = np.hstack([pass_at_k_table(int(size), self.ks) for size in distinct])
        self._start = (np.cumsum(distinct + 1) - distinct - 1)[which, None]

    def each(self, successes: Integers) -> Floats:
        """From problems x draws to K x problems x draws."""
        return self._table.take(self._start + successes, axis=1)

    def mean(self, successes: Integers, weights: Floats | None = None) -> Floats:
        """From problems x draws to K x draws. Weights, like successes, sum to 1 in each draw."""
        if weights is None:
            weights = np.broadcast_to(1 / len(successes), successes.shape)
        width, draws = self._table.shape[1], successes.shape[1]
        shares = np.zeros(width * draws)
        for rows in chunks(len(successes), draws):
            place = (self._start[rows] + successes[rows]) * draws + np.arange(draws)
            shares += np.bincount(place.ravel(), weights[rows].ravel(), width * draws)
        return self._table @ shares.reshape(width, draws)


def sound_given_correct(sound: Integers, correct: Integers) -> Floats:
    """P(CC|CA) in each draw: the mean of D / C over the problems with C > 0."""
    weights = np.divide(1, correct, out=np.zeros(len(correct)), where=correct > 0)
    return np.asarray(weights @ sound / max(1, int(np.count_nonzero(correct))))
