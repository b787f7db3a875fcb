"""The curves over a run's checkpoints: the paper's Figure 4, with the judge's line beside ours.

Where a policy has learned to fool the judge, the judge's line leaves the audited band.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from auditor.report import drawing
from auditor.report.curve_rows import COMPARED, by_curve
from auditor.report.drawing import GREY, ORANGE, WHITE, Chart, Look, percents
from auditor.report.sections.counts import on_benchmarks, shown_name
from auditor.report.sections.curve_chart import as_data
from auditor.report.sections.points import Part, Point, Series, values_of
from auditor.report.sections.provenance import is_panel
from auditor.report.sections.summaries import has_answers
from auditor.stats.terms import MAJORITY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BENCHMARKS_ON_A_PAGE = 4
FEWEST_FOR_MAIN = 4  # checkpoints
PANEL_HEIGHT = 1.7  # in inches
CROWDED = 30  # curves in a panel, beyond which bars would hide the lines
LINES: dict[Series, dict[str, Any]] = {
    "pass_at_k": {"linestyle": ":", "linewidth": 0.9},
    MAJORITY: {"linestyle": (0, (3, 1.2)), "linewidth": 1.1, "zorder": 2.5},
    "audited": {"linestyle": "-", "linewidth": 1},
}
# Colours tell runs apart. With a single run, they are free to tell its lines apart.
SINGLE_RUN_COLOURS: dict[Series, str] = {"pass_at_k": GREY, MAJORITY: ORANGE}


def telling_ks(rows: list[Point], count: int) -> list[int]:
    """The least, the greatest and, if there is room, the middle K of those that all curves have."""
    ks_of_curves = [{row["k"] for row in of_curve} for of_curve in by_curve(rows).values()]
    shared = sorted(set.intersection(*ks_of_curves))
    preferred = [shared[0], shared[-1], shared[len(shared) // 2]]
    return sorted(set(preferred[:count]))


def _is_about_training(report: Part) -> bool:
    """Says whether every run is followed over so many checkpoints that this is the main figure."""
    checkpoints = Counter((row["run"], row["benchmark"]) for row in report["summaries"])
    return min(checkpoints.values()) >= FEWEST_FOR_MAIN


class _ChartOverCheckpoints:
    """A row of panels for each benchmark, with a panel for each of a few K."""

    def __init__(self, report: Part, points: list[Point]) -> None:
        self.report = report
        self.points = points
        runs = dict.fromkeys(row["run"] for row in points)
        self.looks = {
            run: drawing.run_look(shown_name(report, run), place) for place, run in enumerate(runs)
        }
        self.series: list[Series] = [name for name in COMPARED if any(values_of(points, name))]
        if any(has_answers(report, row) for row in points) or not self.series:
            self.series.insert(0, "pass_at_k")
        self.main = self.series[-1]  # it alone has markers and intervals
        self.has_unread = self.main == "audited" and any(row["unread"] for row in points)
        in_panels = Counter(curve.benchmark for curve in by_curve(points))
        self.is_crowded = max(in_panels.values()) > CROWDED

    def drawn(self, columns: int) -> Chart:
        benchmarks = dict.fromkeys(row["benchmark"] for row in self.points)
        across = 1 + columns
        canvas, cells = drawing.panels(len(benchmarks) * across, across, columns, PANEL_HEIGHT)
        data = []
        for benchmark, panels in zip(benchmarks, drawing.in_pages(cells, across), strict=True):
            on_benchmark = [row for row in self.points if row["benchmark"] == benchmark]
            ks = telling_ks(on_benchmark, across)
            name = benchmark and drawing.label(shown_name(self.report, benchmark), 6 + 6 * columns)
            where = f"{name}, " if name else ""
            for axes in panels[len(ks) :]:
                axes.set_axis_off()
            for k, axes in zip(ks, panels, strict=False):
                at_k = [row for row in on_benchmark if row["k"] == k]
                self._draw_panel(axes, at_k)
                axes.set_title(f"{where}K = {k}")
                data += as_data(at_k)
            panels[0].set_ylabel(self._axis_name())
        drawing.legend(canvas, self._key())
        caption = " ".join(self._caption())
        title = f"The curves over checkpoints{on_benchmarks(self.report, benchmarks)}"
        rank = 2 if _is_about_training(self.report) else 0
        return Chart("checkpoints", title, caption, canvas, data, rank)

    def _axis_name(self) -> str:
        """A single run is named here, since the key then names only its lines."""
        if len(self.looks) > 1:
            return "%"
        return f"{drawing.label(shown_name(self.report, self.points[0]['run']), 20)} (%)"

    def _colour(self, series: Series, look: Look) -> str:
        if len(self.looks) > 1:
            return look.colour
        return SINGLE_RUN_COLOURS.get(series, look.colour)

    def _draw_panel(self, axes: "Axes", rows: list[Point]) -> None:
        for run, look in self.looks.items():
            self._draw_run(axes, [row for row in rows if row["run"] == run], look)
        drawing.fit_percent([axes])
        drawing.checkpoint_axis(axes, (row["checkpoint"] or 0 for row in rows))

    def _draw_run(self, axes: "Axes", rows: list[Point], look: Look) -> None:
        steps = np.array([row["checkpoint"] for row in rows])
        for series in self.series:
            estimates = percents(values_of(rows, series)).estimate
            axes.plot(steps, estimates, color=self._colour(series, look), **LINES[series])

        colour = self._colour(self.main, look)
        main = percents(values_of(rows, self.main))
        axes.fill_between(steps, main.low, main.high, color=colour, alpha=0.18, linewidth=0)
        if not self.is_crowded:
            bars = percents(row["over_problems"][self.main] for row in rows)
            axes.vlines(steps, bars.low, bars.high, color=colour, linewidth=0.5, alpha=0.6)
        faces = [WHITE if self.has_unread and row["unread"] else colour for row in rows]
        axes.scatter(
            steps,
            main.estimate,
            s=6 if self.is_crowded else 11,
            marker=look.marker,
            facecolors=faces,
            edgecolors=colour,
            linewidths=0.6,
            zorder=3,
        )

    def _key(self) -> drawing.Key:
        names = {
            "pass_at_k": "Pass@K",
            MAJORITY: "CoT-Pass@K, panel" if is_panel(self.report) else "CoT-Pass@K, judge",
            "audited": "CoT-Pass@K, audited",
        }
        key = drawing.key_of(self.looks.values())
        look = Look("", GREY, "o")
        if len(self.looks) == 1:
            look = next(iter(self.looks.values()))
            key = []
        for series in self.series:
            marker = look.marker if series == self.main else ""
            line = drawing.handle(self._colour(series, look), marker=marker, **LINES[series])
            key.append((line, names[series]))
        if self.has_unread:
            hollow = look._replace(is_unread=True)
            key.append((drawing.handle(**hollow.marks, linestyle="none"), "unread"))
        return key

    def _caption(self) -> Iterator[str]:
        if self.is_crowded:
            yield "Bands are 95% intervals for these problems."
        else:
            yield "Bands are 95% intervals for these problems, and bars for all problems like them."
        if self.main == "audited" and MAJORITY in self.series:
            yield "Where the dashed line lies above the band, flaws are passing for sound."
        if self.has_unread:
            yield "Hollow markers are unread checkpoints, which have no label of their own."


def charts_over_checkpoints(report: Part, columns: int) -> Iterator[Chart]:
    """Only runs that have several checkpoints are drawn."""
    stepped = [row for row in report["summaries"] if row["checkpoint"] is not None]
    checkpoints = Counter((row["run"], row["benchmark"]) for row in stepped)
    trained = [
        row
        for row in report["curves"]
        if row["checkpoint"] is not None and checkpoints[row["run"], row["benchmark"]] > 1
    ]
    benchmarks = dict.fromkeys(row["benchmark"] for row in trained)
    for page in drawing.in_pages(benchmarks, BENCHMARKS_ON_A_PAGE):
        on_page = [row for row in trained if row["benchmark"] in page]
        yield _ChartOverCheckpoints(report, on_page).drawn(columns)
