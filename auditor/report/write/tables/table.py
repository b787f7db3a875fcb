"""A table of text, and what its makers share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from auditor.report.wording import shown
from auditor.stats.terms import Figure

UNITS = "In percent; [a, b] is a 95% interval."


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    names: int = 1  # the first columns are words, and the rest numbers


def without(table: Table, *columns: str) -> Table:
    kept = [place for place, name in enumerate(table.columns) if name not in columns]
    rows = [[row[place] for place in kept] for row in table.rows]
    return replace(table, columns=[table.columns[place] for place in kept], rows=rows)


def bare(figure: Figure | None, form: str = "z.1f") -> str:
    """Without its interval, or the mark of an estimate."""
    return shown(figure, form, interval=False).lstrip("~")
