"""CSV, with commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from auditor.rows.format import limits
from auditor.rows.format.columns import COLUMN_ALIASES, DAMAGED, is_export, plain_name
from auditor.rows.importing.files.input_file import CutShort, InputFile, Record, peeked
from auditor.rows.importing.files.sheets import ROWS_ABOVE_HEADER, Cells, header_score, read_sheet

_DECIMAL_COMMA = re.compile(r"\s*-?[\d.]+,\d+\s*")
_THOUSANDS_POINT = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")


def read_delimited(file: InputFile, lines: Iterator[str]) -> Iterator[Record]:
    csv.field_size_limit(limits.LARGEST_ROW)
    top, lines = peeked(lines, ROWS_ABOVE_HEADER)
    separator = _separator(file, top)
    for place, row in read_sheet(file, _cells(file, chain(top, lines), separator)):
        if separator == ";":  # as in the countries that write a decimal comma
            _check_golds(file, place, row)
            _check_seconds(file, place, row)
        yield place, row


def _separator(file: InputFile, top: list[str]) -> str:
    """Returns the separator that makes the best header of one of the first lines."""

    def best_score(separator: str) -> tuple[int, int]:
        rows = csv.reader(top or [""], delimiter=separator)
        return max(header_score(file, cells) for cells in rows)

    return max(",;\t|", key=best_score)


def _check_golds(file: InputFile, place: str, row: dict[str, Any]) -> None:
    """Refuses a gold such as 1,500. A row that only brings a verdict goes on without it."""
    if is_export(row):
        return
    for name in COLUMN_ALIASES["gold"]:
        if not _DECIMAL_COMMA.fullmatch(row.get(name, "")):
            continue
        if not _has_id_and_verdict(row):
            raise file.error(
                place,
                f"field {name!r} is {row[name]!r}, which in a file with semicolons may be a"
                " decimal, thousands or a list. Write 0.5, 1500 or '1, 2'",
            )
        del row[name]
        row[DAMAGED] = (name,)


def _check_seconds(file: InputFile, place: str, row: dict[str, str]) -> None:
    for column, cell in row.items():
        is_seconds = plain_name(column) == "seconds"
        if is_seconds and _THOUSANDS_POINT.fullmatch(cell) and _has_id_and_verdict(row):
            raise file.error(
                place,
                f"field {column!r} is {cell!r}, which in a file with semicolons may be a decimal"
                " or thousands. Write 1,5 or 1500",
            )


def _has_id_and_verdict(columns: Iterable[str]) -> bool:
    from auditor.rows.importing.verdicts.columns import (
        columns_by_field,  # which imports this package
    )

    return {"id", "verdict"} <= columns_by_field(columns).keys()


def _cells(file: InputFile, lines: Iterable[str], separator: str) -> Iterator[Cells]:
    last_line = ""

    def watched_lines() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    reader = csv.reader(watched_lines(), delimiter=separator, strict=True)
    start = 1  # the line on which the row starts
    width = 0  # of the row before
    try:
        for row, cells in enumerate(reader, 1):
            if len(cells) < width and not last_line.endswith(("\n", "\r")):
                raise CutShort(start)
            # A cell may hold several lines, and a spreadsheet shows only the row's number.
            place = f"line {start}" if row == start else f"row {row} (line {start})"
            yield place, cells
            start = reader.line_num + 1
            width = len(cells)
    except csv.Error as error:
        if "field limit" in str(error):
            raise file.error(f"line {start}", f"a cell {limits.TOO_LARGE}") from None
        if "end of data" in str(error):
            raise CutShort(start) from None
        raise file.error(
            f"line {start}", "a quote is out of place. Inside a quoted cell, write it twice"
        ) from None
