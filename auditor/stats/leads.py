"""Whether one run is ahead of another, by a rule that survives looking often and choosing late.

docs/comparing.md gives the equations. Each of the model's draws is one way in which the whole file
may be labelled, so the draws hold the doubt that labels can remove. The spread over problems holds
the doubt that they cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, log
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from auditor.stats.arrays import Flags, Floats, Integers, chunks
from auditor.stats.curves import Successes
from auditor.stats.figures import TAILS, figure
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Groups
from auditor.stats.terms import Figure

# With these, someone who never stops looking sees a false lead in under 2.5% of audits, each way.
LAST_TAIL = 0.008
COST_OF_FAR_TAILS = 0.2  # the further out a boundary lies, the more often looking crosses it

FEWEST_PROBLEMS = 2
CONTRARY_PROBLEMS = 0.5
NORMAL_END = float(ndtri(TAILS[1]))
SHARES_OF_DOUBT = np.linspace(0.95, 0.05, 19)  # that a forecast tries
TIMES_THE_PROBLEMS = np.geomspace(1, 100, 95)  # likewise


def tail_allowed(information: Floats, choices: int) -> Floats:
    """Returns the one-sided tail probability below which a lead is shown.

    `information` is the share that the labels have given of all that these problems can.
    """
    return LAST_TAIL * information**2 / (choices * (1 + COST_OF_FAR_TAILS * log(choices)))


class Counted(NamedTuple):
    """One curve's problems, and the rollouts that count on each."""

    groups: Groups
    successes: Successes

    @property
    def unknown(self) -> Integers:
        """The rollouts of which the draws say nothing: unsampled ones, and unchecked answers."""
        return self.successes.unsampled + self.groups.unchecked[:, None]


Pair = tuple[Counted, Counted]  # a curve and its rival, on one benchmark


def shared_rows(first: Groups, second: Groups) -> tuple[Integers, Integers]:
    """Returns where each of the two has the problems that both have."""
    _, first_rows, second_rows = np.intersect1d(
        first.problem, second.problem, assume_unique=True, return_indices=True
    )
    return first_rows, second_rows


class _Paired(NamedTuple):
    """The difference on one benchmark."""

    draws: Floats  # K x draws
    variance: Floats  # for each K, the squared standard error over problems
    problems: int


def _paired(pair: Pair, own_counts: Integers, rival_counts: Integers, ks: list[int]) -> _Paired:
    own, rival = pair
    own_rows, rival_rows = shared_rows(own.groups, rival.groups)
    problems = len(own_rows)
    draws = max(own_counts.shape[1], rival_counts.shape[1])
    total = np.zeros((len(ks), draws))
    squares = np.zeros((len(ks), draws))
    for part in chunks(problems, len(ks) * draws):
        of_own = PassAtK(own.groups.size[own_rows[part]], ks).each(own_counts[own_rows[part]])
        metric = PassAtK(rival.groups.size[rival_rows[part]], ks)
        difference = of_own - metric.each(rival_counts[rival_rows[part]])
        total += difference.sum(axis=1)
        squares += np.einsum("kpd,kpd->kd", difference, difference)
    means = total / problems
    scatter = (squares - problems * means**2).mean(axis=1)
    # A few problems may all agree by chance, and lack the kind on which the rival always wins.
    least_scatter = CONTRARY_PROBLEMS * (1 + np.abs(means.mean(axis=1))) ** 2
    variance = np.maximum(scatter, least_scatter) / (problems * (problems - 1))
    return _Paired(means, variance, problems)


@dataclass(frozen=True)
class Evidence:
    """The mean difference over some benchmarks, at each K."""

    draws: Floats  # K x draws
    variances: Floats  # benchmarks x K: what each one's problems add to the variance of the mean
    problems: Integers  # for each benchmark
    choices: int  # the comparisons from which this one may have been picked

    @classmethod
    def of(cls, benchmarks: Sequence[_Paired], choices: int) -> "Evidence":
        draws = np.mean(np.broadcast_arrays(*(paired.draws for paired in benchmarks)), axis=0)
        variances = np.array([paired.variance for paired in benchmarks]) / len(benchmarks) ** 2
        problems = np.array([paired.problems for paired in benchmarks])
        return cls(draws, variances, problems, choices)

    @cached_property
    def estimate(self) -> Floats:
        return np.asarray(self.draws.mean(axis=1))

    @cached_property
    def spread(self) -> Floats:
        return np.asarray(self.draws.std(axis=1))

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.draws, axis=1)

    def _margin(self, spread: Floats, spread_on_side: Floats) -> Floats:
        of_problems = self.variances.sum(axis=0)
        tail = tail_allowed(of_problems / (of_problems + spread**2), self.choices)
        student = stdtrit(self.problems[:, None] - 1, tail)
        squared = (student**2 * self.variances).sum(axis=0) + (ndtri(tail) * spread_on_side) ** 2
        return np.asarray(np.sqrt(squared))

    def margin(self, side: int, doubt_left: float = 1) -> Floats:
        """Returns how far the interval reaches below the estimate (side -1) or above it (side 1).

        `doubt_left` is the share of the labels' doubt that would be left after more of them.
        """
        outermost_first = self._ordered[:, ::-side]
        in_tail = int(TAILS[0] * self.draws.shape[1])
        reach = side * (outermost_first[:, in_tail] - self.estimate)
        on_side = np.maximum(reach / NORMAL_END, self.spread)  # draws can be skewed
        return self._margin(doubt_left * self.spread, doubt_left * on_side)

    def end(self, side: int) -> Floats:
        return np.clip(self.estimate + side * self.margin(side), -1, 1)

    def would_clear_zero(self, side: int, doubt_left: float) -> Flags:
        """Says for each K and draw whether more labels would put this end on the far side of 0.

        The estimate moves towards the draw by as much doubt as the labels take away.
        """
        now = self.estimate[:, None]
        later = now + np.sqrt(1 - doubt_left**2) * (self.draws - now)
        return np.asarray(-side * later > self.margin(side, doubt_left)[:, None])

    def would_clear_zero_with(self, side: int, times: float) -> Flags:
        """Says the same for each K, of so many times the problems, all read, if nothing moves."""
        problems = np.ceil(times * self.problems).astype(int)
        larger = replace(self, variances=self.variances / times, problems=problems)
        none = np.zeros_like(self.spread)
        return np.asarray(-side * self.estimate > larger._margin(none, none))


class Lead:
    """Some curves minus their rivals. Each pair must share `FEWEST_PROBLEMS` or more."""

    def __init__(self, pairs: Sequence[Pair], ks: list[int], choices: int) -> None:
        self.ks = ks
        self._pairs = pairs
        self._choices = choices
        curves = [curve for pair in pairs for curve in pair]
        self.is_range = any(curve.successes.unsampled.any() for curve in curves)
        self._plain = self._evidence(favoured=None)
        self._by_side = {-1: self._plain, 1: self._plain}
        if any(curve.unknown.any() for curve in curves):  # each end then takes its own worst case
            self._by_side = {-1: self._evidence(favoured=1), 1: self._evidence(favoured=0)}

    def _evidence(self, favoured: int | None) -> Evidence:
        """Unknown rollouts count for the curve at this place in each pair, and for no other."""
        benchmarks = []
        for pair in self._pairs:
            counts = [curve.successes.drawn for curve in pair]
            if favoured is not None:
                counts[favoured] = counts[favoured] + pair[favoured].unknown
            benchmarks.append(_paired(pair, counts[0], counts[1], self.ks))
        return Evidence.of(benchmarks, self._choices)

    def figures(self) -> dict[int, Figure]:
        """Returns the difference by K. A lead is shown exactly where its interval excludes 0."""
        lows = self._by_side[-1].end(-1)
        highs = self._by_side[1].end(1)
        rows = zip(self.ks, self._plain.estimate, lows, highs, strict=True)
        return {
            k: figure(None if self.is_range else estimate, low, high)
            for k, estimate, low, high in rows
        }

    # Forecasts, which are for the first K

    @property
    def label_width(self) -> float:
        """The width of a plain 95% interval for these very problems."""
        return 2 * NORMAL_END * float(self._plain.spread[0])

    def chance_to_settle(self, doubt_left: float = 0) -> float:
        """Returns the chance that the interval excludes 0 once only this share of doubt is left."""
        above = self._by_side[-1].would_clear_zero(-1, doubt_left)[0]
        below = self._by_side[1].would_clear_zero(1, doubt_left)[0]
        return float((above | below).mean())

    def width_to_settle(self) -> float:
        """Returns the `label_width` by which half the audits that labels can settle are settled."""
        half = self.chance_to_settle() / 2
        enough = (share for share in SHARES_OF_DOUBT if self.chance_to_settle(share) >= half)
        return self.label_width * float(next(enough, 0))

    def problems_to_settle(self) -> int | None:
        """Returns how many problems in all would settle a difference that stays as it is.

        It is None if there are enough already, or if even a hundred times as many would not do.
        """
        for times in TIMES_THE_PROBLEMS:
            sides = self._by_side.items()
            if any(evidence.would_clear_zero_with(side, times)[0] for side, evidence in sides):
                problems = int(self._plain.problems.sum())
                needed = ceil(float(f"{times * problems:.2g}"))
                return needed if needed > problems and times > 1 else None
        return None
