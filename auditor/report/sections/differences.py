"""Each curve minus its benchmark's baseline, paired by problem, and which run leads."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypedDict

from auditor.estimates.analysis import Analysis
from auditor.report.blocks import Block, Remark, Table
from auditor.report.curve_rows import (
    COMPARED,
    CurveKeys,
    best_measure,
    by_curve,
    curve_of,
    ends,
    keys_of,
    latest,
)
from auditor.report.section import (
    Conclusion,
    Method,
    Note,
    Place,
    Section,
    Sentence,
    Source,
    Topic,
    View,
)
from auditor.report.sections import summaries
from auditor.report.sections.counts import words_of
from auditor.report.sections.provenance import decider, name_of
from auditor.report.sections.summaries import has_answers, named_rows, short_name
from auditor.report.selection import ShownCurve, named_run
from auditor.report.wording import as_range, bare, in_points, sign, signed
from auditor.stats.curves import Pairing, Successes
from auditor.stats.terms import MAJORITY, Figure, Measure
from auditor.text.wording import plural
from cot_audit_store.records import Curve, Run

MOST_BENCHMARKS = 4  # in the opening answer
MOST_COMPARISONS = 3  # among the findings
SIDES = {1: "ahead", -1: "behind", 0: "not clearly different"}


class Paired(TypedDict):
    """A difference, by its source of doubt."""

    labels: Figure | None
    problems: Figure | None
    both: Figure | None
    band: Figure | None


class Difference(CurveKeys):
    baseline_run: str
    baseline_checkpoint: int | None
    k: int
    shared_problems: int
    pass_at_k: Paired
    cot_pass_at_k: dict[Measure, Paired | None]


Figures = list[Difference]


class Part(summaries.Part):
    differences: Figures


def baseline_name(report: Part, row: Difference) -> str:
    return short_name(report, Curve(row["baseline_run"], None, row["baseline_checkpoint"]))


def baseline_names(report: Part, rows: Sequence[Difference]) -> str:
    return " or ".join(dict.fromkeys(baseline_name(report, row) for row in rows))


def measure_of(rows: Sequence[Difference]) -> Measure | None:
    return best_measure([row["cot_pass_at_k"] for row in rows])


def paired_by(row: Difference, measure: Measure | None) -> Paired | None:
    """The difference in CoT-Pass@K by that measure or, without one, in Pass@K."""
    return row["cot_pass_at_k"][measure] if measure else row["pass_at_k"]


def widest_doubt(paired: Paired | None) -> Figure | None:
    return None if paired is None else paired["both"] or paired["labels"]


# Figures


def with_baselines(
    curves: Sequence[ShownCurve], run: Run | None
) -> Iterator[tuple[ShownCurve, ShownCurve]]:
    """Each curve, and the earliest checkpoint of this run, or of the first, on its benchmark."""
    baselines: dict[str | None, ShownCurve] = {}
    for shown in curves:
        if run is None or run.has(shown.curve):
            baselines.setdefault(shown.curve.benchmark, shown)
    for shown in curves:
        if shown.curve.benchmark in baselines:
            yield shown, baselines[shown.curve.benchmark]


def _paired(pairing: Pairing, own: Successes | None, base: Successes | None) -> dict[int, Paired]:
    if not own or not base or own.unsampled.any() or base.unsampled.any():
        return {}
    return {
        k: {
            "labels": by_doubt["labels"],
            "problems": by_doubt["problems"],
            "both": by_doubt["both"],
            "band": by_doubt["band"],
        }
        for k, by_doubt in pairing.figures(own, base).items()
    }


def _differences(analysis: Analysis, own: ShownCurve, base: ShownCurve) -> Iterator[Difference]:
    ks = [k for k in own.ks if k in base.ks]
    if own is base or not ks:
        return
    pairing = Pairing(own.groups, base.groups, analysis.population.rng("problems"), ks)
    if not pairing.problems:
        return
    own_correct = Successes.exactly(own.groups.correct)
    passes = _paired(pairing, own_correct, Successes.exactly(base.groups.correct))
    by_measure = {}
    for measure in COMPARED:
        own_sound = analysis.successes_in(own.number, measure)
        base_sound = analysis.successes_in(base.number, measure)
        by_measure[measure] = _paired(pairing, own_sound, base_sound)
    for k in pairing.ks:
        yield {
            **keys_of(own.curve),
            "baseline_run": base.curve.run,
            "baseline_checkpoint": base.curve.checkpoint,
            "k": k,
            "shared_problems": pairing.problems,
            "pass_at_k": passes[k],
            "cot_pass_at_k": {measure: by_measure[measure].get(k) for measure in COMPARED},
        }


def figures(source: Source) -> Figures:
    pairs = with_baselines(source.curves, named_run(source.analysis, source.options.baseline))
    return [row for own, base in pairs for row in _differences(source.analysis, own, base)]


# Views


def _passes(report: Part, row: Difference) -> Paired | None:
    return row["pass_at_k"] if has_answers(report, row) else None


def _fitted(report: Part, table: Table) -> Table:
    return table if words_of(report).has_answers else table.without("Pass@K")


def _estimate(paired: Paired | None) -> str:
    return bare(paired["labels"] if paired else None, "+z.1f")


def _ranges(paired: Paired | None) -> list[str]:
    doubts = [paired["labels"], paired["both"], paired["band"]] if paired else [None] * 3
    return [signed(as_range(figure)) for figure in doubts]


def by_k(report: Part) -> Iterator[Table]:
    for curve, points in by_curve(report["differences"]).items():
        measure = measure_of(points) or MAJORITY
        rows = []
        for row in points:
            cot = row["cot_pass_at_k"][measure]
            rows.append([row["k"], _estimate(_passes(report, row)), _estimate(cot), *_ranges(cot)])
        intervals = ["on these\nproblems", "on like\nproblems", "and at every\nK at once"]
        table = Table(
            f"{short_name(report, curve)} minus {baseline_name(report, points[0])}",
            ["K", "Pass@K", name_of(report, measure), *intervals],
            rows,
            f"In points, paired over {plural(points[0]['shared_problems'], 'problem')}, with three"
            " 95% intervals of the difference in CoT-Pass@K.",
        )
        yield _fitted(report, table)


def at_the_ends(report: Part) -> Iterator[Table]:
    differences = report["differences"]
    measure = measure_of(differences) or MAJORITY
    rows = []
    for name, row in named_rows(report, differences, every_k=False):
        passes = widest_doubt(_passes(report, row))
        cot = widest_doubt(row["cot_pass_at_k"][measure])
        rows.append([name, row["k"], signed(passes), signed(cot)])
    first_rows = [points[0] for points in by_curve(differences).values()]
    table = Table(
        f"Differences from {baseline_names(report, first_rows)}",
        ["curve", "K", "Pass@K", f"CoT-Pass@K, {name_of(report, measure)}"],
        rows,
        "In points, paired by problem. The 95% intervals are for all problems like these.",
    )
    yield _fitted(report, table)


def way_to_every_k(_: Part) -> Iterator[Block]:
    yield Remark("Every K: cot-audit report --full")


# Sentences


def _over_problems(rows: Sequence[Difference], measure: Measure | None) -> dict[int, Figure]:
    """By K, the differences whose intervals allow for the choice of problems too."""
    by_ks = {row["k"]: paired_by(row, measure) for row in rows}
    return {k: paired["both"] for k, paired in by_ks.items() if paired and paired["both"]}


def _standing(differences: dict[int, Figure]) -> str:
    """Such as `ahead at K = 1 to 8 and not clearly different at K = 16`."""
    sides = groupby(differences, lambda k: sign(differences[k]))
    stretches = [(side, list(ks)) for side, ks in sides]
    if len(stretches) == 1 and len(differences) > 1:
        side = stretches[0][0]
        return f"{SIDES[side]} at {'every' if side else 'any'} K"
    parts = []
    for side, ks in stretches:
        span = f"{ks[0]} to {ks[-1]}" if len(ks) > 1 else ks[0]
        parts.append(f"{SIDES[side]} at K = {span}")
    return " and ".join(parts)


def _leader(report: Part, rivals: list[list[Difference]]) -> str:
    """Names the curve on one benchmark with the largest mean difference from its baseline."""
    measure = measure_of([row for rows in rivals for row in rows])

    def margin(rows: list[Difference]) -> float:
        differences = _over_problems(rows, measure).values()
        return sum(difference["estimate"] or 0 for difference in differences) / len(rows)

    best = max(rivals, key=margin)
    name = short_name(report, curve_of(best[0]))
    base = baseline_name(report, best[0])
    metrics = {
        "audited": "audited CoT-Pass@K",
        MAJORITY: f"the {decider(report)}'s CoT-Pass@K",
        None: "Pass@K",
    }
    result = f"is {_standing(_over_problems(best, measure))} in {metrics[measure]}."
    if len(rivals) == 1:
        return f"Against {base}, {name} {result}"
    return f"Of the {len(rivals)} curves compared with {base}, {name} does best. It {result}"


def _leaders(report: Part) -> list[str]:
    by_benchmark: dict[str | None, list[list[Difference]]] = {}
    for curve, rows in by_curve(report["differences"]).items():
        if rows[0]["shared_problems"] > 1:
            by_benchmark.setdefault(curve.benchmark, []).append(rows)
    lines = [_leader(report, rivals) for rivals in list(by_benchmark.values())[:MOST_BENCHMARKS]]
    if untold := len(by_benchmark) - len(lines):
        lines.append(f"The tables have {plural(untold, 'more benchmark')}.")
    return lines


def _on_band(rows: list[Difference], measure: Measure) -> str:
    """A lead at each K alone says less than one at every K at once."""
    differences = _over_problems(rows, measure)
    if len(differences) < 2 or set(map(sign, differences.values())) not in ({1}, {-1}):
        return ""
    bands = [paired["band"] for row in rows if (paired := row["cot_pass_at_k"][measure])]
    if all(band and sign(band) for band in bands):
        return " The band for all K at once also clears zero."
    return " The band for all K at once does not clear zero."


def _comparison(report: Part, rows: list[Difference]) -> str:
    last = rows[-1]
    name = short_name(report, curve_of(last))
    base = baseline_name(report, last)
    if last["shared_problems"] < 2:
        return f"{name} and {base} share one problem, too few to compare them."
    start = f"Against {base}, on {last['shared_problems']:,} shared problems, {name} is"
    in_passes = _standing(_over_problems(rows, None)) if has_answers(report, last) else None
    measure = measure_of(rows)
    if measure is None:
        return f"{start} {in_passes} in Pass@K." if in_passes else f"{start} not yet judged."
    differences = _over_problems(rows, measure)
    whose = "audited" if measure == "audited" else f"the {decider(report)}'s unaudited"
    gaps = "; ".join(f"{in_points(differences[row['k']])} at K = {row['k']}" for row in ends(rows))
    text = f"{start} {_standing(differences)} in {whose} CoT-Pass@K ({gaps})."
    text += _on_band(rows, measure)
    return f"{text} In Pass@K it is {in_passes}." if in_passes else text


def _comparisons(report: Part) -> list[str]:
    told = list(latest(report["differences"]).values())[:MOST_COMPARISONS]
    lines = [_comparison(report, rows) for rows in told]
    if untold := len(by_curve(report["differences"])) - len(told):
        lines.append(f"The tables have {plural(untold, 'more comparison')}.")
    return lines


def sentences(report: Part, _: Source) -> Iterator[Sentence]:
    yield Conclusion(Topic.LEADS, _leaders(report), _comparisons(report))
    shared = [row["shared_problems"] for row in report["differences"]]
    if any(count > 1 for count in shared):
        text = "Intervals of differences add a paired bootstrap over the shared problems."
        yield Method(Topic.LEADS, text)
    if any(count < 2 for count in shared):
        text = "Where two curves share one problem, the intervals over problems are null."
        yield Note(Topic.LEADS, text)


SECTION = Section(
    figures,
    views=[
        View("differences", at_the_ends, Place.MANY_CURVES | Place.PAGE | Place.PAPER),
        View("differences-by-k", by_k, Place.FEW_CURVES | Place.FULL | Place.FOLDED | Place.PAPER),
        View("every-k", way_to_every_k, Place.MANY_CURVES),
    ],
    sentences=sentences,
)
