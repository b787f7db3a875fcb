"""Drawing the effects that the likelihood sums out, from the problems down to the sides."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from auditor.stats.arrays import Flags, Floats, Integers, draw_index
from auditor.stats.soundness.likelihood import GRID, GRID_WEIGHT, Level, Likelihood


class Effects(NamedTuple):
    """Effects in units of the spread, and the grid points that stand for them: rows x draws."""

    point: Integers
    effect: Floats

    def of(self, rows: Integers) -> "Effects":
        return Effects(self.point[rows], self.effect[rows])


class LabelledEffects(NamedTuple):
    """The effects of the problems, groups and sides that have labels."""

    problems: Effects
    groups: Effects
    sides: Effects
    never: Flags  # groups x draws: it has no sound rollout


def _at_points(values: Floats, point: Integers) -> Floats:
    """Picks one grid point from rows x grid x draws, and returns rows x draws."""
    return np.take_along_axis(values, point[:, None], axis=1)[:, 0]


def _from_grid(weights: Floats, rng: Generator) -> Effects:
    """Draws a grid point by its weight, and an effect anywhere in the stretch round it."""
    point = draw_index(weights, rng, axis=1)
    jitter = (GRID[1] - GRID[0]) * (rng.random(point.shape, np.float32) - 0.5)
    return Effects(point, GRID[point, 0] + jitter)


def _of_level(level: Level, parent: Effects, rng: Generator) -> Effects:
    """A row inherits with the chance `same * chance / given_parent`, at its parent's effect."""
    uniform = rng.random(parent.point.shape, np.float32)
    threshold = uniform * _at_points(level.given_parent, parent.point)
    inherits = threshold < level.same * _at_points(level.chance, parent.point)
    fresh = _from_grid(GRID_WEIGHT * level.chance, rng)
    return Effects(
        np.where(inherits, parent.point, fresh.point),
        np.where(inherits, parent.effect, fresh.effect),
    )


def draw_effects(fit: Likelihood, rng: Generator) -> LabelledEffects:
    """Draws each level given the labels and the level above it."""
    sample = fit.sample
    problems = _from_grid(fit.problem_states, rng)
    groups = _of_level(fit.group, problems.of(sample.by_problem.parent), rng)
    uniform = rng.random(groups.point.shape, np.float32)
    threshold = uniform * _at_points(fit.group.chance, groups.point)
    never = threshold >= _at_points(fit.if_possible, groups.point)
    sides = _of_level(fit.side, groups.of(sample.by_group.parent), rng)
    return LabelledEffects(problems, groups, sides, never)
