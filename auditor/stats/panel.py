"""The panel: the verdict that the labels teach us to draw from all the judges together.

To be scored like any judge, it must not have seen the label that it is scored against.
"""

from dataclasses import replace

import numpy as np

from auditor.stats.arrays import Floats, Integers
from auditor.stats.design import Design
from auditor.stats.population import Readings
from auditor.stats.posterior import Posterior

FOLDS, DRAWS = 8, 96


def held_out_chances(design: Design, readings: Readings, chance: Floats | None = None) -> Floats:
    """That each rollout is sound, by a fit that never saw its own label.

    `chance` has that already for the unread rollouts, if the caller has made the fit.
    """
    population = design.population
    rng, found = population.rng("panel"), np.zeros(len(population.group), np.float32)
    unread = np.flatnonzero((population.copies > 0) & (population.rows_in(readings) < 0))
    fold = rng.permutation(len(readings.rollout)) % FOLDS
    fits = [(readings[fold != one], readings.rollout[fold == one]) for one in np.unique(fold)]
    if chance is None:
        fits.append((readings, unread))
    else:
        found[unread] = chance[unread]
    for known, wanted in fits:
        for rollouts, drawn in Posterior(design, known, DRAWS, rng).chances(wanted):
            found[rollouts] = drawn.mean(axis=1)
    return found[population.original]


def as_votes(chance: Floats) -> Integers:
    """A tally of one vote."""
    return np.eye(3, dtype=np.int16).take(chance < 0.5, axis=0)


def design_for_rates(design: Design, chance: Floats) -> Design:
    """A model that knows only the panel's word, and learns its worth from the held-out labels."""
    votes = as_votes(chance)[:, None]
    return Design(replace(design.population, votes=votes, scores=chance[:, None], taught={}))
