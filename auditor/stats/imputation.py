"""What a judge would have said where votes are missing or not yet cast.

Within a group, a rollout's number of sound votes follows a Dirichlet-multinomial. Real judges
accept nearly all the rollouts of some problems and nearly none of others, which no single Dirichlet
describes. So the prior is a mix of many kinds of group, and the mix is learnt from the group's
stratum: the same curve, and a like share of right answers.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import comb, gammaln, softmax

from auditor.stats.arrays import Flags, Floats, Integers, chunks, distinct_rows, draws_for
from auditor.stats.curves import Successes
from auditor.stats.population import Population
from auditor.stats.rules import UNDECIDED, decide, votes_needed
from auditor.stats.sums import total_by
from auditor.stats.terms import MAJORITY, RULES, UNREAD, Measure

# A kind of group has a share of rollouts that the judge likes, and a chance of a sound vote on
# those and on the others.
LIKED = [0.005, 0.08, 0.3, 0.55, 0.8, 0.95, 0.997]
HIGH, LOW = [0.6, 0.8, 0.93, 0.995], [0.005, 0.12, 0.4]
PLAIN = 9  # kinds whose votes are independent
STRENGTH = 30  # how alike the groups of a kind are, in rollouts
ANY_KIND, LIKE_OTHERS = 1, 3  # groups imagined in each stratum: of any kind, and as in the rest
FITTING_ROUNDS, MIXING_ROUNDS, MOST_MIXES = 6, 30, 192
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

    @property
    def draws(self) -> int:
        """For a report. A cell's draw costs about as much as two of a rollout's soundness."""
        return draws_for(2 * len(self.size))


def _over_classes(values: NDArray[Any]) -> NDArray[Any]:
    """Sums the last axis. On one so short, `sum` is several times slower."""
    return np.asarray(np.einsum("...c->...", values))


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / _over_classes(weights)[..., None])


def _kinds(votes: int) -> Floats:
    """Kinds of group x classes: the parameters of each kind's Dirichlet."""
    sound = np.arange(votes + 1)

    def binomial(chance: Floats) -> Floats:
        return np.asarray(comb(votes, sound) * chance**sound * (1 - chance) ** (votes - sound))

    share, high, low = (axis.reshape(-1, 1) for axis in np.meshgrid(LIKED, HIGH, LOW))
    # Votes that go together even less than independent ones keep those off the edge of the prior.
    plain = binomial(np.linspace(0.1, 0.9, PLAIN)[:, None])
    means = np.vstack(
        [share * binomial(high) + (1 - share) * binomial(low), plain, _shares(plain**2)]
    )
    return np.asarray(STRENGTH * means + 1e-6)


def _fitted_mix(likelihood: Floats, groups: Floats, prior: Floats, mix: Floats) -> Floats:
    """By EM, for each column: from rows x kinds, the groups of each row, and groups imagined."""
    for _ in range(MIXING_ROUNDS):
        mix = mix * (likelihood.T @ (groups / (likelihood @ mix))) + prior
        mix /= mix.sum(axis=0)
    return mix


class VoteModel:
    """For the rollouts that get `votes` votes. A rollout's class is its number of sound ones."""

    def __init__(self, population: Population, cells: Cells, votes: int) -> None:
        groups, classes, self.cells = population.groups, np.arange(votes + 1), cells
        band = np.digitize(groups.correct / groups.size, ACCURACY_BANDS)
        self._stratum, self._kinds = groups.curve * (len(ACCURACY_BANDS) + 1) + band, _kinds(votes)
        sound, flawed, missing = cells.tally.T
        # For each cell, how likely each class is to give the votes that it has so far.
        self._fits = comb(classes, sound[:, None]) * comb(votes - classes, flawed[:, None])
        complete = (sound + flawed == votes) & (missing == 0)
        self._begun = (sound + flawed + missing == votes) & (sound + flawed > 0) & ~complete
        self._complete = np.zeros((len(groups.size), votes + 1))
        np.add.at(self._complete, (cells.group[complete], sound[complete]), cells.size[complete])
        # Begun rollouts count too: a run that stops at a majority completes only the split ones.
        group, fits = cells.group[self._begun], self._fits[self._begun]
        chances = np.ones_like(fits)
        for _ in range(FITTING_ROUNDS if self._begun.any() else 1):
            expected = _shares(chances * fits) * cells.size[self._begun, None]
            self._fit(self._complete + total_by(group, len(groups.size), expected))
            prior = _shares(self._likelihood * self._pooled.T) @ self._kinds
            chances = self._seen[group] + prior[self._row[group]]

    def _fit(self, seen: Floats) -> None:
        """Groups of one stratum that have seen the same share a row of the likelihood."""
        first, self._row = distinct_rows(np.column_stack([self._stratum, 16 * seen]).astype(int))
        self._seen, self._row_stratum = seen, self._stratum[first]
        fit = _over_classes(gammaln(self._kinds + seen[first, None]) - gammaln(self._kinds))
        self._likelihood = softmax(fit, axis=1) + 1e-12
        self._judged = np.bincount(self._row, seen.any(axis=1)).astype(float)[:, None]
        even = np.full((len(self._kinds), 1), 1 / len(self._kinds))
        self._pooled = _fitted_mix(self._likelihood, self._judged, ANY_KIND * even, even)

    def _draw_mixes(self, draws: int, rng: np.random.Generator) -> Floats:
        """Strata x kinds x draws, by a Bayesian bootstrap of the groups.

        Each fit starts at random, so that the draws differ in what the votes cannot tell.
        """
        mixes = np.zeros((self._stratum.max() + 1, len(self._kinds), draws), np.float32)
        imagined = np.tile(ANY_KIND / len(self._kinds) + LIKE_OTHERS * self._pooled, draws)
        for stratum in np.unique(self._stratum):
            rows = (self._row_stratum == stratum) & (self._judged[:, 0] > 0)
            groups, prior, start = (
                rng.standard_gamma(shape).astype(np.float32)
                for shape in (
                    np.tile(self._judged[rows], draws),
                    imagined,
                    np.full_like(imagined, 0.3),
                )
            )
            likelihood = self._likelihood[rows].astype(np.float32)
            mixes[stratum] = _fitted_mix(likelihood, groups, prior + 1e-9, start + 1e-6)
        return mixes

    def _draw_priors(
        self, groups: Integers, mixes: Floats, draws: int, rng: np.random.Generator
    ) -> Floats:
        """Groups x draws x classes: the Dirichlet of a kind that fits the group's votes."""
        rows, row = np.unique(self._row[groups], return_inverse=True)
        belief = _shares(mixes[self._row_stratum[rows]].mT * self._likelihood[rows, None])
        table = row[:, None] * mixes.shape[2] + np.arange(draws) % mixes.shape[2]
        kind = np.searchsorted(np.cumsum(belief), table + rng.random(table.shape))
        return np.asarray(self._kinds[kind % len(self._kinds)])

    def draw(
        self, rows: Integers, draws: int, rng: np.random.Generator
    ) -> Iterator[tuple[Integers, Integers]]:
        """A part of these cells at a time, with their rollouts: cells x draws x classes."""
        mixes = self._draw_mixes(min(draws, MOST_MIXES), rng)
        groups, member = np.unique(self.cells.group[rows], return_inverse=True)

        def filled(these: Integers, chances: Floats) -> Integers:
            weights = _shares((chances + 1e-12) * self._fits[these, None])
            return rng.multinomial(self.cells.size[these, None], weights)

        for part in chunks(len(groups), 4 * draws * max(4, self._kinds.shape[1])):
            span = slice(*np.searchsorted(member, [part.start, part.stop]))
            these, place = rows[span], member[span] - part.start
            prior = self._draw_priors(groups[part], mixes, draws, rng)
            chances = rng.standard_gamma(prior + self._seen[groups[part], None])
            if (begun := self._begun[these]).any():
                # `_seen` has their expected classes, which would claim too much certainty.
                again, within = np.unique(place[begun], return_inverse=True)
                seen = total_by(within, len(again), filled(these[begun], chances[place[begun]]))
                seen = seen + self._complete[groups[part][again], None]
                chances[again] = rng.standard_gamma(prior[again] + seen)
            yield these, filled(these, chances[place])


def usual_votes(tally: Integers, count: Integers | None = None) -> int:
    """The commonest number of votes on a judged rollout."""
    cast = np.bincount(tally.sum(axis=1), count, minlength=2)
    return int(np.argmax(cast[1:])) + 1


def _decisions(cells: Cells, name: Measure) -> Integers:
    """`overridden` is the majority, with people's labels in its place."""
    if name == "overridden":
        return np.where(cells.verdict < 0, decide(MAJORITY, cells.tally), cells.verdict)
    return decide(name, cells.tally)


def judged_successes(
    population: Population,
    cells: Cells,
    draws: int | None = None,
    measures: Sequence[Measure] = (*RULES, "overridden"),
) -> dict[Measure, Successes]:
    """The accepted rollouts of each group. There is one draw where nothing is undecided."""
    size, tally, rng = len(population.groups.size), cells.tally, population.rng("votes")
    draws = draws or cells.draws
    draws = draws if tally[:, :2].any() else 1  # with no verdict at all, no draw will be used
    found, undecided = dict[Measure, Successes](), dict[Measure, Flags]()
    for name in measures:
        decision = _decisions(cells, name)
        undecided[name] = decision == UNDECIDED
        least, most = (
            total_by(cells.group, size, cells.size, rows) for rows in (decision == 1, decision != 0)
        )
        drawn = np.repeat(least.astype(np.int32)[:, None], draws if undecided[name].any() else 1, 1)
        found[name] = Successes.between(drawn, least, most)
    if not any(open_.any() for open_ in undecided.values()):
        return found
    votes = np.where(tally.any(axis=1), tally.sum(axis=1), usual_votes(tally, cells.size))
    incomplete = tally[:, 0] + tally[:, 1] < votes
    for total in np.unique(votes[incomplete]).tolist():
        model, rows = (
            VoteModel(population, cells, total),
            np.flatnonzero(incomplete & (votes == total)),
        )
        for these, classes in model.draw(rows, draws, rng):
            for name in measures:
                if (open_ := undecided[name][these]).any():
                    needed = votes_needed(name if name in RULES else MAJORITY, np.array(total))
                    passed = _over_classes(classes[..., needed:])[open_]
                    reached, place = np.unique(cells.group[these[open_]], return_inverse=True)
                    found[name].drawn[reached] += total_by(place, len(reached), passed)
    return found


def curves_with_a_verdict(population: Population, cells: Cells) -> Flags:
    """On the others, there is nothing to impute the votes from."""
    decided = population.groups.curve[cells.group[cells.tally[:, :2].any(axis=1)]]
    return np.bincount(decided, minlength=len(population.curve_groups)) > 0
