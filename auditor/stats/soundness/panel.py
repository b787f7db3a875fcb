"""The panel: the verdict that the labels teach us to draw from all the judges together.

To be scored like any judge, it must not have seen the label that it is scored against. So its
verdicts on the labelled CoTs come from cross-validation.
"""

from dataclasses import replace

import numpy as np

from auditor.stats.arrays import Floats, Integers
from auditor.stats.population import Readings
from auditor.stats.soundness.design import Design
from auditor.stats.soundness.posterior import Posterior

FOLDS = 8
DRAWS = 96


def held_out_chances(design: Design, readings: Readings, chance: Floats | None = None) -> Floats:
    """Returns each rollout's chance of being sound, by a fit that never saw its own label.

    `chance` has that already for the unread rollouts, if the caller has made the fit.
    """
    population = design.population
    rng = population.rng("panel")
    held_out = np.zeros(len(population.group), np.float32)

    def predict(originals: Integers, training: Readings) -> None:
        for rollouts, chances in Posterior(design, training, DRAWS, rng).chances(originals):
            held_out[rollouts] = chances.mean(axis=1)

    fold = rng.permutation(len(readings.rollout)) % FOLDS
    for number in np.unique(fold):
        predict(readings.rollout[fold == number], training=readings[fold != number])
    unread = np.flatnonzero((population.copies > 0) & (population.rows_in(readings) < 0))
    if chance is None:
        predict(unread, training=readings)
    else:
        held_out[unread] = chance[unread]
    return held_out[population.original]


def as_votes(chance: Floats) -> Integers:
    """Returns a tally of one vote for each rollout, which is sound at an even chance or better."""
    rejects = chance < 0.5
    return np.column_stack([~rejects, rejects, np.zeros_like(rejects)]).astype(np.int16)


def design_for_rates(design: Design, chance: Floats) -> Design:
    """Returns a design whose only judge is the panel, so that the labels measure its worth."""
    votes = as_votes(chance)[:, None]
    return Design(replace(design.population, votes=votes, scores=chance[:, None], taught={}))
