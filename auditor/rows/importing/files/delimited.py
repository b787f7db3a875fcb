"""CSV, with commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from auditor.rows.format import limits
from auditor.rows.format.columns import COLUMN_ALIASES, DAMAGED, is_export, plain_name
from auditor.rows.importing.files.input_file import CutShort, InputFile, Record, peeked
from auditor.rows.importing.files.sheets import ROWS_ABOVE_HEADER, Cells, header_score, read_sheet

_DECIMAL_COMMA = re.compile(r"\s*-?[\d.]+,\d+\s*")
_THOUSANDS_POINT = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")


def read_delimited(file: InputFile, lines: Iterator[str]) -> Iterator[Record]:
    csv.field_size_limit(limits.LARGEST_ROW)
    top, lines = peeked(lines, ROWS_ABOVE_HEADER)
    _, separator = max(
        (
            (header_score(file, cells), separator)
            for separator in ",;\t|"
            for cells in csv.reader(top or [""], delimiter=separator)
        ),
        key=lambda scored: scored[0],
    )
    for place, row in read_sheet(file, _cells(file, chain(top, lines), separator)):
        for name in COLUMN_ALIASES["gold"] if separator == ";" and not is_export(row) else ():
            if not _DECIMAL_COMMA.fullmatch(row.get(name, "")):
                continue
            if _has_id_and_verdict(row):
                del row[name]
                row[DAMAGED] = (name,)
            else:
                raise file.error(
                    place,
                    f"field {name!r} is {row[name]!r}, which in a file with semicolons may be a"
                    " decimal, thousands or a list. Write 0.5, 1500 or '1, 2'",
                )
        if separator == ";":
            _check_seconds(file, place, row)
        yield place, row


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
    reader = csv.reader((last_line := line for line in lines), delimiter=separator, strict=True)
    start, width = 1, 0
    try:
        for row, cells in enumerate(reader, 1):
            if len(cells) < width and not last_line.endswith(("\n", "\r")):
                raise CutShort(start)
            # A cell may hold several lines, and a spreadsheet shows only the row's number.
            yield f"line {start}" if row == start else f"row {row} (line {start})", cells
            start, width = reader.line_num + 1, len(cells)
    except csv.Error as error:
        if "field limit" in str(error):
            raise file.error(f"line {start}", f"a cell {limits.TOO_LARGE}") from None
        if "end of data" in str(error):
            raise CutShort(start) from None
        raise file.error(
            f"line {start}", "a quote is out of place. Inside a quoted cell, write it twice"
        ) from None
