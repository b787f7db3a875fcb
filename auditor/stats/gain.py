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
    """The labelled cases that both prompts have judged, with a row for each."""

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
    """Returns this trial's share of RISK. The shares 1 / (n (n + 1)) add up to 1.

    Some prompt would pass by chance, on some set of labels, so the trials share one risk.
    """
    return RISK / (trial * (trial + 1))


def _rates(cells: Floats, sizes: Integers) -> Floats:
    """Returns ... x (old, new) x (FPR, FNR), with each stratum scaled up to its size.

    `cells` has the cases' weights: ... x strata x is_sound x old_errs x new_errs.
    """
    shares = cells / np.maximum(cells.sum(axis=(-1, -2, -3), keepdims=True), 1e-12)
    pooled = np.einsum("...stab,s->...tab", shares, sizes)
    total = np.maximum(pooled.sum(axis=(-1, -2)), 1e-12)
    old = pooled[..., 1, :].sum(axis=-1) / total
    new = pooled[..., :, 1].sum(axis=-1) / total
    return np.stack([old, new], axis=-2)


def _imagined(strata: int, *, new_is_better: bool) -> Floats:
    """Returns cells in which only the worse prompt errs. The old one votes as its stratum says."""
    cells = np.zeros((strata, 2, 2, 2))
    old_errs = new_is_better
    new_errs = not new_is_better
    for stratum in range(strata):
        old_accepts = stratum >= ACCEPTING
        is_sound = old_accepts != old_errs
        cells[stratum, int(is_sound), int(old_errs), int(new_errs)] = IMAGINED
    return cells


def _draw_gains(
    counts: Floats, imagined: Floats, sizes: Integers, rng: np.random.Generator
) -> Floats:
    """Bootstraps the fall in the mean of the two rates. `counts` has the cells of each problem."""
    problem_weights = rng.exponential(size=(DRAWS, len(counts)))
    seen = np.tensordot(problem_weights, counts, 1)
    rates = _rates(seen + rng.gamma(imagined, size=seen.shape), sizes)
    return np.asarray((rates[:, 0] - rates[:, 1]).mean(axis=-1))


def gain(cases: Cases, sizes: Integers, trial: int, rng: np.random.Generator) -> Gain:
    """Estimates how much less the new prompt errs.

    `sizes` counts all rollouts in each stratum. Each later `trial` gets a wider interval.
    """
    problems, problem = np.unique(cases.problem, return_inverse=True)
    counts = np.zeros((len(problems), len(sizes), 2, 2, 2))
    cell = np.array([cases.stratum, cases.is_sound, cases.old_errs, cases.new_errs], int)
    np.add.at(counts, (problem, *cell), 1)
    old, new = _rates(counts.sum(axis=0), sizes).tolist()
    value = (sum(old) - sum(new)) / 2

    # Few problems say little about how problems vary, so the tails are those of Student's t.
    tail = ndtr(stdtrit(max(len(problems) - 1, 1), risk_of(trial)))
    at_worst = _draw_gains(counts, _imagined(len(sizes), new_is_better=False), sizes, rng)
    at_best = _draw_gains(counts, _imagined(len(sizes), new_is_better=True), sizes, rng)
    low = min(float(np.quantile(at_worst, tail)), value)
    high = max(float(np.quantile(at_best, 1 - tail)), value)
    return Gain(value, low, high, tuple(old), tuple(new))
