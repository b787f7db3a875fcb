"""The fitted model, and the chance that it gives each rollout of being sound."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Floats, Integers, chunks, sigmoid
from auditor.stats.design import Design
from auditor.stats.likelihood import GRID, GRID_WEIGHT, Level, Likelihood, Model, Sample
from auditor.stats.population import Readings
from auditor.stats.sampler import draw_parameters, in_parts

CERTAIN = 100  # log-odds


class _Effects(NamedTuple):
    """Of the problems, groups and sides that have labels, in units of the spread."""

    problem: Floats
    group: Floats
    side: Floats
    never: Floats  # 1 where the group has no sound rollout


def _at(values: Floats, state: Integers) -> Floats:
    return np.take_along_axis(values, state[:, None], axis=1)[:, 0]


def _overlaid(drawn: Floats, keys: Integers, known: Floats, known_keys: Integers) -> Floats:
    _, here, there = np.intersect1d(keys, known_keys, True, return_indices=True)
    drawn[here] = known[there]
    return drawn


def odds_after_labels(odds: Floats, read: Readings, if_sound: Floats, if_flawed: Floats) -> Floats:
    """From the model's log-odds that each CoT is sound, and the log-chances of its labels."""
    # Whoever picked a case may have had reasons that the model cannot see.
    is_model_heard = read.sampled | (read.verdict < 0)
    before = odds * is_model_heard[:, None]
    settled = CERTAIN * (2 * read.verdict[:, None] - 1)
    return np.where(read.certain[:, None], settled, before + if_sound - if_flawed)


class Posterior:
    def __init__(
        self, design: Design, readings: Readings, draws: int, rng: np.random.Generator
    ) -> None:
        self.design, self.readings, self.draws, self._rng = design, readings, draws, rng
        self.sample = Sample(Model(design, readings), readings[readings.sampled])
        self.normal = draw_parameters(self.sample, draws, rng)
        self.parameters = self.sample.model.parameters(self.normal)
        self.row = design.population.rows_in(readings)

    def odds(self, rollouts: Integers, effect: Floats | float = 0) -> Floats:
        """The log-odds that these originals are sound, after their own labels."""
        given, is_read = self.parameters, self.row[rollouts] >= 0
        odds = self.design.sound.at(rollouts, given.sound)
        odds *= given.slope
        odds += effect
        read = self.readings[self.row[rollouts[is_read]]]
        if_flawed, if_sound = given.label_chances(read.said.astype(np.float32))
        odds[is_read] = odds_after_labels(odds[is_read], read, if_sound, if_flawed)
        return odds

    def chances(self, among: Integers | None = None) -> Iterator[tuple[Integers, Floats]]:
        """Some originals at a time, and the chance in each draw that they are sound."""
        population = self.design.population
        rollouts = np.flatnonzero(population.copies) if among is None else among
        rollouts = rollouts[np.argsort(population.problem[rollouts], kind="stable")]
        problem = population.problem[rollouts]
        starts = [problem[rows.start] for rows in chunks(len(problem), self.draws)]
        for part in np.split(rollouts, np.unique(np.searchsorted(problem, starts))[1:]):
            yield part, sigmoid(self.odds(part, self._effects(part)))

    def _effects(self, rollouts: Integers) -> Floats:
        """Drawn once for each problem, so its rollouts must come together."""
        design, given, sample, known = self.design, self.parameters, self.sample, self._known
        population = design.population
        sides, side = np.unique(
            2 * population.group[rollouts] + design.accepted[rollouts], return_inverse=True
        )
        groups, group = np.unique(sides // 2, return_inverse=True)
        problems, problem = np.unique(population.groups.problem[groups], return_inverse=True)
        effect = self._rng.standard_normal((len(problems), self.draws), np.float32)
        effect = _overlaid(effect, problems, known.problem, sample.problems)
        effect = self._inherited(effect[problem], given.shared)
        effect = _overlaid(effect, groups, known.group, sample.groups)
        effect = self._inherited(effect[group], given.alike)
        effect = _overlaid(effect, sides, known.side, sample.sides)
        drawn = self._uniform(len(groups)) < sigmoid(design.never.at(groups, given.never))
        never = _overlaid(drawn.astype(np.float32), groups, known.never, sample.groups)
        never[np.isin(groups, self._shown_sound)] = 0
        return np.asarray((effect * given.spread - CERTAIN * never[group])[side])

    @cached_property
    def _shown_sound(self) -> Integers:
        """The groups in which somebody found a sound rollout by hand."""
        readings = self.readings
        found = readings.rollout[(readings.verdict == 1) & ~readings.sampled]
        return np.unique(self.design.population.group[found])

    def _uniform(self, rows: int, draws: int | None = None) -> Floats:
        return self._rng.random((rows, draws or self.draws), np.float32)

    def _inherited(self, parent: Floats, same: Floats) -> Floats:
        own = self._uniform(len(parent)) >= same
        parent[own] = self._rng.standard_normal(np.count_nonzero(own), np.float32)
        return parent

    @cached_property
    def _known(self) -> _Effects:
        parts = map(self._draw_known, in_parts(self.sample, self.normal))
        return _Effects(*(np.hstack(each) for each in zip(*parts, strict=True)))

    def _draw_known(self, fit: Likelihood) -> _Effects:
        sample = self.sample
        state, problem = self._draw_state(fit.problem_states)
        parent = sample.by_problem.parent
        state, group = self._draw_level(fit.group, state[parent], problem[parent])
        reach = self._uniform(*state.shape) * _at(fit.group.chance, state)
        never = reach >= _at(fit.if_possible, state)
        parent = sample.by_group.parent
        _, side = self._draw_level(fit.side, state[parent], group[parent])
        return _Effects(problem, group, side, never.astype(np.float32))

    def _draw_state(self, weights: Floats) -> tuple[Integers, Floats]:
        """A grid point, and an effect anywhere in the stretch that it stands for."""
        reach = np.cumsum(weights, axis=1)
        chosen = self._uniform(*reach[:, -1].shape) * reach[:, -1]
        state = (reach[:, :-1] < chosen[:, None]).sum(axis=1)
        return state, GRID[state, 0] + (GRID[1] - GRID[0]) * (self._uniform(*state.shape) - 0.5)

    def _draw_level(self, level: Level, state: Integers, effect: Floats) -> tuple[Integers, Floats]:
        reach = self._uniform(*state.shape) * _at(level.given_parent, state)
        same = reach < level.same * _at(level.chance, state)
        own_state, own = self._draw_state(GRID_WEIGHT * level.chance)
        return np.where(same, state, own_state), np.where(same, effect, own)
