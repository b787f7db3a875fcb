"""CSV for spreadsheets. Lists and objects are written as JSON."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

# Apostrophes count too, so that taking one off again restores any text exactly.
FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
NUMBER = re.compile(r"-\d+(\.\d+)?")
FULL_CELL = 32_767  # characters; a spreadsheet drops the rest
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def needs_guard(text: str) -> bool:
    """Whether the text would be run as a formula, or taken for one that a spreadsheet cut."""
    return bool(FORMULA.match(text)) or len(text) >= FULL_CELL >= len(text.lstrip("'"))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if needs_guard(value) and not NUMBER.fullmatch(value) else value
    return _cell(_as_json(value)) if isinstance(value, (bool, list, dict)) else value


def write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))  # Excel needs the mark
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
