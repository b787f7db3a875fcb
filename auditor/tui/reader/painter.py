"""Draw the rows of a reader: the gutter, the cursor, code and the matches."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from rich.cells import set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from auditor.tui.reader import highlighting
from auditor.tui.reader.layout import Row, RowKind
from auditor.tui.reader.search import Search
from auditor.tui.reader.viewport import Viewport

CURSOR = "▌"

_PARTS = ("number", "cursor", "current-step", "mark", "fold", "match", "current-match")
COMPONENT_CLASSES = {f"reader--{part}" for part in (*_PARTS, *highlighting.PARTS)}


class Gutter:
    """Left of each row: a mark, a score if there are any, the step's number, and the cursor."""

    def __init__(self, steps: int, marks: Mapping[int, str], scores: Mapping[int, str]) -> None:
        self.marks, self.scores = marks, scores
        self.digits = max(2, len(str(steps)))
        self.score_width = max((len(score) + 2 for score in scores.values()), default=0)
        self.width = self.score_width + self.digits + 3


def styles_of(widget: Widget) -> dict[str, Style]:
    parts = {part: widget.get_component_rich_style(f"reader--{part}") for part in _PARTS}
    for part in highlighting.PARTS:  # with no background, which is the row's
        own = widget.get_component_rich_style(f"reader--{part}")
        parts[part] = Style(color=own.color, bold=own.bold, italic=own.italic)
    return parts | {"plain": widget.rich_style}


class Painter:
    """Paints one frame. Text goes into segments as it is, so it can never act as markup."""

    def __init__(
        self, styles: Mapping[str, Style], viewport: Viewport, search: Search, gutter: Gutter | None
    ) -> None:
        self._viewport, self._search, self._gutter = viewport, search, gutter
        self._styles, self._plain = styles, styles["plain"]

    def paint(self, width: int, height: int) -> list[Strip]:
        strips = [self._strip(row, width) for row in self._viewport.rows]
        return strips + [Strip.blank(width, self._plain)] * (height - len(strips))

    def _strip(self, row: Row, width: int) -> Strip:
        if row.kind is RowKind.GAP:
            return Strip.blank(width, self._plain)
        is_current = self._gutter is not None and row.place.step == self._viewport.step
        style = self._styles["current-step"] if is_current else self._plain
        left = self._left(row, self._gutter, is_current) if self._gutter else []
        return Strip([*left, *self._text(row, style)]).adjust_cell_length(width, style)

    def _left(self, row: Row, gutter: Gutter, is_current: bool) -> list[Segment]:
        step = row.place.step if row.starts_step and row.kind is RowKind.TEXT else 0
        mark, score = gutter.marks.get(step, ""), gutter.scores.get(step)
        if row.kind is RowKind.FOLD:
            folded = self._viewport.layout.folded
            mark = next((m for step, m in sorted(gutter.marks.items()) if step in folded), "")
        return [
            Segment((f"{score} " if score else "").rjust(gutter.score_width), self._plain),
            Segment(set_cell_size(mark, 1), self._styles["mark"]),
            Segment(
                f"{step or '':>{gutter.digits}}{CURSOR if is_current else ' '} ",
                self._styles["cursor" if is_current else "number"],
            ),
        ]

    def _text(self, row: Row, style: Style) -> Iterator[Segment]:
        if row.kind is RowKind.FOLD:
            style = self._styles["fold"]
        styles = [style] * len(row.text)
        if row.kind is RowKind.TEXT:
            layout, (step, piece, offset) = self._viewport.layout, row.place
            for start, end, part in layout.document.piece_at(step, piece).colours(layout.raw):
                first, last = max(0, start - offset), min(len(styles), end - offset)
                if first < last:
                    styles[first:last] = [style + self._styles[part]] * (last - first)
        for start, end, match in self._search.highlights(row):
            part = "current-match" if match == self._search.current else "match"
            styles[start:end] = [self._styles[part]] * (end - start)
        done = 0
        for _, run in groupby(styles, key=id):
            start, done = done, done + len(list(run))
            yield Segment(row.text[start:done], styles[start])
