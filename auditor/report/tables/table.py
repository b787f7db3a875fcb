"""A table of text."""

from collections.abc import Sequence
from dataclasses import dataclass

UNITS = "In percent; [a, b] is a 95% interval."


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    names: int = 1  # the first columns are words, and the rest numbers
