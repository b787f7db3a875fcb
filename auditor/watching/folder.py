"""Finding the files of a run's steps, and telling when the trainer has finished one."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from auditor.rows.importing.files import PARQUET
from auditor.rows.importing.paths import split_checkpoint

QUIET = 0.5  # seconds without a change, after which a file is read
LONG_QUIET = 15.0  # for a newest step that has fewer lines than the one before it
BLOCK = 2**20  # bytes

_TABLE = re.compile(r"\.(?:jsonl|parquet)(?:\.(?:gz|zst))?$")
_ENDS_IN_STEP = re.compile(r"(?:^|completions_|step)(\d{1,12})$")
_CHUNK = re.compile(r"traces/stream/\d+$")  # prime-rl's, which hold several steps each
_NO_STEPS = ("annotations", "wandb")  # folders


class StepFile(NamedTuple):
    """A file as one look found it. It is another once it has been written to."""

    path: str
    size: int
    modified: int  # in nanoseconds
    step: int | None
    series: str  # its path without the numbers, which the files of one kind share


@lru_cache(maxsize=100_000)
def _step_and_series(path: str, folder: str) -> tuple[int | None, str] | None:
    """Returns None for a file that is no step's."""
    stem, tables = _TABLE.subn("", path)
    if not tables:
        return None
    series = re.sub(r"\d+", "", stem)
    if _CHUNK.search(stem):
        return None, series
    in_name = _ENDS_IN_STEP.search(Path(stem).name)
    step = int(in_name[1]) if in_name else split_checkpoint(stem.removeprefix(folder))[1]
    return None if step is None else (step, series)


def _files_under(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NO_STEPS]
        yield from (f"{parent}/{name}" for name in names if name[0] != ".")


def step_files(folder: Path) -> list[StepFile]:
    """Lists them in the order of their steps."""
    files = []
    for path in _files_under(folder):
        named = _step_and_series(path, str(folder))
        if named is None:
            continue
        with suppress(FileNotFoundError):  # a resumed run may be clearing its later steps
            facts = os.stat(path)  # noqa: PTH116, which is several times quicker
            files.append(StepFile(path, facts.st_size, facts.st_mtime_ns, *named))
    return sorted(files, key=lambda file: (file.step or 0, file.path))


def _last_line(path: Path, size: int) -> bytes:
    line = b""
    with path.open("rb") as stream:
        for end in range(size, 0, -BLOCK):
            start = stream.seek(max(0, end - BLOCK))
            _, line_end, rest = stream.read(end - start).rpartition(b"\n")
            line = rest + line
            if line_end:
                break
    return line


@lru_cache(maxsize=1000)
def ends_whole(file: StepFile) -> bool:
    """Says whether the file ends as a finished one does. A packed one shows that only when read."""
    path = Path(file.path)
    if file.size == 0:
        return False
    if path.suffix == ".parquet":
        with path.open("rb") as stream:
            stream.seek(max(len(PARQUET), file.size - len(PARQUET)))
            return stream.read() == PARQUET
    if path.suffix == ".jsonl":
        try:
            json.loads(_last_line(path, file.size).strip() or "{}")
        except (ValueError, RecursionError):
            return False
    return True


@lru_cache(maxsize=100)
def _lines(file: StepFile) -> int:
    with Path(file.path).open("rb") as stream:
        return sum(1 for _ in stream)


def seems_short(file: StepFile, files: list[StepFile]) -> bool:
    """A file that stops at a line end looks whole. Only the step before can cast doubt."""
    series = [other for other in files if other.series == file.series]
    if len(series) < 2 or file != series[-1] or not file.path.endswith(".jsonl"):
        return False
    return _lines(file) < _lines(series[-2])


class Stillness:
    """How long each file has been as it is. A file server's clock may differ from ours."""

    def __init__(self) -> None:
        self._first_seen: dict[str, tuple[StepFile, float]] = {}

    def seconds(self, file: StepFile) -> float:
        now = time.monotonic()
        seen, since = self._first_seen.get(file.path, (None, now))
        if seen != file:
            since = now
            self._first_seen[file.path] = (file, now)
        return max(now - since, time.time() - file.modified / 1e9)
