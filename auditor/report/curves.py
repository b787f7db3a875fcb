"""The report's rows on curves: Pass@K, CoT-Pass@K, differences, and easy and hard problems."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report.lookup import COMPARED, curve_of, keys_of
from auditor.report.selection import ShownCurve, shown_curves
from auditor.report.types import (
    Difference,
    Difficulty,
    Paired,
    Point,
    Related,
    Series,
    Spread,
    Summary,
)
from auditor.report.wording import words_for
from auditor.stats.arrays import Flags, Integers
from auditor.stats.curves import Pairing, Successes, curve_figures, sound_share_figure
from auditor.stats.figures import TAILS, figure, known
from auditor.stats.population import Groups
from auditor.stats.referee import over_problems, widened
from auditor.stats.terms import MEASURES, Figure, Measure
from auditor.stats.thresholds import AtThreshold, Demand
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Curve

BINS = 21  # centred on 0, 0.05 ... 1
DRAWS_IN_HISTOGRAM = 50
TAUS = (0.25, 0.5, 0.75, 1.0)


def _over_problems(
    analysis: Analysis,
    shown: ShownCurve,
    found: Successes | None,
    figures: Mapping[int, Figure | None],
) -> dict[int, Figure]:
    """The same figures, with the doubt that comes from having few problems."""
    if not found or found.unsampled.any():
        return {}
    samples = over_problems(shown.metric, found.drawn, analysis.population.rng("problems"))
    tails = zip(figures.items(), np.quantile(samples, TAILS, axis=1).T, strict=True)
    return {k: widened(inner, *outer) for (k, inner), outer in tails if inner}


def points(
    analysis: Analysis, curves: Sequence[ShownCurve], only: tuple[Measure, ...] = ()
) -> Iterator[Point]:
    """With `only` some measures, which is quicker, there are no intervals over problems."""
    verdict, measures = analysis.labels.verdict, only or MEASURES
    floor, ceiling = analysis.in_groups(verdict == 1), analysis.in_groups(verdict != 0)
    for shown in curves:
        groups, metric = shown.groups, shown.metric
        found: dict[Series, Successes | None] = {"pass_at_k": Successes.exactly(groups.correct)}
        found |= {name: analysis.successes_in(shown.number, name) for name in measures}
        figures = {n: curve_figures(groups, one, metric) if one else {} for n, one in found.items()}
        wider = {
            n: _over_problems(analysis, shown, found[n], figures[n]) for n in found if not only
        }
        span = analysis.population.curve_groups[shown.number]
        limits = np.column_stack([floor[span], ceiling[span] + groups.unchecked])
        for k, (low, high) in zip(shown.ks, metric.mean(limits), strict=True):
            yield {
                **keys_of(shown.curve),
                "k": k,
                "pass_at_k": figures["pass_at_k"][k],
                "cot_pass_at_k": {name: figures[name].get(k) for name in measures},
                "over_problems": {name: by_k.get(k) for name, by_k in wider.items()},
                "bounds": figure(None, low, high),
            }


def _gap(passes: Figure | None, cot: Figure | None) -> Figure | None:
    if not passes or not cot:
        return None
    estimate = None if cot["estimate"] is None else passes["low"] - cot["estimate"]
    return figure(estimate, max(passes["low"] - cot["high"], 0), passes["high"] - cot["low"])


def related(
    analysis: Analysis, curves: Sequence[ShownCurve], rows: list[Point], taus: Sequence[float]
) -> Iterator[Related]:
    """What the field reports beside Pass@K, from the same draws."""
    if not all(0 < tau <= 1 for tau in taus):
        raise AuditError(f"`--tau` is a share above 0 and up to 1, such as 0.5, not {list(taus)}.")
    for row in rows:
        gaps = {name: _gap(row["pass_at_k"], row["cot_pass_at_k"][name]) for name in COMPARED}
        yield {
            **keys_of(curve_of(row)),
            "metric": "gap",
            "k": row["k"],
            "tau": None,
            "by_answer": None,
            "by_reasoning": gaps,
        }
    for number, curve, groups, ks in curves:
        demands: list[Demand] = [(k, float(tau)) for k in [*ks, None] for tau in taus or TAUS]
        metric = AtThreshold(groups.size, demands)
        answers, *reasoning = (
            curve_figures(groups, one, metric) if one else {}
            for one in [Successes.exactly(groups.correct)]
            + [analysis.successes_in(number, name) for name in COMPARED]
        )
        for at, (k, tau) in enumerate(demands):
            yield {
                **keys_of(curve),
                "metric": "g_pass_at_k" if k else "cover",
                "k": k,
                "tau": tau,
                "by_answer": answers[at],
                "by_reasoning": {
                    n: one.get(at) for n, one in zip(COMPARED, reasoning, strict=True)
                },
            }


def summaries(
    analysis: Analysis, curves: Sequence[ShownCurve], tasks: Mapping[Curve, str]
) -> Iterator[Summary]:
    for number, curve, groups, _ in curves:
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


def _with_baselines(
    curves: Sequence[ShownCurve], run: str | None
) -> Iterator[tuple[ShownCurve, ShownCurve]]:
    """Each curve, and the earliest checkpoint of this run, or of the first, on its benchmark."""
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


def differences(
    analysis: Analysis, curves: Sequence[ShownCurve], baseline: str | None
) -> Iterator[Difference]:
    for own, base in _with_baselines(curves, baseline):
        if own is base or not (ks := [k for k in own.ks if k in base.ks]):
            continue
        pairing = Pairing(own.groups, base.groups, analysis.population.rng("problems"), ks)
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
    analysis: Analysis,
    curves: Sequence[ShownCurve],
    tasks: Mapping[Curve, str],
    easy_by: str | None,
) -> Iterator[Difficulty]:
    """How P(CA) and P(CC|CA) are spread over easy and hard problems: the paper's Figure 3."""
    every = shown_curves(analysis) if easy_by else curves  # that run need not be shown
    for (number, curve, groups, _), (_, reference, tried, _) in _with_baselines(every, easy_by):
        if number not in (one.number for one in curves):
            continue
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
