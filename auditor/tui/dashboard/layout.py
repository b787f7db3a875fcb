"""Sets prose and tables in rows of a given width."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from auditor.report.panes import Cases, Cell, Grid, Line, OtherJudge, Prose, Span, Tone
from auditor.text.controls import visible

STYLES: dict[Tone, str] = {
    "plain": "",
    "strong": "bold",
    "quiet": "$foreground 65%",
    "heading": "bold $text-primary",
    "good": "bold $text-success",
    "bad": "bold $text-error",
    "warning": "$text-warning",
}
GAP = 2  # between columns, at least
WIDEST_GAP = 4
SHORTEST_NAME = 22  # before columns are left out
WIDEST_PROSE = 140
WORD_OR_SPACES = re.compile(r" +|[^ ]+")


class Piece(NamedTuple):
    text: str
    style: str = ""
    opens: Cases | OtherJudge | None = None
    is_start: bool = False


@dataclass
class Row:
    pieces: list[Piece]
    header: "Row | None" = None  # of its table
    subject: str | None = None


class Density(NamedTuple):
    most_rows: int | None = None  # of each line of prose
    has_gaps: bool = True  # between panes


def width_of(pieces: Iterable[Piece]) -> int:
    return sum(cell_len(piece.text) for piece in pieces)


def piece_of(cell: Cell) -> Piece:
    span = Span(cell) if isinstance(cell, str) else cell
    text = visible(span.text).replace("\n", " ")
    return Piece(text, STYLES[span.tone], span.opens, span.is_start)


def _without_middle(name: str, head: int, most: int) -> str:
    if cell_len(name) <= most:
        return name
    start = chop_cells(name, max(head, 2))[0]
    end = chop_cells(name[::-1], max(most - head - 1, 2))[0][::-1]
    return f"{start}…{end}"


def shortened_apart(names: Sequence[str], most: int) -> list[str]:
    """Cuts a part out of each long name, at the place that leaves the most of them different."""
    middle = most // 2
    heads = sorted(range(2, most - 2), key=lambda head: abs(head - middle)) or [middle]
    best: list[str] = []
    for head in heads:
        cut = [_without_middle(name, head, most) for name in names]
        if len(set(cut)) > len(set(best)):
            best = cut
        if len(set(best)) == len(set(names)):
            break
    return best


# Prose


def _words(pieces: Iterable[Piece], width: int) -> Iterator[list[Piece]]:
    """Runs of spaces, and what lies between them. A word may have several styles."""
    word: list[Piece] = []
    for piece in pieces:
        for text in [piece.text] if piece.opens else WORD_OR_SPACES.findall(piece.text):
            if text.isspace():
                yield word
                yield [piece._replace(text=text)]
                word = []
                continue
            *whole_rows, rest = chop_cells(text, width) if cell_len(text) > width else [text]
            for part in whole_rows:
                yield word
                yield [piece._replace(text=part)]
                word = []
            word.append(piece._replace(text=rest))
    yield word


def wrapped(pieces: Iterable[Piece], width: int, indent: int = 0) -> list[list[Piece]]:
    """Each row after the first is indented."""
    rows: list[list[Piece]] = [[]]
    used = 0
    for word in filter(None, _words(pieces, max(width - indent, 2))):
        length = width_of(word)
        if used + length > width and not word[0].text.isspace():
            rows.append([Piece(" " * indent)])
            used = indent
        rows[-1] += word
        used += length
    return rows


def cut_short(rows: list[list[Piece]], most: int | None, width: int) -> list[list[Piece]]:
    if most is None or len(rows) <= most:
        return rows
    last = list(rows[most - 1])
    while last and (width_of(last) >= width or last[-1].text.isspace()):
        last.pop()
    return [*rows[: most - 1], [*last, Piece("…", STYLES["quiet"])]]


def _prose_rows(lines: Iterable[Line], width: int, most: int | None, indent: int) -> Iterator[Row]:
    width = min(width, WIDEST_PROSE)
    for line in lines:
        yield from map(Row, cut_short(wrapped(map(piece_of, line), width, indent), most, width))


# Tables


def _column_widths(table: Sequence[Sequence[Piece]], width: int) -> list[int]:
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*table, strict=True)]
    least_for_names = min(widths[0], SHORTEST_NAME, width // 2)

    def room_for_names() -> int:
        return width - sum(widths[1:]) - GAP * (len(widths) - 1)

    while room_for_names() < least_for_names and len(widths) > 2:
        widths.pop()
    widths[0] = max(min(widths[0], room_for_names()), 6)
    return widths


def _table_row(cells: Sequence[Piece], widths: Sequence[int], gap: int) -> list[Piece]:
    name = cells[0]
    pieces = [name, Piece(" " * (widths[0] - cell_len(name.text)))]
    for cell, width in zip(cells[1:], widths[1:], strict=False):
        pieces += [Piece(" " * (gap + width - cell_len(cell.text))), cell]
    return pieces


def _grid_rows(grid: Grid, width: int) -> Iterator[Row]:
    titles = [piece_of(Span(column, tone="quiet")) for column in grid.columns]
    table = [[piece_of(cell) for cell in row] for row in grid.rows]
    widths = _column_widths([titles, *table], width)
    names = shortened_apart([cells[0].text for cells in [titles, *table]], widths[0])
    for cells, name in zip([titles, *table], names, strict=True):
        cells[0] = cells[0]._replace(text=name)
    gap = min(max((width - sum(widths)) // max(len(widths) - 1, 1), GAP), WIDEST_GAP)
    header = Row(_table_row(titles, widths, gap))
    yield header
    for place, cells in enumerate(table):
        subject = grid.subjects[place] if grid.subjects else None
        yield Row(_table_row(cells, widths, gap), header, subject)
    if grid.caption:
        yield from _prose_rows([[Span(grid.caption, tone="quiet")]], width, None, indent=0)


# Panes


def has_content(pane: Prose | Grid) -> bool:
    return bool(pane.lines if isinstance(pane, Prose) else pane.rows)


def rows_of(panes: Iterable[Prose | Grid], width: int, density: Density) -> list[Row]:
    """Panes that follow each other under one title share their heading."""
    rows: list[Row] = []
    last_title = ""
    for pane in panes:
        continues = pane.title and pane.title == last_title
        if rows and density.has_gaps and not continues:
            rows.append(Row([]))
        if pane.title and not continues:
            rows += _prose_rows([[Span(pane.title, tone="heading")]], width, 1, indent=0)
        last_title = pane.title
        if isinstance(pane, Grid):
            rows += _grid_rows(pane, width)
        else:
            indent = 0 if pane.slot == "top" else 2
            rows += _prose_rows(pane.lines, width, density.most_rows, indent)
    return rows
