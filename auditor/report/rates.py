"""The report's rows on how often the judge errs."""

from collections.abc import Iterator
from operator import attrgetter
from typing import get_args

from auditor.estimates.analysis import Analysis
from auditor.report.types import Outcome, RateRow, Rates
from auditor.stats.arrays import Flags, Floats
from auditor.stats.figures import summarise
from auditor.stats.rates import Confusion
from auditor.stats.terms import RATE_RULES, Figure, RateRule
from auditor.stats.truth import PatternTruth

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


def audited_figure(draws: Floats, *, exact: bool) -> Figure | None:
    """Of a share. It is exact where every label behind it is taken as true."""
    return summarise(draws, 0, 0 if exact else 1)


def _figure(
    analysis: Analysis, truth: PatternTruth | None, rule: RateRule, name: str
) -> Figure | None:
    """An attribute of the rule's Confusion."""
    return truth.figure(rule, analysis.column or 0, attrgetter(name)) if truth else None


def error_rates(analysis: Analysis, truth: PatternTruth | None, rule: RateRule) -> Rates:
    return {
        "fpr": _figure(analysis, truth, rule, "fpr"),
        "fnr": _figure(analysis, truth, rule, "fnr"),
    }


def _counted(analysis: Analysis, rule: RateRule, chosen: Flags) -> dict[Outcome, int]:
    """The confusion matrix of the labelled cases alone, however they were chosen."""
    cells = analysis.cells
    rows = chosen & (cells.verdict >= 0)
    sound = (cells.count * cells.verdict)[rows, None]
    counts = Confusion.of(rule, analysis.votes[rows], cells.count[rows], sound)
    return {name: int(getattr(counts, name)[0]) for name in OUTCOMES}


def rate_rows(analysis: Analysis, *, by_run: bool = True) -> Iterator[RateRow]:
    if analysis.column is None:
        return
    runs = dict.fromkeys(curve.run for curve in analysis.snapshot.curves if by_run)
    slices: dict[str | None, Flags] = {None: analysis.cells.count > 0}
    slices |= {run: analysis.run_cells(number) for number, run in enumerate(runs)}
    for run, chosen in slices.items():
        truth = analysis.truth.by_pattern(chosen) if analysis.truth else None
        for rule in RATE_RULES:
            yield {
                "run": run,
                "rule": rule,
                **error_rates(analysis, truth, rule),
                "precision": _figure(analysis, truth, rule, "precision"),
                "balanced_accuracy": _figure(analysis, truth, rule, "balanced_accuracy"),
                "kappa": _figure(analysis, truth, rule, "kappa"),
                "confusion": {name: _figure(analysis, truth, rule, name) for name in OUTCOMES},
                "labelled": _counted(analysis, rule, chosen),
            }
