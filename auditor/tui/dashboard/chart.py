"""A plot with its title and its key. Where G is 1, it is a list of bars."""

from collections.abc import Iterator, Sequence
from itertools import islice

from rich.cells import cell_len, set_cell_size
from textual.app import ComposeResult
from textual.geometry import Size
from textual.widget import Widget

from auditor.report.panes import Plot, Span, Trace
from auditor.report.wording import briefly
from auditor.stats.terms import Figure
from auditor.tui.dashboard.drawing import Drawing, Extent, colour_of, has_markers
from auditor.tui.dashboard.layout import STYLES, Piece, Row, piece_of, shortened_apart, width_of
from auditor.tui.dashboard.sheet import MARGIN, Sheet

NAME_LENGTHS = (48, 34, 24, 18, 14, 11)  # in the key, tried in turn
EIGHTHS = " ▏▎▍▌▋▊▉"
SHORTEST_BAR = 10  # columns for 100%


def _in_rows(title: list[Piece], entries: list[list[Piece]], width: int) -> list[list[Piece]]:
    """The key stands beside the title if all of it fits there."""
    rows = [list(title)]
    if width_of(title) + sum(width_of(entry) + 2 for entry in entries) > width:
        rows.append([])
    for entry in entries:
        if rows[-1] and width_of(rows[-1]) + 2 + width_of(entry) > width:
            rows.append([])
        rows[-1] += [Piece("  " if rows[-1] else ""), *entry]
    return rows


def _bar(figure: Figure | None, colour: str, length: int, is_faint: bool) -> list[Piece]:
    """Solid up to the interval, which is shaded, and paler beyond the estimate."""
    if figure is None:
        return [Piece(" " * length)]
    if figure["low"] == figure["high"] and not is_faint:
        whole, part = divmod(round(8 * length * figure["low"]), 8)
        return [Piece(("█" * whole + EIGHTHS[part])[:length].ljust(length), colour)]
    low = round(length * figure["low"])
    estimate = low if figure["estimate"] is None else round(length * figure["estimate"])
    high = round(length * figure["high"])
    return [
        Piece(("▒" if is_faint else "█") * low, colour),
        Piece(("▒" if is_faint else "█") * (estimate - low), f"{colour} 60%"),
        Piece(
            ("█" * (high - max(estimate, low))).ljust(length - max(estimate, low)), f"{colour} 25%"
        ),
    ]


def stacked(plots: Sequence[Plot], height: int) -> list[list[Plot]]:
    """Lines need a chart to themselves, but lists of bars share one while it has rows left."""
    stacks: list[list[Plot]] = []
    rows_left = 0
    for plot in plots:
        rows = len(plot.traces) + 2 if plot.axis == "bars" else height + 1
        if rows > rows_left:
            stacks.append([])
            rows_left = height + 1  # the first list has no blank row above it
        stacks[-1].append(plot)
        rows_left -= rows
    return stacks


def _title(plot: Plot, width: int) -> Piece:
    (name,) = shortened_apart([piece_of(plot.title).text], max(width, 8))
    return piece_of(Span(name, tone="heading"))


class Chart(Widget):
    """The last row of the heading lies over the top of the plot's box, which has no use."""

    DEFAULT_CSS = """
    Chart {
        layers: drawing heading;
        & > Sheet { layer: heading; overflow-y: hidden; }
        & > Drawing { layer: drawing; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._heading = Sheet()
        self._drawing = Drawing()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._drawing
        yield self._heading

    def _colour(self, trace: Trace) -> str:
        return colour_of(trace, self.app.current_theme.dark).hex

    def _entries(self, plot: Plot, names: list[str], width: int) -> Iterator[list[Piece]]:
        for trace, name in zip(plot.traces, names, strict=True):
            entry = [Piece("┅ " if trace.is_dashed else "━ ", self._colour(trace)), Piece(name)]
            if trace.remark:
                sign = "○ " if trace.unread_xs and has_markers(trace, width) else ""
                entry.append(Piece(f" ({sign}{trace.remark})", STYLES["warning"]))
            yield entry

    def _with_key(self, plot: Plot, title: Piece, hint: Piece, size: Size) -> list[list[Piece]]:
        """Names are shortened until the key leaves most of the room to the plot."""
        whole_names = [piece_of(trace.name).text for trace in plot.traces]
        for length in NAME_LENGTHS:
            names = shortened_apart(whole_names, min(length, size.width - 2))
            entries = list(self._entries(plot, names, size.width))
            if width_of([title, hint]) <= size.width:
                rows = _in_rows([title, hint], entries, size.width)
            else:
                rows = _in_rows([title], [*entries, [hint]], size.width)
            if len(rows) <= max(size.height // 4, 3):
                break
        return rows

    def _bars(self, traces: Sequence[Trace], width: int) -> Iterator[list[Piece]]:
        figures = [briefly(trace.figures[0], "%") for trace in traces]
        remarks = [f" {trace.remark}" if trace.remark else "" for trace in traces]
        room = width - max(map(len, figures)) - max(map(len, remarks)) - 3
        whole_names = [piece_of(trace.name).text for trace in traces]
        names = shortened_apart(whole_names, max(room - max(SHORTEST_BAR, room // 3), 6))
        name_width = max(map(cell_len, names))
        length = max(room - name_width, 4)
        for trace, name, figure, remark in zip(traces, names, figures, remarks, strict=True):
            bar = _bar(trace.figures[0], self._colour(trace), length, trace.is_dashed)
            label = Piece(set_cell_size(name, name_width + 1))
            yield [label, *bar, Piece(f" {figure}"), Piece(remark, STYLES["warning"])]

    def _lists_of_bars(self, plots: Sequence[Plot], hint: Piece, width: int) -> list[list[Piece]]:
        """The bars of all the lists have one scale."""
        bars = self._bars([trace for plot in plots for trace in plot.traces], width)
        rows: list[list[Piece]] = []
        for plot in plots:
            if rows:
                rows += [[], [_title(plot, width)]]
            else:
                rows.append([_title(plot, width - len(hint.text)), hint])
            rows += islice(bars, len(plot.traces))
        return rows

    def show(self, plots: Sequence[Plot], remark: str, size: Size, extent: Extent) -> None:
        shown = (plots, remark, size, extent, self.app.theme)
        if shown == self._shown:
            return
        self._shown = shown
        self.styles.width = size.width
        size = Size(size.width - MARGIN, size.height)
        hint = Piece(remark, STYLES["quiet"])
        plot = plots[0]
        has_lines = plot.axis != "bars"
        if has_lines:
            rows = self._with_key(plot, _title(plot, size.width), hint, size)
        else:
            rows = self._lists_of_bars(plots, hint, size.width)
        self._heading.show([Row(pieces) for pieces in rows])
        self._heading.styles.height = len(rows)
        self._drawing.display = has_lines
        if has_lines:
            self._drawing.styles.margin = (len(rows) - 1, 0, 0, 0)
            self._drawing.show(plot, extent)
