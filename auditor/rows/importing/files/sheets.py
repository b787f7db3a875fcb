"""Rows of cells under a header, from CSV or a workbook."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from auditor.rows.format.columns import DAMAGED, KNOWN, LIST_FIELDS, is_export, plain_name, unpacked
from auditor.rows.format.csv_writer import needs_guard
from auditor.rows.format.exported import CHARACTERS, characters
from auditor.rows.importing.files.input_file import InputFile, Record, peeked

Cells = tuple[str, Sequence[Any]]  # a place, and the row there
ROWS_ABOVE_HEADER = 20
TOO_LONG_FOR_A_NAME = 100  # characters


class SheetRow(dict[str, Any]):
    """A row whose lists are packed into text, and whose golds a spreadsheet may have changed."""


def header_score(file: InputFile, cells: Sequence[Any]) -> tuple[int, int]:
    """Counts a row's known names, and all its names. A header has more of them than a title."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    names = [plain_name(text) for text in texts if 0 < len(text) < TOO_LONG_FOR_A_NAME]
    known = KNOWN.union(file.columns).intersection(names)
    return len(known), len(names)


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _unguarded(cell: Any) -> Any:
    """Takes off the apostrophe that an export puts before some cells."""
    guarded = isinstance(cell, str) and cell[:1] == "'" and needs_guard(cell[1:])
    return cell[1:] if guarded else cell


def read_sheet(file: InputFile, rows: Iterable[Cells]) -> Iterator[Record]:
    """Finds the header among the first rows, and yields a record for each row below it."""
    not_blank = (row for row in rows if not all(map(_is_blank, row[1])))
    top, rest = peeked(not_blank, ROWS_ABOVE_HEADER)
    if not top:
        return
    first = max(range(len(top)), key=lambda index: header_score(file, top[index][1]))
    header_place, header = top[first]
    names = _column_names(file, header_place, header)
    exported = is_export(names)
    for place, cells in chain(top[first + 1 :], rest):
        if cells == header:  # files joined end to end
            continue
        if not all(map(_is_blank, cells[len(names) :])):
            raise file.error(
                place,
                f"the row has {len(cells)} cells and the header {len(names)}."
                " Put quotes around text that holds the separator",
            )
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        if exported:
            row = _as_exported(row)
        yield place, SheetRow(_without_cut_texts(_with_lists(row)))


def _column_names(file: InputFile, place: str, header: Sequence[Any]) -> list[str]:
    """Gives each known column our spelling, unless another column has a better claim to it."""
    typed = [str(_unguarded(cell)).strip() for cell in header]
    names: list[str] = []
    for name in typed:
        if name and name in names:
            raise file.error(place, f"two columns are named {name!r}. Rename one")
        plain = plain_name(name)
        is_free = plain not in typed and plain not in names
        names.append(plain if plain in KNOWN and is_free else name)
    return names


def _with_lists(row: dict[str, Any]) -> dict[str, Any]:
    return row | {name: unpacked(row[name]) for name in LIST_FIELDS if name in row}


def _without_cut_texts(row: dict[str, Any]) -> dict[str, Any]:
    """An export says how long its texts were. A row that lost some of them is no rollout."""
    written = str(row.pop(CHARACTERS, ""))
    if not (written.isdecimal() and "problem" in row and "response" in row):
        return row
    steps = row.get("steps")
    has_cut_steps = isinstance(steps, str) and steps.startswith('["')
    if has_cut_steps or characters(row["problem"], row["response"]) < int(written):
        row = {name: cell for name, cell in row.items() if name not in ("response", "steps")}
        row[DAMAGED] = ("response",)
    return row


def _as_exported(row: dict[str, Any]) -> dict[str, Any]:
    telling = ("response", "answer_check", "human_verdict", "judge_verdict")
    return {name: _unguarded(cell) for name, cell in row.items() if cell != "" or name in telling}
