"""A list of rollouts of any length. Rows are fetched in a thread, as the cursor nears them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from textual import events, work
from textual.binding import BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from auditor.review.browsing import Listed
from auditor.tui.keys import key
from auditor.tui.phrases import line
from auditor.tui.rollout_text import problem_cell
from cot_audit_store.errors import AuditError, Busy

PAGE = 100  # rows that are fetched, and so recorded as seen, together
LOOK_AHEAD = 10  # rows
RETRY_SECONDS = 1
MOST_STRIPS = 1000
GAP = "  "
PROBLEM_WIDTH = 24  # cells, before an optional column gets any

Fetch = Callable[[range], Sequence[Listed | None]]


class Column(NamedTuple):
    """It is as wide as its cells, and is left out while they are all empty."""

    name: str
    cell: Callable[[Listed], Content]
    most: float = 0.25  # of the list's width
    is_optional: bool = False  # it gives way if the problem has too little room


class RolloutList(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False  # the mouse moves the cursor
    COMPONENT_CLASSES: ClassVar[set[str]] = {"list--header", "list--cursor"}
    DEFAULT_CSS = """
    RolloutList {
        overflow-x: hidden;
        scrollbar-size-vertical: 1;
        & > .list--header { color: $text-muted; text-style: bold; }
        & > .list--cursor { background: $primary 12%; }
        &:focus > .list--cursor { background: $primary 28%; }
        &:ansi > .list--cursor { background: transparent; text-style: bold underline; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        key("down,j", "move(1)", "Next row"),
        key("up,k", "move(-1)", "Previous row"),
        key("pagedown,space", "page(1)", "Page down"),
        key("pageup", "page(-1)", "Page up"),
        key("home,g,ctrl+home", "first", "Go to the first row"),
        key("end,G,ctrl+end", "last", "Go to the last row"),
    ]

    class Chosen(Message):
        """The row under the cursor was clicked twice."""

    @dataclass
    class Failed(Message):
        error: AuditError

    @dataclass
    class Fetched(Message):
        generation: int
        places: range
        result: Sequence[Listed | None] | AuditError

    def __init__(self, columns: Sequence[Column], highlighted: Callable[[], None], id: str) -> None:
        """The problem follows the `columns`, and takes the room that is left.

        `highlighted` is called when the cursor moves, and when the row under it arrives. A message
        would come a frame later, and the screen would be painted twice.
        """
        super().__init__(id=id, classes="pane")
        self.row_count = 0
        self.cursor = 0
        self._top = 0  # the first row in view, when the cursor last moved
        self._size_before = Size()
        self._columns = columns
        self._highlighted = highlighted
        self._widest = dict.fromkeys(columns, 0)  # the cells that have arrived
        self._fetch: Fetch = lambda places: []
        self._generation = 0  # rises whenever the rows that are on their way go stale
        self._rows: dict[int, Listed | None] = {}
        self._asked: dict[int, range] = {}  # by page
        self._strips: dict[tuple[int, bool], Strip] = {}

    @property
    def row(self) -> Listed | None:
        """The row under the cursor, if it has arrived."""
        return self._rows.get(self.cursor)

    def show(self, fetch: Fetch, row_count: int) -> None:
        """Start on another list. The cursor keeps its place."""
        self._fetch = fetch
        self._rows = {}
        self._widest = dict.fromkeys(self._columns, 0)
        self.scroll_y = 0
        self.reload()
        self.grow_to(row_count)
        self._highlighted()

    def reload(self) -> None:
        """Fetch the rows again. The old ones stay on the screen until then."""
        self._generation += 1
        self._asked = {}
        self._strips = {}
        self.refresh()

    def grow_to(self, row_count: int) -> None:
        self.row_count = row_count
        self.virtual_size = Size(1, row_count + 1)  # with the header
        self.call_after_refresh(self._show_cursor_if_new, row_count)
        self.refresh()

    def _show_cursor_if_new(self, row_count: int) -> None:
        if self.cursor not in self._rows and self.cursor < row_count:
            self._scroll_to_cursor(self._top)

    # Moving

    @property
    def _rows_in_view(self) -> int:
        return max(1, self.size.height - 1)

    def move_to(self, place: int) -> None:
        place = max(0, min(place, self.row_count - 1))
        if place == self.cursor:
            return
        self._refresh_row(self.cursor)
        self.cursor = place
        self._refresh_row(place)
        self._top = self._scroll_to_cursor(self.scroll_offset.y)
        self._highlighted()

    def _refresh_row(self, place: int) -> None:
        self.refresh(Region(0, place - self.scroll_offset.y + 1, self.size.width, 1))

    def _scroll_to_cursor(self, top: int) -> int:
        """Scroll to the row `top` or, if that hides the cursor, centre it. Return the first row.

        Scrolling row by row would repaint the whole list on every key.
        """
        rows = self._rows_in_view
        if not top <= self.cursor < top + rows:
            top = self.cursor - rows // 2
        top = max(0, min(top, self.row_count - rows))
        self.scroll_target_y = top
        self.scroll_y = top
        return top

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self._rows_in_view)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(self.row_count - 1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if event.widget is not self or offset is None or offset.y == 0:
            return
        place = self.scroll_offset.y + offset.y - 1
        if place >= self.row_count:
            return
        self.move_to(place)
        if event.chain == 2:
            self.post_message(self.Chosen())

    # Fetching

    def _ask_for_rows_in_view(self) -> None:
        top = self.scroll_offset.y
        first = max(0, top - LOOK_AHEAD)
        last = top + self._rows_in_view + LOOK_AHEAD
        for page in range(first // PAGE, last // PAGE + 1):
            places = range(page * PAGE, min((page + 1) * PAGE, self.row_count))
            if places and self._asked.get(page) != places:  # the last page may have grown
                self._asked[page] = places
                self._fetch_page(self._fetch, self._generation, places)

    @work(thread=True)
    def _fetch_page(self, fetch: Fetch, generation: int, places: range) -> None:
        try:
            self.post_message(self.Fetched(generation, places, fetch(places)))
        except AuditError as error:
            self.post_message(self.Fetched(generation, places, error))

    def on_rollout_list_fetched(self, fetched: Fetched) -> None:
        fetched.stop()
        if fetched.generation != self._generation:
            return
        if isinstance(fetched.result, AuditError):
            self.post_message(self.Failed(fetched.result))
            if isinstance(fetched.result, Busy):
                self.set_timer(RETRY_SECONDS, self.reload)
            return
        self._rows.update(zip(fetched.places, fetched.result, strict=True))
        for row in filter(None, fetched.result):
            for column, widest in self._widest.items():
                self._widest[column] = max(widest, column.cell(row).cell_length)
        self._strips = {}
        self.refresh()
        if self.cursor in fetched.places:
            self._highlighted()

    # Painting

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def on_resize(self) -> None:
        self._strips = {}
        if self._size_before != self.size:  # the event also comes when the list grows
            self._size_before = self.size
            self._scroll_to_cursor(self._top)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.screen.is_active:
            self._ask_for_rows_in_view()
        if len(self._strips) > MOST_STRIPS:
            self._strips = {}
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        place = self.scroll_offset.y + y - 1 if y else -1
        if place >= self.row_count:
            return Strip.blank(self.size.width, self.rich_style)
        look = (place, place == self.cursor)
        if look not in self._strips:
            self._strips[look] = self._strip(place)
        return self._strips[look]

    def _strip(self, place: int) -> Strip:
        """Draw the row at a place, or the header for -1."""
        width = self.size.width
        if place < 0:
            style = self.get_visual_style("list--header")
        elif place == self.cursor:
            style = self.get_visual_style("list--cursor")
        else:
            style = self.visual_style
        mark = line("▌", "$text-primary") if place == self.cursor else line(" ")
        text = mark + self._text(place, width - mark.cell_length - 1)  # and the scrollbar
        (strip,) = Visual.to_strips(self, text, width, 1, style, pad=True)
        return strip

    def _text(self, place: int, width: int) -> Content:
        row = self._rows.get(place)
        if place >= 0 and row is None:
            missing = "It has been removed from the file." if place in self._rows else "…"
            return line(missing, "dim").truncate(max(1, width))

        cells = []
        for column, room in self._widths(width).items():
            cell = column.cell(row) if row else line(column.name)
            cells.append(cell.truncate(room, ellipsis=True, pad=True))
        cells.append(problem_cell(row) if row else line("problem"))
        return Content(GAP).join(cells).truncate(max(1, width), ellipsis=True)

    def _widths(self, width: int) -> dict[Column, int]:
        widths = {
            column: max(len(column.name), min(widest, int(column.most * width)))
            for column, widest in self._widest.items()
            if widest
        }
        for column in reversed(self._columns):
            left = width - sum(widths.values()) - len(GAP) * len(widths)
            if left < PROBLEM_WIDTH and column.is_optional:
                widths.pop(column, None)
        return widths
