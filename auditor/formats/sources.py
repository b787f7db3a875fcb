"""Where rows come from."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor.formats.jsonl import read_jsonl
from store.errors import AuditError


@dataclass(frozen=True)
class Source:
    name: str  # part of the identity of rollouts that have no id
    title: str  # for messages
    rows: Iterable[tuple[str, Any]]  # each with its place, such as "line 7"
    run_names: list[str]  # for rows that name no run: the first that no other source has used
    digest: str | None = None  # tells a moved or renamed file


def from_rows(rows: Iterable[Mapping[str, Any]], name: str) -> Source:
    placed = ((f"row {number}", row) for number, row in enumerate(rows, 1))
    return Source(name, name, placed, [name])


def from_files(
    paths: Iterable[Path], beside: Path, on_bytes: Callable[[int], None]
) -> Iterator[Source]:
    """Sources are named from the audit's folder, so that moving both together changes nothing."""
    for path in paths:
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise AuditError(f"Cannot read {path}: {error.strerror}.") from error
        parts = path.resolve().with_suffix("").parts[1:]
        run_names = ["/".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]
        name = Path(os.path.relpath(path.resolve(), beside.resolve().parent)).as_posix()
        yield Source(name, str(path), read_jsonl(path, on_bytes), run_names, digest)
