"""Parquet, a few megabytes at a time."""

from collections.abc import Iterator

import pyarrow
from pyarrow import parquet

from auditor.formats import limits
from auditor.formats.tables.files import CHUNK, InputFile, Record, unreadable

BATCH_ROWS, BATCH_BYTES = 128, 4 * limits.MEGABYTE


def read_parquet(file: InputFile) -> Iterator[Record]:
    try:
        with parquet.ParquetFile(file.path, buffer_size=CHUNK, pre_buffer=False) as table:
            about, number = table.metadata, 0
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            file.check_unpacked(size)
            rows = max(1, min(BATCH_ROWS, BATCH_BYTES * about.num_rows // max(size, 1)))
            for batch in table.iter_batches(rows, use_threads=False):
                if batch.nbytes > limits.LARGEST_ROW * len(batch):
                    raise file.error(f"row {number + 1}", f"the row {limits.TOO_LARGE}")
                for row in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    yield f"row {number}", row
                file.on_bytes(file.path.stat().st_size * len(batch) // about.num_rows)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise unreadable(file.title, error) from None
