"""Spreadsheets: xlsx, and the older and open formats that the same reader knows."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from auditor.rows.importing.files.input_file import InputFile, Record, unreadable
from auditor.rows.importing.files.sheets import ROWS_ABOVE_HEADER, header_score, read_sheet
from cot_audit_store.errors import AuditError, Option


def _cell(value: Any) -> Any:
    """A workbook holds every number as a float."""
    exact = isinstance(value, float) and value.is_integer() and abs(value) < 10**15
    return int(value) if exact else value


def read_workbook(file: InputFile) -> Iterator[Record]:
    try:
        with file.path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if file.sheet not in (None, *book.sheet_names):
            raise AuditError(
                f"{file.title} has no sheet {file.sheet!r}. It has: {', '.join(book.sheet_names)}."
            )
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
            if file.sheet in (None, name)
        }
    except CalamineError as error:
        raise unreadable(file.title, error) from None
    tables = [
        name
        for name, rows in sheets.items()
        if any(header_score(file, row)[0] > 1 for row in islice(rows, ROWS_ABOVE_HEADER))
    ]
    if len(tables) > 1:
        raise AuditError(
            f"{file.title} has a table on several sheets ({', '.join(tables)}). Choose one with ",
            Option("sheet"),
            ".",
        )
    rows = sheets[(tables or list(sheets))[0]]
    placed = ((f"row {n}", list(map(_cell, row))) for n, row in enumerate(rows, 1))
    yield from read_sheet(file, placed)
    file.on_bytes(file.path.stat().st_size)
