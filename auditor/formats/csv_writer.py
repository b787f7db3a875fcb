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


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def write_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))  # Excel needs the mark
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
