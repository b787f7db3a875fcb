"""Sets the file's curves against each other, and counts the comparisons that a user chose among.

The counts are of the whole file, so that showing fewer curves cannot make a lead.
"""

from collections.abc import Sequence
from functools import cached_property
from math import comb

from auditor.estimates.analysis import Analysis
from auditor.report.section import Source
from auditor.report.selection import ShownCurve, shown_curves
from auditor.stats.curves import Successes
from auditor.stats.leads import FEWEST_PROBLEMS, Counted, Lead, shared_rows
from auditor.stats.terms import Figure, Measure
from cot_audit_store.records import Claim

Numbers = tuple[int, int]  # of a curve and of its rival
ByK = dict[int, Figure]


class Contest:
    """A `measure` of None stands for Pass@K."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.curves = {shown.number: shown for shown in shown_curves(analysis)}
        self._known: dict[tuple[object, ...], ByK] = {}

    @cached_property
    def by_benchmark(self) -> dict[str | None, list[ShownCurve]]:
        grouped: dict[str | None, list[ShownCurve]] = {}
        for shown in self.curves.values():
            grouped.setdefault(shown.curve.benchmark, []).append(shown)
        return grouped

    # Choices

    @cached_property
    def _sizes(self) -> list[tuple[int, int]]:
        """For each benchmark, how many curves and how many values of K it has."""
        fields = self.by_benchmark.values()
        return [(len(field), max(len(shown.ks) for shown in field)) for field in fields]

    def choices_of_pair(self, pair: Numbers) -> int:
        """Each curve is set against its benchmark's first unasked. Any other pair was picked."""
        first = self.by_benchmark[self.curves[pair[0]].curve.benchmark][0]
        if first.number in pair:
            return sum((curves - 1) * ks for curves, ks in self._sizes)
        return sum(comb(curves, 2) * ks for curves, ks in self._sizes)

    def _is_at_an_end(self, number: int) -> bool:
        """Whether this is its run's first or last checkpoint on its benchmark."""
        curve = self.curves[number].curve
        field = self.by_benchmark[curve.benchmark]
        of_run = [shown.number for shown in field if shown.curve.run == curve.run]
        return number in (of_run[0], of_run[-1])

    def choices_of_claim(self, claim: Claim) -> int:
        """Returns how many claims like this one the user could have made, times its tries."""
        curves = [shown.curve for shown in self.curves.values()]
        named = [number for pair in self.analysis.snapshot.compared_by(claim) for number in pair]
        if all(map(self._is_at_an_end, named)):
            rivals = len({curve.run for curve in curves})
        else:
            rivals = len({(curve.run, curve.checkpoint) for curve in curves})
        choices = max(comb(rivals, 2), 1)
        if claim.benchmark is not None:
            choices *= len(self.by_benchmark)
        all_tries = sum(each.tries(curves) for each in self.analysis.snapshot.claims)
        return max(choices * claim.tries(curves), all_tries)

    # Leads

    def shared_problems(self, pair: Numbers) -> int:
        own_rows, _ = shared_rows(self.curves[pair[0]].groups, self.curves[pair[1]].groups)
        return len(own_rows)

    def _counted(self, number: int, measure: Measure | None) -> Counted | None:
        groups = self.curves[number].groups
        if measure is None or not groups.correct.any():
            return Counted(groups, Successes.exactly(groups.correct))
        if measure == "audited" and self.analysis.is_unread[number]:
            return None
        successes = self.analysis.successes_in(number, measure)
        return Counted(groups, successes) if successes else None

    def lead(
        self, pairs: Sequence[Numbers], measure: Measure | None, ks: list[int], choices: int
    ) -> Lead | None:
        """It is None if a curve is unread or lacks that measure, or a pair has too few problems."""
        counted = []
        for pair in pairs:
            own = self._counted(pair[0], measure)
            rival = self._counted(pair[1], measure)
            if not own or not rival or self.shared_problems(pair) < FEWEST_PROBLEMS:
                return None
            counted.append((own, rival))
        return Lead(counted, ks, choices)

    def between(self, pair: Numbers, measure: Measure | None, ks: Sequence[int] = ()) -> ByK:
        """Returns one curve minus another, by default at each usual K that both have."""
        ks = ks or [k for k in self.curves[pair[0]].ks if k in self.curves[pair[1]].ks]
        key = (pair, measure, *ks)
        if key not in self._known:
            lead = self.lead([pair], measure, list(ks), self.choices_of_pair(pair))
            self._known[key] = lead.figures() if lead else {}
        return self._known[key]


def contest_of(source: Source) -> Contest:
    """Ask for it through `Source.once`, so that sections share its work."""
    return Contest(source.analysis)
