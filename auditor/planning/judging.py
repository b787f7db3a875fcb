"""Which rollouts to judge next so that the judge's curves narrow fastest, and when to stop.

The order among groups follows the votes so far. Within a group it is the seeded random order,
so the judged rollouts of every group are a random sample of it whenever the run stops.
"""

import numpy as np

from auditor.stats.arrays import Flags, Floats, Integers, chunks, draws_for, run_starts
from auditor.stats.curves import Successes, curve_figures
from auditor.stats.imputation import Cells, curves_with_a_verdict, judged_successes
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Population
from auditor.stats.terms import RULES

PRIOR_ROLLOUTS = 2
FOCUS = 6  # how strongly the widest points outweigh the rest
NEAR = 0.9  # points within this share of the precision need no more votes
WEIGHED_DRAWS = 300
FEWEST_ROUGH_DRAWS, ROUGH_VALUES, ROUGH_MARGIN = 60, 600_000, 1.15


class JudgingPlan:
    def __init__(self, population: Population, judge: int | None, precision: float | None) -> None:
        self.population, self.precision = population, precision or 0
        votes = population.votes_of(judge)
        cells = Cells.of(population, votes)
        self.unjudged: Flags = np.asarray(~votes.any(axis=1))
        self._has_verdict = curves_with_a_verdict(population, cells)
        # A few draws can steer. Only those that the report will use may stop the run.
        full = draws_for(len(cells.size))
        rough = min(full, max(FEWEST_ROUGH_DRAWS, ROUGH_VALUES // max(1, len(cells.size))))
        for draws in sorted({rough, full}):
            self._successes = judged_successes(population, cells, draws)
            self._half_widths = {
                (rule, curve): self._half_width(self._successes[rule], curve)
                for rule in RULES
                for curve in range(len(population.curve_groups))
            }
            if self.widest > ROUGH_MARGIN * self.precision:
                break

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
        return max((float(widths.max()) for widths in self._half_widths.values()), default=0)

    @property
    def is_precise(self) -> bool:
        return bool(self.precision) and self.widest <= self.precision

    def _stakes(self) -> Floats:
        """Each group's part in the variance of the widest points."""
        population = self.population
        stakes = np.full(len(population.groups.size), 1e-12)
        for (rule, curve), widths in self._half_widths.items():
            span = population.curve_groups[curve]
            if not self._has_verdict[curve]:
                stakes[span] += 1
                continue
            sizes, drawn = (
                population.groups.size[span],
                self._successes[rule].drawn[span, :WEIGHED_DRAWS],
            )
            ks = PassAtK(sizes).ks
            parts = [
                PassAtK(sizes[rows], ks).each(drawn[rows]).var(axis=2)
                for rows in chunks(len(sizes), len(ks) * WEIGHED_DRAWS)
            ]
            variances = np.hstack(parts)
            shares = variances / (variances.sum(axis=1, keepdims=True) + 1e-18)
            weights = (widths / max(self.widest, 1e-9)) ** FOCUS
            stakes[span] += (weights * (widths > NEAR * self.precision)) @ shares
        return stakes

    def next_rollouts(self, count: int, asked: Flags) -> Integers:
        """Positions among the correct rollouts, the most useful first. `asked` are on their way."""
        population, order = self.population, self.population.draw_order
        size = len(population.groups.size)
        waiting = order[(self.unjudged & ~asked)[order]]
        waiting = waiting[np.argsort(population.group[waiting], kind="stable")]
        group = population.group[waiting]
        starts = run_starts(group)
        rank = np.arange(len(group)) - np.repeat(starts, np.diff(starts, append=len(group)))
        rank += np.bincount(population.group[self.unjudged & asked], minlength=size)[group]
        left = np.bincount(population.group[self.unjudged], minlength=size)[group]
        seen = population.groups.correct[group] - left + PRIOR_ROLLOUTS

        def variance_after(more: Integers) -> Floats:
            """As a share of what it is now, when sampling without replacement."""
            return np.asarray(seen / (seen + more) * (left - more) / left)

        gain = self._stakes()[group] * (variance_after(rank) - variance_after(rank + 1))
        return waiting[np.argsort(-gain, kind="stable")[:count]]


def round_size(judged: int, stopping: bool) -> int:
    """How many to judge before planning again.

    Few where each may be the last: a round goes mostly to the widest curve, so rounds that grow by
    half take about twice the votes to reach a precision.
    """
    return max(48, judged // (25 if stopping else 2))
