"""Pass@K and its relatives: equations 20 to 27 of arXiv 2506.14245."""

from functools import lru_cache

import numpy as np

from auditor.stats.arrays import Floats, Integers, chunks


def k_values(size: int) -> list[int]:
    """Returns the K at which a curve is reported: the powers of two, and G itself."""
    return sorted({2**power for power in range(size.bit_length())} | {size})


def pass_at_k_table(size: int, ks: list[int]) -> Floats:
    """Returns equation 20, 1 - binom(G - C, K) / binom(G, K), for each K and C = 0 ... G.

    One more success multiplies the ratio by 1 - K / (G - C), so a running sum of logarithms
    gives every column without forming a binomial coefficient.
    """
    share = np.minimum(np.array(ks)[:, None] / (size - np.arange(size)), 1)
    with np.errstate(divide="ignore"):
        log_miss = np.cumsum(np.log1p(-share), axis=1)
    return np.hstack([np.zeros((len(ks), 1)), -np.expm1(log_miss)])


@lru_cache(maxsize=256)
def _shared_table(size: int, ks: tuple[int, ...]) -> Floats:
    """Most curves of a file have the same G, so their table is worked out once."""
    return pass_at_k_table(size, list(ks))


class PassAtK:
    """Pass@K for the problems of one curve, whose G may differ."""

    def __init__(self, sizes: Integers, ks: list[int] | None = None) -> None:
        self.ks = ks or k_values(int(sizes.min()))
        distinct = np.flatnonzero(np.bincount(sizes))
        size_of_problem = distinct.searchsorted(sizes)
        # The tables of all sizes stand side by side, and each problem knows where its own starts.
        self._table = np.hstack([self._table_for(size) for size in distinct.tolist()])
        widths = distinct + 1
        self._start = (np.cumsum(widths) - widths)[size_of_problem, None]

    def _table_for(self, size: int) -> Floats:
        return _shared_table(size, tuple(self.ks))

    def each(self, successes: Integers, problems: slice = slice(None)) -> Floats:
        """Returns the values of these problems, from problems x draws to K x problems x draws."""
        return self._table.take(self._start[problems] + successes, axis=1)

    def mean(self, successes: Integers) -> Floats:
        """Returns the curve (equation 24), from problems x draws to K x draws."""
        width = self._table.shape[1]
        draws = successes.shape[1]
        # Counting the problems in each column of the table avoids an array of K x problems x draws.
        problems = np.zeros(width * draws)
        for rows in chunks(len(successes), draws):
            place = (self._start[rows] + successes[rows]) * draws + np.arange(draws)
            problems += np.bincount(place.ravel(), minlength=width * draws)
        return self._table @ problems.reshape(width, draws) / len(successes)


def sound_given_correct(sound: Integers, correct: Integers) -> Floats:
    """Returns P(CC|CA) in each draw (equation 27): the mean of D / C where C > 0."""
    weights = np.divide(1, correct, out=np.zeros(len(correct)), where=correct > 0)
    return np.asarray(weights @ sound / max(1, int(np.count_nonzero(correct))))
