"""Parquet, a few megabytes at a time."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import pyarrow
from pyarrow import parquet

from auditor.rows.format import limits
from auditor.rows.format.columns import EXPORT_FIELDS, is_export
from auditor.rows.format.exported import JSON_MARK
from auditor.rows.importing.files.input_file import CHUNK, InputFile, Record, unreadable

MEANT_IF_NULL = frozenset(["verdict", "human_verdict", *EXPORT_FIELDS])
BATCH_ROWS = 128
BATCH_BYTES = 4 * limits.MEGABYTE

Restorer = Callable[[Any], Any]


def _restorer(field: "pyarrow.Field[Any]") -> Restorer | None:
    """Returns what undoes an export's packing of a field, or None if it needs nothing.

    An export has every column in every row, and packs values of mixed types as JSON.
    """
    if pyarrow.types.is_list(field.type):
        restore_item = _restorer(field.type.value_field)
        return partial(_restored_list, restore_item) if restore_item else None
    if pyarrow.types.is_struct(field.type):
        restorers = {inner.name: _restorer(inner) for inner in field.type}
        return partial(_restored_object, restorers)
    return json.loads if field.metadata == JSON_MARK else None


def _restored_list(restore: Restorer, items: list[Any]) -> list[Any]:
    return [None if item is None else restore(item) for item in items]


def _restored_object(
    restorers: dict[str, Restorer | None], values: dict[str, Any]
) -> dict[str, Any]:
    restored = {}
    for name, value in values.items():
        if value is not None:
            restore = restorers[name]
            restored[name] = restore(value) if restore else value
        elif name in MEANT_IF_NULL:
            restored[name] = None
    return restored


def read_parquet(file: InputFile) -> Iterator[Record]:
    try:
        with parquet.ParquetFile(file.path, buffer_size=CHUNK, pre_buffer=False) as table:
            about = table.metadata
            number = 0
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
