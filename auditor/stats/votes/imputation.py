"""What a judge would have said where votes are missing or not yet cast.

Each group is of a hidden kind, which gives the chances of its rollouts' votes. How common each kind
is, on one curve and at one accuracy, is learnt from the votes so far. One model serves all the
rules, because a judge's run chooses its next rollouts by all that the votes have shown.

A rollout's class is the number of sound votes that it would have if all were cast.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import comb, softmax

from auditor.stats.arrays import (
    Flags,
    Floats,
    Integers,
    chunks,
    distinct_rows,
    draws_for,
    run_starts,
)
from auditor.stats.curves import Successes
from auditor.stats.population import Columns, Groups, Population
from auditor.stats.rules import ACCEPT, REJECT, UNDECIDED, decide, votes_needed
from auditor.stats.sums import total_by
from auditor.stats.terms import MAJORITY, RULES, UNREAD, Measure
from auditor.stats.votes.kinds import vote_kinds
from auditor.stats.votes.mixture import Mixture

# A run judges more of the problems that are seldom answered right. In a wide band those would
# speak for the others too, whose votes are sounder.
MOST_BANDS = 16
GROUPS_IN_A_BAND = 8
# More rollouts than this tell a group's chances more finely than the kinds do.
TELLING = 50
# A run goes where the model is in doubt, and so makes the most of whatever the model gets wrong.
# To allow for that, a group counts for less than one.
GROUP_WORTH = 0.5
JEFFREYS = 0.5  # the prior's rollouts in each class
FITTING_ROUNDS = 20  # of EM
REFILLS = 3  # rounds of Gibbs sampling
UNLIKELY = 2e-5  # a kind with less of a group's posterior is never drawn for it

# A mix is a draw of the kinds' shares. Mixes are costly, so several draws of the votes share one.
MIXES_IN_ALL = 1536
FEWEST_MIXES = 48
# With this share of the votes in, little of the doubt about the others comes from the mix.
NEARLY_ALL = 0.9
FEWEST_MIXES_NEARLY_DONE = 16
UNSHARED_MIXES = 96
DRAWS_FOR_ANOTHER_MIX = 5


@dataclass(frozen=True)
class Cells(Columns):
    """The correct rollouts of a group that have the same votes from a judge, and the same label."""

    group: Integers
    tally: Integers  # cells x (sound, flawed, missing)
    verdict: Integers
    size: Integers

    @classmethod
    def of(
        cls, population: Population, votes: Integers, verdict: Integers | None = None
    ) -> "Cells":
        """`votes` and `verdict` have a row for each correct rollout."""
        if verdict is None:
            verdict = np.full(len(votes), UNREAD, np.int8)
        first, cell = distinct_rows(np.column_stack([population.group, votes, verdict - UNREAD]))
        tally = votes[first].astype(np.int64)
        return cls(population.group[first], tally, verdict[first], np.bincount(cell))

    @property
    def draws(self) -> int:
        """The draws for a report. A cell's costs about as much as two of a rollout's soundness."""
        return draws_for(2 * len(self.size))

    @property
    def cast(self) -> Integers:
        """The votes that have a verdict: cells x (sound, flawed)."""
        return self.tally[:, :2]


def _sum_last_axis(values: NDArray[Any]) -> NDArray[Any]:
    """On an axis as short as the classes, `sum` is several times slower."""
    return np.asarray(np.einsum("...c->...", values))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / _sum_last_axis(weights)[..., None])


def _accuracy_bands(groups: Groups) -> tuple[Integers, Floats]:
    """Returns each group's band, and each band's log-odds of a right answer, less the mean."""
    odds = groups.accuracy_odds
    bands = min(MOST_BANDS, 1 + len(odds) // GROUPS_IN_A_BAND)
    edges = np.linspace(odds.min(), odds.max(), bands + 1)[1:-1]
    _, band = np.unique(np.digitize(odds, edges), return_inverse=True)
    return band, np.bincount(band, odds - odds.mean()) / np.bincount(band)


class VoteModel:
    """The model for the cells of one curve whose rollouts get `votes` votes each."""

    def __init__(self, groups: Groups, cells: Cells, votes: int) -> None:
        self._cells = cells
        cast = cells.cast
        self._incomplete = np.flatnonzero(cast.sum(axis=1) < votes)
        group_numbers, self._group_of_cell = np.unique(cells.group, return_inverse=True)
        examples, self._tally_of_cell = distinct_rows(cast)

        # Tallies x classes: the hypergeometric chance of the votes cast so far, up to a factor.
        classes = np.arange(votes + 1)
        fits = comb(classes, cast[examples, :1]) * comb(votes - classes, cast[examples, 1:])
        self._fits = fits / fits.max(axis=1, keepdims=True)

        # Groups x tallies: the rollouts that have a verdict.
        self._seen = np.zeros((len(group_numbers), len(examples)), np.int32)
        judged = np.where(cast.any(axis=1), cells.size, 0)
        np.add.at(self._seen, (self._group_of_cell, self._tally_of_cell), judged)
        self._judged = self._seen.sum(axis=1)

        band, accuracy = _accuracy_bands(groups[group_numbers])
        all_seen = self._seen.sum(axis=0, keepdims=True)
        pooled = self._expected_classes(all_seen, np.full((1, votes + 1), JEFFREYS))[0]
        self._kinds, base, features = vote_kinds(pooled + JEFFREYS, accuracy)

        # Groups of one band that have seen the same votes are one row of the mixture.
        first, self._row_of_group = distinct_rows(np.column_stack([band, self._seen]))
        seen = self._seen[first] * TELLING / np.maximum(self._judged[first, None], TELLING)
        log_likelihood = seen @ np.log(self._fits @ self._kinds.T)  # rows x kinds
        likelihood = softmax(log_likelihood, axis=1) + 1e-15
        count = GROUP_WORTH * np.bincount(self._row_of_group)[:, None].astype(np.float32)
        self._mixture = Mixture(base, features, band[first], likelihood.astype(np.float32), count)

    def draw(self, draws: int, mixes: int, rng: Generator) -> Iterator[tuple[Integers, Integers]]:
        """Yields some incomplete cells at a time, and their rollouts: cells x draws x classes."""
        groups, member = np.unique(self._group_of_cell[self._incomplete], return_inverse=True)
        kinds = self._draw_kinds(groups, self._mixture.draw(mixes, rng), draws, rng)
        classes = self._kinds.shape[1]
        for part in chunks(len(groups), 4 * draws * max(4, classes)):
            chances = self._kinds[kinds[part]]  # groups x draws x classes
            is_well_known = self._judged[groups[part]] > TELLING
            if is_well_known.any():
                well_known = groups[part][is_well_known]
                chances[is_well_known] = self._refined(well_known, chances[is_well_known], rng)
            start, stop = np.searchsorted(member, [part.start, part.stop])
            cells = self._incomplete[start:stop]
            prior = chances[member[start:stop] - part.start]
            posterior = _normalised(prior * self._fits[self._tally_of_cell[cells], None])
            yield cells, rng.multinomial(self._cells.size[cells, None], posterior)

    def _expected_classes(self, seen: Integers, prior: Floats) -> Floats:
        """Deals rows x tallies out to rows x classes by EM. `prior` is in rollouts."""
        expected = np.zeros_like(prior)
        for _ in range(FITTING_ROUNDS):
            class_given_tally = _normalised((prior + expected)[:, None] * self._fits)
            expected = np.einsum("rt,rtc->rc", seen, class_given_tally)
        return expected

    def _draw_kinds(self, groups: Integers, mixes: Floats, draws: int, rng: Generator) -> Integers:
        """Returns groups x draws. A kind's chance goes by its share times its likelihood."""
        drawn = np.empty((len(groups), draws), np.int16)
        mean_mix = mixes.mean(axis=2)
        mix_of_draw = np.arange(draws) % mixes.shape[2]
        rows = self._row_of_group[groups]
        order = np.argsort(rows, kind="stable")
        for alike in np.split(order, run_starts(rows[order])[1:]):
            row = rows[alike[0]]
            band = self._mixture.band[row]
            likelihood = self._mixture.likelihood[row]
            kinds = np.flatnonzero(_normalised(mean_mix[band] * likelihood) > UNLIKELY)
            belief = _normalised(mixes[band, kinds].T * likelihood[kinds])  # mixes x kinds

            # The mixes' distribution functions are laid end to end, so one search inverts them all.
            cumulative = np.cumsum(belief, dtype=float)
            edges = np.append(0, cumulative[len(kinds) - 1 :: len(kinds)])
            uniform = rng.random((len(alike), draws))
            threshold = edges[mix_of_draw] + uniform * np.diff(edges)[mix_of_draw]
            drawn[alike] = kinds[np.searchsorted(cumulative, threshold) % len(kinds)]
        return drawn

    def _refined(self, groups: Integers, chances: Floats, rng: Generator) -> Floats:
        """Draws the classes' weights for groups past TELLING: groups x draws x classes.

        For these, a kind's chances are only the centre of a Dirichlet prior.
        """
        judged = self._judged[groups, None, None]
        seen = self._seen[groups]
        prior = chances * TELLING * judged / (judged - TELLING)
        expected = self._expected_classes(seen, prior.mean(axis=1))
        weights = rng.standard_gamma(prior + expected[:, None]) + 1e-12

        is_begun = (np.count_nonzero(self._fits, axis=1) > 1) & seen.any(axis=0)  # by tally
        if not is_begun.any():
            return np.asarray(weights)
        # The classes that begun rollouts are expected to have would claim too much certainty.
        for _ in range(REFILLS):
            classes = (seen[:, ~is_begun] @ self._fits[~is_begun])[:, None]
            for tally in np.flatnonzero(is_begun):
                class_given_tally = _normalised(weights * self._fits[tally])
                classes = classes + rng.multinomial(seen[:, tally, None], class_given_tally)
            weights = rng.standard_gamma(prior + classes) + 1e-12
        return np.asarray(weights)


def usual_votes(tally: Integers, count: Integers | None = None) -> int:
    """Returns the commonest number of votes on a judged rollout."""
    rollouts_by_votes = np.bincount(tally.sum(axis=1), count, minlength=2)
    return int(np.argmax(rollouts_by_votes[1:])) + 1


def curves_with_a_verdict(population: Population, cells: Cells) -> Flags:
    """Marks the curves that have a verdict. On the others, there is nothing to impute from."""
    curves = population.groups.curve[cells.group[cells.cast.any(axis=1)]]
    return np.bincount(curves, minlength=len(population.curve_groups)) > 0


def _decisions(cells: Cells, measure: Measure) -> Integers:
    """Decides each cell. `overridden` is the majority, with people's labels in its place."""
    if measure == "overridden":
        return np.where(cells.verdict < 0, decide(MAJORITY, cells.tally), cells.verdict)
    return decide(measure, cells.tally)


def _decided_successes(cells: Cells, decision: Integers, groups: int, draws: int) -> Successes:
    """Counts the rollouts that are accepted already, with columns for the draws to add to."""
    least = total_by(cells.group, groups, cells.size, decision == ACCEPT)
    most = total_by(cells.group, groups, cells.size, decision != REJECT)
    columns = draws if (decision == UNDECIDED).any() else 1
    drawn = np.repeat(least.astype(np.int32)[:, None], columns, axis=1)
    return Successes.between(drawn, least, most)


def _drawn_classes(
    population: Population, cells: Cells, draws: int, is_rough: bool
) -> Iterator[tuple[Integers, Integers]]:
    """Does `VoteModel.draw` for each curve and number of votes that has incomplete cells."""
    rng = population.rng("votes")
    tally = cells.tally
    votes = np.where(tally.any(axis=1), tally.sum(axis=1), usual_votes(tally, cells.size))
    curve = population.groups.curve[cells.group]
    to_draw = (cells.cast.sum(axis=1) < votes) & curves_with_a_verdict(population, cells)[curve]
    models = sorted(set(zip(curve[to_draw].tolist(), votes[to_draw].tolist(), strict=True)))

    affordable = FEWEST_MIXES
    if not is_rough:
        is_nearly_done = (cells.size @ cells.cast).sum() >= NEARLY_ALL * (cells.size @ votes)
        fewest = FEWEST_MIXES_NEARLY_DONE if is_nearly_done else FEWEST_MIXES
        affordable = max(fewest, MIXES_IN_ALL // max(1, len(models)))
    mixes = min(draws, UNSHARED_MIXES + draws // DRAWS_FOR_ANOTHER_MIX, affordable)
    for curve_number, vote_count in models:
        rows = np.flatnonzero((curve == curve_number) & (votes == vote_count))
        model = VoteModel(population.groups, cells[rows], vote_count)
        for part, classes in model.draw(draws, mixes, rng):
            yield rows[part], classes


def judged_successes(
    population: Population,
    cells: Cells,
    draws: int | None = None,
    measures: Sequence[Measure] = (*RULES, "overridden"),
    *,
    is_rough: bool = False,
) -> dict[Measure, Successes]:
    """Draws the accepted rollouts of each group. There is one draw where nothing is undecided.

    Rough draws are quicker, and good enough to steer by, but their intervals are a little narrow.
    """
    draws = draws or cells.draws
    if not cells.cast.any():
        draws = 1  # with no verdict at all, no draw will be used
    group_count = len(population.groups.size)
    successes: dict[Measure, Successes] = {}
    undecided: dict[Measure, Flags] = {}
    for measure in measures:
        decision = _decisions(cells, measure)
        undecided[measure] = decision == UNDECIDED
        successes[measure] = _decided_successes(cells, decision, group_count, draws)
    if not any(flags.any() for flags in undecided.values()):
        return successes

    for rows, classes in _drawn_classes(population, cells, draws, is_rough):
        votes = np.array(classes.shape[2] - 1)
        for measure in measures:
            is_open = undecided[measure][rows]
            if not is_open.any():
                continue
            rule = measure if measure in RULES else MAJORITY
            accepted = _sum_last_axis(classes[..., votes_needed(rule, votes) :])[is_open]
            groups, group_of_cell = np.unique(cells.group[rows[is_open]], return_inverse=True)
            successes[measure].drawn[groups] += total_by(group_of_cell, len(groups), accepted)
    return successes
