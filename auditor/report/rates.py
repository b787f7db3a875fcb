"""The report's rows on how often the judge errs."""

from operator import attrgetter
from typing import Any

from auditor.report.analysis import Analysis
from auditor.stats.arrays import Flags, Floats
from auditor.stats.figures import Figure, summarise
from auditor.stats.rates import Confusion
from auditor.stats.rules import RATE_RULES
from auditor.stats.truth import PatternTruth

RATES = ("fpr", "fnr")
SCORES = (*RATES, "precision", "balanced_accuracy", "kappa")


def audited_figure(draws: Floats, *, exact: bool) -> Figure | None:
    """Of a share. It is exact where every label behind it is taken as true."""
    return summarise(draws, 0, 0 if exact else 1)


def truth_figures(
    truth: PatternTruth | None, rule: str, judge: int, names: tuple[str, ...]
) -> dict[str, Figure | None]:
    """These attributes of the rule's Confusion."""
    return {name: truth.figure(rule, judge, attrgetter(name)) if truth else None for name in names}


def _counted(analysis: Analysis, rule: str, chosen: Flags) -> dict[str, int]:
    """The confusion matrix of the labelled cases alone, however they were chosen."""
    cells = analysis.cells
    rows = chosen & (cells.verdict >= 0)
    sound = (cells.count * cells.verdict)[rows, None]
    counts = Confusion.of(rule, analysis.votes[rows], cells.count[rows], sound)
    return {name: int(count[0]) for name, count in counts._asdict().items()}


def slice_rates(analysis: Analysis, chosen: Flags, rules: tuple[str, ...]) -> list[dict[str, Any]]:
    """One row for each rule, over the chosen cells."""
    truth = analysis.truth.by_pattern(chosen) if analysis.truth else None
    judge = analysis.column or 0
    return [
        {"rule": rule}
        | truth_figures(truth, rule, judge, SCORES)
        | {"confusion": truth_figures(truth, rule, judge, Confusion._fields)}
        | {"labelled": _counted(analysis, rule, chosen)}
        for rule in rules
    ]


def rate_rows(analysis: Analysis) -> list[dict[str, Any]]:
    if analysis.column is None:
        return []
    runs = dict.fromkeys(curve.run for curve in analysis.snapshot.curves)
    slices: dict[str | None, Flags] = {None: analysis.cells.count > 0}
    slices |= {run: analysis.run_cells(number) for number, run in enumerate(runs)}
    return [
        {"run": run} | row
        for run, chosen in slices.items()
        for row in slice_rates(analysis, chosen, RATE_RULES)
    ]
