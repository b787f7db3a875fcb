"""The fitted model, and the chance that it gives each rollout of being sound.

The likelihood sums the effects out, so they are drawn here, from the problems down to the sides:
from their posterior where there are labels, and from their prior elsewhere.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Floats, Integers, chunks, sigmoid
from auditor.stats.population import Readings
from auditor.stats.soundness.design import Design
from auditor.stats.soundness.likelihood import GRID, GRID_WEIGHT, Level, Likelihood, Sample
from auditor.stats.soundness.parameters import SOUND, Model
from auditor.stats.soundness.sampler import draw_parameters, in_parts

CERTAIN = 100  # log-odds


class _Effects(NamedTuple):
    """The effects of what has labels, in units of the spread. Each is rows x draws."""

    problem: Floats
    group: Floats
    side: Floats
    never: Floats  # 1 where the group has no sound rollout


class _Drawn(NamedTuple):
    """Effects, and the grid points that stand for them. Both are rows x draws."""

    point: Integers
    effect: Floats

    def of(self, rows: Integers) -> "_Drawn":
        return _Drawn(self.point[rows], self.effect[rows])


def _at_points(values: Floats, point: Integers) -> Floats:
    """Picks one grid point from rows x grid x draws, and returns rows x draws."""
    return np.take_along_axis(values, point[:, None], axis=1)[:, 0]


def _overwrite(drawn: Floats, keys: Integers, known: Floats, known_keys: Integers) -> None:
    """Replaces each row of `drawn` by the row of `known` with the same key, if there is one."""
    _, rows, known_rows = np.intersect1d(keys, known_keys, assume_unique=True, return_indices=True)
    drawn[rows] = known[known_rows]


def odds_after_labels(odds: Floats, read: Readings, if_sound: Floats, if_flawed: Floats) -> Floats:
    """Applies Bayes' rule: adds the labels' log-likelihood ratio to the model's log-odds.

    The arrays are CoTs x draws.
    """
    # Whoever picked a case may have had reasons that the model cannot see.
    is_model_heard = read.sampled | (read.verdict < 0)
    prior_odds = odds * is_model_heard[:, None]
    certain_odds = CERTAIN * (2 * read.verdict[:, None] - 1)
    return np.where(read.certain[:, None], certain_odds, prior_odds + if_sound - if_flawed)


class Posterior:
    """Draws of the parameters, given the labels that may train the model."""

    def __init__(
        self, design: Design, readings: Readings, draws: int, rng: np.random.Generator
    ) -> None:
        self.design = design
        self.readings = readings
        self.draws = draws
        self._rng = rng
        self.sample = Sample(Model(design, readings), readings[readings.sampled])
        self.normal = draw_parameters(self.sample, draws, rng)
        self.parameters = self.sample.model.parameters(self.normal)
        self.row = design.population.rows_in(readings)

    def odds(self, rollouts: Integers, effect: Floats | float = 0) -> Floats:
        """Returns the log-odds that originals are sound, after their labels: rollouts x draws."""
        odds = self.design.sound.at(rollouts, self.parameters.sound)
        odds *= self.parameters.slope
        odds += effect
        is_read = self.row[rollouts] >= 0
        read = self.readings[self.row[rollouts[is_read]]]
        if_flawed, if_sound = self.parameters.label_chances(read.said.astype(np.float32))
        odds[is_read] = odds_after_labels(odds[is_read], read, if_sound, if_flawed)
        return odds

    def chances(self, among: Integers | None = None) -> Iterator[tuple[Integers, Floats]]:
        """Yields some originals at a time, with their chances of being sound: rollouts x draws."""
        population = self.design.population
        rollouts = np.flatnonzero(population.copies) if among is None else among
        rollouts = rollouts[np.argsort(population.problem[rollouts], kind="stable")]
        problem = population.problem[rollouts]
        # A problem's effect is drawn once, so no cut may fall inside a problem.
        first_problems = [problem[rows.start] for rows in chunks(len(problem), self.draws)]
        starts = np.unique(np.searchsorted(problem, first_problems))
        for part in np.split(rollouts, starts[1:]):
            yield part, sigmoid(self.odds(part, self._draw_effects(part)))

    def _draw_effects(self, rollouts: Integers) -> Floats:
        """Draws what the effects add to the log-odds of these rollouts: rollouts x draws."""
        parameters = self.parameters
        sample = self.sample
        known = self._labelled_effects
        sides, side_of_rollout = np.unique(self.design.sides(rollouts), return_inverse=True)
        groups, group_of_side = np.unique(sides // 2, return_inverse=True)
        problem = self.design.population.groups.problem[groups]
        problems, problem_of_group = np.unique(problem, return_inverse=True)

        of_problems = self._rng.standard_normal((len(problems), self.draws), np.float32)
        _overwrite(of_problems, problems, known.problem, sample.problems)
        of_groups = self._inherited(of_problems[problem_of_group], parameters.shared)
        _overwrite(of_groups, groups, known.group, sample.groups)
        of_sides = self._inherited(of_groups[group_of_side], parameters.alike)
        _overwrite(of_sides, sides, known.side, sample.sides)

        never_chance = sigmoid(self.design.never.at(groups, parameters.never))
        never = (self._uniform(never_chance.shape) < never_chance).astype(np.float32)
        _overwrite(never, groups, known.never, sample.groups)
        never[np.isin(groups, self._shown_sound)] = 0

        odds = of_sides * parameters.spread - CERTAIN * never[group_of_side]
        return np.asarray(odds[side_of_rollout])

    @cached_property
    def _shown_sound(self) -> Integers:
        """The groups in which somebody found a sound rollout by hand."""
        readings = self.readings
        rollouts = readings.rollout[(readings.verdict == SOUND) & ~readings.sampled]
        return np.unique(self.design.population.group[rollouts])

    def _uniform(self, shape: tuple[int, ...]) -> Floats:
        return self._rng.random(shape, np.float32)

    def _inherited(self, effects: Floats, same: Floats) -> Floats:
        """Keeps each of the parents' effects with the chance `same`, and redraws the others."""
        is_fresh = self._uniform(effects.shape) >= same
        effects[is_fresh] = self._rng.standard_normal(np.count_nonzero(is_fresh), np.float32)
        return effects

    @cached_property
    def _labelled_effects(self) -> _Effects:
        parts = [self._draw_labelled(fit) for fit in in_parts(self.sample, self.normal)]
        return _Effects(
            problem=np.hstack([part.problem for part in parts]),
            group=np.hstack([part.group for part in parts]),
            side=np.hstack([part.side for part in parts]),
            never=np.hstack([part.never for part in parts]),
        )

    def _draw_labelled(self, fit: Likelihood) -> _Effects:
        """Draws each level given the labels and the level above it."""
        problems = self._draw_from_grid(fit.problem_states)
        groups = self._draw_level(fit.group, problems.of(self.sample.by_problem.parent))
        threshold = self._uniform(groups.point.shape) * _at_points(fit.group.chance, groups.point)
        never = threshold >= _at_points(fit.if_possible, groups.point)
        sides = self._draw_level(fit.side, groups.of(self.sample.by_group.parent))
        return _Effects(problems.effect, groups.effect, sides.effect, never.astype(np.float32))

    def _draw_from_grid(self, weights: Floats) -> _Drawn:
        """Draws a grid point by its weight, and an effect anywhere in the stretch round it."""
        cumulative = np.cumsum(weights, axis=1)
        total = cumulative[:, -1]
        threshold = self._uniform(total.shape) * total
        point = (cumulative[:, :-1] < threshold[:, None]).sum(axis=1)
        jitter = (GRID[1] - GRID[0]) * (self._uniform(point.shape) - 0.5)
        return _Drawn(point, GRID[point, 0] + jitter)

    def _draw_level(self, level: Level, parent: _Drawn) -> _Drawn:
        """A row inherits with the chance `same * chance / given_parent`, at its parent's effect."""
        threshold = self._uniform(parent.point.shape) * _at_points(level.given_parent, parent.point)
        inherits = threshold < level.same * _at_points(level.chance, parent.point)
        fresh = self._draw_from_grid(GRID_WEIGHT * level.chance)
        return _Drawn(
            np.where(inherits, parent.point, fresh.point),
            np.where(inherits, parent.effect, fresh.effect),
        )
