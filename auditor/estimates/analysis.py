"""The estimates behind a report, each computed once and only if asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditor.estimates.snapshot import Snapshot
from auditor.stats.arrays import Flags, Integers
from auditor.stats.curves import Successes
from auditor.stats.design import Design
from auditor.stats.imputation import curves_with_a_verdict, judged_successes
from auditor.stats.population import Cells, Population, Readings
from auditor.stats.sums import total_by
from auditor.stats.truth import PatternTruth, Truth
from cot_audit_store.labels import Logs
from cot_audit_store.records import Judge


@dataclass
class Analysis:
    snapshot: Snapshot
    logs: Logs
    judge: Judge | None
    trust_labels: bool

    @property
    def population(self) -> Population:
        return self.snapshot.population

    @cached_property
    def _following(self) -> Flags:
        return self.snapshot.follows_labels(self.readings, self.logs)

    @cached_property
    def follows_labels(self) -> bool:
        column = self.snapshot.column_of(self.judge)
        return column is not None and bool(self._following[column])

    @cached_property
    def column(self) -> int | None:
        """None where the judge has no votes that figures can rest on."""
        return None if self.follows_labels else self.snapshot.column_of(self.judge)

    @cached_property
    def readings(self) -> Readings:
        return self.snapshot.readings(self.logs, trust_labels=self.trust_labels)

    @cached_property
    def _placed(self) -> tuple[Cells, Integers]:
        return self.population.cells(self.readings)

    @property
    def cells(self) -> Cells:
        return self._placed[0]

    @property
    def cell_of_reading(self) -> Integers:
        return self._placed[1]

    @cached_property
    def votes(self) -> Integers:
        """The judge's tally in each cell."""
        if self.column is None:
            return np.zeros((len(self.cells.count), 3), np.int64)
        return np.asarray(self.population.patterns[self.cells.pattern, self.column])

    @property
    def design(self) -> Design:
        return self.snapshot.design(self._following)

    @cached_property
    def truth(self) -> Truth | None:
        if not len(self.readings.rollout):
            return None
        return Truth(self.population, self.design, self.cells)

    @cached_property
    def can_rate(self) -> bool:
        """There are both verdicts of the judge and labels to hold them against."""
        return bool(self.votes[:, :2].any()) and self.truth is not None

    @cached_property
    def pooled_truth(self) -> PatternTruth:
        assert self.truth is not None
        return self.truth.by_pattern()

    def in_groups(self, chosen: Flags) -> Integers:
        """How many rollouts of the chosen cells each group has."""
        size = len(self.population.groups.size)
        return total_by(self.cells.group, size, self.cells.count, chosen)

    @cached_property
    def successes(self) -> dict[str, Successes]:
        """By rule, and for `overridden` and, given labels, `audited`."""
        found = judged_successes(self.population, self.cells, self.votes)
        return found | ({"audited": Successes.sound(self.truth)} if self.truth else {})

    @cached_property
    def _has_verdict(self) -> Flags:
        return curves_with_a_verdict(self.population, self.cells, self.votes)

    def successes_in(self, curve: int, name: str) -> Successes | None:
        """None where there is nothing to estimate them from."""
        span, found = self.population.curve_groups[curve], self.successes.get(name)
        if found is None:
            return None
        found = found[span]
        unfounded = name != "audited" and not self._has_verdict[curve]
        return None if unfounded and (found.least != found.most).any() else found

    def run_cells(self, run: int) -> Flags:
        population = self.population
        result: Flags = population.curve_run[population.groups.curve[self.cells.group]] == run
        return result
