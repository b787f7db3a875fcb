"""JSON: a value a line, or one document that holds the rows."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from auditor.rows.format import limits
from auditor.rows.format.columns import COLUMN_ALIASES, plain_name
from auditor.rows.importing.files.input_file import CutShort, InputFile, Record
from cot_audit_store.errors import AuditError

_NOT_BLANK = re.compile(r"\S")
_PROBLEM_OR_ID = frozenset(
    [*COLUMN_ALIASES["problem"], *COLUMN_ALIASES["problem_id"], *COLUMN_ALIASES["id"]]
)


def _invalid(file: InputFile, line: int, error: Exception) -> AuditError:
    if isinstance(error, RecursionError):
        return file.error(f"line {line}", f"the row {limits.TOO_DEEP}")
    cause = str(error).partition(":")[0].removesuffix(" at")
    column = f" at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return file.error(f"line {line}", f"not valid JSON ({cause}{column})")


def read_json_lines(file: InputFile, lines: Iterator[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        try:
            if not line.isspace():
                yield f"line {number}", json.loads(line.lstrip("\ufeff"))  # as `cat` joins files
        except (ValueError, RecursionError) as error:
            if _stops_early(line, error) and not any(rest.strip() for rest in lines):
                raise CutShort(number) from None
            raise _invalid(file, number, error) from None


def _stops_early(line: str, error: Exception) -> bool:
    """A crash leaves no line end, unless an editor has since added one."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return not line.endswith("\n") or error.pos >= len(line.rstrip())


def read_json_document(file: InputFile, lines: Iterable[str]) -> Iterator[Record]:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        file.check_document(size := size + len(line))
    text, values, end, number = "".join(parts), [], 0, 1
    del parts
    start, decoder = 0, json.JSONDecoder()
    while found := _NOT_BLANK.search(text, end):
        number += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _invalid(file, getattr(error, "lineno", number), error) from None
        values.append((f"line {number}", value))
    yield from _rows_of(file, values[0][1]) if len(values) == 1 else values


def _rows_of(file: InputFile, document: Any) -> Iterator[Record]:
    for container in file.containers if isinstance(document, dict) else ():
        if (records := container.in_document(document)) is not None:
            yield from records
            return
    rows = _unwrapped(file, document) if isinstance(document, dict) else document
    for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        yield f"item {number}", row


def _names_a_problem(value: Any) -> bool:
    return isinstance(value, dict) and not _PROBLEM_OR_ID.isdisjoint(map(plain_name, value))


def _unwrapped(file: InputFile, document: dict[str, Any]) -> list[Any]:
    """The rows of `{"data": [...]}`, of rows by name, or of columns; else the one row."""
    parts = list(document.values())
    lists = [k for k, v in document.items() if v and isinstance(v, list) and _names_a_problem(v[0])]
    if len(lists) > 1:
        raise AuditError(
            f"{file.title} holds several lists of rows ({', '.join(lists)})."
            " Save each as a file of its own."
        )
    if lists and not any(plain_name(key) in COLUMN_ALIASES["problem"] for key in document):
        about = {k: v for k, v in document.items() if isinstance(v, str | int) and k != "id"}
        return [about | row if isinstance(row, dict) else row for row in document[lists[0]]]
    if parts and all(map(_names_a_problem, parts)):
        return parts
    if _names_a_problem(document):
        if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
            return [{name: part[key] for name, part in document.items()} for key in parts[0]]
        if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    return [document]
