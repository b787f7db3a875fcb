"""Drawing the parameters from their posterior.

Chains start from the Laplace approximation, and a few turns of Hamiltonian Monte Carlo mend what
it gets wrong: above all the readers' error rates, whose posterior is far from normal.
"""

from collections.abc import Iterator
from functools import partial
from math import ceil

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from auditor.stats.arrays import Floats, chunks
from auditor.stats.hamiltonian import hamiltonian
from auditor.stats.soundness.likelihood import GRID, Likelihood, Sample

MOST_CHAINS = 48
FEWEST_TURNS = 3
MOST_TURNS = 10  # past this, draws of the parameters are used more than once
NORMAL_FROM = 3000  # labelled CoTs, past which the Laplace approximation is good enough
NUDGE = 0.01  # the step of the finite differences that give the curvature
LEAST_PRECISION = 0.7  # along any axis; the prior's is 1
LIVE_ARRAYS = 8  # about how many arrays of CoTs x grid x draws a `Likelihood` holds


def in_parts(sample: Sample, normal: Floats) -> Iterator[Likelihood]:
    """Scores a few draws at a time, which keeps the arrays in the processor's cache."""
    for columns in chunks(normal.shape[1], LIVE_ARRAYS * len(GRID) * len(sample)):
        yield Likelihood(sample, normal[:, columns])


def _density(sample: Sample, normal: Floats) -> tuple[Floats, Floats]:
    """Returns the log-density at each column, and its gradient."""
    log_densities = []
    gradients = []
    for part in in_parts(sample, normal):
        log_densities.append(part.log_density)
        gradients.append(part.gradient())
    return np.concatenate(log_densities), np.hstack(gradients)


def laplace(sample: Sample) -> tuple[Floats, Floats]:
    """Returns the posterior's mode (width x 1), and a square root of its covariance there."""

    def objective(point: Floats) -> tuple[float, Floats]:
        log_density, gradient = _density(sample, point[:, None])
        return -float(log_density[0]), -gradient[:, 0]

    width = sample.model.width
    # The tolerance is relative, and the log-density grows with the sample.
    tolerance = min(1e-4, 0.01 / len(sample))
    start = np.zeros(width)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": tolerance})
    mode = best.x[:, None].astype(np.float32)

    # The first column is the mode, and each of the others is nudged along one axis.
    nudged = mode + NUDGE * np.eye(width, width + 1, 1, np.float32)
    _, gradients = _density(sample, nudged)
    curvature = (gradients[:, :1] - gradients[:, 1:]) / NUDGE
    precisions, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    return mode, axes / np.sqrt(np.maximum(precisions, LEAST_PRECISION))


def draw_parameters(sample: Sample, draws: int, rng: Generator) -> Floats:
    """Returns posterior draws of the numbers that `Model.parameters` takes: width x draws."""
    normal: Floats = rng.standard_normal((sample.model.width, draws), np.float32)
    if len(sample) == 0:
        return normal
    mode, root = laplace(sample)
    if len(sample) > NORMAL_FROM:
        return np.asarray(mode + root @ normal)
    chains = min(MOST_CHAINS, ceil(draws / FEWEST_TURNS))
    turns = min(ceil(draws / chains), MOST_TURNS)
    drawn = hamiltonian(partial(_density, sample), mode, root, normal[:, :chains], turns, rng)
    return drawn[:, np.arange(draws) % drawn.shape[1]]
