"""Which rollouts to judge next so that the judge's curves narrow fastest, and when to stop.

The order among groups follows the votes so far. Within a group it is the seeded random order,
so the judged rollouts of every group are a random sample of it whenever the run stops.

The curves that a claim compares come first, for as long as they are too wide.

A point is one curve's CoT-Pass@K under one rule at one K.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Flags, Floats, Integers, chunks, run_starts
from auditor.stats.curves import Successes, curve_figures
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Population
from auditor.stats.terms import RULES, Rule
from auditor.stats.votes.imputation import Cells, curves_with_a_verdict, judged_successes


class _Pace(NamedTuple):
    """How large a curve's round is, and what it aims at."""

    step: float  # the share that it takes of the rollouts that the curve still seems to need
    least: float  # as a share of those judged
    most: float
    aim: float  # as a share of the precision


FINE = _Pace(step=0.3, least=0.02, most=0.12, aim=1)
# Where planning is slow, rounds are few and may overshoot.
COARSE = _Pace(step=0.9, least=0.1, most=1.5, aim=0.92)
SLOW_FROM = 2500  # cells
FIRST_ROUND = 24  # rollouts of one curve
SMALLEST_ROUND = 8

ROUGH_VALUES = 600_000  # cells x draws that are enough to steer by
FEWEST_ROUGH_DRAWS = 64
ROUGH_NOISE = 1.5  # a width from n draws may be off by this share of itself, over sqrt(n)
UNKNOWN_HALF_WIDTH = 0.5

PRIOR_ROLLOUTS = 2  # what the model knows of a group before any of it is judged
FOCUS = 6  # how strongly the widest points outweigh the rest
SHARED = 2  # from here on, a point's variance is mostly that of the model, and not of its groups
# Some rollouts are random, or a model that is wrongly sure of some problems would stay so.
RANDOM_SHARE = 0.4
RANDOM_HALVES = 80  # that share halves by the time that a curve has this many judged
AT_A_TIME = 2  # rollouts of a group, before any verdict is in
BEFORE_ALL = 1e9  # a gain that no real one reaches


class Aims(NamedTuple):
    """Which curves a run is for. Each field has a flag for each curve."""

    wanted: Flags  # the others are left alone, however wide they are
    claimed: Flags


class JudgingPlan:
    """The widths of a judge's curves after the votes so far, and the rollouts that narrow them."""

    def __init__(
        self,
        population: Population,
        votes: Integers,
        precision: float | None,
        rules: Sequence[Rule] = RULES,
        more_to_come: bool = False,
        aims: Aims | None = None,
    ) -> None:
        """`votes` is the judge's tally on each correct rollout. `rules` name the curves wanted."""
        self.population = population
        self.precision = precision or 0
        self.unjudged: Flags = np.asarray(~votes.any(axis=1))
        cells = Cells.of(population, votes)
        self._curve_count = len(population.curve_groups)
        every_curve = np.ones(self._curve_count, bool)
        self._aims = aims or Aims(wanted=every_curve, claimed=~every_curve)
        self._has_verdict = curves_with_a_verdict(population, cells)
        is_slow = len(cells.size) > SLOW_FROM
        self._pace = COARSE if is_slow else FINE
        self._aim = self.precision * self._pace.aim

        # A few draws can steer. Only those that the report will use may stop the run.
        affordable = max(ROUGH_VALUES // max(1, len(cells.size)), FEWEST_ROUGH_DRAWS)
        self._rough_draws = min(affordable, cells.draws)
        self._measure(cells, rules, self._rough_draws)
        may_stop = not self._is_wide.any() and not (more_to_come and is_slow)
        if may_stop and not self.is_final:
            self._measure(cells, rules, cells.draws)
        if is_slow and self._is_wide.any():
            # Otherwise the noise of the draws would push one curve after another back.
            self._is_wide |= self._widest > self._aim

    def _measure(self, cells: Cells, rules: Sequence[Rule], draws: int) -> None:
        """Finds the half-width of every point, and which curves are too wide."""
        self.is_final = draws == cells.draws
        self._successes = judged_successes(
            self.population, cells, draws, rules, is_rough=not self.is_final
        )
        self._half_widths: dict[tuple[Rule, int], Floats] = {}
        self._widest = np.zeros(self._curve_count)
        for rule in rules:
            for curve in np.flatnonzero(self._aims.wanted).tolist():
                half_widths = self._half_widths_by_k(self._successes[rule], curve)
                self._half_widths[rule, curve] = half_widths
                self._widest[curve] = max(self._widest[curve], half_widths.max())
        noise = 0 if self.is_final else ROUGH_NOISE / np.sqrt(draws)
        self._is_wide: Flags = self._widest > (1 + noise) * self.precision

    def _half_widths_by_k(self, successes: Successes, curve: int) -> Floats:
        span = self.population.curve_groups[curve]
        groups = self.population.groups[span]
        half_widths = np.full(len(PassAtK(groups.size).ks), UNKNOWN_HALF_WIDTH)
        if not self._has_verdict[curve] and groups.correct.any():
            return half_widths
        for row, figure in enumerate(curve_figures(groups, successes[span]).values()):
            if figure:
                half_widths[row] = (figure["high"] - figure["low"]) / 2
        return half_widths

    @property
    def widest(self) -> float:
        """The largest half-width on any curve that is wanted."""
        return float(self._widest.max(initial=0))

    @property
    def is_precise(self) -> bool:
        """Whether the run may stop."""
        return bool(self.precision) and self.is_final and self.widest <= self.precision

    def _variance_shares(self, rule: Rule, curve: int, is_wide: Flags) -> Floats:
        """Shares out the variance of a curve's wide points among its groups: points x groups."""
        span = self.population.curve_groups[curve]
        sizes = self.population.groups.size[span]
        drawn = self._successes[rule].drawn[span, : self._rough_draws]
        ks = np.array(PassAtK(sizes).ks)[is_wide].tolist()
        parts = [
            PassAtK(sizes[rows], ks).each(drawn[rows]).var(axis=2)
            for rows in chunks(len(sizes), len(ks) * self._rough_draws)
        ]
        variances = np.hstack(parts)

        # The variance of the groups' sum exceeds the sum of their variances by the model's doubt.
        if_independent = variances.sum(axis=1, keepdims=True) + 1e-18
        of_sum = PassAtK(sizes, ks).mean(drawn).var(axis=1, keepdims=True) * len(sizes) ** 2
        model_doubt = np.clip(1 - SHARED * if_independent / (of_sum + 1e-18), 0, 1)
        # The model learns what a problem's rollouts have in common only from groups that have
        # several votes, so where it is in doubt, a few random groups get many.
        random_rank = 1 + self.population.rng("groups", curve).permutation(len(sizes))
        shares: Floats = variances ** (1 - model_doubt) * random_rank**-model_doubt
        shares /= shares.sum(axis=1, keepdims=True) + 1e-18
        return shares

    def _stakes(self, curves: Flags) -> Floats:
        """Returns each group's part in the variance of these curves' widest points."""
        widest = self._widest[curves].max(initial=0)
        stakes = np.full(len(self.population.groups.size), 1e-12)
        for (rule, curve), half_widths in self._half_widths.items():
            is_wide = half_widths > self._aim
            if curves[curve] and self._has_verdict[curve] and is_wide.any():
                weights = (half_widths[is_wide] / widest) ** FOCUS
                span = self.population.curve_groups[curve]
                stakes[span] += weights @ self._variance_shares(rule, curve, is_wide)
        return stakes

    def _count_by_group(self, rollouts: Flags) -> Integers:
        population = self.population
        return np.bincount(population.group[rollouts], minlength=len(population.groups.size))

    def _gains(self, curves: Flags, group: Integers, ahead: Integers) -> Floats:
        """Returns the variance that each rollout removes, after those ahead in its group."""
        groups = self.population.groups
        unjudged = self._count_by_group(self.unjudged)[group]
        seen = groups.correct[group] - unjudged + PRIOR_ROLLOUTS

        def variance_after(more: Integers) -> Floats:
            """Returns it as a share of what it is now, when sampling without replacement."""
            return np.asarray(seen / (seen + more) * (unjudged - more) / unjudged)

        gain = self._stakes(curves)[group] * (variance_after(ahead) - variance_after(ahead + 1))
        # A curve with no verdict comes first. Single rollouts could not show how groups differ.
        blind_gain = BEFORE_ALL / (1 + ahead // AT_A_TIME)
        return np.where(self._has_verdict[groups.curve[group]], gain, blind_gain)

    def _urgent(self, asked: Flags) -> Flags:
        """Marks the claimed curves that are too wide, and have rollouts left to ask about."""
        left = self.population.curve[self.unjudged & ~asked]
        has_more = np.bincount(left, minlength=self._curve_count) > 0
        return np.asarray(self._aims.claimed & self._is_wide & has_more)

    def ranked(self, asked: Flags) -> Integers:
        """Returns positions among the correct rollouts, the most useful first, less those asked."""
        urgent = self._urgent(asked)
        others = self._aims.wanted & ~urgent
        return np.concatenate([self._ranked_on(urgent, asked), self._ranked_on(others, asked)])

    def _ranked_on(self, curves: Flags, asked: Flags) -> Integers:
        """Ranks the rollouts of these curves, as if the file had no others."""
        if not curves.any():
            return np.zeros(0, np.int64)
        population = self.population
        order = population.draw_order
        inside = curves[population.curve]
        shuffled = order[(inside & self.unjudged & ~asked)[order]]
        # The waiting rollouts are sorted by group, and keep their random order within it.
        random_rank = np.argsort(population.group[shuffled], kind="stable")
        waiting = shuffled[random_rank]
        group = population.group[waiting]
        starts = run_starts(group)
        group_start = np.repeat(starts, np.diff(starts, append=len(group)))
        ahead = np.arange(len(group)) - group_start
        ahead += self._count_by_group(self.unjudged & asked)[group]

        # Groups with equal gains go in the random order of their first rollouts.
        best_first = np.lexsort([random_rank[group_start], -self._gains(curves, group, ahead)])
        gain_rank = np.empty(len(waiting), np.float32)
        gain_rank[best_first] = np.arange(len(waiting))

        # The two orders are interleaved, so that `share` of the turns go to the random one.
        judged_per_curve = np.count_nonzero(inside & ~self.unjudged) / np.count_nonzero(curves)
        share = RANDOM_SHARE / (1 + judged_per_curve / RANDOM_HALVES)
        turn = np.minimum(gain_rank * share, random_rank * (1 - share))
        return waiting[np.argsort(turn, kind="stable")]

    def _quotas(self, judged: Integers, coming: Integers) -> Floats:
        """Returns how many rollouts each curve should add, from those judged and on their way."""
        pace = self._pace
        total = np.bincount(self.population.curve, minlength=self._curve_count)
        # With n of N rollouts judged, a variance goes as 1/n - 1/N. Solve for the n that divides
        # it by `excess`.
        excess = (self._widest / self._aim) ** 2
        enough = excess * judged * total / np.maximum(total + (excess - 1) * judged, 1)

        fewest = np.maximum(pace.least * judged, SMALLEST_ROUND)
        most = np.maximum(pace.most * (judged + coming), FIRST_ROUND)
        step = np.maximum(pace.step * (enough - judged), fewest)
        step = np.where(self._has_verdict, step, total)
        not_yet_asked = step / pace.step - coming
        quota = np.minimum(np.minimum(step, most), not_yet_asked)
        return np.where(self._is_wide, quota, 0)

    def next_round(self, asked: Flags, on_their_way: Integers) -> Integers:
        """Returns what to judge before planning again: nothing, if those on their way may do."""
        curve = self.population.curve
        still_coming = on_their_way[self.unjudged[on_their_way]]
        judged = np.bincount(curve[~self.unjudged], minlength=self._curve_count)
        coming = np.bincount(curve[still_coming], minlength=self._curve_count)
        urgent = self._urgent(asked)
        in_turn = urgent if urgent.any() else self._aims.wanted
        ranked = self._ranked_on(in_turn, asked)
        if not self.precision:
            so_far = int((judged + coming)[in_turn].sum())
            return ranked[: max(2 * FIRST_ROUND, so_far // 2)]

        quotas = self._quotas(judged, coming)
        is_chosen = np.zeros(len(ranked), bool)
        for number in np.flatnonzero(quotas > 0):
            on_curve = np.flatnonzero(curve[ranked] == number)
            is_chosen[on_curve[: int(np.ceil(quotas[number]))]] = True
        return ranked[is_chosen]
