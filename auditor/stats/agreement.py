"""Agreement between annotators, and between the labels given under two rubrics.

Intervals resample rollouts. Half a rollout of each outcome is added first, so that a few
labels that all agree do not give an interval of no width.
"""

import numpy as np

from auditor.stats.arrays import Floats, Integers
from auditor.stats.figures import interval_around
from auditor.stats.rates import Confusion, ratio
from auditor.stats.terms import Figure

SAMPLES = 4000


def cohen_kappa(first: Integers, second: Integers, rng: np.random.Generator) -> Figure | None:
    """None where both gave one and the same verdict throughout, which leaves it undefined."""
    if len({*first, *second}) < 2:
        return None
    table = np.bincount(3 - 2 * first - second, minlength=4)
    table[1:3].sort()  # kappa is symmetric, and its draws must not depend on who is first
    samples = Confusion(*rng.dirichlet(table + 0.5, SAMPLES).T).kappa
    return interval_around(float(Confusion(*table[:, None].astype(float)).kappa[0]), samples)


def _alpha(tallies: Integers, rollouts: Integers) -> Floats:
    """For two nominal values. Each row of `rollouts` says how often each tally occurs."""
    sound, flawed = tallies.T.astype(float)
    clashes = rollouts @ (sound * flawed / (sound + flawed - 1))
    sound, flawed = rollouts @ sound, rollouts @ flawed
    return 1 - ratio((sound + flawed - 1) * clashes, sound * flawed)


def krippendorff_alpha(tallies: Integers, rng: np.random.Generator) -> Figure | None:
    """From the sound and flawed labels on each rollout. None if all labels are the same."""
    kinds, rollouts = np.unique(tallies, axis=0, return_counts=True)
    if np.isnan(estimate := _alpha(kinds, rollouts[None])[0]):
        return None
    padded = np.vstack([kinds, [[2, 0], [1, 1], [0, 2]]])
    weights = np.concatenate([rollouts, [0.5, 1, 0.5]])
    drawn = rng.multinomial(len(tallies) + 2, weights / weights.sum(), SAMPLES)
    return interval_around(estimate, _alpha(padded, drawn))


def stratified_difference(
    first: Integers, second: Integers, rng: np.random.Generator
) -> Figure | None:
    """Mantel and Haenszel's difference in the share of column 0, from two strata x 2 tables."""
    shared = first.any(axis=1) & second.any(axis=1)
    if not shared.any():
        return None
    tables = np.array([first[shared], second[shared]])
    sizes, prior = tables.sum(axis=2), 0.5 / shared.sum()
    weights = sizes.prod(axis=0) / sizes.sum(axis=0)
    weights /= weights.sum()
    drawn = rng.beta(tables[..., 0] + prior, tables[..., 1] + prior, (SAMPLES, *sizes.shape))
    one, other = tables[..., 0] / sizes @ weights
    return interval_around(one - other, (drawn[:, 0] - drawn[:, 1]) @ weights)
