"""CSV for spreadsheets. Lists and objects are written as JSON."""

import codecs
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
    """Says whether the text would be run as a formula, or taken for one that a spreadsheet cut."""
    return bool(FORMULA.match(text)) or len(text) >= FULL_CELL >= len(text.lstrip("'"))


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, (bool, list, dict)):
        value = _as_json(value)
    if isinstance(value, str) and needs_guard(value) and not NUMBER.fullmatch(value):
        return f"'{value}"
    return str(value)


def _quoted(text: str) -> str:
    """Quotes as the csv module does, which goes by single characters and is slow on long CoTs."""
    if "," in text or '"' in text or "\r" in text or "\n" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def _line(values: Iterable[Any]) -> bytes:
    line = ",".join([_quoted(_cell(value)) for value in values])
    return (line or '""').encode() + b"\r\n"  # a blank line would be no row


def write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], file: BinaryIO) -> None:
    file.write(codecs.BOM_UTF8)  # Excel needs it
    file.write(_line(columns))
    for row in rows:
        file.write(_line(map(row.get, columns)))
