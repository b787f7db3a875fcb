"""Curves and their differences, as figures, from draws of each group's successes."""

from dataclasses import dataclass

import numpy as np

from auditor.stats.arrays import Floats, Integers, chunks
from auditor.stats.figures import figure, summarise
from auditor.stats.metrics import PassAtK, sound_given_correct
from auditor.stats.population import Columns, Groups
from auditor.stats.referee import whole_band, widened
from auditor.stats.soundness import SoundnessDraws
from auditor.stats.terms import Figure

BOOTSTRAPS = 2000


@dataclass(frozen=True)
class Successes(Columns):
    """The rollouts of each group that count: a column for each draw, or one column."""

    drawn: Integers
    least: Integers
    most: Integers
    unsampled: Integers  # not among `drawn`: they may all count, or none

    @classmethod
    def between(cls, drawn: Integers, least: Integers, most: Integers) -> "Successes":
        return cls(drawn, least.reshape(-1, 1), most.reshape(-1, 1), np.zeros_like(drawn[:, :1]))

    @classmethod
    def exactly(cls, counts: Integers) -> "Successes":
        return cls.between(counts[:, None], counts, counts)

    @classmethod
    def sound(cls, soundness: SoundnessDraws) -> "Successes":
        population = soundness.population
        found = soundness.total_by(population.group, len(population.groups.size))
        return cls(found.sound, *(n[:, None] for n in (found.least, found.most, found.unsampled)))


def curve_figures(
    groups: Groups, successes: Successes, metric: PassAtK | None = None
) -> dict[int, Figure | None]:
    """One curve, by K. Answers whose check timed out raise the upper end alone."""
    metric, unchecked = metric or PassAtK(groups.size), groups.unchecked[:, None]
    scenarios = [metric.mean(successes.drawn)]
    if (slack := successes.unsampled + unchecked).any():
        scenarios.append(metric.mean(successes.drawn + slack))
    least, most = metric.mean(successes.least), metric.mean(successes.most + unchecked)
    ranged = metric.mean(successes.least + successes.unsampled) > least + 1e-12
    return {
        k: summarise(np.array(draws), least[row, 0], most[row, 0], ranged=ranged[row, 0])
        for row, (k, *draws) in enumerate(zip(metric.ks, *scenarios, strict=True))
    }


def sound_share_figure(groups: Groups, successes: Successes) -> Figure | None:
    """P(CC|CA) for one curve."""
    if not groups.correct.any():
        return None
    least, most, *scenarios = (
        sound_given_correct(counts, groups.correct)
        for counts in (
            successes.least,
            successes.most,
            successes.drawn,
            successes.drawn + successes.unsampled,
        )
    )
    return summarise(np.array(scenarios), least[0], most[0], ranged=bool(successes.unsampled.any()))


class Pairing:
    """Two curves on the problems that they share, and bootstrap samples of those problems."""

    def __init__(
        self, first: Groups, second: Groups, rng: np.random.Generator, ks: list[int] | None = None
    ) -> None:
        _, *self._rows = np.intersect1d(first.problem, second.problem, True, return_indices=True)
        self.problems = len(self._rows[0])
        self._sizes = first.size[self._rows[0]], second.size[self._rows[1]]
        self.ks: list[int] = []
        if self.problems:
            self.ks = ks or sorted({*PassAtK(first.size).ks} & {*PassAtK(second.size).ks})
            samples = int(np.clip(4_000_000 // self.problems, 200, BOOTSTRAPS))
            drawn = rng.integers(self.problems, size=(samples, self.problems), dtype=np.int32)
            times = [np.bincount(sample, minlength=self.problems) for sample in drawn]
            self._weights = np.array(times).T / self.problems

    def _difference(self, first: Integers, second: Integers, rows: slice = slice(None)) -> Floats:
        """K x problems x draws."""
        one, other = (
            PassAtK(sizes[rows], self.ks).each(counts[shared[rows]])
            for sizes, shared, counts in zip(self._sizes, self._rows, (first, second), strict=True)
        )
        return one - other

    def figures(self, first: Successes, second: Successes) -> dict[int, dict[str, Figure | None]]:
        """First minus second, by K: uncertain through unread rollouts, few problems, and both.

        The `band` has both doubts, and holds at every K at once.
        """
        samples = self._weights.shape[1]
        draws = max(first.drawn.shape[1], second.drawn.shape[1])
        unread = np.zeros((len(self.ks), draws))
        problems, both = np.zeros((2, len(self.ks), samples))
        for rows in chunks(self.problems, len(self.ks) * samples):
            each, weights = self._difference(first.drawn, second.drawn, rows), self._weights[rows]
            unread += each.sum(axis=1) / self.problems
            problems += each.mean(axis=2) @ weights
            both += np.einsum("kps,ps->ks", each[:, :, np.arange(samples) % draws], weights)
        least = self._difference(first.least, second.most).mean(axis=(1, 2))
        most = self._difference(first.most, second.least).mean(axis=(1, 2))

        def resampled(values: Floats, centre: float) -> Figure | None:
            found = summarise(values, -1, 1) if self.problems > 1 else None
            # Resampling cannot show a kind of problem that these few happen to lack.
            unseen = 2 / (self.problems + 4)
            low, high = max(-1, centre - unseen), min(1, centre + unseen)
            return found and figure(centre, min(found["low"], low), max(found["high"], high))

        band = np.column_stack(whole_band(both))
        return {
            k: {
                "labels": summarise(unread[row], least[row], most[row]),
                "problems": resampled(problems[row], unread[row].mean()),
                "both": (each_k := resampled(both[row], unread[row].mean())),
                "band": each_k and widened(each_k, *band[row]),
            }
            for row, k in enumerate(self.ks)
        }
