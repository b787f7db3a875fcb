"""What the model knows of a rollout before anyone reads it, and the priors.

Every parameter is a standard normal; a term's prior mean and spread are folded into the
design. Whatever a queue can see when it chooses must be a term here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from auditor.stats.arrays import Flags, Floats, Integers, logit
from auditor.stats.population import Population

SHRINKAGE = 2  # a problem's share of sound votes starts from this many average rollouts

# Log spread of the group effect; log-odds of calling a sound CoT flawed and a flawed one sound;
# log-odds of "unsure" on a sound and on a flawed CoT, which share much of their uncertainty.
NUISANCE_MEAN = np.array([np.log(1.2), logit(0.03), logit(0.03), logit(0.03), logit(0.05)])
NUISANCE_SCALE = np.diag([0.35, 1.0, 1.0, 0.0, 0.0])
NUISANCE_SCALE[3:, 3:] = [[1.5, -1.0], [1.5, 1.0]]


@dataclass(frozen=True)
class Term:
    values: Any
    mean: float
    spread: float
    level: Integers | None = None  # gives each level a coefficient of its own


@dataclass(frozen=True)
class Linear:
    """offset + matrix @ parameters."""

    offset: Floats
    matrix: sparse.csr_array

    @classmethod
    def of(cls, rows: int, terms: list[Term]) -> "Linear":
        offset = np.zeros(rows)
        values = np.empty((rows, len(terms)), np.float32)
        columns = np.empty((rows, len(terms)), np.int32)
        width = 0
        for place, term in enumerate(terms):
            if term.mean:
                offset += term.mean * term.values
            values[:, place] = term.spread * term.values
            columns[:, place] = width if term.level is None else width + term.level
            width += 1 if term.level is None else int(term.level.max(initial=0)) + 1
        starts = np.arange(rows + 1, dtype=np.int32) * len(terms)
        matrix = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(rows, width))
        return cls(offset.astype(np.float32), matrix)

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def at(self, rows: Integers, parameters: Floats) -> Floats:
        result: Floats = self.offset[rows, None] + self.matrix[rows] @ parameters
        return result


@dataclass(frozen=True)
class Design:
    sound: Linear  # for each unlabelled cell, the log-odds that a rollout is sound
    never: Linear  # for each group, the log-odds that the run never solves the problem soundly

    @classmethod
    def of(cls, population: Population, ignored: Flags | None = None) -> "Design":
        """`ignored` marks the judges whose votes are left out."""
        patterns = population.patterns
        covariates = _Covariates(population, patterns if ignored is None else patterns[:, ~ignored])
        return cls(
            Linear.of(len(population.cell_count), covariates.sound_terms()),
            Linear.of(len(population.groups.size), covariates.never_terms()),
        )


class _Covariates:
    def __init__(self, population: Population, patterns: Integers) -> None:
        self.population, self.patterns = population, patterns
        groups = population.groups
        sound, flawed, _ = patterns.sum(axis=1).T
        self.judged = (sound + flawed > 0)[population.cell_pattern]
        self.share = (sound / np.maximum(sound + flawed, 1))[population.cell_pattern]
        self.group_judged = self._by_group(self.judged)
        self.group_sound = self._by_group(self.share)
        seen = self.group_judged > 0
        shares = self.group_sound[seen] / self.group_judged[seen]
        self.typical = (shares.sum() + 0.5) / (len(shares) + 1)
        accuracy = logit((groups.correct + 0.5) / (groups.size + 1))
        solved = groups.correct > 0
        self.accuracy = (accuracy - accuracy[solved].sum() / max(1, solved.sum())) / 2
        self.run = population.curve_run[groups.curve]

    def _by_group(self, values: Any) -> Floats:
        population = self.population
        weights = population.cell_count * values
        return np.bincount(population.cell_group, weights, len(population.groups.size)).astype(
            float
        )

    def _favour(self, sound: Any, judged: Any) -> Floats:
        """How much more than usual the judges like these rollouts, in log-odds."""
        shrunk = (sound + SHRINKAGE * self.typical) / (judged + SHRINKAGE)
        return logit(shrunk) - logit(self.typical)

    def _favour_elsewhere(self) -> Floats:
        """The same for the problem's rollouts in other curves, where a blind spot shows too."""
        problem = self.population.groups.problem
        sound = np.bincount(problem, self.group_sound)[problem] - self.group_sound
        judged = np.bincount(problem, self.group_judged)[problem] - self.group_judged
        return self._favour(sound, judged)

    def _vote_terms(self) -> list[Term]:
        patterns, pattern = self.patterns, self.population.cell_pattern
        judges, terms = patterns.shape[1], []
        for sound, flawed, missing in patterns.transpose(1, 2, 0):
            votes = sound + flawed + missing
            lean = (sound - flawed) / np.maximum(votes, 1)
            kind = np.select([flawed == 0, sound == 0, sound > flawed], [0, 1, 2], 3)
            terms += [
                Term(lean[pattern], 1.8 / judges**0.5, 1.0),
                Term((sound + flawed > 0)[pattern], 0, 0.5, kind[pattern]),
                Term((missing / np.maximum(votes, 1))[pattern], 0, 1.5),
                Term((votes == 0)[pattern], 0, 1.0),
            ]
        return terms

    def sound_terms(self) -> list[Term]:
        population, group = self.population, self.population.cell_group
        curve, run = population.groups.curve[group], self.run[group]
        lean = (2 * self.share - 1) * self.judged
        accuracy = self.accuracy[group]
        siblings = self._favour(
            self.group_sound[group] - self.share, self.group_judged[group] - self.judged
        )
        return [
            Term(1.0, 0.3, 1.5),
            *self._vote_terms(),
            Term(siblings, 0.4, 0.4),
            Term(self._favour_elsewhere()[group], 0, 0.25),
            Term(accuracy, 0.4, 0.5),
            Term(lean * siblings, 0, 0.2),
            Term(lean * accuracy, 0, 0.2),
            Term(1.0, 0, 0.6, run),
            Term(lean, 0, 0.4, run),
            Term(1.0, 0, 0.5, population.curve_benchmark[curve]),
            Term(1.0, 0, 0.3, curve),
        ]

    def never_terms(self) -> list[Term]:
        return [
            Term(1.0, -2.5, 1.3),
            Term(self.accuracy, -0.8, 0.7),
            Term(self._favour(self.group_sound, self.group_judged), -0.8, 0.7),
            Term(self._favour_elsewhere(), 0, 0.3),
            Term(1.0, 0, 0.5, self.run),
        ]
