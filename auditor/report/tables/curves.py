"""Tables of the curves and their differences."""

from collections.abc import Iterator
from typing import Any

from auditor.report.reading import (
    Report,
    Row,
    baseline_of,
    best_measure,
    by_curve,
    curve_of,
    short_name,
)
from auditor.report.tables.table import UNITS, Table
from auditor.report.wording import NO_FIGURE, extent, plural, shown

SIGNED = "+z.1f"


def _ends(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["k"] in (1, rows[-1]["k"])]


def overview(report: Report) -> Iterator[Table]:
    rows = [
        [short_name(report, curve) if row["k"] == 1 else "", row["k"], shown(row["pass_at_k"])]
        + [shown(row["cot_pass_at_k"][name]) for name in ("majority", "audited")]
        for curve, points in by_curve(report["curves"]).items()
        for row in _ends(points)
    ]
    columns = ["curve", "K", "Pass@K", "majority", "audited"]
    caption = f"CoT-Pass@K by the judge's majority, and audited with the labels. {UNITS}"
    yield Table("Pass@K and CoT-Pass@K", columns, rows, caption)


def _measures(figures: dict[str, Any]) -> list[str]:
    return [shown(figure, interval=name == "audited") for name, figure in figures.items()]


def curves(report: Report) -> Iterator[Table]:
    points = by_curve(report["curves"])
    for summary in report["summaries"]:
        sizes = extent([summary["smallest_g"], summary["largest_g"]])
        rows = [
            [row["k"], shown(row["pass_at_k"], interval=False), *_measures(row["cot_pass_at_k"])]
            for row in points[curve_of(summary)]
        ]
        rows.append(["P(CC|CA)", "", *_measures(summary["p_cc_given_ca"])])
        caption = (
            f"CoT-Pass@K by rule, in percent. {plural(summary['problems'], 'problem')},"
            f" G = {sizes}, P(CA) = {shown(summary['p_ca'])}. P(CC|CA) is over the"
            f" {summary['problems_with_correct']:,} with a correct answer."
        )
        if any("~" in str(cell) for row in rows for cell in row):
            caption += " ~ marks an estimate; the JSON has its interval."
        columns = ["K", "Pass@K", *summary["p_cc_given_ca"]]
        yield Table(str(curve_of(summary)), columns, rows, caption)


def _signed_estimate(figures: Any) -> str:
    return format(100 * figures["labels"]["estimate"], SIGNED) if figures else NO_FIGURE


def _span(figures: Any, source: str) -> str:
    figure = figures and figures[source]
    return shown(figure and figure | {"estimate": None}, SIGNED)


def differences(report: Report) -> Iterator[Table]:
    for curve, points in by_curve(report["differences"]).items():
        measure, first = best_measure(points) or "majority", points[0]
        rows = [
            [row["k"], *map(_signed_estimate, (row["pass_at_k"], row["cot_pass_at_k"][measure]))]
            + [_span(row["cot_pass_at_k"][measure], s) for s in ("labels", "problems", "both")]
            for row in points
        ]
        base = short_name(report, baseline_of(first), benchmark=False)
        unknown = "unread rollouts" if measure == "audited" else "missing votes"
        yield Table(
            f"{short_name(report, curve)} minus {base}",
            ["K", "Pass@K", measure, unknown, "few problems", "both"],
            rows,
            f"In points, paired over {plural(first['shared_problems'], 'problem')}, with the 95%"
            " interval of the difference in CoT-Pass@K from each source of doubt.",
        )


def difference_overview(report: Report) -> Iterator[Table]:
    compared, measure = by_curve(report["differences"]), best_measure(report["differences"])
    rows = [
        [short_name(report, curve) if row["k"] == 1 else "", row["k"]]
        + [
            shown(figures and (figures["both"] or figures["labels"]), SIGNED)
            for figures in (row["pass_at_k"], row["cot_pass_at_k"][measure or "majority"])
        ]
        for curve, points in compared.items()
        for row in _ends(points)
    ]
    bases = {short_name(report, baseline_of(p[0]), benchmark=False): 1 for p in compared.values()}
    yield Table(
        f"Differences from {' or '.join(bases)}",
        ["curve", "K", "Pass@K", f"CoT-Pass@K, {measure or 'majority'}"],
        rows,
        "In points, paired by problem. The 95% intervals include the choice of problems.",
    )


def difficulty(report: Report) -> Iterator[Table]:
    rows = [
        [short_name(report, curve_of(row)), row["difficulty"], f"{row['problems']:,}"]
        + [shown(row["p_ca"]["mean"])]
        + [shown(found and found["mean"]) for found in row["p_cc_given_ca"].values()]
        for row in report["difficulty"]
    ]
    columns = ["curve", "set", "problems", "P(CA)", "P(CC|CA),\nmajority", "P(CC|CA),\naudited"]
    yield Table("Easy and hard problems", columns, rows, f"Means over problems. {UNITS}", names=2)
