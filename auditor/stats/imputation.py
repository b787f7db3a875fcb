"""What a judge would have said where votes are missing or not yet cast.

Within a group, a rollout's number of sound votes follows a Dirichlet-multinomial. Its prior is
the average of like groups: the same curve, and a like share of right answers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import comb, gammaln

from auditor.stats.arrays import Flags, Floats, Integers, chunks, distinct_rows, draws_for
from auditor.stats.curves import Successes
from auditor.stats.population import Population
from auditor.stats.rules import UNDECIDED, decide, votes_needed
from auditor.stats.sums import total_by
from auditor.stats.terms import MAJORITY, RULES, UNREAD, Measure

STRENGTHS = np.geomspace(0.5, 32, 7)  # how alike groups may be, in rollouts
ACCURACY_BANDS = [0.05, 0.5]


class Cells(NamedTuple):
    """The correct rollouts of a group that have the same votes from a judge, and the same label."""

    group: Integers
    tally: Integers
    verdict: Integers
    size: Integers

    @classmethod
    def of(
        cls, population: Population, votes: Integers, verdict: Integers | None = None
    ) -> "Cells":
        verdict = np.full(len(votes), UNREAD, np.int8) if verdict is None else verdict
        first, cell = distinct_rows(np.column_stack([population.group, votes, verdict - UNREAD]))
        tally = votes[first].astype(np.int64)
        return cls(population.group[first], tally, verdict[first], np.bincount(cell))


class VoteModel:
    """For rollouts that get `votes` votes; `seen` is groups x (0 ... votes sound votes)."""

    def __init__(self, population: Population, seen: Floats) -> None:
        groups, classes = population.groups, seen.shape[1]
        band = np.digitize(groups.correct / groups.size, ACCURACY_BANDS)
        self.seen, self.stratum = seen, groups.curve * (len(ACCURACY_BANDS) + 1) + band
        judged = seen.sum(axis=1, keepdims=True)
        self.strength = 2.0
        for _ in range(2):
            # A group of many rollouts says little more about the others than a group of few.
            worth = seen * (self.strength + 1) / (judged + self.strength)
            pooled = (worth.sum(axis=0) + 1) / (worth.sum() + classes)
            self.evidence = np.tile(2 * pooled + 0.5, (self.stratum.max() + 1, 1))
            np.add.at(self.evidence, self.stratum, worth)
            self.strength = self._likeliest_strength()

    def _likeliest_strength(self) -> float:
        rows = np.flatnonzero(self.seen.sum(axis=1) > 1)[:5000]
        seen, evidence = self.seen[rows], self.evidence[self.stratum[rows]]
        prior = STRENGTHS[:, None, None] * evidence / evidence.sum(axis=1, keepdims=True)
        fit = (gammaln(prior + seen) - gammaln(prior)).sum(axis=2)
        fit += gammaln(STRENGTHS)[:, None] - gammaln(STRENGTHS[:, None] + seen.sum(axis=1))
        return float(STRENGTHS[np.argmax(fit.sum(axis=1) - np.log(STRENGTHS / 2) ** 2 / 2)])

    def draw_chances(self, groups: Integers, draws: int, rng: np.random.Generator) -> Floats:
        """Groups x draws x classes, up to a factor."""
        means = rng.standard_gamma(np.repeat(self.evidence[:, None], draws, axis=1)) + 1e-9
        means *= self.strength / means.sum(axis=2, keepdims=True)
        chances = np.empty((len(groups), draws, self.seen.shape[1]), np.float32)
        for rows in chunks(len(groups), 4 * draws):
            part = groups[rows]
            chances[rows] = rng.standard_gamma(means[self.stratum[part]] + self.seen[part, None])
        return chances + np.float32(1e-12)


def usual_votes(tally: Integers, count: Integers | None = None) -> int:
    """The commonest number of votes on a judged rollout."""
    cast = np.bincount(tally.sum(axis=1), count, minlength=2)
    return int(np.argmax(cast[1:])) + 1


def vote_model(population: Population, cells: Cells, votes: int) -> VoteModel:
    tally = cells.tally
    complete = (tally[:, 0] + tally[:, 1] == votes) & (tally[:, 2] == 0)
    seen = np.zeros((len(population.groups.size), votes + 1))
    np.add.at(seen, (cells.group[complete], tally[complete, 0]), cells.size[complete])
    return VoteModel(population, seen)


def decisions(cells: Cells) -> dict[Measure, Integers]:
    """What each rule makes of each cell, and the majority with people's labels in its place."""
    found: dict[Measure, Integers] = {rule: decide(rule, cells.tally) for rule in RULES}
    return found | {"overridden": np.where(cells.verdict < 0, found[MAJORITY], cells.verdict)}


def _over_classes(values: NDArray[Any]) -> NDArray[Any]:
    """Sums the last axis. On one so short, `sum` is several times slower."""
    return np.asarray(np.einsum("...c->...", values))


def accepted_counts(
    population: Population, cells: Cells, draws: int, rng: np.random.Generator
) -> dict[Measure, Integers]:
    """For each rule and for `overridden`, the accepted rollouts: groups x draws.

    There is one draw where nothing is undecided.
    """
    size, decided, tally = len(population.groups.size), decisions(cells), cells.tally
    undecided = np.array(list(decided.values())) == UNDECIDED
    draws = draws if tally[:, :2].any() else 1  # with no verdict at all, no draw will be used
    accepted = {
        name: np.repeat(
            total_by(cells.group, size, cells.size.astype(np.int32), decision == 1)[:, None],
            draws if open_.any() else 1,
            axis=1,
        )
        for (name, decision), open_ in zip(decided.items(), undecided, strict=True)
    }
    votes = np.where(tally.any(axis=1), tally.sum(axis=1), usual_votes(tally, cells.size))
    for total in np.unique(votes[undecided.any(axis=0)]):
        rows = np.flatnonzero(undecided.any(axis=0) & (votes == total))
        groups, member = np.unique(cells.group[rows], return_inverse=True)
        chances = vote_model(population, cells, total).draw_chances(groups, draws, rng)
        sound_votes = np.arange(total + 1)
        for part in chunks(len(rows), 4 * draws):
            these = rows[part]
            sound, flawed = tally[these, :1], tally[these, 1:2]
            fits = comb(sound_votes, sound) * comb(total - sound_votes, flawed)
            weights = chances[member[part]] * fits[:, None]
            weights /= _over_classes(weights)[..., None]
            drawn = rng.multinomial(cells.size[these, None], weights).astype(np.int32)
            for name, open_ in zip(decided, undecided[:, these], strict=True):
                if open_.any():
                    needed = votes_needed(name if name in RULES else MAJORITY, total)
                    passed = _over_classes(drawn[..., needed:])[open_]
                    reached, place = np.unique(cells.group[these[open_]], return_inverse=True)
                    accepted[name][reached] += total_by(place, len(reached), passed)
    return accepted


def judged_successes(
    population: Population, cells: Cells, draws: int | None = None
) -> dict[Measure, Successes]:
    """For each rule and for `overridden`."""
    draws = draws or draws_for(len(cells.size))
    drawn = accepted_counts(population, cells, draws, population.rng("votes"))
    size, found = len(population.groups.size), {}
    for name, decision in decisions(cells).items():
        least, most = (
            total_by(cells.group, size, cells.size, rows) for rows in (decision == 1, decision != 0)
        )
        found[name] = Successes.between(drawn[name], least, most)
    return found


def curves_with_a_verdict(population: Population, cells: Cells) -> Flags:
    """On the others, there is nothing to impute the votes from."""
    decided = population.groups.curve[cells.group[cells.tally[:, :2].any(axis=1)]]
    return np.bincount(decided, minlength=len(population.curve_groups)) > 0
