"""Parquet with nested votes and labels, a row group at a time."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, BinaryIO

import pyarrow
from pyarrow import parquet

from auditor.rows.format.exported import JSON_MARK

TYPES: dict[str, pyarrow.DataType] = {
    "text": pyarrow.string(),
    "json": pyarrow.string(),
    "integer": pyarrow.int64(),
    "real": pyarrow.float64(),
    "flag": pyarrow.bool_(),
}
BATCH_ROWS = 200
GROUP_BYTES = 16_000_000


def _type(kind: Any) -> pyarrow.DataType:
    if isinstance(kind, list):
        return pyarrow.list_(_type(kind[0]))
    if isinstance(kind, dict):
        return pyarrow.struct(_fields(kind))
    return TYPES[kind]


def _fields(columns: Mapping[str, Any]) -> "list[pyarrow.Field[Any]]":
    return [
        pyarrow.field(name, _type(kind), metadata=JSON_MARK if kind == "json" else None)
        for name, kind in columns.items()
    ]


def _json_parts(kind: Any) -> Any:
    """Returns the type with only its JSON fields, so that most rows need no visit."""
    if isinstance(kind, dict):
        parts = {name: _json_parts(inner) for name, inner in kind.items()}
        return {name: part for name, part in parts.items() if part}
    if isinstance(kind, list):
        part = _json_parts(kind[0])
        return [part] if part else None
    return kind if kind == "json" else None


def _encoded(value: Any, parts: Any) -> Any:
    if value is None or not parts:
        return value
    if isinstance(parts, dict):
        return value | {name: _encoded(value.get(name), part) for name, part in parts.items()}
    if isinstance(parts, list):
        return [_encoded(item, parts[0]) for item in value]
    return json.dumps(value, ensure_ascii=False)


def write_parquet(
    rows: Iterable[Mapping[str, Any]], columns: Mapping[str, Any], file: BinaryIO
) -> None:
    schema = pyarrow.schema(_fields(columns))
    parts = _json_parts(columns)
    encoded = (_encoded(row, parts) for row in rows)
    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        group = []
        size = 0
        while batch := list(islice(encoded, BATCH_ROWS)):
            group.append(pyarrow.RecordBatch.from_pylist(batch, schema))
            size += group[-1].get_total_buffer_size()
            if size >= GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(group))
                group = []
                size = 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))
