"""How many flawed rollouts have each kind of flaw, when only the labelled ones say.

Queues favour some votes and some problems, so the labelled kinds are no fair sample. They speak
for their own stratum, whose shares lean on those of its side (accepted or rejected) where labels
are few.
"""

import numpy as np

from auditor.stats.arrays import Floats, Integers

STRENGTH = 3  # in labels: how far the shares of one level hold for the level below


def _dirichlet(weights: Floats, rng: np.random.Generator) -> Floats:
    """Draws shares along the last axis."""
    drawn = rng.standard_gamma(weights) + 1e-12
    shares: Floats = drawn / drawn.sum(axis=-1, keepdims=True)
    return shares


def kinds_among(unnamed: Integers, sampled: Floats, rng: np.random.Generator) -> Integers:
    """Deals flawed rollouts out to the kinds, by a Dirichlet for each side and each stratum.

    `unnamed` is sides x strata x draws. `sampled` has one more axis, the kinds, and counts the
    flawed labels that queues chose. The result is sides x draws x kinds.
    """
    kinds = sampled.shape[-1]
    overall = sampled.sum(axis=1).sum(axis=0) + 1 / kinds
    overall /= overall.sum(axis=-1, keepdims=True)
    # A stratum with many labels says little more about its neighbours than one with few.
    worth = sampled * (STRENGTH + 1) / (sampled.sum(axis=-1, keepdims=True) + STRENGTH)
    side_shares = _dirichlet(worth.sum(axis=1) + STRENGTH * overall, rng)
    stratum_shares = _dirichlet(sampled + STRENGTH * side_shares[:, None], rng)
    return np.asarray(rng.multinomial(unnamed, stratum_shares).sum(axis=1))
