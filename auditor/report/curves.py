"""The report's rows on curves: Pass@K, CoT-Pass@K, differences, and easy and hard problems."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.lookup import COMPARED, keys_of
from auditor.report.types import Difference, Difficulty, Paired, Point, Spread, Summary
from auditor.report.wording import words_for
from auditor.stats.arrays import Flags, Integers
from auditor.stats.curves import Pairing, Successes, curve_figures, sound_share_figure
from auditor.stats.figures import figure, known
from auditor.stats.metrics import PassAtK
from auditor.stats.population import Groups
from auditor.stats.terms import MEASURES, Measure
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Curve

BINS = 21  # centred on 0, 0.05 ... 1
DRAWS_IN_HISTOGRAM = 50


class WholeCurve(NamedTuple):
    number: int
    curve: Curve
    groups: Groups


def whole_curves(analysis: Analysis) -> Iterator[WholeCurve]:
    """A curve from a filtered export lacks rollouts, and is left out."""
    population, snapshot = analysis.population, analysis.snapshot
    for number, curve in enumerate(snapshot.curves):
        if curve not in snapshot.partial:
            yield WholeCurve(number, curve, population.groups[population.curve_groups[number]])


def points(analysis: Analysis, measures: tuple[Measure, ...] = MEASURES) -> Iterator[Point]:
    verdict = analysis.labels.verdict
    floor, ceiling = analysis.in_groups(verdict == 1), analysis.in_groups(verdict != 0)
    for number, curve, groups in whole_curves(analysis):
        span = analysis.population.curve_groups[number]
        passes = curve_figures(groups, Successes.exactly(groups.correct))
        found = {name: analysis.successes_in(number, name) for name in measures}
        figures = {name: curve_figures(groups, one) if one else {} for name, one in found.items()}
        limits = np.column_stack([floor[span], ceiling[span] + groups.unchecked])
        for k, (low, high) in zip(passes, PassAtK(groups.size).mean(limits), strict=True):
            yield {
                **keys_of(curve),
                "k": k,
                "pass_at_k": passes[k],
                "cot_pass_at_k": {name: figures[name].get(k) for name in measures},
                "bounds": figure(None, low, high),
            }


def summaries(analysis: Analysis, tasks: Mapping[Curve, str]) -> Iterator[Summary]:
    for number, curve, groups in whole_curves(analysis):
        found = {name: analysis.successes_in(number, name) for name in MEASURES}
        yield {
            **keys_of(curve),
            "task": tasks[curve],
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


def _with_baselines(analysis: Analysis, run: str | None) -> Iterator[tuple[WholeCurve, WholeCurve]]:
    """Each curve, and the earliest checkpoint of this run, or of the first, on its benchmark."""
    runs = dict.fromkeys(curve.run for curve in analysis.snapshot.curves)
    if run is not None and run not in runs:
        raise AuditError(f"No run is named {run!r}. This file has: {', '.join(runs) or 'none'}.")
    curves = list(whole_curves(analysis))
    bases = {one.curve.benchmark: one for one in curves[::-1] if run in (None, one.curve.run)}
    return ((one, bases[one.curve.benchmark]) for one in curves if one.curve.benchmark in bases)


def _paired(pairing: Pairing, one: Successes | None, other: Successes | None) -> dict[int, Paired]:
    if not one or not other or one.unsampled.any() or other.unsampled.any():
        return {}
    return {
        k: {
            "labels": found["labels"],
            "problems": found["problems"],
            "both": found["both"],
            "band": found["band"],
        }
        for k, found in pairing.figures(one, other).items()
    }


def differences(analysis: Analysis, baseline: str | None) -> Iterator[Difference]:
    for own, base in _with_baselines(analysis, baseline):
        if own is base:
            continue
        pairing = Pairing(own.groups, base.groups, analysis.population.rng("problems"))
        if not pairing.problems:
            continue
        passes = _paired(pairing, *(Successes.exactly(one.groups.correct) for one in (own, base)))
        compared = {
            name: _paired(pairing, *(analysis.successes_in(c.number, name) for c in (own, base)))
            for name in COMPARED
        }
        for k in pairing.ks:
            yield {
                **keys_of(own.curve),
                "baseline_run": base.curve.run,
                "baseline_checkpoint": base.curve.checkpoint,
                "k": k,
                "shared_problems": pairing.problems,
                "pass_at_k": passes[k],
                "cot_pass_at_k": {name: compared[name].get(k) for name in COMPARED},
            }


def _histogram(parts: Integers, wholes: Integers) -> list[float]:
    """Averaged over the draws, since each problem's own mean would hide the spread."""
    bins = np.rint(parts[:, :DRAWS_IN_HISTOGRAM] / wholes[:, None] * (BINS - 1)).astype(int)
    shares: list[float] = (np.bincount(bins.ravel(), minlength=BINS) / bins.size).round(6).tolist()
    return shares


def _sound_spread(groups: Groups, successes: Successes | None, solved: Flags) -> Spread | None:
    if successes is None or not solved.any() or successes.unsampled[solved].any():
        return None
    groups, successes = groups[solved], successes[solved]
    return {
        "mean": sound_share_figure(groups, successes),
        "histogram": _histogram(successes.drawn, groups.correct),
    }


def difficulty(
    analysis: Analysis, tasks: Mapping[Curve, str], easy_by: str | None
) -> Iterator[Difficulty]:
    """How P(CA) and P(CC|CA) are spread over easy and hard problems: the paper's Figure 3."""
    for (number, curve, groups), (_, reference, tried) in _with_baselines(analysis, easy_by):
        if not words_for([tasks[curve]]).has_answers:
            continue
        for name, members in [("easy", tried.correct > 0), ("hard", tried.correct == 0)]:
            if not (chosen := np.isin(groups.problem, tried.problem[members])).any():
                continue
            part, solved = groups[chosen], chosen & (groups.correct > 0)
            yield {
                **keys_of(curve),
                "difficulty": name,
                "easy_run": reference.run,
                "easy_checkpoint": reference.checkpoint,
                "problems": len(part.size),
                "problems_with_correct": int(solved.sum()),
                "p_ca": {
                    "mean": known(float(np.mean(part.correct / part.size))),
                    "histogram": _histogram(part.correct[:, None], part.size),
                },
                "p_cc_given_ca": {
                    measure: _sound_spread(groups, analysis.successes_in(number, measure), solved)
                    for measure in COMPARED
                },
            }
