"""A judge's confusion matrix and error rates, from how many rollouts are sound."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from auditor.stats.arrays import MOST_DRAWS, Flags, Floats, Integers, distinct_rows
from auditor.stats.figures import central_ends, figure, summarise
from auditor.stats.rules import UNDECIDED, acceptances, decide
from auditor.stats.soundness import SoundCounts, SoundnessDraws
from auditor.stats.terms import Figure

FILLING_ROUNDS = 12  # of Gibbs sampling, at most
FORGOTTEN = 0.001  # how much of its start the sampler may keep
JEFFREYS = 0.5  # the prior's rollouts with each number of sound votes


def ratio(part: Floats, whole: Floats) -> Floats:
    """Divides, and gives NaN in the draws where there is nothing to divide by."""
    result: Floats = np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)
    return result


class Confusion(NamedTuple):
    """Counts of rollouts in each draw. Those without any verdict are in none of the four."""

    sound_accepted: Floats
    sound_rejected: Floats
    flawed_accepted: Floats
    flawed_rejected: Floats

    @classmethod
    def of(cls, rule: str, votes: Integers, count: Integers, sound: Integers) -> "Confusion":
        """A row has a tally of votes, its rollouts, and how many are sound in each draw."""
        accepted, rejected = acceptances(rule, votes)
        accepted_weight = accepted.astype(float)
        rejected_weight = rejected.astype(float)
        sound_accepted = accepted_weight @ sound
        sound_rejected = rejected_weight @ sound
        return cls(
            sound_accepted,
            sound_rejected,
            accepted_weight @ count - sound_accepted,
            rejected_weight @ count - sound_rejected,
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
    def flawed_of_accepted(self) -> Floats:
        return ratio(self.flawed_accepted, self.sound_accepted + self.flawed_accepted)

    @property
    def balanced_accuracy(self) -> Floats:
        return 1 - (self.fpr + self.fnr) / 2

    @property
    def kappa(self) -> Floats:
        """Cohen's kappa, in its closed form for two classes."""
        accepted = self.sound_accepted + self.flawed_accepted
        rejected = self.sound_rejected + self.flawed_rejected
        agreeing = self.sound_accepted * self.flawed_rejected
        clashing = self.sound_rejected * self.flawed_accepted
        return ratio(2 * (agreeing - clashing), accepted * self.flawed + rejected * self.sound)


# For each of these rates: the cell that it counts, and the other cell that it is a share of.
SHARES = {
    "fpr": attrgetter("flawed_accepted", "flawed_rejected"),
    "fnr": attrgetter("sound_rejected", "sound_accepted"),
    "flawed_of_accepted": attrgetter("flawed_accepted", "sound_accepted"),
}


def _rounds_for(incomplete: float) -> int:
    """A round forgets all of its start but about the share of rollouts that lack a vote."""
    rounds = range(2, FILLING_ROUNDS)
    return next((count for count in rounds if incomplete**count < FORGOTTEN), FILLING_ROUNDS)


def _fill_in(tally: Integers, rollouts: Integers, votes: int, rng: np.random.Generator) -> Integers:
    """Draws the missing votes of rollouts (tallies x draws) that have the same truth.

    The result is tallies x draws x (0 ... `votes` sound votes). A Gibbs sampler alternates between
    the missing votes and the shares of each number of sound votes, under Jeffreys' prior.
    """
    sound_votes = np.arange(votes + 1)
    # The hypergeometric chance of the votes that were cast, up to a factor.
    fits = (comb(sound_votes, tally[:, :1]) * comb(votes - sound_votes, tally[:, 1:2]))[:, None]
    is_incomplete = tally[:, 2] > 0
    filled = np.where(fits > 0, rollouts[..., None], 0)
    # The shares start even, because the complete tallies may be only the split ones.
    shares = np.ones(filled.shape[1:])
    for _ in range(_rounds_for(rollouts[is_incomplete].sum() / max(rollouts.sum(), 1))):
        weights = fits[is_incomplete] * shares
        chances = weights / weights.sum(axis=2, keepdims=True)
        filled[is_incomplete] = rng.multinomial(rollouts[is_incomplete], chances)
        shares = rng.standard_gamma(filled.sum(axis=0) + JEFFREYS) + 1e-12
    return filled


class _Filled(NamedTuple):
    """The rows with one number of votes, and their rollouts as `_fill_in` returns them."""

    votes: int
    rows: Flags
    sound: Integers
    flawed: Integers


class _Outlook(NamedTuple):
    """What all the rates of one rule are worked out from."""

    corners: Confusion  # has a draw for each matrix at which a rate can be least or most
    scenarios: list[Confusion]


class ByVotes:
    """Correct rollouts, summed by one judge's tally, with a row for each tally."""

    def __init__(
        self,
        tally: Integers,
        counts: SoundCounts,
        rng: np.random.Generator,
        stops_early: bool = False,
    ) -> None:
        """A judge that `stops_early` gave split rollouts more votes, which would bias `vote`."""
        self.tally = tally
        self.counts = counts
        self._rng = rng
        self._stops_early = stops_early
        self._outlooks: dict[str, _Outlook] = {}
        self.has_verdict: Flags = tally[:, 0] + tally[:, 1] > 0

    @classmethod
    def of(
        cls,
        soundness: SoundnessDraws,
        votes: Integers,
        rows: Flags | None = None,
        stops_early: bool = False,
    ) -> "ByVotes":
        """`votes` has each correct rollout's tally, and `rows` marks those that count."""
        examples, row_of_rollout = distinct_rows(votes)
        counts = soundness.total_by(row_of_rollout, len(examples), rows)
        rng = soundness.population.rng("filling")
        return cls(votes[examples].astype(np.int64), counts, rng, stops_early)

    @classmethod
    def of_each_curve(
        cls, soundness: SoundnessDraws, votes: Integers, stops_early: bool = False
    ) -> dict[int, "ByVotes"]:
        """Does what `of` does for every curve that has a correct rollout, in one pass."""
        population = soundness.population
        examples, row_of_rollout = distinct_rows(np.column_stack([population.curve, votes]))
        counts = soundness.total_by(row_of_rollout, len(examples))
        tally = votes[examples].astype(np.int64)
        curve_of_row = population.curve[examples]
        by_curve = {}
        for curve in np.unique(curve_of_row).tolist():
            rows = curve_of_row == curve
            rng = population.rng("filling")
            by_curve[curve] = cls(tally[rows], counts[rows], rng, stops_early)
        return by_curve

    def if_missing_were(self, side: int) -> "ByVotes":
        """Moves the missing votes to a column of the tally: 0 for sound, or 1 for flawed."""
        tally = self.tally.copy()
        tally[:, side] += tally[:, 2]
        tally[:, 2] = 0
        return ByVotes(tally, self.counts, self._rng)

    def _open_rows(self, rule: str) -> Flags:
        """Marks the rows that have a verdict, and whose missing votes could change the result."""
        if rule == "vote":
            return np.asarray(self.has_verdict & (self.tally[:, 2] > 0) & self._stops_early)
        undecided = decide(rule, self.tally) == UNDECIDED
        return np.asarray(undecided & self.has_verdict & (self.counts.count > 0))

    @property
    def filling_draws(self) -> int:
        """The draws of missing votes, which are many even where every truth is known."""
        draws = int(self.counts.sound.shape[1])
        return draws if draws > 1 else MOST_DRAWS

    @cached_property
    def _filled(self) -> list[_Filled]:
        """The rollouts with their missing votes drawn.

        To leave the undecided rollouts out would select on the outcome: one flawed vote decides
        `all`, while to accept takes every vote.
        """
        every_draw = np.ones(self.filling_draws, np.int64)
        sound = self.counts.sound * every_draw
        flawed = self.counts.flawed * every_draw
        votes = self.tally.sum(axis=1)
        is_incomplete = self.has_verdict & (self.tally[:, 2] > 0)
        filled = []
        for total in np.unique(votes[is_incomplete]).tolist():
            rows = self.has_verdict & (votes == total)
            filled_sound = _fill_in(self.tally[rows], sound[rows], total, self._rng)
            filled_flawed = _fill_in(self.tally[rows], flawed[rows], total, self._rng)
            filled.append(_Filled(total, rows, filled_sound, filled_flawed))
        return filled

    def by_row(self, rule: str) -> Confusion:
        """Returns the confusion matrix of every row: each of its four counts is rows x draws."""
        accepted, rejected = acceptances(rule, self.tally)
        is_filled = self._open_rows(rule).any()
        every_draw = np.ones(self.filling_draws if is_filled else 1)
        sound = self.counts.sound * every_draw
        flawed = self.counts.flawed * every_draw
        cells = Confusion(
            sound_accepted=sound * accepted[:, None],
            sound_rejected=sound * rejected[:, None],
            flawed_accepted=flawed * accepted[:, None],
            flawed_rejected=flawed * rejected[:, None],
        )
        if not is_filled:
            return cells
        for filled in self._filled:
            complete = np.array([[n, filled.votes - n, 0] for n in range(filled.votes + 1)])
            accepted, rejected = acceptances(rule, complete)
            cells.sound_accepted[filled.rows] = filled.sound @ accepted
            cells.sound_rejected[filled.rows] = filled.sound @ rejected
            cells.flawed_accepted[filled.rows] = filled.flawed @ accepted
            cells.flawed_rejected[filled.rows] = filled.flawed @ rejected
        return cells

    def confusion(self, rule: str) -> Confusion:
        """Returns the confusion matrix of all the rows together."""
        return Confusion(*(cell.sum(axis=0) for cell in self.by_row(rule)))

    def _extremes(self, rule: str, base: Integers, free: Integers) -> list[Confusion]:
        """Returns the matrices among which any rate has its least and its most.

        `base` (rows x draws) counts the rollouts that are sound, and `free` those that may be.
        A rate is a ratio of sums, so at an extreme the free rollouts are sound just on one side of
        some cut in how often they are accepted. Undecided rollouts go each way, the sound and the
        flawed ones apart.
        """
        accepted, rejected = acceptances(rule, self.tally)
        share = accepted / np.maximum(accepted + rejected, 1)
        sound_rows = [share >= cut for cut in np.unique(share)]
        outcomes = [(accepted, rejected)]
        is_open = self._open_rows(rule)
        if is_open.any():
            sound_rows += [rows ^ is_open for rows in sound_rows]
            outcomes = [(accepted + is_open, rejected), (accepted, rejected + is_open)]
        sound_rows += [~rows for rows in sound_rows]

        extremes = []
        for rows in sound_rows:
            sound = (base + np.where(rows, free, 0)[:, None]).astype(float)
            flawed = self.counts.count[:, None] - sound
            of_sound = [(accepts @ sound, rejects @ sound) for accepts, rejects in outcomes]
            of_flawed = [(accepts @ flawed, rejects @ flawed) for accepts, rejects in outcomes]
            for sound_cells, flawed_cells in product(of_sound, of_flawed):
                extremes.append(Confusion(*sound_cells, *flawed_cells))
        return extremes

    @cached_property
    def _is_ranged(self) -> bool:
        return bool(self.counts.unsampled[self.has_verdict].any())

    def _outlook(self, rule: str) -> _Outlook:
        counts = self.counts
        extremes = self._extremes(rule, counts.least[:, None], counts.most - counts.least)
        corners = Confusion(*np.hstack(extremes))
        if self._is_ranged:
            return _Outlook(corners, self._extremes(rule, counts.sound, counts.unsampled))
        return _Outlook(corners, [self.confusion(rule)])

    def figure(self, rule: str, measure: Callable[[Confusion], Floats]) -> Figure | None:
        """Estimates a rate. Where some rollouts are unsampled, it gives only a range."""
        if not self.counts.count.any():
            return None
        if rule not in self._outlooks:
            self._outlooks[rule] = self._outlook(rule)
        corners, scenarios = self._outlooks[rule]
        limits = measure(corners)
        limits = limits[~np.isnan(limits)]
        if not len(limits):
            return None
        draws = np.array([measure(scenario) for scenario in scenarios])
        return summarise(draws, limits.min(), limits.max(), ranged=self._is_ranged)

    def figure_of_all(self, rule: str, rate: str) -> Figure | None:
        """Estimates one of `SHARES` for all the rollouts, of which those judged are a sample."""
        of_judged = self.figure(rule, attrgetter(rate))
        count = self.counts.count
        judged = count[self.has_verdict].sum() / max(count.sum(), 1)
        if of_judged is None or judged == 1:
            return of_judged
        ends = [of_judged["low"], of_judged["high"]]
        for scenario in self._outlooks[rule].scenarios:
            errors, others = (np.resize(cell, MOST_DRAWS) for cell in SHARES[rate](scenario))
            of_the_rest = self._rng.beta(errors + JEFFREYS, others + JEFFREYS)
            draws = judged * ratio(errors, errors + others) + (1 - judged) * of_the_rest
            ends += central_ends(np.where(np.isnan(draws), of_the_rest, draws)).tolist()
        return figure(of_judged["estimate"], min(ends), max(ends))
