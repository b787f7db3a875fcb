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
HALF = 0.5  # of a rollout


def cohen_kappa(first: Integers, second: Integers, rng: np.random.Generator) -> Figure | None:
    """Estimates Cohen's kappa from two people's verdicts on the same rollouts.

    It is undefined, and None, where both gave one and the same verdict throughout.
    """
    if len({*first, *second}) < 2:
        return None
    # In the order of `Confusion`: both say sound, only the first, only the second, and neither.
    table = np.bincount(2 * (1 - first) + (1 - second), minlength=4)
    table[1:3].sort()  # kappa is symmetric, and its draws must not depend on who is first
    observed = Confusion(*table[:, None].astype(float))
    resampled = Confusion(*rng.dirichlet(table + HALF, SAMPLES).T)
    return interval_around(float(observed.kappa[0]), resampled.kappa)


def _alpha(tallies: Integers, rollouts: Integers) -> Floats:
    """Computes alpha for two nominal values. `rollouts` is samples x tallies.

    With s sound and f flawed labels on a rollout, and S and F on all of them,

        alpha = 1 - (S + F - 1) * sum of [s f / (s + f - 1)] / (S F)
    """
    sound, flawed = tallies.T.astype(float)
    clashes = rollouts @ (sound * flawed / (sound + flawed - 1))
    all_sound = rollouts @ sound
    all_flawed = rollouts @ flawed
    return 1 - ratio((all_sound + all_flawed - 1) * clashes, all_sound * all_flawed)


def krippendorff_alpha(tallies: Integers, rng: np.random.Generator) -> Figure | None:
    """Estimates Krippendorff's alpha from rollouts x (sound labels, flawed labels).

    It is None if all labels are the same.
    """
    distinct, rollouts = np.unique(tallies, axis=0, return_counts=True)
    estimate = _alpha(distinct, rollouts[None])[0]
    if np.isnan(estimate):
        return None
    # Two readers have four outcomes, of which two are the same clash. Their halves make 2 rollouts.
    padded = np.vstack([distinct, [[2, 0], [1, 1], [0, 2]]])
    weights = np.concatenate([rollouts, [HALF, 2 * HALF, HALF]])
    resampled = rng.multinomial(len(tallies) + 2, weights / weights.sum(), SAMPLES)
    return interval_around(estimate, _alpha(padded, resampled))


def stratified_difference(
    first: Integers, second: Integers, rng: np.random.Generator
) -> Figure | None:
    """Estimates the difference in the share of column 0 between two tables of strata x 2.

    The strata that both have are averaged with Mantel and Haenszel's weights, n1 n2 / (n1 + n2).
    """
    is_shared = first.any(axis=1) & second.any(axis=1)
    if not is_shared.any():
        return None
    tables = np.array([first[is_shared], second[is_shared]])
    sizes = tables.sum(axis=2)  # tables x strata
    weights = sizes.prod(axis=0) / sizes.sum(axis=0)
    weights /= weights.sum()
    first_share, second_share = tables[..., 0] / sizes @ weights

    prior = HALF / is_shared.sum()
    shares = rng.beta(tables[..., 0] + prior, tables[..., 1] + prior, (SAMPLES, *sizes.shape))
    return interval_around(first_share - second_share, (shares[:, 0] - shares[:, 1]) @ weights)
