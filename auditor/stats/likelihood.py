"""The chance of the sampled labels, with each group's own effect summed out over a grid.

Parameters come as a matrix with a column for each candidate, so that one call scores many.
"""

from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Floats, run_starts, sigmoid
from auditor.stats.design import NUISANCE_MEAN, NUISANCE_SCALE, Design
from auditor.stats.population import Cells

GRID = np.linspace(-3.2, 3.2, 17)
GRID_STEP = float(GRID[1] - GRID[0])
GRID_LOG_WEIGHT = -(GRID**2) / 2 - np.log(np.exp(-(GRID**2) / 2).sum())
NEVER = len(GRID)  # the state after the grid's: no rollout of the group is sound
IMPOSSIBLE = 1e-30


class Parameters(NamedTuple):
    sound: Floats
    never: Floats
    nuisance: Floats

    @classmethod
    def split(cls, design: Design, joined: Floats) -> "Parameters":
        sound, never, rest = np.split(joined, np.cumsum([design.sound.width, design.never.width]))
        nuisance = NUISANCE_MEAN[:, None] + NUISANCE_SCALE @ rest
        return cls(sound, never, nuisance.astype(joined.dtype))

    @property
    def spread(self) -> Floats:
        return np.exp(self.nuisance[:1]).ravel()

    @property
    def slips(self) -> Floats:
        """The chance of a wrong label on a sound CoT, and on a flawed one."""
        return sigmoid(self.nuisance[1:3])


def _outcome_counts(cells: Cells) -> tuple[Floats, Floats]:
    """For each of the four annotator parameters, how often its event did and did not happen."""
    sound, flawed, unsure = cells.tally.T
    happened = np.column_stack([flawed, sound, unsure, unsure])
    did_not = np.column_stack([sound, flawed, sound + flawed, sound + flawed])
    return happened.astype(np.float32), did_not.astype(np.float32)


def label_chances(cells: Cells, parameters: Parameters) -> tuple[Floats, Floats]:
    """The chance of a rollout's labels if it is sound, and if it is flawed."""
    happened, did_not = _outcome_counts(cells)
    odds = parameters.nuisance[1:]
    log_yes, log_no = -np.logaddexp(0, -odds), -np.logaddexp(0, odds)
    chances = []
    for truth, rows in [(1, [0, 2]), (0, [1, 3])]:
        chance = np.exp(happened[:, rows] @ log_yes[rows] + did_not[:, rows] @ log_no[rows])
        chance[cells.certain & (cells.verdict != truth)] = 0
        chances.append(chance + np.float32(IMPOSSIBLE))
    return chances[0], chances[1]


class _Pass(NamedTuple):
    log_density: Floats  # draws
    states: Floats  # groups x states x draws
    never: Floats
    prior: Floats  # cells x grid x draws
    if_sound: Floats
    chance: Floats


class Likelihood:
    def __init__(self, design: Design, cells: Cells) -> None:
        self.design, self.cells = design, cells
        self.width = design.sound.width + design.never.width + len(NUISANCE_MEAN)
        self._starts = run_starts(cells.group)
        self.groups = cells.group[self._starts]
        self._member = np.searchsorted(self.groups, cells.group)
        self._count = cells.count.astype(np.float32)[:, None]
        self._sound = design.sound.matrix[cells.origin]
        self._never = design.never.matrix[self.groups]
        self._sound_transposed, self._never_transposed = self._sound.T, self._never.T

    def _forward(self, joined: Floats) -> _Pass:
        design, kind = self.design, joined.dtype
        parameters = Parameters.split(design, joined)
        odds = design.sound.offset[self.cells.origin, None] + self._sound @ parameters.sound
        never = design.never.offset[self.groups, None] + self._never @ parameters.never
        prior = sigmoid(odds[:, None] + GRID.astype(kind)[:, None] * parameters.spread)
        if_sound, if_flawed = label_chances(self.cells, parameters)
        chance = prior * if_sound[:, None] + (1 - prior) * if_flawed[:, None]

        logs = np.empty((len(odds), NEVER + 1, joined.shape[1]), kind)
        np.log(chance, out=logs[:, :NEVER])
        logs[:, NEVER] = np.log(if_flawed)
        logs *= self._count[:, None]
        states = np.add.reduceat(logs, self._starts, axis=0)
        states[:, :NEVER] += GRID_LOG_WEIGHT.astype(kind)[:, None]
        states[:, NEVER] += never
        peak = states.max(axis=1)
        # The floor keeps exp clear of denormal numbers, which are slow.
        states = np.exp(np.maximum(states - peak[:, None], -60))
        total = states.sum(axis=1)
        log_groups = peak + np.log(total) - np.logaddexp(0, never)
        log_density = log_groups.sum(axis=0, dtype=float) - (joined**2).sum(axis=0) / 2
        return _Pass(log_density, states / total[:, None], never, prior, if_sound, chance)

    def log_density(self, joined: Floats) -> Floats:
        """Of the posterior, up to a constant."""
        return self._forward(joined).log_density

    def state_chances(self, joined: Floats) -> Floats:
        """For each labelled group: the chance of each grid point, and of NEVER."""
        return self._forward(joined).states

    def with_gradient(self, joined: Floats) -> tuple[Floats, Floats]:
        done, parameters = self._forward(joined), Parameters.split(self.design, joined)
        weight = done.states[self._member, :NEVER] * self._count[:, None]
        sound = weight * done.prior * done.if_sound[:, None] / done.chance
        surprise = sound - weight * done.prior
        expected_sound = sound.sum(axis=1)
        expected = [expected_sound, self._count - expected_sound] * 2

        happened, did_not = _outcome_counts(self.cells)
        rates = sigmoid(parameters.nuisance[1:])
        nuisance = [GRID @ surprise.sum(axis=0) * parameters.spread]
        for event, (rate, rollouts) in enumerate(zip(rates, expected, strict=True)):
            yes, no = happened[:, event] @ rollouts, did_not[:, event] @ rollouts
            nuisance.append(yes * (1 - rate) - no * rate)
        gradient = np.vstack(
            [
                self._sound_transposed @ surprise.sum(axis=1),
                self._never_transposed @ (done.states[:, NEVER] - sigmoid(done.never)),
                NUISANCE_SCALE.T @ np.array(nuisance),
            ]
        )
        return done.log_density, gradient - joined
