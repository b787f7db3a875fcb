"""How far the audited curves hold: at every K at once, and if all readers miss the same flaws."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.report import drawing
from auditor.report.blocks import Table
from auditor.report.curve_rows import (
    CurveRow,
    by_curve,
    curve_of,
    keys_of,
    latest,
    row_for,
)
from auditor.report.drawing import BLUE, ORANGE, Chart, CsvRow, flattened
from auditor.report.section import Chapter, Charts, Place, Section, Source, View
from auditor.report.sections import curves, summaries
from auditor.report.sections.summaries import named_rows, short_name
from auditor.report.selection import ShownCurve
from auditor.report.wording import shown
from auditor.stats.referee import loss_to_misses, whole_band, widened
from auditor.stats.terms import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TITLE = "How far the audited curves hold"


class Robustness(CurveRow):
    k: int
    band: Figure
    missing_10_percent: float
    missing_25_percent: float


Figures = list[Robustness]


class Part(summaries.Part):
    robustness: Figures


def _of_curve(
    analysis: Analysis, curve: ShownCurve, points: curves.Figures
) -> Iterator[Robustness]:
    sound = analysis.successes_in(curve.number, "audited")
    if sound is None or sound.unsampled.any():
        return
    metric = curve.metric
    rng = analysis.population.rng("referee", curve.number)
    low, high = whole_band(metric.mean(sound.drawn))
    loss_at_10 = loss_to_misses(metric, curve.groups.correct, sound.drawn, 0.1, rng)
    loss_at_25 = loss_to_misses(metric, curve.groups.correct, sound.drawn, 0.25, rng)
    for place, point in enumerate(points):
        audited = point["cot_pass_at_k"]["audited"]
        if audited is None or audited["estimate"] is None:
            continue
        yield {
            **row_for(analysis, curve.number),
            "k": point["k"],
            "band": widened(audited, low[place], high[place]),
            "missing_10_percent": round(max(audited["estimate"] - float(loss_at_10[place]), 0), 6),
            "missing_25_percent": round(max(audited["estimate"] - float(loss_at_25[place]), 0), 6),
        }


def figures(source: Source) -> Figures:
    points = by_curve(source.once(curves.figures))
    rows: Figures = []
    for curve in source.curves:
        rows += _of_curve(source.analysis, curve, points[curve.curve])
    return rows


def table(report: Part, *, brief: bool) -> Iterator[Table]:
    rows = report["robustness"]
    if brief:
        rows = [row for of_curve in latest(rows).values() for row in of_curve]
    lines = [
        [
            name,
            row["k"],
            shown(row["band"]),
            f"{100 * row['missing_10_percent']:.1f}",
            f"{100 * row['missing_25_percent']:.1f}",
        ]
        for name, row in named_rows(report, rows, every_k=not brief)
    ]
    yield Table(
        TITLE,
        ["curve", "K", "band for every K", "if 10% missed", "if 25% missed"],
        lines,
        "In percent. The band holds the whole curve with 95% probability. The last two columns are"
        " the estimate if all annotators miss the same 10% or 25% of flaws, which no second reading"
        " can reveal.",
    )


def _draw(axes: "Axes", rows: Figures) -> list[CsvRow]:
    ks = [row["k"] for row in rows]
    keys = keys_of(curve_of(rows[0]))
    drawing.line(axes, ks, [row["band"] for row in rows], drawing.Look("", BLUE, "o"), 0.25)
    data = []
    for row in rows:
        data += flattened({"band": row["band"]}, **keys, k=row["k"])
    marker = "_" if len(ks) == 1 else ""
    for name, shares, dashes in [
        ("missing_10_percent", [row["missing_10_percent"] for row in rows], "--"),
        ("missing_25_percent", [row["missing_25_percent"] for row in rows], ":"),
    ]:
        axes.plot(ks, 100 * np.array(shares), ls=dashes, marker=marker, color=ORANGE)
        for k, share in zip(ks, shares, strict=True):
            data.append({**keys, "k": k, "measure": name, "estimate": share})
    drawing.k_axis(axes, ks)
    drawing.fit_percent([axes])
    return data


def charts(report: Part, columns: int) -> Iterator[Chart]:
    for page in drawing.in_pages(by_curve(report["robustness"]).items(), 6 * columns):
        across = min(len(page), 2 * columns)
        canvas, cells = drawing.panels(len(page), across, columns, 2.0)
        longest_name = int(14 * canvas.get_figwidth() / across)
        data = []
        for axes, (curve, rows) in zip(cells, page, strict=True):
            data += _draw(axes, rows)
            names = [short_name(report, curve, benchmark=False), curve.benchmark]
            axes.set_title("\n".join(drawing.label(name, longest_name) for name in names if name))
        for axes in cells[::across]:
            axes.set_ylabel("CoT-Pass@K, audited (%)")
        key = [
            (drawing.patch(BLUE, 0.3, lw=0), "band for every K"),
            (drawing.handle(ORANGE, ls="--"), "if 10% missed"),
            (drawing.handle(ORANGE, ls=":"), "if 25% missed"),
        ]
        drawing.legend(canvas, key)
        caption = (
            "The band holds the whole curve on these problems with 95% probability. The orange"
            " lines are the estimate if all annotators miss the same 10% or 25% of flaws."
        )
        yield Chart("robustness", TITLE, caption, canvas, data)


SECTION = Section(
    figures,
    Chapter.CHECKS,
    views=[
        Charts(charts),
        View("robustness-brief", partial(table, brief=True), Place.BRIEF | Place.PAGE),
        View("robustness", partial(table, brief=False), Place.FULL | Place.FOLDED | Place.PAPER),
    ],
)
