"""Parquet, a few megabytes at a time."""

import json
from collections.abc import Callable, Iterator
from typing import Any, Literal

import pyarrow
from pyarrow import parquet

from auditor.rows.format import limits
from auditor.rows.format.columns import EXPORT_FIELDS, is_export
from auditor.rows.format.exported import JSON_MARK
from auditor.rows.importing.files.input_file import CHUNK, InputFile, Record, unreadable

MEANT_IF_NULL = frozenset(["verdict", "human_verdict", *EXPORT_FIELDS])
BATCH_ROWS, BATCH_BYTES = 128, 4 * limits.MEGABYTE


def _restorer(field: "pyarrow.Field[Any]") -> Callable[[Any], Any] | None:
    """An export has every column in every row, and packs values of mixed types as JSON.

    Returns what undoes that, or None for a field that needs nothing.
    """
    if pyarrow.types.is_list(field.type):
        each = _restorer(field.type.value_field)
        return each and (lambda items: [None if item is None else each(item) for item in items])
    if pyarrow.types.is_struct(field.type):
        inner = {one.name: restore for one in field.type if (restore := _restorer(one))}
        return lambda values: {
            name: inner[name](value) if name in inner and value is not None else value
            for name, value in values.items()
            if value is not None or name in MEANT_IF_NULL
        }
    return json.loads if field.metadata == JSON_MARK else None


def read_parquet(file: InputFile) -> Iterator[Record]:
    try:
        with parquet.ParquetFile(file.path, buffer_size=CHUNK, pre_buffer=False) as table:
            about, number = table.metadata, 0
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            file.check_unpacked(size)
            rows = max(1, min(BATCH_ROWS, BATCH_BYTES * about.num_rows // max(size, 1)))
            whole = pyarrow.field("row", pyarrow.struct(list(table.schema_arrow)))
            restore = _restorer(whole) if is_export(table.schema_arrow.names) else None
            # Asking for maps as dicts makes every other column five times slower to convert.
            maps: Literal["lossy"] | None = "lossy" if "map<" in str(whole.type) else None
            for batch in table.iter_batches(rows, use_threads=False):
                if batch.nbytes > limits.LARGEST_ROW * len(batch):
                    raise file.error(f"row {number + 1}", f"the row {limits.TOO_LARGE}")
                for row in batch.to_pylist(maps_as_pydicts=maps):
                    number += 1
                    yield f"row {number}", restore(row) if restore else row
                file.on_bytes(file.path.stat().st_size * len(batch) // about.num_rows)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise unreadable(file.title, error) from None
