"""Where rows come from: files, folders, standard input, or a program's own list."""

import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from auditor.rows.format.columns import COLUMN_ALIASES, dig, plain_name
from auditor.rows.format.fields import text
from auditor.rows.importing.attempts import one_for_each_attempt
from auditor.rows.importing.choices import unpickled
from auditor.rows.importing.files import (
    SUFFIXES,
    InputFile,
    NoRollouts,
    Record,
    read_table,
    spooled,
    unreadable,
)
from auditor.rows.importing.harnesses import HARNESSES, Harness, recognise
from auditor.rows.importing.harnesses.plain import PlainTable
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.paths import shared_by_problems
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.verdicts.columns import with_plain_headers
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Part

HEAD = 32  # records by which a harness is recognised
STANDARD_INPUT = Path("-")
_LEFTOVER = re.compile(r"(?:~|[-.](?:bak|old|orig|tmp|part|async|log|ipynb|lock))$")


@dataclass(frozen=True)
class Source:
    name: str  # part of the identity of rollouts that have no id
    harness: Harness
    records: Iterable[Record]
    digest: str | None = None  # of a file's bytes. None for a program's rows
    on_disk: bool = False  # so that its path may say which run it is
    has_cots: bool = True
    is_named_batch: bool = False  # a program's rows, which it has given a name of their own

    @cached_property
    def location(self) -> str | None:
        return text(str(self.harness.file.path.resolve())) if self.on_disk else None

    @property
    def title(self) -> str:
        return self.harness.file.title

    @property
    def selection(self) -> str:
        """One file may hold several models, a sheet or a column each."""
        options = self.harness.options
        parts = (options.sheet, options.fields.get("response"))
        return " ".join(filter(None, parts))

    def identity(self, name: str) -> str:
        return f"{name} {self.selection}".strip()


def _plain(row: Any) -> Any:
    """pandas gives a column of lists as arrays."""
    if not isinstance(row, dict):
        return row
    return {name: one.tolist() if hasattr(one, "tolist") else one for name, one in row.items()}


def from_rows(
    rows: Iterable[Mapping[str, Any]], given_name: str | None, options: ImportOptions, notes: Notes
) -> Source:
    name = given_name or "rows"
    file = InputFile(Path("/rows"), name)
    placed = ((f"row {number}", _plain(row)) for number, row in enumerate(rows, 1))
    records = with_plain_headers(file, one_for_each_attempt(placed, options, notes), options, notes)
    head = list(islice(records, HEAD))
    harness = (
        recognise(file, head, options, notes) if head else PlainTable(file, [], options, notes)
    )
    harness.origin = Path(name)
    return Source(name, harness, chain(head, records), is_named_batch=bool(given_name))


class Copies:
    """Keeps on disk what comes only once, through a pipe or a generator, for a second reading."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._pipes: dict[Path, Path] = {}
        self._rows: IO[bytes] | None = None

    def of_pipe(self, path: Path) -> Path:
        if path not in self._pipes:
            if path == STANDARD_INPUT:
                stream = sys.stdin.buffer
            else:
                stream = self._stack.enter_context(path.open("rb"))
            self._pipes[path] = self._stack.enter_context(spooled(stream, "stdin"))
        return self._pipes[path]

    def of_rows(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
        """All the rows, each time. A reading must reach their end before the next begins."""
        if not isinstance(rows, Iterator):
            yield from rows
        elif self._rows is None:
            self._rows = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for row in rows:
                pickle.dump(dict(row) if isinstance(row, Mapping) else row, self._rows)
                yield row
        else:
            yield from unpickled(self._rows)


def source_name(path: Path, audit: Path) -> str:
    return text(Path(os.path.relpath(path.resolve(), audit.resolve().parent)).as_posix())


def _only_problem(head: list[Record]) -> str | None:
    """What stands for the problem that all these records have, if they have but one."""
    rows = [row for _, row in head if isinstance(row, dict)]
    columns = (name for field in ("problem", "problem_id") for name in COLUMN_ALIASES[field])
    column = next((name for name in columns if dig(rows[0], name) is not None), None)
    problems = {short_id(ascii(dig(row, column))) for row in rows} if column else set()
    return problems.pop() if len(problems) == 1 else None


def _may_be_a_table(path: Path) -> bool:
    if InputFile(path, "").bare.suffix.lower() in SUFFIXES:
        return True
    with path.open("rb") as file:
        return not _LEFTOVER.search(path.name) and file.read(2) == b'{"'


def _tables_in(folder: Path) -> Iterator[Path]:
    def in_natural_order(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)

    for path in sorted(folder.iterdir(), key=in_natural_order):
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if path.is_dir():
            loops = folder.resolve().is_relative_to(path.resolve())
            yield from () if loops else _tables_in(path)
        elif path.is_file() and _may_be_a_table(path):
            yield path


class FileSources:
    """Looks at every file before any is read in full, so that most faults show at once."""

    def __init__(
        self, audit: Path, options: ImportOptions, notes: Notes, stack: ExitStack, copies: Copies
    ) -> None:
        self._audit = audit
        self._copies = copies
        self._options, self._notes, self._stack = options, notes, stack
        self._problems = {path.resolve() for path in options.problem_files}
        self._with_one_problem: dict[Path, str] = {}  # by the origin of each such file
        self._seen: set[Path] = set()
        self._read = self._total = 0

    def find(self, paths: Iterable[Path]) -> list[Source]:
        """Votes and labels come last, after the rollouts that they attach to."""
        sources, companions = list[Source](), list[NoRollouts]()
        for path in paths:
            try:
                is_folder = path != STANDARD_INPUT and path.is_dir()
                sources += self._folder_sources(path) if is_folder else self._source(path)
            except OSError as error:
                raise unreadable(error.filename or path, error) from None
            except NoRollouts as cause:
                if not cause.companion:  # which a pattern such as `out/*` also matches
                    raise
                companions.append(cause)
        if companions and not sources:
            raise companions[0]
        shared = shared_by_problems(self._with_one_problem)
        for source in sources:
            source.harness.origin = shared.get(source.harness.origin, source.harness.origin)
        return sorted(sources, key=lambda source: not source.has_cots)

    def _folder_sources(self, folder: Path) -> list[Source]:
        sources, passed = list[Source](), list[NoRollouts]()
        for path in _tables_in(folder):
            try:
                sources += [] if path.resolve() in self._problems else self._source(path)
            except NoRollouts as cause:
                passed.append(cause)
        if not sources:
            causes: list[Part] = []
            for left_out in passed[:5]:
                causes += ["\n", *left_out.parts]
            raise AuditError(f"No file in {folder} has rollouts.", *causes)
        for left_out in passed:
            if not left_out.companion:
                self._notes.say(f"Left out: {left_out.with_flags()}")
        return sources

    def _source(self, path: Path) -> list[Source]:
        if path.resolve() in self._seen:
            return []
        self._seen.add(path.resolve())
        title, on_disk = str(path), path != STANDARD_INPUT and path.is_file()
        name = source_name(path, self._audit)
        if not on_disk:
            title = "standard input" if path == STANDARD_INPUT else title
            path = self._copies.of_pipe(path)
        given = self._options.fields
        columns = frozenset(plain_name(one.partition(".")[0]) for one in given.values() if one)
        file = InputFile(path, title, self._options.sheet, columns, containers=HARNESSES)
        digest = file.digest()  # which also finds a file that unpacks without end
        with closing(self._records(file)) as records:
            head = list(islice(records, HEAD))
        harness = recognise(file, head, self._options, self._notes)
        has_cots = not isinstance(harness, PlainTable) or harness.has_cots
        if on_disk and has_cots and not harness.name and (problem := _only_problem(head)):
            self._with_one_problem[harness.origin] = problem
        self._total += path.stat().st_size
        records = self._records(replace(file, on_bytes=self._advance))
        self._stack.enter_context(closing(records))
        if not on_disk:
            # A pipe has no path, so it is another model unless --run says which.
            harness.origin = Path("stdin")
            name = f"stdin {digest}"
        return [Source(name, harness, records, digest, on_disk, has_cots)]

    def _records(self, file: InputFile) -> Generator[Record, None, None]:
        with closing(read_table(file, self._on_cut())) as records:
            flat = one_for_each_attempt(records, self._options, self._notes)
            yield from with_plain_headers(file, flat, self._options, self._notes)

    def _on_cut(self) -> Callable[[str], None] | None:
        if not self._options.skip_cut_line:
            return None
        return lambda place: self._notes.say(f"Skipped {place}, which is cut short.")

    def _advance(self, count: int) -> None:
        self._read += count
        if report := self._options.on_progress:
            report(self._read, self._total)
