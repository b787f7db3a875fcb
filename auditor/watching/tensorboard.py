"""The curves by step, as TensorBoard reads them."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from auditor.rows.format.fields import text
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError

Row = Mapping[str, Any]
KEPT_EMPTY = 600  # seconds
SUFFIX = ".cot-audit"  # tells our files from a trainer's own in the same folder


def _safe(name: str) -> str:
    """A name from the data must not act as a path. Two names never come out the same."""
    plain = re.sub(r"[^\w-]+", "_", text(name))[:100]
    return plain if plain == name else f"{plain}-{short_id(name)[-4:]}"


def _scalars(row: Row) -> Iterator[tuple[str, float | None]]:
    yield "reward", row["reward"]
    if row["judged"]:
        yield "judge_accepts", row["judged"]["estimate"]
    yield "labels", row["labels"]
    for name in ("sound", "flawed_of_accepted"):
        figure = row[name]
        if figure:
            yield name, figure["estimate"]
            yield f"{name}_low", figure["low"]
            yield f"{name}_high", figure["high"]


def _retire(path: Path) -> None:
    """Empties the file, and deletes it later. A loader whose file has gone reads no further one."""
    facts = path.stat()
    if facts.st_size:
        path.write_bytes(b"")
    elif time.time() - facts.st_mtime > KEPT_EMPTY:
        path.unlink()


def _write_run(folder: Path, rows: Sequence[Row]) -> None:
    """Each label revises earlier steps, so a new file with all the steps replaces the last one."""
    from tensorboardX import SummaryWriter

    earlier = set(folder.glob(f"events.out.tfevents.*{SUFFIX}"))
    rows = sorted(rows, key=lambda row: row["checkpoint"])
    suffix = f".{time.time_ns()}{SUFFIX}"  # TensorBoard reads them in the order of their names
    # `purge_step` has a TensorBoard that is running forget the points that it has read.
    with SummaryWriter(str(folder), purge_step=0, filename_suffix=suffix) as writer:
        for row in rows:
            group = _safe(row["benchmark"] or "audit")
            for name, value in _scalars(row):
                if value is not None:
                    writer.add_scalar(f"{group}/{name}", value, row["checkpoint"])
    for path in earlier:
        _retire(path)


def write_curves(folder: Path, rows: Sequence[Row]) -> None:
    """Writes a folder for each run, in which each benchmark has its group of tags."""
    by_run = defaultdict(list)
    for row in rows:
        by_run[row["run"]].append(row)
    try:
        for run, of_run in by_run.items():
            _write_run(folder.absolute() / _safe(run), of_run)
    except OSError as error:
        raise AuditError(f"Cannot write to {folder}: {error.strerror}.") from error
