"""Pass@K beside CoT-Pass@K for each benchmark: the paper's Figures 2 and 4, and the audit."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from auditor.report.lookup import (
    COMPARED,
    baseline_name,
    best_measure,
    by_curve,
    curve_of,
    decider,
    has_answers,
    has_one_vote,
    keys_of,
    latest,
    short_name,
)
from auditor.report.types import Difference, Point, Report, Robustness, Series
from auditor.report.write.charts import drawing
from auditor.report.write.charts.drawing import Chart, CsvRow, Look, flattened, line, percents
from auditor.stats.terms import MAJORITY, Figure, Measure

CROWDED = 4  # curves in a panel
HEIGHTS = {1: 1.65, 2: 1.9}  # of a panel, in inches
Row = TypeVar("Row", Point, Difference)
Figures = Sequence[Figure | None]


def _both_intervals(
    axes: Axes,
    report: Report,
    rows: Sequence[Row],
    figures: Callable[[Row], tuple[Figure | None, Figure | None]],
) -> None:
    """`figures` gives a point's narrow and wide interval. Bars stand side by side."""
    curves, looks = by_curve(rows), drawing.looks(report)
    marked = list(curves if len(curves) <= CROWDED else latest(rows))
    for curve, own in curves.items():
        ks, (inner, outer) = (
            np.array([row["k"] for row in own]),
            zip(*map(figures, own), strict=True),
        )
        if curve not in marked:
            axes.plot(
                ks,
                percents(inner)[0],
                color=looks[curve].colour,
                marker=looks[curve].marker,
                lw=0.7,
                ms=2,
            )
            continue
        place = marked.index(curve) - (len(marked) - 1) / 2
        shifted = ks * (ks[-1] / ks[0] + 1) ** (place * min(0.02, 0.08 / len(marked)))
        axes.vlines(shifted, *percents(outer)[1:], color=looks[curve].colour, lw=0.6, alpha=0.8)
        shade = 0.22 if len(marked) <= CROWDED else 0.1
        line(axes, ks if len(ks) > 1 else shifted, inner, looks[curve], shade)


def _k_axis(axes: Axes, ks: list[int]) -> None:
    ticks = ks if len(ks) <= 4 else [k for k in ks if k & (k - 1) == 0] or ks
    ticks = ticks[:: -(-len(ticks) // 5)]
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(ks[0] / 1.3, ks[-1] * 1.3), xlabel="K")


def _series(rows: list[Point], name: Series) -> Figures:
    return [row["pass_at_k"] if name == "pass_at_k" else row["cot_pass_at_k"][name] for row in rows]


def _draw_curves(axes: Axes, report: Report, points: list[Point], name: Series) -> None:
    _both_intervals(
        axes, report, points, lambda r: (_series([r], name)[0], r["over_problems"][name])
    )
    curves, looks = by_curve(points), drawing.looks(report)
    if name == MAJORITY and len(curves) <= CROWDED and not has_one_vote(report):
        for curve, rows in curves.items():
            for rule in (_series(rows, "any"), _series(rows, "all")):
                ks = [row["k"] for row in rows]
                axes.plot(ks, percents(rule)[0], ":", color=looks[curve].colour, lw=0.8)


def _draw_differences(
    axes: Axes, report: Report, differences: list[Difference], measure: Measure | None
) -> None:
    def figures(row: Difference) -> tuple[Figure | None, Figure | None]:
        paired = row["cot_pass_at_k"][measure] if measure else row["pass_at_k"]
        return (paired["labels"], paired["both"]) if paired else (None, None)

    _both_intervals(axes, report, differences, figures)
    if differences:
        base = baseline_name(report, differences[0])
        axes.set_title(f"minus {drawing.label(base)}" if len(base) <= 10 else "Difference")
        axes.set_ylabel("points")
        axes.axhline(0, color=drawing.GREY, linewidth=0.7)
    else:
        axes.set_axis_off()


def _data(points: list[Point], differences: list[Difference]) -> list[CsvRow]:
    rows = drawing.points_as_rows(points)
    for row in differences:
        for name, paired in ({"pass_at_k": row["pass_at_k"]} | row["cot_pass_at_k"]).items():
            rows += flattened(
                {
                    f"{name}_difference": paired and (paired["both"] or paired["labels"]),
                    f"{name}_difference_on_these_problems": paired and paired["labels"],
                },
                **keys_of(curve_of(row)),
                k=row["k"],
                baseline_run=row["baseline_run"],
                baseline_checkpoint=row["baseline_checkpoint"],
            )
    return rows


def _caption(report: Report, panels: list[Series], compared: str | None, dotted: bool) -> str:
    sentences = {
        "Shaded bands are 95% intervals for these very problems, whose doubt comes from unread"
        " rollouts or missing votes. Vertical bars are 95% intervals for all problems like them,"
        " and add the doubt from having few. Both hold at one K at a time.": True,
        "The audited curve is the judge's, corrected with the labels.": "audited" in panels,
        "A band with no line is a range.": report["provenance"]["estimator"] == "ranges",
        "The judge's line is its majority, between the dotted rules 'all' and 'any'.": dotted,
        f"The last panel is {compared}, paired by problem.": bool(compared),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _chart(report: Report, benchmarks: list[str | None], columns: int) -> Chart:
    points = [row for row in report["curves"] if row["benchmark"] in benchmarks]
    differences = [row for row in report["differences"] if row["benchmark"] in benchmarks]
    panels: list[Series] = [name for name in COMPARED if any(_series(points, name))]
    if any(has_answers(report, row) for row in points) or not panels:
        panels.insert(0, "pass_at_k")
    who = "judge" if decider(report) == MAJORITY else decider(report)
    titles = {
        "pass_at_k": "Pass@K",
        MAJORITY: f"CoT-Pass@K, {who}",
        "audited": "CoT-Pass@K, audited",
    }
    measure, count = (
        best_measure([r["cot_pass_at_k"] for r in differences]),
        len(panels) + bool(differences),
    )
    across = count if columns == 2 else min(count, 2)
    canvas, cells = drawing.panels(
        count * len(benchmarks),
        across,
        columns,
        HEIGHTS[columns],
    )
    most = 0
    for at, benchmark in enumerate(benchmarks):
        row, here = cells[at * count :][:count], [r for r in points if r["benchmark"] == benchmark]
        for name, axes in zip(panels, row, strict=False):
            if name != "pass_at_k" or len(panels) == 1 or has_answers(report, here[0]):
                _draw_curves(axes, report, here, name)
            else:
                axes.text(0.5, 0.5, "no final answer", ha="center", transform=axes.transAxes)
            axes.set_title(titles[name])
            axes.tick_params(labelleft=row.index(axes) % across == 0)
        drawing.fit_percent(row[: len(panels)])
        row[0].set_ylabel(f"{drawing.label(benchmark, 20)} (%)" if benchmark else "%")
        if differences:
            compared = [r for r in differences if r["benchmark"] == benchmark]
            _draw_differences(row[-1], report, compared, measure)
        for axes in row:
            _k_axis(axes, sorted({r["k"] for r in here}))
        most = max(most, len(by_curve(here)))
    looks = drawing.looks(report)
    key = drawing.key_of(looks[curve_of(row)] for row in points)
    key.append((Patch(color=drawing.GREY, alpha=0.3, lw=0), "these problems"))
    key.append((drawing.handle(ls="none", marker="|", ms=9, mew=0.7), "problems like them"))
    drawing.legend(canvas, key)
    dotted = MAJORITY in panels and most <= CROWDED and not has_one_vote(report)
    bases = " or ".join(dict.fromkeys(baseline_name(report, row) for row in differences))
    minus = f"{titles[measure or 'pass_at_k']}, minus that of {bases}" if differences else None
    caption = _caption(report, panels, minus, dotted)
    if most > CROWDED and len(latest(points)) < len(by_curve(points)):
        caption += " Thin lines are earlier checkpoints, drawn without their intervals."
    title = "Pass@K and " * ("pass_at_k" in panels) + "CoT-Pass@K"
    return Chart("curves", title, caption, canvas, _data(points, differences))


def curves(report: Report, columns: int) -> Iterator[Chart]:
    benchmarks = dict.fromkeys(row["benchmark"] for row in report["curves"])
    for page in drawing.in_pages(benchmarks, 4 if columns == 2 else 1):
        yield _chart(report, page, columns)


def _draw_robustness(axes: Axes, rows: list[Robustness]) -> list[CsvRow]:
    ks = [row["k"] for row in rows]
    line(axes, ks, [row["band"] for row in rows], Look("", drawing.BLUE, "o"), 0.25)
    data = [
        p for r in rows for p in flattened({"band": r["band"]}, **keys_of(curve_of(r)), k=r["k"])
    ]
    for name, shares, dashes in [
        ("missing_10_percent", [row["missing_10_percent"] for row in rows], "--"),
        ("missing_25_percent", [row["missing_25_percent"] for row in rows], ":"),
    ]:
        marker = "_" if len(ks) == 1 else ""
        axes.plot(ks, 100 * np.array(shares), ls=dashes, marker=marker, color=drawing.ORANGE)
        data += [
            {**keys_of(curve_of(row)), "k": row["k"], "measure": name, "estimate": share}
            for row, share in zip(rows, shares, strict=True)
        ]
    _k_axis(axes, ks)
    drawing.fit_percent([axes])
    return data


def robustness(report: Report, columns: int) -> Iterator[Chart]:
    for page in drawing.in_pages(by_curve(report["robustness"]).items(), 6 * columns):
        across = min(len(page), 2 * columns)
        canvas, cells = drawing.panels(len(page), across, columns, 2.0)
        data = []
        for axes, (curve, rows) in zip(cells, page, strict=True):
            data += _draw_robustness(axes, rows)
            names = short_name(report, curve, benchmark=False), curve.benchmark
            most = int(14 * canvas.get_figwidth() / across)
            axes.set_title("\n".join(drawing.label(name, most) for name in names if name))
        for axes in cells[::across]:
            axes.set_ylabel("CoT-Pass@K, audited (%)")
        key: drawing.Key = [
            (Patch(color=drawing.BLUE, alpha=0.3, lw=0), "band for every K"),
            (drawing.handle(drawing.ORANGE, ls="--"), "if 10% missed"),
            (drawing.handle(drawing.ORANGE, ls=":"), "if 25% missed"),
        ]
        drawing.legend(canvas, key)
        caption = (
            "The band holds the whole curve on these problems with 95% probability. The orange"
            " lines are the estimate if all annotators miss the same 10% or 25% of flaws."
        )
        yield Chart("robustness", "How far the audited curves hold", caption, canvas, data)
