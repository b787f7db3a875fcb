"""Which rollouts to judge next so that the judge's curves narrow fastest, and when to stop.

The order among groups follows the votes so far. Within a group it is the seeded random order,
so the judged rollouts of every group are a random sample of it whenever the run stops.
"""

from collections.abc import Sequence

import numpy as np

from auditor.stats.arrays import Flags, Floats, Integers, chunks, run_starts
from auditor.stats.curves import Successes, curve_figures
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Population
from auditor.stats.terms import RULES, Rule
from auditor.stats.votes.imputation import Cells, curves_with_a_verdict, judged_successes

PRIOR_ROLLOUTS = 2
FOCUS = 6  # how strongly the widest points outweigh the rest
FEWEST_ROUGH_DRAWS, ROUGH_VALUES, SLOW_FROM = 64, 600_000, 2500  # the last is in cells
SHARED = 2  # from here on, a point's variance is mostly that of the model, and not of its groups
FIRST_ROUND, SMALLEST_ROUND = 24, 8  # rollouts of one curve
# A round takes a share of the rollouts that a curve still seems to need, within a least and a most
# share of those judged. Where planning is slow, rounds are few and may overshoot.
FINE_STEPS, COARSE_STEPS = (0.3, 0.02, 0.12), (0.9, 0.1, 1.5)
AIM = 0.92  # of the precision, in such rounds
# Some rollouts are random, or a model that is wrongly sure of some problems would stay so.
# Their share halves by the time that a curve has this many judged.
RANDOM_SHARE, RANDOM_HALVES = 0.4, 80
AT_A_TIME = 2  # rollouts of a group, before any verdict is in


class JudgingPlan:
    def __init__(
        self,
        population: Population,
        votes: Integers,
        precision: float | None,
        rules: Sequence[Rule] = RULES,
        more_to_come: bool = False,
    ) -> None:
        """`votes` is the judge's tally on each correct rollout. `rules` name the curves wanted."""
        self.population, self.precision = population, precision or 0
        cells, curves = Cells.of(population, votes), len(population.curve_groups)
        self.unjudged: Flags = np.asarray(~votes.any(axis=1))
        self._has_verdict = curves_with_a_verdict(population, cells)
        # A few draws can steer. Only those that the report will use may stop the run.
        full = cells.draws
        self._rough = min(max(ROUGH_VALUES // max(1, len(cells.size)), FEWEST_ROUGH_DRAWS), full)
        self._is_slow = len(cells.size) > SLOW_FROM
        self._aim = self.precision * (AIM if self._is_slow else 1)
        for draws in (self._rough, full):
            self._successes = judged_successes(population, cells, draws, rules)
            self._half_widths = {
                (rule, curve): self._half_width(self._successes[rule], curve)
                for rule in rules
                for curve in range(curves)
            }
            self._widest = np.array(
                [max(self._half_widths[r, curve].max() for r in rules) for curve in range(curves)]
            )
            noise = 1.5 / np.sqrt(draws) * (draws < full)
            self._is_wide = self._widest > (1 + noise) * self.precision
            self.is_final = draws == full
            if self.is_final or self._is_wide.any() or (more_to_come and self._is_slow):
                break
        if self._is_slow:  # or the noise of the draws would push one curve after another back
            self._is_wide |= self._is_wide.any() & (self._widest > self._aim)

    def _half_width(self, successes: Successes, curve: int) -> Floats:
        span = self.population.curve_groups[curve]
        groups = self.population.groups[span]
        if not self._has_verdict[curve] and groups.correct.any():
            return np.full(len(PassAtK(groups.size).ks), 0.5)
        figures = curve_figures(groups, successes[span]).values()
        return np.array([(f["high"] - f["low"]) / 2 if f else 0.5 for f in figures])

    @property
    def widest(self) -> float:
        """The largest half-width on any curve."""
        return float(self._widest.max(initial=0))

    @property
    def is_precise(self) -> bool:
        return bool(self.precision) and self.is_final and self.widest <= self.precision

    def _stakes(self) -> Floats:
        """Each group's part in the variance of the widest points."""
        population = self.population
        stakes = np.full(len(population.groups.size), 1e-12)
        for (rule, curve), widths in self._half_widths.items():
            span = population.curve_groups[curve]
            if self._has_verdict[curve] and (wide := widths > self._aim).any():
                sizes = population.groups.size[span]
                drawn = self._successes[rule].drawn[span, : self._rough]
                ks = np.array(PassAtK(sizes).ks)[wide].tolist()
                parts = [
                    PassAtK(sizes[rows], ks).each(drawn[rows]).var(axis=2)
                    for rows in chunks(len(sizes), len(ks) * self._rough)
                ]
                variances = np.hstack(parts)
                own = variances.sum(axis=1, keepdims=True) + 1e-18
                # The model learns what a problem's rollouts have in common only from groups that
                # have several votes, so where it is in doubt, a few random groups get many.
                whole = PassAtK(sizes, ks).mean(drawn).var(axis=1, keepdims=True) * len(sizes) ** 2
                depth = np.clip(1 - SHARED * own / (whole + 1e-18), 0, 1)
                place = 1 + population.rng("groups", curve).permutation(len(sizes))
                shares = variances ** (1 - depth) * place**-depth
                shares /= shares.sum(axis=1, keepdims=True) + 1e-18
                stakes[span] += (widths[wide] / self.widest) ** FOCUS @ shares
        return stakes

    def ranked(self, asked: Flags) -> Integers:
        """Positions among the correct rollouts, the most useful first. `asked` are left out."""
        population, order = self.population, self.population.draw_order
        size = len(population.groups.size)
        waiting = order[(self.unjudged & ~asked)[order]]
        at_random = np.argsort(population.group[waiting], kind="stable")
        waiting = waiting[at_random]
        group = population.group[waiting]
        starts = run_starts(group)
        first = np.repeat(starts, np.diff(starts, append=len(group)))
        rank = np.arange(len(group)) - first
        rank += np.bincount(population.group[self.unjudged & asked], minlength=size)[group]
        left = np.bincount(population.group[self.unjudged], minlength=size)[group]
        seen = population.groups.correct[group] - left + PRIOR_ROLLOUTS

        def variance_after(more: Integers) -> Floats:
            """As a share of what it is now, when sampling without replacement."""
            return np.asarray(seen / (seen + more) * (left - more) / left)

        gain = self._stakes()[group] * (variance_after(rank) - variance_after(rank + 1))
        # A curve with no verdict comes first. Single rollouts could not show how groups differ.
        blind = 1e9 / (1 + rank // AT_A_TIME)
        gain = np.where(self._has_verdict[population.groups.curve[group]], gain, blind)
        by_gain = np.empty(len(gain), np.float32)
        by_gain[np.lexsort([at_random[first], -gain])] = np.arange(len(gain))
        judged = np.count_nonzero(~self.unjudged) / max(1, len(self._widest))
        share = RANDOM_SHARE / (1 + judged / RANDOM_HALVES)
        turn = np.minimum(by_gain * share, at_random * (1 - share))
        return waiting[np.argsort(turn, kind="stable")]

    def next_round(self, asked: Flags, on_their_way: Integers) -> Integers:
        """The rollouts to judge before planning again. None, if those on their way may do."""
        ranked, curve = self.ranked(asked), self.population.curve
        judged, coming = (
            np.bincount(curve[rows], minlength=len(self._widest))
            for rows in (~self.unjudged, on_their_way[self.unjudged[on_their_way]])
        )
        if not self.precision:
            return ranked[: max(2 * FIRST_ROUND, int(judged.sum() + coming.sum()) // 2)]
        # A width falls with the root of the sample, and faster as the sample nears the whole.
        every = np.bincount(curve, minlength=len(judged))
        growth = (self._widest / self._aim) ** 2
        needed = growth * judged * every / np.maximum(every + (growth - 1) * judged, 1) - judged
        step, least, most = COARSE_STEPS if self._is_slow else FINE_STEPS
        fewest = np.maximum(least * judged, SMALLEST_ROUND)
        needed = np.where(self._has_verdict, np.maximum(step * needed, fewest), every)
        quota = np.minimum(needed, np.maximum(most * (judged + coming), FIRST_ROUND))
        quota = np.minimum(quota, needed / min(step, 1) - coming) * self._is_wide
        chosen = np.zeros(len(ranked), bool)
        for number in np.flatnonzero(quota > 0):
            chosen[np.flatnonzero(curve[ranked] == number)[: int(np.ceil(quota[number]))]] = True
        return ranked[chosen]
