"""Drawing the parameters from their posterior.

Chains start from the Laplace approximation, and a few turns of Hamiltonian Monte Carlo mend what
it gets wrong: above all the readers' error rates, whose posterior is far from normal. The curves'
shifts, which may jump, are drawn between the turns.
"""

from collections.abc import Iterator
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from auditor.stats.arrays import Floats, chunks, sigmoid
from auditor.stats.hamiltonian import WARM_UP, Chains, r_hat, state_at
from auditor.stats.soundness.likelihood import GRID, Likelihood, Sample
from auditor.stats.soundness.shifting import Shifting
from auditor.stats.soundness.shifts import KINDS
from auditor.stats.sums import total_by
from auditor.stats.threads import one_thread

MOST_CHAINS = 48
FEWEST_CHAINS = 8
# The draws that are kept of each chain. If more are needed, some are used twice.
FEWEST_KEPT = 3
MOST_KEPT = 10
THINNINGS = (1, 2, 4)  # turns for each kept draw, at the first try and at the later ones
LONGEST_MEMORY = 10  # sets the limit of R-hat, which is 1.41 for ten draws a chain
# Labelled CoTs, past which one curve needs only the Laplace approximation, and others fewer chains.
NORMAL_FROM = 3000
NUDGE = 0.01  # the step of the finite differences that give the curvature
LEAST_PRECISION = 0.7  # along any axis; the prior's is 1
LIVE_ARRAYS = 8  # about how many arrays of CoTs x grid x draws a `Likelihood` holds


class Draws(NamedTuple):
    normal: Floats  # the numbers that `Model.parameters` takes: width x draws
    shifts: Floats  # curves x kinds x draws
    r_hat: float | None  # the largest; None where no chains were run
    has_converged: bool


def in_parts(sample: Sample, normal: Floats, shifts: Floats | None) -> Iterator[Likelihood]:
    """Scores a few draws at a time, which keeps the arrays in the processor's cache."""
    for columns in chunks(normal.shape[1], LIVE_ARRAYS * len(GRID) * len(sample)):
        of_part = None if shifts is None else shifts[..., columns]
        yield Likelihood(sample, normal[:, columns], of_part)


def _density(sample: Sample, normal: Floats, shifts: Floats | None = None) -> tuple[Floats, Floats]:
    """Returns the log-density at each column, and its gradient."""
    log_densities = []
    gradients = []
    for part in in_parts(sample, normal, shifts):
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
    tolerance = min(1e-4, 0.01 / max(1, len(sample)))
    start = np.zeros(width)
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": tolerance})
    mode = best.x[:, None].astype(np.float32)

    # The first column is the mode, and each of the others is nudged along one axis.
    nudged = mode + NUDGE * np.eye(width, width + 1, 1, np.float32)
    _, gradients = _density(sample, nudged)
    curvature = (gradients[:, :1] - gradients[:, 1:]) / NUDGE
    precisions, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    return mode, axes / np.sqrt(np.maximum(precisions, LEAST_PRECISION))


class _Sampler:
    """The chains. Each turn draws the shifts given the parameters, and then the reverse."""

    def __init__(self, sample: Sample, chains: int, rng: Generator) -> None:
        self._sample = sample
        mode, root = laplace(sample)
        self._chains = Chains(root, chains, rng)
        self._shifting = Shifting(sample, chains, rng)
        start = mode + root @ rng.standard_normal((len(mode), chains), np.float32)
        self._density = partial(_density, sample, shifts=self._shifting.shifts)
        self._state = state_at(self._density, start)

    def _turn(self, is_warm_up: bool) -> None:
        if self._sample.model.design.parts:
            normal = self._shifting.redraw(self._state.position)
            self._density = partial(_density, self._sample, shifts=self._shifting.shifts)
            self._state = state_at(self._density, normal)
        self._state = self._chains.turn(self._density, self._state, is_warm_up)

    def warm_up(self) -> None:
        for _ in range(WARM_UP):
            self._turn(is_warm_up=True)

    def run(self, kept: int, thinning: int) -> Draws:
        """Keeps so many draws of each chain, and takes `thinning` turns for each."""
        normals = []
        shifts = []
        watched = []
        for _ in range(kept):
            for _ in range(thinning):
                self._turn(is_warm_up=False)
            normals.append(self._state.position)
            shifts.append(self._shifting.shifts)
            watched.append(np.vstack([normals[-1], self._expected_sound(normals[-1], shifts[-1])]))
        worst = float(r_hat(np.stack(watched, axis=1)).max())
        # Short chains differ even when all is well, as each draw is somewhat like the last.
        has_converged = worst**2 <= 1 + LONGEST_MEMORY / kept
        return Draws(np.hstack(normals), np.concatenate(shifts, axis=2), worst, has_converged)

    def _expected_sound(self, normal: Floats, shifts: Floats) -> Floats:
        """Returns how many of each read curve's labelled CoTs should be sound: curves x chains.

        The shifts are checked through this, since different ones can amount to the same.
        """
        sample = self._sample
        weights = sample.sound_weights
        coefficients = normal[: sample.matrix.shape[1]]
        odds = sample.offset + sample.matrix @ coefficients + weights.added(shifts)
        sound = total_by(weights.curve, len(shifts), weights.kept(shifts) * sigmoid(odds))
        return np.asarray(sound[np.unique(weights.curve)])


@one_thread()
def draw_parameters(sample: Sample, draws: int, rng: Generator) -> Draws:
    """Returns draws from the posterior. While the chains disagree, it runs them for longer."""
    if len(sample) > NORMAL_FROM and not sample.model.design.parts:
        mode, root = laplace(sample)
        normal = mode + root @ rng.standard_normal((len(mode), draws), np.float32)
        return Draws(normal, np.zeros((1, len(KINDS), draws), np.float32), None, True)

    affordable = max(MOST_CHAINS * NORMAL_FROM // max(1, len(sample)), FEWEST_CHAINS)
    chains = min(MOST_CHAINS, affordable, ceil(draws / FEWEST_KEPT))
    kept = min(ceil(draws / chains), MOST_KEPT)
    sampler = _Sampler(sample, chains, rng)
    sampler.warm_up()
    for thinning in THINNINGS:
        drawn = sampler.run(kept, thinning)
        if drawn.has_converged:
            break
    columns = np.arange(draws) % (chains * kept)
    return drawn._replace(normal=drawn.normal[:, columns], shifts=drawn.shifts[..., columns])
