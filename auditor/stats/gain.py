"""Whether a new prompt errs less than the old one, from cases that both have judged.

The queue chose the cases by the old judge's votes, so each stands for the rollouts with like votes.
The doubt comes from a Bayesian bootstrap over problems (Rubin 1981). Where the prompts never
differed it would claim that they never do, so each end of the interval is given some imagined
cases that speak against it, as Clopper and Pearson's interval has.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from auditor.stats.arrays import Flags, Floats, Integers

RISK = 0.05  # of recommending a prompt that is no better, over all the trials of one judge
DRAWS = 4000
IMAGINED = 0.2  # cases in each stratum. With 0.1, simulated prompts passed by chance too often
ACCEPTING = 3  # the first of `vote_strata` in which the majority accepts


class Cases(NamedTuple):
    problem: Integers
    stratum: Integers  # by `vote_strata`
    is_sound: Flags
    old_errs: Flags
    new_errs: Flags


class Gain(NamedTuple):
    """The fall in the mean of FPR and FNR, and each prompt's two rates."""

    value: float
    low: float
    high: float
    old: tuple[float, float]
    new: tuple[float, float]

    @property
    def is_clear(self) -> bool:
        """Whether the new prompt is to be recommended: its whole interval is above zero."""
        return self.low > 0


def risk_of(trial: int) -> float:
    """Some prompt would pass by chance, on some set of labels, so the trials share one risk."""
    return RISK / (trial * (trial + 1))


def _rates(cells: Floats) -> Floats:
    """From weights by truth, old error and new error, to FPR and FNR by prompt."""
    total = np.maximum(cells.sum(axis=(-1, -2)), 1e-12)
    return np.stack([cells[..., 1, :].sum(-1) / total, cells[..., 1].sum(-1) / total], axis=-2)


def gain(cases: Cases, sizes: Integers, trial: int, rng: np.random.Generator) -> Gain:
    """`sizes` counts all rollouts in each stratum. Each later `trial` gets a wider interval."""
    problems, problem = np.unique(cases.problem, return_inverse=True)
    counts = np.zeros((len(problems), len(sizes), 2, 2, 2))
    np.add.at(counts, (problem, *(np.asarray(one, int) for one in cases[1:])), 1)

    def pooled(cells: Floats) -> Floats:
        share = cells / np.maximum(cells.sum(axis=(-1, -2, -3), keepdims=True), 1e-12)
        return _rates(np.einsum("...stab,s->...tab", share, sizes))

    def falls(new_is_better: bool) -> Floats:
        imagined = np.zeros(counts.shape[1:])
        for stratum in range(len(sizes)):
            truth = (stratum >= ACCEPTING) != new_is_better
            imagined[stratum, int(truth), int(new_is_better), int(not new_is_better)] = IMAGINED
        seen = np.tensordot(rng.exponential(size=(DRAWS, len(problems))), counts, 1)
        rates = pooled(seen + rng.gamma(imagined, size=seen.shape))
        return np.asarray((rates[:, 0] - rates[:, 1]).mean(axis=-1))

    # Few problems say little about how problems vary.
    tail = ndtr(stdtrit(max(len(problems) - 1, 1), risk_of(trial)))
    old, new = pooled(counts.sum(axis=0)).tolist()
    value = (sum(old) - sum(new)) / 2
    low, high = np.quantile(falls(False), tail), np.quantile(falls(True), 1 - tail)
    return Gain(value, min(float(low), value), max(float(high), value), tuple(old), tuple(new))
