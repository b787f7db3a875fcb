"""Fitting the model to the sampled labels, and drawing the truth of every rollout from it."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

from auditor.stats.arrays import Floats, Integers, binomial, chunks, sigmoid
from auditor.stats.design import Design
from auditor.stats.likelihood import GRID, GRID_STEP, NEVER, Likelihood, Parameters, label_chances
from auditor.stats.population import Cells

# A judge errs differently on each problem, so a cell strays from its group by this much, in
# log-odds. A few labels cannot measure it; leaving it out makes the rates' intervals too narrow.
CELL_SPREAD = 0.6
ATTENUATION = 0.346  # averaging a sigmoid over N(0, s^2) divides its slope by sqrt(1 + 0.346 s^2)


def _in_chunks(likelihood: Likelihood, work: Callable[[Floats], Floats], joined: Floats) -> Floats:
    values_a_draw = 4 * len(likelihood.cells.count) * len(GRID)
    parts = [work(joined[:, columns]) for columns in chunks(joined.shape[1], values_a_draw)]
    return np.concatenate(parts, axis=-1)


def _laplace(likelihood: Likelihood) -> tuple[Floats, Floats]:
    """The posterior's mode, and a square root of its covariance there."""

    def objective(point: Floats) -> tuple[float, Floats]:
        value, gradient = likelihood.with_gradient(point[:, None])
        return -float(value[0]), -gradient[:, 0]

    start = np.zeros(likelihood.width)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
    mode, step = found.x[:, None], 1e-4
    nudged = np.hstack([mode, mode + step * np.eye(len(mode))])
    gradients = _in_chunks(likelihood, lambda joined: likelihood.with_gradient(joined)[1], nudged)
    curvature = (gradients[:, :1] - gradients[:, 1:]) / step
    precisions, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    return mode, axes / np.sqrt(np.maximum(precisions, 0.5))


def _draw_parameters(likelihood: Likelihood, draws: int, rng: np.random.Generator) -> Floats:
    """Laplace draws, resampled by importance weight."""
    normal = rng.standard_normal((likelihood.width, 2 * draws), np.float32)
    if not len(likelihood.groups):
        return normal[:, :draws]
    mode, root = _laplace(likelihood)
    proposed = (mode + root @ normal).astype(np.float32)
    log_weights = _in_chunks(likelihood, likelihood.log_density, proposed)
    log_weights += (normal**2).sum(axis=0) / 2
    # Capping the largest weights stops a handful of draws from standing for all.
    cap = np.quantile(log_weights, 0.97)
    reach = np.cumsum(np.exp(np.minimum(log_weights - cap, 0)))
    picks = np.searchsorted(reach, (np.arange(draws) + rng.random()) / draws * reach[-1])
    return np.ascontiguousarray(proposed[:, picks])


class Posterior:
    def __init__(self, design: Design, cells: Cells, draws: int, rng: np.random.Generator) -> None:
        self.design, self.draws, self._rng = design, draws, rng
        sampled = cells[cells.sampled]
        likelihood = Likelihood(design, sampled)
        joined = _draw_parameters(likelihood, draws, rng)
        self.parameters = Parameters.split(design, joined)
        self._labelled = likelihood.groups
        self._states = np.zeros((0, draws), np.int64)
        if len(self._labelled):
            drawn = _in_chunks(likelihood, lambda part: self._draw_states(likelihood, part), joined)
            self._states = drawn.astype(np.int64)
        self._labels_in = np.bincount(sampled.origin, sampled.count, len(design.sound.offset))

    def _draw_states(self, likelihood: Likelihood, joined: Floats) -> Floats:
        reach = np.cumsum(likelihood.state_chances(joined)[:, :NEVER], axis=1)
        chosen = self._rng.random((len(reach), 1, reach.shape[2]), np.float32)
        passed: Floats = (reach < chosen).sum(axis=1)
        return passed

    def _group_effects(self, cells: Cells) -> tuple[Floats, Floats]:
        """For each cell: its group's effect, and 0 where the group is never sound, else 1."""
        rng, (groups, member) = self._rng, np.unique(cells.group, return_inverse=True)
        effect = rng.standard_normal((len(groups), self.draws), np.float32)
        chance_of_never = sigmoid(self.design.never.at(groups, self.parameters.never))
        possible = rng.random(effect.shape, np.float32) >= chance_of_never
        _, here, there = np.intersect1d(groups, self._labelled, True, return_indices=True)
        states = self._states[there]
        effect[here] = GRID[0] + GRID_STEP * (states + rng.random(states.shape, np.float32) - 0.5)
        possible[here] = states != NEVER
        effect[here] *= possible[here]
        possible[member[(cells.verdict == 1) & ~cells.sampled]] = True
        return (effect * self.parameters.spread)[member], possible[member].astype(np.float32)

    def chances(self, cells: Cells) -> Floats:
        """The chance that a rollout is sound, cells x draws. A group's cells come together."""
        effect, possible = self._group_effects(cells)
        odds = self.design.sound.at(cells.origin, self.parameters.sound) + effect
        # Labels in a cell leave less room for it to stray.
        variance = 1 / (CELL_SPREAD**-2 + 0.15 * self._labels_in[cells.origin, None])
        variance = variance.astype(np.float32)
        odds *= np.sqrt(1 + ATTENUATION * variance)
        odds += np.sqrt(variance) * self._rng.standard_normal(odds.shape, np.float32)
        chance = sigmoid(odds) * possible

        read = cells[cells.read]
        # Whoever picked a case may have had reasons that the model cannot see.
        before = np.where((read.sampled | (read.verdict < 0))[:, None], chance[cells.read], 0.5)
        if_sound, if_flawed = label_chances(read, self.parameters)
        chance[cells.read] = before * if_sound / (before * if_sound + (1 - before) * if_flawed)
        chance[cells.certain] = cells.verdict[cells.certain, None]
        return chance

    def sound_counts(self, cells: Cells) -> Integers:
        """How many of each cell's rollouts are sound, cells x draws."""
        counts = np.empty((len(cells.count), self.draws), np.int32)
        cuts = [cells.group[rows.start] for rows in chunks(len(counts), self.draws)]
        edges = np.unique([*np.searchsorted(cells.group, cuts), len(counts)])
        for start, end in pairwise(edges):
            part = cells[start:end]
            counts[start:end] = binomial(part.count, self.chances(part), self._rng)
        return counts
