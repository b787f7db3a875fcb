"""Rows of text in which numbers can be chosen. Moving the cursor repaints two rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from auditor.report.panes import Cases, OtherJudge
from auditor.tui.dashboard.layout import Piece, Row

MARGIN = 1  # at the left, which has room for the cursor's mark
CHOOSABLE = "bold"
CURSOR = "bold $block-cursor-foreground on $block-cursor-background"
ROWS_AROUND_CURSOR = 2


class Target(NamedTuple):
    """A number that can be chosen."""

    sheet: "Sheet"
    y: int
    x: int
    width: int
    opens: Cases | OtherJudge
    is_start: bool

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


class Sheet(ScrollView, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = """
    Sheet {
        overflow-x: hidden;
        overflow-y: auto;
        scrollbar-size-vertical: 1;
        scrollbar-background: $background;
        scrollbar-color: $foreground 20%;
        background: $background;
    }
    """

    @dataclass
    class Clicked(Message):
        target: Target

    def __init__(self, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.rows: list[Row] = []
        self._cursor: Target | None = None
        self._styles: dict[str, Style] = {}

    def show(self, rows: list[Row]) -> None:
        self.rows = rows
        self._cursor = None
        self.virtual_size = Size(0, len(rows))
        self.refresh()

    def targets_in(self, y: int) -> Iterator[Target]:
        x = MARGIN
        for piece in self.rows[y].pieces:
            width = cell_len(piece.text)
            if piece.opens:
                yield Target(self, y, x, width, piece.opens, piece.is_start)
            x += width

    def point_at(self, cursor: Target | None) -> None:
        for target in filter(None, (self._cursor, cursor)):
            self.refresh_line(target.y)
        self._cursor = cursor

    def reveal(self, y: int) -> None:
        around = min(ROWS_AROUND_CURSOR, max(self.size.height - 1, 0) // 2)
        region = Region(0, max(y - around, 0), 1, 2 * around + 1)
        self.scroll_to_region(region, animate=False, immediate=True, x_axis=False)

    def on_click(self, click: events.Click) -> None:
        y = click.y + self.scroll_offset.y
        is_on_header = click.y == 0 and self._held_header() is not None
        if y >= len(self.rows) or is_on_header:
            return
        for target in self.targets_in(y):
            if target.x - 1 <= click.x <= target.x + target.width:
                self.post_message(self.Clicked(target))
                return

    # Painting

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._styles = {}

    def _style(self, text: str) -> Style:
        if text not in self._styles:
            style = self.visual_style + self.app.stylesheet.parse_style(text)
            self._styles[text] = style.rich_style
        return self._styles[text]

    def _segment(self, piece: Piece) -> Segment:
        style = f"{piece.style} {CHOOSABLE}" if piece.opens else piece.style
        return Segment(piece.text, self._style(style))

    def _held_header(self) -> Row | None:
        """A table's header stays in view while its rows scroll under it."""
        top = self.scroll_offset.y
        return self.rows[top].header if top < len(self.rows) else None

    def _with_cursor(self, strip: Strip, cursor: Target) -> Strip:
        """Marks stand on both sides too, where there is room, for terminals with no colour."""
        start = cursor.x
        end = cursor.x + cursor.width
        text = strip.crop(start, end).text
        if strip.crop(start - 1, start).text == " ":
            start -= 1
            text = f"▸{text}"
        if strip.crop(end, end + 1).text == " ":
            end += 1
            text = f"{text}◂"
        chosen = Strip([Segment(text, self._style(CURSOR))])
        return Strip.join([strip.crop(0, start), chosen, strip.crop(end)])

    def render_line(self, y: int) -> Strip:
        plain = self._style("")
        number = y + self.scroll_offset.y
        if number >= len(self.rows):
            return Strip.blank(self.size.width, plain)
        header = self._held_header() if y == 0 else None
        pieces = (header or self.rows[number]).pieces
        strip = Strip([Segment(" " * MARGIN, plain), *map(self._segment, pieces)])
        strip = strip.adjust_cell_length(self.size.width, plain).simplify()
        if header:
            return strip
        if self._cursor and self._cursor.y == number:
            strip = self._with_cursor(strip, self._cursor)
        return self._with_selection(strip, number).apply_offsets(0, number)

    # Selecting text with the mouse

    def _text_of(self, row: Row) -> str:
        return " " * MARGIN + "".join(piece.text for piece in row.pieces)

    def _with_selection(self, strip: Strip, number: int) -> Strip:
        span = self.text_selection.get_span(number) if self.text_selection else None
        if span is None:
            return strip
        text = self._text_of(self.rows[number])
        start = cell_len(text[: span[0]])
        end = max(cell_len(text if span[1] == -1 else text[: span[1]]), start)
        selected = Strip([Segment(strip.crop(start, end).text, self._style("reverse"))])
        return Strip.join([strip.crop(0, start), selected, strip.crop(end)])

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(map(self._text_of, self.rows))), "\n"
