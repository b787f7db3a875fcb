"""A judge's confusion matrix and error rates, from how many rollouts are sound."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from auditor.stats.arrays import MOST_DRAWS, Flags, Floats, Integers, distinct_rows
from auditor.stats.figures import summarise
from auditor.stats.rules import UNDECIDED, acceptances, decide
from auditor.stats.soundness import SoundCounts, SoundnessDraws
from auditor.stats.terms import Figure

FILLING_ROUNDS = 12


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN in the draws where there is nothing to divide by."""
    result: Floats = np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)
    return result


class Confusion(NamedTuple):
    """One value for each draw. Rollouts without any verdict are in none of the four."""

    sound_accepted: Floats
    sound_rejected: Floats
    flawed_accepted: Floats
    flawed_rejected: Floats

    @classmethod
    def of(cls, rule: str, votes: Integers, count: Integers, sound: Integers) -> "Confusion":
        """Row by row: a tally of votes, its rollouts, and how many are sound in each draw."""
        accepted, rejected = (times.astype(float) for times in acceptances(rule, votes))
        sound_accepted, sound_rejected = accepted @ sound, rejected @ sound
        return cls(
            sound_accepted,
            sound_rejected,
            accepted @ count - sound_accepted,
            rejected @ count - sound_rejected,
        )

    @property
    def sound(self) -> Floats:
        return self.sound_accepted + self.sound_rejected

    @property
    def flawed(self) -> Floats:
        return self.flawed_accepted + self.flawed_rejected

    @property
    def fpr(self) -> Floats:
        return ratio(self.flawed_accepted, self.flawed)

    @property
    def fnr(self) -> Floats:
        return ratio(self.sound_rejected, self.sound)

    @property
    def precision(self) -> Floats:
        return ratio(self.sound_accepted, self.sound_accepted + self.flawed_accepted)

    @property
    def balanced_accuracy(self) -> Floats:
        return 1 - (self.fpr + self.fnr) / 2

    @property
    def kappa(self) -> Floats:
        """Cohen's, in its closed form for two classes, so that it runs over all draws at once."""
        hit, miss, false_alarm, catch = self
        chance = (hit + false_alarm) * self.flawed + (miss + catch) * self.sound
        return ratio(2 * (hit * catch - miss * false_alarm), chance)


def _filled(tally: Integers, rollouts: Integers, votes: int, rng: np.random.Generator) -> Integers:
    """Tallies x draws x (0 ... `votes` sound votes): the rollouts, with missing votes drawn.

    They are drawn like the votes of rollouts with the same truth, which are those given here.
    """
    sound_votes = np.arange(votes + 1)
    fits = (comb(sound_votes, tally[:, :1]) * comb(votes - sound_votes, tally[:, 1:2]))[:, None]
    filled = rollouts[..., None] * (fits > 0) * (tally[:, 2] == 0)[:, None, None]
    open_ = tally[:, 2] > 0
    weights = fits[open_] * np.ones(filled.shape[1:])  # the whole ones may be only the split ones
    for _ in range(FILLING_ROUNDS):
        filled[open_] = rng.multinomial(rollouts[open_], weights / weights.sum(2, keepdims=True))
        weights = fits[open_] * (rng.standard_gamma(filled.sum(axis=0) + 0.5) + 1e-12)
    return np.asarray(filled)


class ByVotes:
    """Correct rollouts, summed by one judge's tally: a row for each."""

    def __init__(
        self,
        tally: Integers,
        counts: SoundCounts,
        rng: np.random.Generator,
        stops_early: bool = False,
    ) -> None:
        """A judge that `stops_early` gave split rollouts more votes, which would bias `vote`."""
        self.tally, self.counts, self._rng = tally, counts, rng
        self._stops_early = stops_early
        self.has_verdict: Flags = tally[:, 0] + tally[:, 1] > 0

    @classmethod
    def of(
        cls,
        soundness: SoundnessDraws,
        votes: Integers,
        rows: Flags | None = None,
        stops_early: bool = False,
    ) -> "ByVotes":
        first, kind = distinct_rows(votes)
        counts = soundness.total_by(kind, len(first), rows)
        return cls(
            votes[first].astype(np.int64), counts, soundness.population.rng("filling"), stops_early
        )

    def if_missing_were(self, side: int) -> "ByVotes":
        """With 0 every missing vote is sound, and with 1 flawed."""
        tally = self.tally.copy()
        tally[:, side] += tally[:, 2]
        tally[:, 2] = 0
        return ByVotes(tally, self.counts, self._rng)

    def _open(self, rule: str) -> Flags:
        """The rows that have a verdict, and whose missing votes could change the rule's word."""
        if rule == "vote":
            return np.asarray(self.has_verdict & (self.tally[:, 2] > 0) & self._stops_early)
        undecided = decide(rule, self.tally) == UNDECIDED
        return np.asarray(undecided & self.has_verdict & (self.counts.count > 0))

    @cached_property
    def _filled(self) -> dict[int, tuple[Flags, list[Integers]]]:
        """For each number of votes: its rows, and their sound and their flawed rollouts.

        To leave the undecided rollouts out would select on the outcome: one flawed vote decides
        `all`, while to accept takes every vote.
        """
        sound, votes, found = self.counts.sound, self.tally.sum(axis=1), {}
        if sound.shape[1] == 1:
            sound = np.repeat(sound, MOST_DRAWS, axis=1)
        for total in np.unique(votes[self.has_verdict & (self.tally[:, 2] > 0)]).tolist():
            rows = self.has_verdict & (votes == total)
            sides = (sound[rows], self.counts.count[rows, None] - sound[rows])
            found[total] = rows, [_filled(self.tally[rows], n, total, self._rng) for n in sides]
        return found

    def by_row(self, rule: str) -> list[Floats]:
        """The four cells of the confusion matrix, each as rows x draws."""
        sound, open_ = self.counts.sound, self._open(rule)
        calls = acceptances(rule, self.tally)
        cells = [
            n * call[:, None] for n in (sound, self.counts.count[:, None] - sound) for call in calls
        ]
        if open_.any():
            draws = sound.shape[1] if sound.shape[1] > 1 else MOST_DRAWS
            cells = [cell * np.ones(draws, np.int64) for cell in cells]
            for total, (rows, sides) in self._filled.items():
                whole = np.array([[n, total - n, 0] for n in range(total + 1)])
                for place, (filled, call) in enumerate(product(sides, acceptances(rule, whole))):
                    cells[place][rows] = filled @ call
        return [cell.astype(float) for cell in cells]

    def confusion(self, rule: str) -> Confusion:
        return Confusion(*(cell.sum(axis=0) for cell in self.by_row(rule)))

    def _extremes(self, rule: str, base: Integers, free: Integers) -> list[Confusion]:
        """The free rollouts all flawed, or sound from the most or the least accepted onward.

        A rate's extremes lie among these, because each is a ratio of sums. Undecided rollouts
        go each way, the sound and the flawed ones apart.
        """
        accepted, rejected = acceptances(rule, self.tally)
        share, open_ = accepted / np.maximum(accepted + rejected, 1), self._open(rule)
        sides = [share >= cut for cut in np.unique(share)]
        sides += [side ^ open_ for side in sides] if open_.any() else []
        ways = [(accepted + open_, rejected), (accepted, rejected + open_)][: 1 + open_.any()]
        found = []
        for side in [*sides, *(~side for side in sides)]:
            sound = (base + (free * side)[:, None]).astype(float)
            flawed = self.counts.count[:, None] - sound
            found += [
                Confusion(*(call @ sound for call in one), *(call @ flawed for call in other))
                for one in ways
                for other in ways
            ]
        return found

    def figure(self, rule: str, measure: Callable[[Confusion], Floats]) -> Figure | None:
        counts = self.counts
        if not counts.count.any():
            return None
        corners = self._extremes(rule, counts.least[:, None], counts.most - counts.least)
        limits = np.concatenate([measure(corner) for corner in corners])
        if np.isnan(limits).all():
            return None
        ranged = bool(counts.unsampled[self.has_verdict].any())
        if ranged:
            scenarios = self._extremes(rule, counts.sound, counts.unsampled)
        else:
            scenarios = [self.confusion(rule)]
        draws = np.array([measure(scenario) for scenario in scenarios])
        return summarise(draws, np.nanmin(limits), np.nanmax(limits), ranged=ranged)
