"""Pass@K beside CoT-Pass@K, by the judge and audited, as a chart: the paper's Figure 2."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from auditor.report import drawing
from auditor.report.curve_rows import (
    COMPARED,
    by_curve,
    curve_of,
    latest,
    row_like,
)
from auditor.report.drawing import GREY, Chart, CsvRow, flattened, percents
from auditor.report.sections import differences
from auditor.report.sections.captions import how_measured
from auditor.report.sections.counts import on_benchmarks, shown_name
from auditor.report.sections.differences import Difference, paired_by
from auditor.report.sections.points import Part, Point, Series, value_of, values_of
from auditor.report.sections.provenance import has_one_vote, is_panel
from auditor.report.sections.summaries import (
    has_answers,
    looks,
)
from auditor.stats.terms import MAJORITY, Figure, Measure
from cot_audit_store.records import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CROWDED = 4  # curves in a panel, beyond which earlier checkpoints are only thin lines
MOST_DRAWN = 16  # runs or checkpoints
MOST_BANDS = 2  # in a panel. More would hide each other, and the lines
PANEL_HEIGHTS = {1: 1.65, 2: 1.9}  # in inches, by the columns that the chart fills
BENCHMARKS_ON_A_PAGE = 4
AtK = TypeVar("AtK", Point, Difference)


def _in_front(rows: Sequence[AtK]) -> list[Curve]:
    curves = by_curve(rows)
    return list(curves if len(curves) <= CROWDED else latest(rows))


def _draw_with_intervals(
    axes: "Axes",
    report: Part,
    rows: Sequence[AtK],
    narrow: Callable[[AtK], Figure | None],
    wide: Callable[[AtK], Figure | None],
    *,
    has_bands: bool,
) -> None:
    """Draws each curve with a bar for its wide interval. The curves stand a little apart."""
    look_of = looks(report)
    in_front = _in_front(rows)
    spacing = min(0.03, 0.12 / len(in_front))  # as a share of the logarithmic axis
    bars: list[tuple[float, float, float, str]] = []
    for curve, of_curve in by_curve(rows).items():
        look = look_of[curve]
        ks = np.array([row["k"] for row in of_curve])
        values = [narrow(row) for row in of_curve]
        if curve not in in_front:
            axes.plot(ks, percents(values).estimate, **look.marks, lw=0.7, ms=2)
            continue
        from_middle = in_front.index(curve) - (len(in_front) - 1) / 2
        shifted = ks * (ks[-1] / ks[0] + 1) ** (from_middle * spacing)
        _, lows, highs = percents(map(wide, of_curve))
        bars += zip(shifted, lows, highs, repeat(look.colour))
        if has_bands:
            drawing.line(axes, shifted, values, look, 0.22 if len(in_front) <= CROWDED else 0.1)
        else:
            axes.plot(shifted, percents(values).estimate, **look.marks, lw=1)
    # matplotlib draws one collection much faster than many. It lies between the bands and lines.
    places, low_ends, high_ends, colours = zip(*bars, strict=True)
    axes.vlines(places, low_ends, high_ends, colors=colours, lw=0.6, alpha=0.8, zorder=1.9)


def _draw_rules(axes: "Axes", report: Part, rows: list[Point]) -> None:
    look_of = looks(report)
    for curve, of_curve in by_curve(rows).items():
        ks = [point["k"] for point in of_curve]
        for by_rule in (values_of(of_curve, "any"), values_of(of_curve, "all")):
            axes.plot(ks, percents(by_rule).estimate, ":", color=look_of[curve].colour, lw=0.8)


def _draw_differences(
    axes: "Axes", report: Part, rows: list[Difference], measure: Measure | None, has_bands: bool
) -> None:
    def doubt_of_labels(row: Difference) -> Figure | None:
        paired = paired_by(row, measure)
        return paired["labels"] if paired else None

    def all_doubt(row: Difference) -> Figure | None:
        paired = paired_by(row, measure)
        return paired["both"] if paired else None

    if not rows:
        axes.set_axis_off()
        return
    _draw_with_intervals(axes, report, rows, doubt_of_labels, all_doubt, has_bands=has_bands)
    base = differences.baseline_name(report, rows[0])
    axes.set_title(f"minus {drawing.label(base)}" if len(base) <= 10 else "Difference")
    axes.set_ylabel("points")
    axes.axhline(0, color=GREY, linewidth=0.7)


def as_data(rows: Sequence[Point]) -> list[CsvRow]:
    data = []
    for row in rows:
        values = {"pass_at_k": row["pass_at_k"]} | row["cot_pass_at_k"]
        for series, wide in row["over_problems"].items():
            values[f"{series}_over_problems"] = wide
        data += flattened(values, **row_like(row), k=row["k"])
    return data


def _differences_as_data(rows: Sequence[Difference]) -> list[CsvRow]:
    data = []
    for row in rows:
        for series, paired in ({"pass_at_k": row["pass_at_k"]} | row["cot_pass_at_k"]).items():
            data += flattened(
                {
                    f"{series}_difference": differences.widest_doubt(paired),
                    f"{series}_difference_on_these_problems": paired["labels"] if paired else None,
                },
                **row_like(row),
                k=row["k"],
                baseline_run=row["baseline_run"],
                baseline_checkpoint=row["baseline_checkpoint"],
                baseline_unread=row["baseline_unread"],
            )
    return data


def _curves_to_draw(points: Sequence[Point]) -> set[Curve]:
    """Chooses as many runs and checkpoints as a legend can tell apart, the latest ones first."""

    def models(curves: Iterable[Curve]) -> dict[Curve, None]:
        return dict.fromkeys(curve._replace(benchmark=None) for curve in curves)

    last = dict.fromkeys(drawing.spread_out(models(latest(points)), MOST_DRAWN))
    earlier = [model for model in models(by_curve(points)) if model not in last]
    chosen = {*last, *drawing.spread_out(earlier, MOST_DRAWN - len(last))}
    return {curve for curve in by_curve(points) if curve._replace(benchmark=None) in chosen}


class _ChartOverK:
    """A row of panels for each benchmark: one for each series, and one for the differences.

    In one column, several benchmarks leave room only for Pass@K and the best CoT-Pass@K.
    """

    def __init__(self, report: Part, benchmarks: list[str | None], columns: int) -> None:
        self.report = report
        self.benchmarks = benchmarks
        self.columns = columns
        self.every_point = [row for row in report["curves"] if row["benchmark"] in benchmarks]
        drawn = _curves_to_draw(self.every_point)
        self.points = [row for row in self.every_point if curve_of(row) in drawn]
        self.differences = [row for row in report["differences"] if curve_of(row) in drawn]
        self.series: list[Series] = [name for name in COMPARED if any(values_of(self.points, name))]
        self.has_several_benchmarks = len({row["benchmark"] for row in report["curves"]}) > 1
        if columns == 1 and self.has_several_benchmarks:
            self.series = self.series[-1:]
            self.differences = []
        if any(has_answers(report, row) for row in self.points) or not self.series:
            self.series.insert(0, "pass_at_k")
        self.measure = differences.measure_of(self.differences)
        self.titles = {
            "pass_at_k": "Pass@K",
            MAJORITY: "CoT-Pass@K, panel" if is_panel(report) else "CoT-Pass@K, judge",
            "audited": "CoT-Pass@K, audited",
        }
        self.most_curves = max(len(by_curve(self._on(benchmark))) for benchmark in benchmarks)
        self.has_ranges = report["provenance"]["estimator"] == "ranges"
        is_roomy = self.most_curves <= MOST_BANDS
        self.has_bands = is_roomy or self.has_ranges
        self.has_rules = is_roomy and MAJORITY in self.series and not has_one_vote(report)

    def _on(self, benchmark: str | None) -> list[Point]:
        return [row for row in self.points if row["benchmark"] == benchmark]

    def drawn(self) -> Chart:
        columns = self.columns
        each = len(self.series) + (1 if self.differences else 0)
        across = each if columns == 2 else min(each, 2)
        count = each * len(self.benchmarks)
        canvas, cells = drawing.panels(count, across, columns, PANEL_HEIGHTS[columns])
        for benchmark, panels in zip(self.benchmarks, drawing.in_pages(cells, each), strict=True):
            self._draw_benchmark(panels, benchmark, across)
        drawing.legend(canvas, self._key())
        title = "Pass@K and CoT-Pass@K" if "pass_at_k" in self.series else "CoT-Pass@K"
        title += on_benchmarks(self.report, self.benchmarks)
        compared = [
            row for row in self.report["differences"] if row["benchmark"] in self.benchmarks
        ]
        data = as_data(self.every_point) + _differences_as_data(compared)
        caption = " ".join(self._caption())
        caption += drawing.on_the_rest(len(by_curve(self.points)), len(by_curve(self.every_point)))
        return Chart("curves", title, caption, canvas, data, rank=1)

    def _key(self) -> drawing.Key:
        look_of = looks(self.report)
        key = drawing.key_of(look_of[curve_of(row)] for row in self.points)
        bar = drawing.handle(ls="none", marker="|", ms=9, mew=0.7)
        key.append((bar, "95%, all such problems" if self.has_bands else "95% interval"))
        if self.has_bands:
            key.append((drawing.patch(GREY, 0.3, lw=0), "95%, these problems"))
        if self.has_rules:
            key.append((drawing.handle(ls=":", lw=0.8), "any vote, all votes"))
        return key

    def _draw_series(self, axes: "Axes", rows: list[Point], series: Series) -> None:
        _draw_with_intervals(
            axes,
            self.report,
            rows,
            lambda row: value_of(row, series),
            lambda row: row["over_problems"][series],
            has_bands=self.has_bands,
        )
        if series == MAJORITY and self.has_rules:
            _draw_rules(axes, self.report, rows)

    def _draw_benchmark(self, panels: list["Axes"], benchmark: str | None, across: int) -> None:
        report = self.report
        rows = self._on(benchmark)
        for place, series in enumerate(self.series):
            axes = panels[place]
            is_idle = series == "pass_at_k" and not has_answers(report, rows[0])
            if is_idle and len(self.series) > 1:
                axes.text(0.5, 0.5, "no final answer", ha="center", transform=axes.transAxes)
            else:
                self._draw_series(axes, rows, series)
            axes.set_title(self.titles[series])
            axes.tick_params(labelleft=place % across == 0)
        drawing.fit_percent(panels[: len(self.series)])
        if benchmark and self.has_several_benchmarks:
            panels[0].set_ylabel(f"{drawing.label(shown_name(report, benchmark), 20)} (%)")
        else:
            panels[0].set_ylabel("problems solved (%)")
        if self.differences:
            compared = [row for row in self.differences if row["benchmark"] == benchmark]
            _draw_differences(panels[-1], report, compared, self.measure, self.has_bands)
        for axes in panels:
            drawing.k_axis(axes, sorted({row["k"] for row in rows}))

    def _caption(self) -> Iterator[str]:
        best = None if self.series == ["pass_at_k"] else self.series[-1]
        yield from how_measured(self.report, best, by_curve(self.points))
        if self.has_rules:
            yield (
                "The judge's line is its majority. The dotted lines count a CoT if any of its votes"
                " accepts it, and only if all do."
            )
        if self.differences:
            title = self.titles[self.measure or "pass_at_k"]
            bases = differences.baseline_names(self.report, self.differences)
            yield f"The last panel is {title}, minus that of {bases}, paired by problem."
        yield "Vertical bars are 95% intervals for all problems like these."
        if self.has_bands:
            yield "Shaded bands are the narrower ones for these problems alone."
        if self.has_ranges:
            yield "A band with no line is a range."
        if self.most_curves > CROWDED and len(latest(self.points)) < len(by_curve(self.points)):
            yield "Thin lines are earlier checkpoints, drawn without their intervals."


def charts_over_k(report: Part, columns: int) -> Iterator[Chart]:
    benchmarks = dict.fromkeys(row["benchmark"] for row in report["curves"])
    for page in drawing.in_pages(benchmarks, BENCHMARKS_ON_A_PAGE):
        yield _ChartOverK(report, page, columns).drawn()
