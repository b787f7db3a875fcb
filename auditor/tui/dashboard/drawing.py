"""The lines of a plot. textual-plot draws them, and this adds their bands."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from rich.style import Style
from textual.app import ComposeResult, RenderResult
from textual.color import Color
from textual_hires_canvas import Canvas
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from auditor.report.panes import Plot, Trace

# For a dark theme, and for a light one. The first ones are Okabe and Ito's, as in the report.
COLOURS: dict[int | str, tuple[str, str]] = {
    0: ("#56B4E9", "#0072B2"),
    1: ("#FF8A4C", "#C65400"),
    2: ("#2FCB9B", "#00805E"),
    3: ("#E58FC0", "#B0508A"),
    4: ("#F0E442", "#8A7A00"),
    5: ("#A394FF", "#5540C8"),
    6: ("#B0D840", "#4F7A00"),
    7: ("#FF5C6C", "#C0182B"),
    "strong": ("#FFFFFF", "#000000"),
    "quiet": ("#7A7A7A", "#909090"),
}
AXIS_COLOURS = ("#5A5A5A", "#999999")
BAND_SHADE = 0.22
FAINT_SHADE = 0.1  # where many bands would hide their lines
FEW_BANDS = 3
SHADES = 3  # of a cell that a band covers in part
SMALLEST = 4  # rows of a plot
Y_LABELS = 6  # columns
LIGHT_FRAME = str.maketrans("┃━┗┛┫┳┏", "│─└─┤┬ ")
TICK_STEPS = (50, 25, 20, 10, 5, 2, 1)  # in points
ROWS_BETWEEN_TICKS = (2, 3, 4, 5, 6)
DOTS_A_COLUMN = 3
DASH = 3  # columns, of which the last is the gap
COLUMNS_A_MARKER = 2

Extent = tuple[float, float]  # the least and the greatest percent


class _Line(NamedTuple):
    """A trace on the plot's own scales. NaN stands for a figure that is not known."""

    xs: np.ndarray
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, plot: Plot, place: int) -> "_Line":
        trace = plot.traces[place]
        xs = np.array(trace.xs, float)
        if plot.axis == "K":
            xs = np.log2(xs)
        ends = [
            [figure["estimate"], figure["low"], figure["high"]] if figure else [None] * 3
            for figure in trace.figures
        ]
        return cls(xs, *100 * np.array(ends, float).T)


class _Labels(NumericAxisFormatter):
    def __init__(self, labels: dict[float, str]) -> None:
        super().__init__()
        self.labels = labels

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [self.labels.get(tick, "") for tick in ticks]


def colour_of(trace: Trace, is_dark: bool) -> Color:
    return Color.parse(COLOURS[trace.colour][0 if is_dark else 1])


def extent_of(plots: Iterable[Plot]) -> Extent:
    """Plots that stand side by side share their scale, so that they can be compared."""
    figures = [
        figure for plot in plots for trace in plot.traces for figure in trace.figures if figure
    ]
    lowest = min((figure["low"] for figure in figures), default=0)
    highest = max((figure["high"] for figure in figures), default=1)
    return 100 * lowest, 100 * highest


def has_markers(trace: Trace, columns: int) -> bool:
    """Whether there is room to mark its unread points, without hiding the line."""
    return COLUMNS_A_MARKER * len(trace.xs) <= columns


class _Scale(NamedTuple):
    bottom: float
    top: float
    step: int  # between ticks


def _scale_for(lowest: float, highest: float, rows: int) -> _Scale:
    """The closest view of these percents in which round numbers stand in the middle of rows."""
    scales = [(step / apart, step) for step in TICK_STEPS for apart in ROWS_BETWEEN_TICKS]
    for row_height, step in sorted(scales, key=itemgetter(0)):
        first = round(lowest / row_height)
        spare = rows - 1 - (round(highest / row_height) - first)
        if spare >= 0 and (rows - 1) * row_height >= 2 * step:
            first = max(min(first - spare // 2, round(100 / row_height) - rows + 1), 0)
            return _Scale((first - 0.5) * row_height, (first + rows - 0.5) * row_height, step)
    row_height = 100 / (rows - 1)
    return _Scale(-row_height / 2, 100 + row_height / 2, 100)


def _x_labels(plot: Plot, lines: Sequence[_Line], columns: int) -> dict[float, str]:
    """A label that would touch the one before it, or the last one, is left out."""
    every: dict[float, str] = {}
    for trace, line in zip(plot.traces, lines, strict=True):
        every |= {x: f"{value:.0f}" for x, value in zip(line.xs.tolist(), trace.xs, strict=True)}
    xs = sorted(every)
    least_gap = (xs[-1] - xs[0]) * (1.5 * len(every[xs[-1]]) + 3) / max(columns, 1)
    kept = [xs[0]]
    for x in xs[1:-1]:
        if min(x - kept[-1], xs[-1] - x) >= least_gap:
            kept.append(x)
    labels = {x: every[x] for x in [*kept, xs[-1]]}
    if plot.axis == "K":
        labels[xs[0]] = f"K={labels[xs[0]]}"
    return labels


class _QuickCanvas(Canvas):
    @property
    def rich_style(self) -> Style:
        """The canvas asks for this on every row, and Textual would work it out each time."""
        return self.visual_style.rich_style


class Drawing(PlotWidget, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    Drawing > .plot--tick { color: $foreground 65%; text-style: none; }
    """

    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self.set_reactive(PlotWidget.margin_top, 0)
        self.set_reactive(PlotWidget.margin_bottom, 1)
        self.set_reactive(PlotWidget.margin_left, Y_LABELS)
        self.shown: Plot | None = None
        self._extent: Extent = (0, 100)
        self._drawn_for: object = None
        self._lines: list[_Line] = []

    def compose(self) -> ComposeResult:
        for part in super().compose():
            yield _QuickCanvas(1, 1, id=part.id) if isinstance(part, Canvas) else part

    @property
    def _is_dark(self) -> bool:
        return self.app.current_theme.dark

    def show(self, plot: Plot, extent: Extent) -> None:
        if plot is not self.shown or extent != self._extent:
            self.shown = plot
            self._extent = extent
            self._drawn_for = None
        self.call_later(self._draw)

    def on_canvas_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        """The library draws whenever it is painted after a layout. This draws only what is new."""
        canvas = self.query_one("#plot", Canvas)
        drawn_for = (canvas.size, self.app.theme)
        if self.shown is None or drawn_for == self._drawn_for or not canvas.size:
            return
        self._drawn_for = drawn_for
        if min(canvas.size) < SMALLEST:
            for part in self.query(Canvas):
                part.reset()
            return
        self._set_data(self.shown, canvas)
        self._needs_canvas_resize = True  # as after a layout, which would cost a frame
        with canvas.batch_refresh():
            super().render()
            self._shade(self.shown, canvas)
            self._lighten_frame(canvas)

    def render(self) -> RenderResult:
        return ""

    def _set_data(self, plot: Plot, canvas: Canvas) -> None:
        self.clear()
        self._lines = [_Line.of(plot, place) for place in range(len(plot.traces))]
        self._set_axes(plot, canvas)
        for trace, line in zip(plot.traces, self._lines, strict=True):
            self._add_line(trace, line, canvas.size.width)

    def _set_axes(self, plot: Plot, canvas: Canvas) -> None:
        xs = np.concatenate([line.xs for line in self._lines])
        labels = _x_labels(plot, self._lines, canvas.size.width)
        column_width = (np.ptp(xs) or 1) / canvas.size.width
        overhang = len(labels[xs.max()]) // 2  # of the last label
        self.set_xlimits(xs.min() - column_width / 2, xs.max() + (overhang + 0.5) * column_width)
        self.set_xticks(list(labels))
        self.set_x_formatter(_Labels(labels))

        scale = _scale_for(*self._extent, rows=canvas.size.height - 2)
        self.set_ylimits(scale.bottom, scale.top)
        ticks = [tick for tick in range(0, 101, scale.step) if scale.bottom < tick < scale.top]
        self.set_yticks(ticks)
        self.set_y_formatter(_Labels({tick: f"{tick}%" for tick in ticks}))

    def _add_line(self, trace: Trace, line: _Line, columns: int) -> None:
        colour = colour_of(trace, self._is_dark).hex
        if len(line.xs) == 1:
            self.scatter(line.xs, line.estimate, "●", colour)
        elif np.isnan(line.estimate).all():  # a range, which has only its ends
            self._add_dots(line.xs, line.low, colour, columns, is_dashed=True)
            self._add_dots(line.xs, line.high, colour, columns, is_dashed=True)
        elif trace.is_dashed or np.isnan(line.estimate).any():
            self._add_dots(line.xs, line.estimate, colour, columns, trace.is_dashed)
        else:
            self.plot(line.xs, line.estimate, colour, HiResMode.BRAILLE)
        is_unread = np.isin(trace.xs, trace.unread_xs)
        if is_unread.any() and has_markers(trace, columns + Y_LABELS - 1):
            self.scatter(line.xs[is_unread], line.estimate[is_unread], "○", colour)

    def _add_dots(
        self, xs: np.ndarray, ys: np.ndarray, colour: str, columns: int, is_dashed: bool
    ) -> None:
        """The library's lines have no dashes, and would bridge the figures that are not known."""
        steps = np.arange(DOTS_A_COLUMN * columns)
        is_drawn = (steps // DOTS_A_COLUMN % DASH != DASH - 1) | (not is_dashed)
        dots = np.union1d(np.linspace(xs[0], xs[-1], len(steps))[is_drawn], xs)
        self.scatter(
            dots, np.interp(dots, xs, ys), marker_style=colour, hires_mode=HiResMode.BRAILLE
        )

    def _background(self) -> Color:
        background = self.background_colors[1]
        if background.ansi is None:
            return background
        return Color(0, 0, 0) if self._is_dark else Color(255, 255, 255)

    def _shade(self, plot: Plot, canvas: Canvas) -> None:
        """Where bands overlap, a cell takes the colour of the nearest line."""
        banded = [place for place, trace in enumerate(plot.traces) if trace.has_band]
        if not banded:
            return
        columns, rows = canvas.size
        xs = np.array([self.get_coordinate_from_pixel(x, 0)[0] for x in range(1, columns - 1)])
        ys = np.array([self.get_coordinate_from_pixel(0, y)[1] for y in range(1, rows - 1)])[
            :, None
        ]
        height = ys[0, 0] - ys[1, 0]
        covers = []
        distances = []
        for line in (self._lines[place] for place in banded):
            is_along = (xs >= line.xs[0] - (xs[1] - xs[0])) & (xs <= line.xs[-1] + (xs[1] - xs[0]))
            low = np.interp(xs, line.xs, line.low)
            high = np.interp(xs, line.xs, line.high)
            overlap = np.minimum(high, ys + height / 2) - np.maximum(low, ys - height / 2)
            cover = np.round(SHADES * np.nan_to_num(overlap / height).clip(0, 1) * is_along)
            covers.append(cover.astype(int))
            distances.append(np.where(cover > 0, abs(ys - (low + high) / 2), np.inf))
        nearest = np.argmin(distances, axis=0)
        background = self._background()
        depth = BAND_SHADE if len(banded) <= FEW_BANDS else FAINT_SHADE
        for turn, place in enumerate(banded):
            colour = colour_of(plot.traces[place], self._is_dark)
            for shade in range(1, SHADES + 1):
                tint = background.blend(colour, depth * shade / SHADES).hex
                cells = np.argwhere((nearest == turn) & (covers[turn] == shade)) + 1
                for y, x in cells.tolist():
                    glyph, style = canvas.get_pixel(x, y)
                    canvas.set_pixel(x, y, glyph, f"{style} on {tint}")

    def _lighten_frame(self, canvas: Canvas) -> None:
        """Leaves two thin axes of the library's heavy box."""
        columns, rows = canvas.size
        colour = AXIS_COLOURS[0 if self._is_dark else 1]
        canvas.draw_line(columns - 1, 0, columns - 1, rows - 1, " ")
        for x, y in [*((0, y) for y in range(rows)), *((x, rows - 1) for x in range(1, columns))]:
            glyph, _ = canvas.get_pixel(x, y)
            canvas.set_pixel(x, y, glyph.translate(LIGHT_FRAME).replace("╋", "┼"), colour)
