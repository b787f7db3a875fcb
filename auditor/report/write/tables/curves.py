"""Tables of the curves, their differences, and the checks on them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from auditor.report.findings import figure_name
from auditor.report.lookup import (
    COMPARED,
    baseline_name,
    best_measure,
    by_curve,
    curve_of,
    decider,
    ends,
    has_answers,
    has_one_vote,
    latest,
    short_name,
    words_of,
)
from auditor.report.types import (
    CurveKeys,
    Difference,
    Paired,
    Related,
    Report,
    Theorem,
)
from auditor.report.wording import decimal, shown, signed, words_for
from auditor.report.write.tables.table import UNITS, Table, bare, without
from auditor.stats.terms import MAJORITY, MEASURES, Figure, Measure
from auditor.text.wording import extent, plural

T = TypeVar("T")
Keyed = TypeVar("Keyed", bound=CurveKeys)
USUAL_G_PASS = 16


def _named(report: Report, rows: Sequence[Keyed], *, every_k: bool) -> Iterator[tuple[str, Keyed]]:
    """A curve's name goes on its first row."""
    for curve, points in by_curve(rows).items():
        for place, row in enumerate(points if every_k else ends(points)):
            yield "" if place else short_name(report, curve), row


def _span(figure: Figure | None) -> Figure | None:
    return figure and {**figure, "estimate": None}


def _by_answer(report: Report, row: CurveKeys, figure: T) -> T | None:
    return figure if has_answers(report, row) else None


def overview(report: Report) -> Iterator[Table]:
    best = best_measure([row["cot_pass_at_k"] for row in report["curves"]]) or MAJORITY
    rows = [
        [
            name,
            row["k"],
            shown(_by_answer(report, row, row["pass_at_k"]), interval=False),
            shown(_span(_by_answer(report, row, row["over_problems"]["pass_at_k"]))),
            shown(row["cot_pass_at_k"][MAJORITY], interval=False),
            shown(row["cot_pass_at_k"]["audited"]),
            shown(_span(row["over_problems"][best])),
        ]
        for name, row in _named(report, report["curves"], every_k=False)
    ]
    columns = [
        "curve",
        "K",
        "Pass@K",
        "Pass@K on\nlike problems",
        *COMPARED,
        f"{best} on\nlike problems",
    ]
    caption = (
        f"CoT-Pass@K by the {decider(report)}, and audited with the labels, in percent. [a, b] is a"
        " 95% interval for these problems, and 'a to b' the wider one for all problems like them."
    )
    yield Table("Pass@K and " * words_of(report).has_answers + "CoT-Pass@K", columns, rows, caption)


def _metric_name(row: Related) -> str:
    if row["metric"] == "gap":
        return f"gap at K = {row['k']}"
    return f"G-Pass@{row['k']}, τ = {row['tau']:g}" if row["k"] else f"Cover@{row['tau']:g}"


def related(report: Report, *, every_k: bool = True) -> Iterator[Table]:
    """In brief: the last checkpoints, at one K and one threshold."""
    rows, any_answers = [], words_of(report).has_answers
    for curve, found in (by_curve if every_k else latest)(report["related"]).items():
        ks = [row["k"] for row in found if row["k"]]
        k = max((k for k in ks if k <= USUAL_G_PASS), default=ks[0])
        tau = min((row["tau"] for row in found if row["tau"]), key=lambda tau: abs(tau - 0.5))
        found = [r for r in found if every_k or (r["k"] in (k, None) and r["tau"] in (tau, None))]
        rows += [
            [
                "" if at else short_name(report, curve),
                _metric_name(row),
                *[shown(_by_answer(report, row, row["by_answer"]))] * any_answers,
                *map(shown, row["by_reasoning"].values()),
            ]
            for at, row in enumerate(
                r for r in found if r["metric"] != "gap" or has_answers(report, r)
            )
        ]
    caption = "The gap is Pass@K minus CoT-Pass@K. " * any_answers + (
        "G-Pass@k is the chance that a share τ or more of k rollouts succeed, and Cover@τ is the"
        f" share of problems where that much of all rollouts do. {UNITS}"
    )
    yield Table(
        "Related measures",
        ["curve", "measure", *["by answer"] * any_answers, *COMPARED],
        rows,
        caption,
        2,
    )


def _measures(figures: Mapping[Measure, Figure | None]) -> list[str]:
    return [shown(figures[name], interval=name == "audited") for name in MEASURES]


def by_rule(report: Report) -> Iterator[Table]:
    points = by_curve(report["curves"])
    for summary in report["summaries"]:
        sizes = extent([summary["smallest_g"], summary["largest_g"]])
        rows = [
            [row["k"], shown(row["pass_at_k"], interval=False), *_measures(row["cot_pass_at_k"])]
            for row in points[curve_of(summary)]
        ]
        words = words_for([summary["task"]])
        size = f"{plural(summary['problems'], 'problem')}, G = {sizes}"
        caption = f"The chance of a sound {words.cot} among K, by rule, in percent. {size}."
        if words.has_answers:
            rows.append(["P(CC|CA)", "", *_measures(summary["p_cc_given_ca"])])
            caption = (
                f"CoT-Pass@K by rule, in percent. {size}, P(CA) = {shown(summary['p_ca'])}."
                f" P(CC|CA) is over the {summary['problems_with_correct']:,} with a correct answer."
            )
        if any("~" in str(cell) for row in rows for cell in row):
            caption += " ~ marks an estimate; the JSON has its interval."
        table = Table(str(curve_of(summary)), ["K", "Pass@K", *MEASURES], rows, caption)
        empty = [
            name for name in MEASURES if not points[curve_of(summary)][0]["cot_pass_at_k"][name]
        ]
        idle = ["any", "all"] * has_one_vote(report) + ["Pass@K"] * (not words.has_answers)
        yield without(table, *empty, *idle)


def robustness(report: Report, *, every_k: bool = True) -> Iterator[Table]:
    rows = [
        row
        for own in (by_curve if every_k else latest)(report["robustness"]).values()
        for row in own
    ]
    yield Table(
        "How far the audited curves hold",
        ["curve", "K", "band for every K", "if 10% missed", "if 25% missed"],
        [
            [name, row["k"], shown(row["band"])]
            + [f"{100 * one:.1f}" for one in (row["missing_10_percent"], row["missing_25_percent"])]
            for name, row in _named(report, rows, every_k=every_k)
        ],
        "In percent. The band holds the whole curve with 95% probability. The last two columns are"
        " the estimate if all annotators miss the same 10% or 25% of flaws, which no second reading"
        " can reveal.",
    )


def model_free(report: Report) -> Iterator[Table]:
    yield Table(
        "A check that uses no model",
        ["figure", "random\ncases", "from those alone", "audited", "overlap"],
        [
            [
                figure_name(report, row),
                f"{row['draws']:,}",
                shown(row["model_free"]),
                shown(row["audited"]),
                "NO" if row["apart"] else "yes",
            ]
            for row in report["model_free"]
        ],
        f"The cases drawn at random, with their labels taken as true. {UNITS}",
    )


def _widest_doubt(paired: Paired | None) -> Figure | None:
    return paired and (paired["both"] or paired["labels"])


def _measure_of(rows: Sequence[Difference]) -> Measure:
    return best_measure([row["cot_pass_at_k"] for row in rows]) or MAJORITY


def _estimate(paired: Paired | None) -> str:
    return bare(paired and paired["labels"], "+z.1f")


def _spans(paired: Paired | None) -> list[str]:
    figures = (paired["labels"], paired["both"], paired["band"]) if paired else [None] * 3
    return [signed(_span(figure)) for figure in figures]


def differences_by_k(report: Report) -> Iterator[Table]:
    for curve, points in by_curve(report["differences"]).items():
        measure, first = _measure_of(points), points[0]
        rows = [
            [
                row["k"],
                _estimate(_by_answer(report, row, row["pass_at_k"])),
                _estimate(cot),
                *_spans(cot),
            ]
            for row in points
            for cot in [row["cot_pass_at_k"][measure]]
        ]
        yield Table(
            f"{short_name(report, curve)} minus {baseline_name(report, first)}",
            [
                "K",
                "Pass@K",
                measure,
                "on these\nproblems",
                "on like\nproblems",
                "and at every\nK at once",
            ],
            rows,
            f"In points, paired over {plural(first['shared_problems'], 'problem')}, with three 95%"
            " intervals of the difference in CoT-Pass@K.",
        )


def differences(report: Report) -> Iterator[Table]:
    compared, measure = by_curve(report["differences"]), _measure_of(report["differences"])
    rows = [
        [name, row["k"]]
        + [
            signed(_widest_doubt(one))
            for one in (_by_answer(report, row, row["pass_at_k"]), row["cot_pass_at_k"][measure])
        ]
        for name, row in _named(report, report["differences"], every_k=False)
    ]
    bases = dict.fromkeys(baseline_name(report, points[0]) for points in compared.values())
    yield Table(
        f"Differences from {' or '.join(bases)}",
        ["curve", "K", "Pass@K", f"CoT-Pass@K, {measure}"],
        rows,
        "In points, paired by problem. The 95% intervals are for all problems like these.",
    )


def difficulty(report: Report) -> Iterator[Table]:
    rows = [
        [short_name(report, curve_of(row)), row["difficulty"], f"{row['problems']:,}"]
        + [shown(one and one["mean"]) for one in (row["p_ca"], *row["p_cc_given_ca"].values())]
        for row in report["difficulty"]
    ]
    columns = ["curve", "set", "problems", "P(CA)", *(f"P(CC|CA),\n{name}" for name in COMPARED)]
    yield Table("Easy and hard problems", columns, rows, f"Means over problems. {UNITS}", names=2)


def _theorem_figures(row: Theorem) -> dict[str, Figure | None]:
    return {
        "p_c": row["p_c"],
        "α": row["alpha"],
        "β": row["beta"],
        "σ,\neq. 17": row["sigma"],
        "A,\nsound": row["advantage_sound"],
        "eq. 15": row["predicted_sound"],
        "A,\nflawed": row["advantage_flawed"],
        "eq. 16": row["predicted_flawed"],
    }


def theorem(report: Report, *, intervals: bool = True) -> Iterator[Table]:
    if not (found := report["theorem"]):
        return
    holds = {True: "yes", False: "no", None: "unclear"}
    rows = [
        [short_name(report, curve_of(row)), holds[row["holds"]]]
        + [
            "\n".join(decimal(figure).split(" ", 1)[: 1 + intervals])
            for figure in _theorem_figures(row).values()
        ]
        for row in found
    ]
    caption = (
        "p_c is the share of CoTs that are sound, by the unaudited majority; α and β are the shares"
        " of sound and of flawed CoTs with a correct answer. A is the mean GRPO advantage, measured"
        " within the problems that have right and wrong answers; the equations pool those problems."
        f" From {sum(row['wrong_judged'] for row in found):,} wrong answers with a verdict;"
        f" {'[a, b] is a 95% interval' if intervals else 'the JSON has the intervals'}."
    )
    yield Table(
        "Theorem 1",
        ["curve", "α > β in\nthese rollouts", *_theorem_figures(found[0])],
        rows,
        caption,
        2,
    )
