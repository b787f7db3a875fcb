"""What a section can show on the dashboard, which knows how to set these and knows no section.

Nothing here loads numpy, so the dashboard can show the panes of its last fit at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from auditor.stats.terms import Figure

Tab = Literal["Overview", "Curves", "Mistakes", "Judges", "Team"]
TABS: tuple[Tab, ...] = get_args(Tab)
# The parts of a tab. The `side` stands beside the plots, between the `top` and the `body`.
Slot = Literal["top", "side", "body"]
SLOTS: tuple[Slot, ...] = get_args(Slot)
Tone = Literal["plain", "strong", "quiet", "heading", "good", "bad", "warning"]
MOST_IN_OVERVIEW = 5  # rows of a table
RUN_COLOURS = 8  # and so the most runs in one plot


@dataclass(frozen=True)
class Cases:
    """The rollouts behind a number. The list that shows them adds their count to the title."""

    title: str
    ids: Sequence[str]
    judge: str | None = None  # whose votes to show, if not those of the report's judge


@dataclass(frozen=True)
class OtherJudge:
    """A judge to show in place of the report's."""

    name: str


@dataclass(frozen=True)
class Span:
    """A piece of text. If it opens something, it can be chosen, and is never broken over rows."""

    text: str
    opens: Cases | OtherJudge | None = None
    tone: Tone = "plain"
    is_start: bool = False  # the cursor begins here


Cell = Span | str
Line = Sequence[Cell]


@dataclass(frozen=True, kw_only=True)
class TextPane:
    tab: Tab
    title: str = ""
    slot: Slot = "body"
    rank: int = 0  # the lowest comes first in its slot. Equal ones keep the order of the sections
    is_optional: bool = False  # it is left out where its slot would have to scroll
    # Only for estimates over many cases that rest on the analysis alone. An annotator's analysis
    # takes labels in batches, whereas the totals of the file move with each label.
    for_annotators: bool = False


@dataclass(frozen=True, kw_only=True)
class Prose(TextPane):
    """Lines that wrap. The Overview cuts them short if it has no room, so put the point first."""

    lines: Sequence[Line]


@dataclass(frozen=True, kw_only=True)
class Grid(TextPane):
    """A table. On a narrow screen the names are shortened, and then the last columns left out."""

    columns: Sequence[str]
    rows: Sequence[Line]
    caption: str = ""
    subjects: Sequence[str] = ()  # one for each row, whose plots show while the cursor is on it


@dataclass(frozen=True)
class Trace:
    """A line with its band, or a bar."""

    name: str
    colour: int | Tone  # a number is a place among the colours that tell runs apart
    xs: Sequence[float]
    figures: Sequence[Figure | None]
    has_band: bool = True
    is_dashed: bool = False  # it is unread, or partly judged
    remark: str = ""  # which says so
    unread_xs: Sequence[float] = ()


@dataclass(frozen=True, kw_only=True)
class Plot:
    """Shares, drawn in percent."""

    tab: Tab
    title: str
    axis: Literal["K", "checkpoint", "bars"]
    traces: Sequence[Trace]
    subjects: Sequence[str] = ()
    for_annotators: bool = False


Pane = Prose | Grid | Plot


def in_overview(grid: Grid, title: str, columns: Sequence[str], rank: int) -> Grid:
    """A few columns of a table, for the Overview of a screen that has room for them."""
    places = [0, *map(grid.columns.index, columns)]
    rows = [[row[place] for place in places] for row in grid.rows[:MOST_IN_OVERVIEW]]
    if len(rows) < len(grid.rows):
        title += f" ({len(rows)} of {len(grid.rows):,})"
    return Grid(
        tab="Overview",
        slot="side",
        rank=rank,
        is_optional=True,
        columns=[title, *columns],
        rows=rows,
    )
