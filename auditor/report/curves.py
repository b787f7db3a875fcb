"""The report's rows on curves: Pass@K, CoT-Pass@K, P(CA), P(CC|CA) and differences."""

from collections.abc import Iterator

import numpy as np

from auditor.report.analysis import Analysis
from auditor.report.reading import Row
from auditor.stats.curves import Pairing, Successes, curve_figures, sound_share_figure
from auditor.stats.figures import figure
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Groups
from auditor.stats.rules import RULES
from store.errors import AuditError
from store.records import Curve

MEASURES = (*RULES, "overridden", "audited")
COMPARED = ("majority", "audited")


def whole_curves(analysis: Analysis) -> Iterator[tuple[int, Curve, Groups]]:
    """A curve from a filtered export lacks rollouts, and is left out."""
    population, snapshot = analysis.population, analysis.snapshot
    for number, (curve, span) in enumerate(
        zip(snapshot.curves, population.curve_groups, strict=True)
    ):
        if curve not in snapshot.partial:
            yield number, curve, population.groups[span]


def curve_rows(analysis: Analysis, measures: tuple[str, ...] = MEASURES) -> list[Row]:
    rows = []
    verdict = analysis.cells.verdict
    floor, ceiling = analysis.in_groups(verdict == 1), analysis.in_groups(verdict != 0)
    for number, curve, groups in whole_curves(analysis):
        span = analysis.population.curve_groups[number]
        passes = curve_figures(groups, Successes.exactly(groups.correct))
        found = {name: analysis.successes_in(number, name) for name in measures}
        figures = {name: curve_figures(groups, one) if one else {} for name, one in found.items()}
        limits = np.column_stack([floor[span], ceiling[span] + groups.unchecked])
        for k, (low, high) in zip(passes, PassAtK(groups.size).mean(limits), strict=True):
            cot = {name: figures[name].get(k) for name in measures}
            row = {"k": k, "pass_at_k": passes[k], "cot_pass_at_k": cot}
            rows.append(curve._asdict() | row | {"bounds": figure(None, low, high)})
    return rows


def summary_rows(analysis: Analysis) -> list[Row]:
    rows = []
    for number, curve, groups in whole_curves(analysis):
        found = {name: analysis.successes_in(number, name) for name in MEASURES}
        summary = {
            "problems": len(groups.size),
            "problems_with_correct": int(np.count_nonzero(groups.correct)),
            "rollouts": int(groups.size.sum()),
            "correct": int(groups.correct.sum()),
            "smallest_g": int(groups.size.min()),
            "largest_g": int(groups.size.max()),
            "p_ca": curve_figures(groups, Successes.exactly(groups.correct))[1],
            "p_cc_given_ca": {
                name: sound_share_figure(groups, one) if one else None
                for name, one in found.items()
            },
        }
        rows.append(curve._asdict() | summary)
    return rows


def first_curves(analysis: Analysis, run: str | None) -> dict[str | None, int]:
    """On each benchmark, the earliest checkpoint of this run, or else of the first run there."""
    runs = dict.fromkeys(curve.run for curve in analysis.snapshot.curves)
    if run is not None and run not in runs:
        raise AuditError(f"No run is named {run!r}. This file has: {', '.join(runs) or 'none'}.")
    firsts: dict[str | None, int] = {}
    for number, curve, _ in whole_curves(analysis):
        if run in (None, curve.run):
            firsts.setdefault(curve.benchmark, number)
    return firsts


def _pairs(analysis: Analysis, baseline: str | None) -> Iterator[tuple[int, int]]:
    bases = first_curves(analysis, baseline)
    for number, curve, _ in whole_curves(analysis):
        if (base := bases.get(curve.benchmark, number)) != number:
            yield number, base


def difference_rows(analysis: Analysis, baseline: str | None) -> list[Row]:
    rows = []
    population, curves = analysis.population, analysis.snapshot.curves
    for pair in _pairs(analysis, baseline):
        first, second = (population.groups[population.curve_groups[number]] for number in pair)
        pairing = Pairing(first, second, population.rng("problems"))
        if not pairing.problems:
            continue
        passes = pairing.figures(
            Successes.exactly(first.correct), Successes.exactly(second.correct)
        )
        compared = {}
        for name in COMPARED:
            one, other = (analysis.successes_in(number, name) for number in pair)
            if one and other and not (one.unreached.any() or other.unreached.any()):
                compared[name] = pairing.figures(one, other)
        base = curves[pair[1]]
        rows += [
            curves[pair[0]]._asdict()
            | {"baseline_run": base.run, "baseline_checkpoint": base.checkpoint}
            | {"k": k, "shared_problems": pairing.problems, "pass_at_k": passes[k]}
            | {"cot_pass_at_k": {name: compared.get(name, {}).get(k) for name in COMPARED}}
            for k in pairing.ks
        ]
    return rows
