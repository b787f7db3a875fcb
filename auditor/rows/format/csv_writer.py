"""CSV for spreadsheets. Lists and objects are written as JSON."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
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


def _quoted(cell: Any) -> str:
    """As the csv module writes it, which goes by single characters and is slow on long CoTs."""
    text = "" if cell is None else str(cell)
    return '"' + text.replace('"', '""') + '"' if any(map(text.__contains__, ',"\r\n')) else text


def write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], file: BinaryIO) -> None:
    file.write(codecs.BOM_UTF8)  # Excel needs it
    for values in chain([columns], (map(row.get, columns) for row in rows)):
        line = ",".join([_quoted(_cell(value)) for value in values])
        file.write((line or '""').encode() + b"\r\n")
