"""What the charts share: their look, a colour for each curve, and drawing figures."""

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from auditor.report.lookup import curve_of, keys_of, short_name
from auditor.report.types import Point, Report
from auditor.stats.arrays import Floats
from auditor.stats.terms import Figure
from auditor.text.controls import visible
from auditor.text.wording import shortened
from cot_audit_store.records import Curve

STYLE: Any = {
    "text.parse_math": False,  # a $ in a run's name is a dollar sign
    "figure.constrained_layout.w_pad": 0.04,
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "savefig.dpi": 200,
    "svg.hashsalt": "cot-audit",
}
# Okabe and Ito's colours without the yellow, then five of Paul Tol's. Markers differ too.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#117733"),
)
BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], "#555555"
MARKERS = "os^Dv<>PXph*d"
INCHES = {1: 3.25, 2: 6.75}  # by the columns of a paper's page
LEAST_SPAN = 10  # points on an axis
LONGEST_NAME = 32

T = TypeVar("T")
Name = TypeVar("Name", bound=str)
CsvRow = dict[str, object]
Key = list[tuple[Artist, str]]


class Chart(NamedTuple):
    kind: str
    title: str
    caption: str
    canvas: Canvas
    data: list[CsvRow]


class Look(NamedTuple):
    name: str
    colour: str
    marker: str


def label(text: object, most: int = LONGEST_NAME) -> str:
    return shortened(visible(str(text)), most)


def run_look(name: str, place: int) -> Look:
    return Look(label(name), COLOURS[place % len(COLOURS)], MARKERS[place % len(MARKERS)])


def _shade(colour: str, depth: float) -> str:
    """From a tint at 0 to a shade at 1."""
    ends = [0.5 + 0.5 * np.array(to_rgb(colour)), 0.55 * np.array(to_rgb(colour))]
    return to_hex(tuple((1 - depth) * ends[0] + depth * ends[1]))


def looks(report: Report) -> dict[Curve, Look]:
    """A run keeps its colour on every benchmark, and its checkpoints darken as it trains."""
    curves = [curve_of(row) for row in report["summaries"]]
    steps = {
        run: sorted(
            {c.checkpoint for c in curves if c.run == run}, key=lambda s: (s is not None, s)
        )
        for run in dict.fromkeys(curve.run for curve in curves)
    }
    series = [(run, step) for run in steps for step in steps[run]]
    # One training run beside a few references gets a whole colour scale to itself.
    ramp = sum(len(found) > 1 for found in steps.values()) == 1 and len(steps) <= 4
    references = iter((ORANGE, "#CC79A7", "#000000") if ramp else ())
    colours: dict[tuple[str, int | None], str] = {}
    for place, (run, found) in enumerate(steps.items()):
        own = run_look(run, place).colour
        for step, depth in zip(found, np.linspace(0, 1, len(found)), strict=True):
            if len(found) == 1:
                colours[run, step] = next(references, own)
            elif ramp:
                colours[run, step] = to_hex(colormaps["viridis"](0.7 * (1 - depth)))
            else:
                colours[run, step] = _shade(own, depth)
    return {
        curve: Look(
            label(short_name(report, curve, benchmark=False)),
            colours[curve.run, curve.checkpoint],
            MARKERS[series.index((curve.run, curve.checkpoint)) % len(MARKERS)],
        )
        for curve in curves
    }


class _Canvas(Canvas):
    def _repr_png_(self) -> bytes:
        """A notebook shows a figure that pyplot did not make only if it can draw itself."""
        self.savefig(image := BytesIO(), format="png", dpi=150)
        return image.getvalue()


def panels(count: int, across: int, columns: int, height: float) -> tuple[Canvas, list[Axes]]:
    """In reading order. Panels that stand alone in their rows get one column."""
    rows = -(-count // across)
    canvas = _Canvas((INCHES[columns if across > 1 else 1], rows * height), layout="constrained")
    return canvas, [canvas.add_subplot(rows, across, place + 1) for place in range(count)]


def in_pages(items: Iterable[T], most: int) -> list[list[T]]:
    listed = list(items)
    return [listed[start : start + most] for start in range(0, len(listed), most)]


def fit_percent(cells: Sequence[Axes]) -> None:
    """One scale for these panels, which holds their data and little more."""
    ends = [end for axes in cells for end in axes.dataLim.intervaly if np.isfinite(end)] or [0, 100]
    margin = max((LEAST_SPAN - np.ptp(ends)) / 2, 0)
    low, high = max(min(ends) - margin, 0), min(max(ends) + margin, 100)
    for axes in cells:  # with room for a marker at 0 or 100
        axes.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))


def percents(figures: Iterable[Figure | None]) -> tuple[Floats, Floats, Floats]:
    """Estimates, lows and highs, with NaN for null, which draws nothing."""
    table = [[f["estimate"], f["low"], f["high"]] if f else [None] * 3 for f in figures]
    estimate, low, high = 100 * np.array(table, float).reshape(-1, 3).T
    return estimate, low, high


def band(axes: Axes, x: Any, low: Floats, high: Floats, colour: str, alpha: float) -> None:
    if len(x) > 1:
        axes.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0)
    else:
        axes.vlines(x, low, high, color=colour, alpha=0.4, linewidth=4)


def line(
    axes: Axes, x: Any, figures: Iterable[Figure | None], look: Look, alpha: float = 0.18
) -> None:
    estimate, low, high = percents(figures)
    band(axes, x, low, high, look.colour, alpha)
    axes.plot(x, estimate, color=look.colour, marker=look.marker)


def error_bars(axes: Axes, x: Any, y: Any, colour: str, **marks: Any) -> None:
    """Each of x and y is plain positions, or a tuple from `percents`."""
    at_x, at_y = (value[0] if isinstance(value, tuple) else value for value in (x, y))
    if isinstance(x, tuple):
        axes.hlines(at_y, x[1], x[2], color=colour, linewidth=1, clip_on=False)
    if isinstance(y, tuple):
        axes.vlines(at_x, y[1], y[2], color=colour, linewidth=1, clip_on=False)
    marks = {"marker": "o", "ls": "none"} | marks
    axes.plot(at_x, at_y, color=colour, clip_on=False, **marks)


def handle(colour: str = GREY, **marks: Any) -> Line2D:
    return Line2D([], [], color=colour, **marks)


def key_of(shown: Iterable[Look]) -> Key:
    return [(handle(look.colour, marker=look.marker), look.name) for look in dict.fromkeys(shown)]


def legend(canvas: Canvas, key: Key) -> None:
    """Above the panels, in as many columns as fit. The canvas grows to hold it."""
    handles, names = zip(*key, strict=True)
    widest = 0.45 + 0.058 * max(map(len, names))
    rows = -(-len(names) // max(1, int(canvas.get_figwidth() / widest)))
    canvas.set_figheight(canvas.get_figheight() + 0.15 * rows)
    canvas.legend(
        handles, names, loc="outside upper center", ncols=-(-len(names) // rows), columnspacing=1
    )


def flattened(figures: Mapping[Name, Figure | None], **place: object) -> list[CsvRow]:
    """Rows for a chart's CSV: one for each figure that is not null."""
    return [{**place, "measure": name, **figure} for name, figure in figures.items() if figure]


def points_as_rows(points: Iterable[Point]) -> list[CsvRow]:
    lines = []
    for row in points:
        figures = {"pass_at_k": row["pass_at_k"]} | row["cot_pass_at_k"]
        figures |= {f"{name}_over_problems": one for name, one in row["over_problems"].items()}
        lines += flattened(figures, **keys_of(curve_of(row)), k=row["k"])
    return lines
