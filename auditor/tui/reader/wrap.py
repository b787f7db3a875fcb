"""Word wrap, measured in terminal cells."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len, get_character_cell_size

_NEVER_FIRST = "，。、；：？！）】》」』"
_EMOJI_PRESENTATION = "\ufe0f"
_MOST_CHARACTERS_PER_CELL = 2
_LIST_ITEM = re.compile(r" *(?:[-*•]|\d{1,2}[.)]) +")


class Wrapped(NamedTuple):
    start: int
    end: int
    indent: int  # the later rows of a list's item start under its first word


def wrap(text: str, width: int, soft: Mapping[int, bool] | None = None) -> list[Wrapped]:
    """Return the rows of `text`. Only newlines and spaces fall between two rows.

    A newline whose place is in `soft` counts as a space. If its value there is true, it does so
    only where the whole of the next line fits into the row.
    """
    soft = soft or {}
    flat = text.replace("\n", " ")
    rows: list[Wrapped] = []
    first_row = 0  # of the lines that run on into each other
    start = 0
    for line in text.split("\n"):
        end = start + len(line.rstrip(" "))
        newline = start - 1
        runs_on = False
        if newline in soft:
            joined = list(_wrap_line(flat, rows[first_row].start, end, width))
            adds_no_row = first_row + len(joined) == len(rows)
            runs_on = adds_no_row or not soft[newline]
        if runs_on:
            rows[first_row:] = joined
        else:
            first_row = len(rows)
            rows.extend(_wrap_line(text, start, end, width))
        start += len(line) + 1
    return rows


def _wrap_line(text: str, start: int, end: int, width: int) -> Iterator[Wrapped]:
    bullet = _LIST_ITEM.match(text, start, end)
    indent = 0
    while True:
        ahead = text[start : min(end, start + width * _MOST_CHARACTERS_PER_CELL)]
        fitting = _fitting(ahead, width - indent)
        if start + fitting >= end:
            yield Wrapped(start, end, indent)
            return
        cut = start + _last_break(text[start : start + fitting + 1])
        yield Wrapped(start, cut, indent)
        start = cut
        if bullet and len(bullet[0]) <= width // 4:
            indent = len(bullet[0])
        while text[start] == " ":
            start += 1


def _fitting(text: str, width: int) -> int:
    """How many characters fit in `width` cells; at least one, so that wrapping ends."""
    if text[: width + 1].isascii():
        return width
    count = bisect_right(list(accumulate(map(get_character_cell_size, text))), width)
    if _EMOJI_PRESENTATION in text:  # widens the character before it
        while count > 1 and cell_len(text[:count]) > width:
            count -= 2 if text[count - 1] == _EMOJI_PRESENTATION else 1
    return max(count, 1)


def _last_break(row: str) -> int:
    """Where to end `row`, whose last character does not fit."""
    space = row.rfind(" ")
    if not row.isascii():
        for index in range(len(row) - 1, max(space, 0), -1):
            if get_character_cell_size(row[index]) == 2 and row[index] not in _NEVER_FIRST:
                return index
    return len(row[: max(space, 0)].rstrip(" ")) or len(row) - 1
