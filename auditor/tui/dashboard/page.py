"""One tab of the dashboard: its panes in their slots, its plots, and the cursor."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size
from textual.timer import Timer
from textual.widget import Widget

from auditor.report.panes import SLOTS, TABS, Cases, Grid, Pane, Plot, Prose, Slot, Span, Tab
from auditor.tui.dashboard.chart import Chart, stacked
from auditor.tui.dashboard.drawing import Extent, extent_of
from auditor.tui.dashboard.layout import Density, Row, has_content, rows_of, width_of
from auditor.tui.dashboard.sheet import MARGIN, Sheet, Target

EDGES = MARGIN + 1  # the columns of a sheet that hold no text: its margin and its scrollbar
LEAST_FOR_PLOTS = 10  # rows
MOST_FOR_PLOTS = 34
NARROWEST_PLOT = dict.fromkeys(TABS, 38) | {"Overview": 64}
TALL = 26  # rows, from which one can be spared
WIDEST_PLOT = 130
MOST_PLOTS = 3
WIDEST_SIDE = 0.47  # of the screen
DENSITIES = [Density(None, False), Density(3, False), Density(2, False), Density(1, False)]
BETWEEN_PLOTS = 0.04  # seconds
PLOTS_FOLLOW_AFTER = 0.12  # seconds, so that a run of keys does not wait for any plot
NOTHING_YET: dict[Tab, str] = {
    "Curves": "There is no whole curve to show.",
    "Mistakes": "The judge's mistakes show here once labels have checked its verdicts.",
    "Judges": "A judge's error rates show here once labels have checked its verdicts.",
    "Team": "Nobody has labelled a case yet.",
}
FITTING = "This tab waits for the model to be fitted."


class _Place(NamedTuple):
    """Where the cursor was, in terms that outlast a new fit."""

    name: str
    repeat: int  # how many targets of that name came before it
    among_all: int


def _name_of(target: Target) -> str:
    return target.opens.title if isinstance(target.opens, Cases) else target.opens.name


class TabPage(Widget):
    DEFAULT_CSS = """
    TabPage {
        height: 1fr;
        /* Textual paints even a container that its children cover, unless it is hidden. */
        visibility: hidden;
        Sheet, Canvas { visibility: visible; }
        & > .top { margin-bottom: 1; }
        & > .body { height: 1fr; }
    }
    """

    def __init__(self, tab: Tab) -> None:
        super().__init__()
        self.tab = tab
        self.sheets: dict[Slot, Sheet] = {slot: Sheet(classes=slot) for slot in SLOTS}
        self._middle = Horizontal(self.sheets["side"])
        self._charts: list[Chart] = []
        self._texts: list[Prose | Grid] = []
        self._plots: list[Plot] = []
        self._size_of_plots = Size(0, 0)
        self._extent: Extent | None = None
        self._most_on_offer = 0
        self._first_plot = 0
        self._plot_timer: Timer | None = None
        self._laid_out_for: object = None
        self.targets: list[Target] = []  # in reading order
        self._index = 0
        self._has_moved = False

    def compose(self) -> ComposeResult:
        yield self.sheets["top"]
        yield self._middle
        yield self.sheets["body"]

    def show(self, panes: Sequence[Pane], is_fitted: bool) -> None:
        texts = [pane for pane in panes if not isinstance(pane, Plot) and has_content(pane)]
        self._texts = sorted(texts, key=attrgetter("rank"))
        self._plots = [pane for pane in panes if isinstance(pane, Plot) and pane.traces]
        # Plots that follow the cursor keep one scale, so that only those that change are redrawn.
        by_subject = Counter(subject for plot in self._plots for subject in plot.subjects)
        self._extent = extent_of(self._plots) if by_subject else None
        self._most_on_offer = max(by_subject.values(), default=len(self._plots))
        if not self._texts:
            text = NOTHING_YET.get(self.tab, "") if is_fitted else FITTING
            self._texts = [Prose(tab=self.tab, lines=[[Span(text, tone="quiet")]])]
        self._laid_out_for = None

    # The layout

    def _rows(self, slot: Slot, width: int, height: int) -> list[Row]:
        """The Overview leaves out what is optional, and then cuts lines short, until they fit."""
        panes = [pane for pane in self._texts if pane.slot == slot]
        width = max(width - EDGES, 10)
        rows = rows_of(panes, width, Density())
        for optional in reversed([pane for pane in panes if pane.is_optional]):
            if len(rows) > height:
                panes.remove(optional)
                rows = rows_of(panes, width, Density())
        for density in DENSITIES if (self.tab, slot) == ("Overview", "body") else []:
            if len(rows) > height:
                rows = rows_of(panes, width, density)
        return rows

    def lay_out(self, size: Size) -> None:
        """It is told its size, so that it is ready in the frame in which it appears."""
        if size == self._laid_out_for:
            return
        self._laid_out_for = size
        headroom = 1 if size.height >= TALL else 0
        self.styles.padding = (headroom, 0, 0, 0)
        width = size.width
        height = size.height - headroom
        place = self._place()
        top = self._rows("top", width, height)
        left = height - (len(top) + 1 if top else 0)
        side_room = int(WIDEST_SIDE * width) if self._plots else width
        least = LEAST_FOR_PLOTS if self._plots else 0
        if any(plot.axis != "bars" for plot in self._plots):
            least = max(least, 3 * left // 5)
        middle = least or min(len(self._rows("side", side_room, left // 2)), left // 2)
        gap = 1 if middle else 0
        body = self._rows("body", width, left - middle - gap)
        if self._plots:
            middle = max(middle, min(left - len(body) - gap, MOST_FOR_PLOTS))
        side = self._rows("side", side_room, middle)

        side_width = max((width_of(row.pieces) + EDGES + 1 for row in side), default=0)
        self._size_of_plots = Size(width - side_width, middle)
        for sheet, rows in zip(self.sheets.values(), (top, side, body), strict=True):
            sheet.show(rows)
            sheet.display = bool(rows)
        self.sheets["top"].styles.height = len(top)
        self.sheets["side"].styles.width = side_width
        self._middle.styles.height = middle
        self._middle.styles.margin = (0, 0, gap, 0)
        self._find_targets(place)
        self.draw_plots()

    # The plots

    def _plots_on_offer(self) -> list[list[Plot]]:
        """The plots of each chart."""
        cursor = self.cursor
        subject = cursor.sheet.rows[cursor.y].subject if cursor else None
        plots = [plot for plot in self._plots if not plot.subjects or subject in plot.subjects]
        return stacked(plots, self._size_of_plots.height)

    def _room_for_plots(self) -> int:
        """It is the same wherever the cursor is, so that the plots keep their sizes."""
        fitting = self._size_of_plots.width // NARROWEST_PLOT[self.tab]
        return max(min(fitting, self._most_on_offer, MOST_PLOTS), 1)

    @property
    def has_more_plots(self) -> bool:
        return len(self._plots_on_offer()) > self._room_for_plots()

    def next_plot(self) -> None:
        self._first_plot += 1
        self.draw_plots()

    def _follow_cursor(self, place: int) -> None:
        """Redraws one plot at a time, so that a key never waits for more than one."""
        self.draw_plots(most=place + 1)
        if place + 1 < len(self._charts):
            self._follow_after(BETWEEN_PLOTS, place + 1)

    def _follow_after(self, seconds: float, place: int) -> None:
        if self._plot_timer:
            self._plot_timer.stop()
        self._plot_timer = self.set_timer(seconds, partial(self._follow_cursor, place))

    def draw_plots(self, most: int = MOST_PLOTS) -> None:
        if self._laid_out_for is None:
            return
        plots = self._plots_on_offer()
        count = min(len(plots), self._room_for_plots())
        while len(self._charts) < count:
            self._charts.append(Chart())
            self._middle.mount(self._charts[-1])
        for place, chart in enumerate(self._charts):
            chart.display = place < count
        first = self._first_plot if self.has_more_plots else 0
        numbers = [(first + place) % len(plots) for place in range(count)]
        extent = self._extent or extent_of(plot for number in numbers for plot in plots[number])
        width = min(self._size_of_plots.width // self._room_for_plots(), WIDEST_PLOT)
        size = self._size_of_plots.with_width(width)
        for chart, number in zip(self._charts[:most], numbers, strict=False):
            remark = f" {number + 1}/{len(plots)} (c)" if self.has_more_plots else ""
            chart.show(plots[number], remark, size, extent)

    # The cursor

    @property
    def cursor(self) -> Target | None:
        return self.targets[self._index] if self.targets else None

    def _place(self) -> _Place | None:
        if self.cursor is None:
            return None
        name = _name_of(self.cursor)
        earlier = [_name_of(target) for target in self.targets[: self._index]]
        return _Place(name, earlier.count(name), self._index)

    def _find_targets(self, place: _Place | None) -> None:
        self.targets = [
            target
            for sheet in self.sheets.values()
            for y in range(len(sheet.rows))
            for target in sheet.targets_in(y)
        ]
        starts = [index for index, target in enumerate(self.targets) if target.is_start]
        self._index = starts[0] if starts else 0
        if place and (self._has_moved or not starts):
            same = [
                index for index, target in enumerate(self.targets) if _name_of(target) == place.name
            ]
            nearest = max(min(place.among_all, len(self.targets) - 1), 0)
            self._index = same[min(place.repeat, len(same) - 1)] if same else nearest
        if self.cursor:
            self.cursor.sheet.point_at(self.cursor)

    def choose(self, target: Target) -> None:
        before = self.cursor
        assert before is not None
        self._index = self.targets.index(target)
        self._has_moved = True
        before.sheet.point_at(None)
        target.sheet.point_at(target)
        target.sheet.reveal(target.y)
        if before.sheet.rows[before.y].subject != target.sheet.rows[target.y].subject:
            self._follow_after(PLOTS_FOLLOW_AFTER, 0)

    def move_along(self, steps: int) -> None:
        if self.targets:
            self.choose(self.targets[min(max(self._index + steps, 0), len(self.targets) - 1)])

    def move_down(self, steps: int) -> None:
        """Goes by rows that have a number. Past the last of them, the text scrolls on."""
        cursor = self.cursor
        rows = list(dict.fromkeys((target.sheet, target.y) for target in self.targets))
        wanted = steps + (rows.index((cursor.sheet, cursor.y)) if cursor else 0)
        if cursor:
            row = rows[min(max(wanted, 0), len(rows) - 1)]
            in_row = [target for target in self.targets if (target.sheet, target.y) == row]
            nearest = min(in_row, key=lambda target: abs(target.middle - cursor.middle))
            if nearest != cursor:
                self.choose(nearest)
        if not 0 <= wanted < len(rows):
            for sheet in self.sheets.values():
                sheet.scroll_relative(y=steps, animate=False, immediate=True)
