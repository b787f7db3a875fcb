"""Where rows come from: files, folders, standard input, or a program's own list."""

import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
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
    Unreadable,
    read_table,
    spooled,
    unreadable,
)
from auditor.rows.importing.files.saved_datasets import data_files
from auditor.rows.importing.harnesses import HARNESSES, Harness, recognise
from auditor.rows.importing.harnesses.plain import PlainTable
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.paths import shared_by_problems, without_shard
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.verdicts.columns import with_plain_headers
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Part

HEAD = 32  # records by which a harness is recognised
CAUSES_SHOWN = 5  # for a folder in which no file has rollouts
STANDARD_INPUT = Path("-")
_LEFTOVER = re.compile(r"(?:~|[-.](?:bak|old|orig|tmp|part|async|log|ipynb|lock))$")


@dataclass(frozen=True)
class Source:
    """A file or a program's rows, with the harness that reads them."""

    name: str  # part of the identity of rollouts that have no id
    harness: Harness
    records: Iterable[Record]
    digest: str | None = None  # of a file's bytes. None for a program's rows
    on_disk: bool = False  # so that its path may say which run it is
    has_cots: bool = True
    is_named_batch: bool = False  # a program's rows, which it has given a name of their own
    is_from_folder: bool = False  # the user did not name the file itself
    first_place: str = ""

    @cached_property
    def location(self) -> str | None:
        return text(str(self.harness.file.path.resolve())) if self.on_disk else None

    @property
    def title(self) -> str:
        return self.harness.file.title

    @property
    def selection(self) -> str:
        """The sheet or column that was chosen, since one file may hold several models."""
        options = self.harness.options
        parts = (options.sheet, options.fields.get("response"))
        return " ".join(filter(None, parts))

    def identity(self, name: str) -> str:
        return f"{name} {self.selection}".strip()


def _with_plain_lists(row: Any) -> Any:
    """Makes lists of the arrays that pandas gives for a column of lists."""
    if not isinstance(row, dict):
        return row
    return {name: cell.tolist() if hasattr(cell, "tolist") else cell for name, cell in row.items()}


def _plain_records(
    file: InputFile, records: Iterator[Record], options: ImportOptions, notes: Notes
) -> Iterator[Record]:
    """Takes rollouts out of what nests them. The first record shows whether anything does."""
    head = list(islice(records, 1))
    records = chain(head, records)
    first = head[0][1] if head and isinstance(head[0][1], dict) else {}
    nesting = next((harness for harness in HARNESSES if harness.is_nested(first)), None)
    if nesting is None:
        flat = one_for_each_attempt(records, options, notes)
        yield from with_plain_headers(file, flat, options, notes)
        return
    for place, record in records:
        if not (isinstance(record, dict) and nesting.is_nested(record)):
            raise file.error(place, f"this is not a row of {nesting.name}, as the first one is")
        yield from ((place, row) for row in nesting.flattened(record))


def from_rows(
    rows: Iterable[Mapping[str, Any]], given_name: str | None, options: ImportOptions, notes: Notes
) -> Source:
    name = given_name or "rows"
    file = InputFile(Path("/rows"), name)
    placed = ((f"row {number}", _with_plain_lists(row)) for number, row in enumerate(rows, 1))
    records = _plain_records(file, placed, options, notes)
    head = list(islice(records, HEAD))
    if head:
        harness = recognise(file, head, options, notes)
    else:
        harness = PlainTable(file, [], options, notes)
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
        """Yields all the rows, each time. A reading must reach their end before the next begins."""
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
    """Returns a digest of the problem that all these records have, if they have but one."""
    rows = [row for _, row in head if isinstance(row, dict)]
    for column in (*COLUMN_ALIASES["problem"], *COLUMN_ALIASES["problem_id"]):
        if dig(rows[0], column) is not None:
            problems = {short_id(ascii(dig(row, column))) for row in rows}
            return problems.pop() if len(problems) == 1 else None
    return None


def _may_be_a_table(path: Path) -> bool:
    if InputFile(path, "").bare.suffix.lower() in SUFFIXES:
        return True
    with path.open("rb") as file:
        return not _LEFTOVER.search(path.name) and file.read(2) == b'{"'


def _tables_in(folder: Path) -> Iterator[Path]:
    def in_natural_order(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)

    for list_files in (data_files, *(harness.in_folder for harness in HARNESSES)):
        only_files = list_files(folder)
        if only_files is not None:
            yield from only_files
            return
    for path in sorted(folder.iterdir(), key=in_natural_order):
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if path.is_dir():
            links_back = folder.resolve().is_relative_to(path.resolve())
            if not links_back:
                yield from _tables_in(path)
        elif path.is_file() and _may_be_a_table(path):
            yield path


def none_readable(finding: str, causes: Sequence[Unreadable]) -> AuditError:
    parts: list[Part] = [finding]
    for cause in causes[:CAUSES_SHOWN]:
        parts += ["\n", *cause.parts]
    return AuditError(*parts)


def _is_same_task(source: Source, path: Path) -> bool:
    """Says whether the source and this file are seeds, shards or subsets of one task."""
    own = source.harness.file.path
    if without_shard(own) == without_shard(path):
        return True
    benchmark = source.harness.benchmark
    return own.parent == path.parent and bool(benchmark) and path.name.startswith(str(benchmark))


class FileSources:
    """Looks at every file before any is read in full, so that most faults show at once."""

    def __init__(
        self, audit: Path, options: ImportOptions, notes: Notes, stack: ExitStack, copies: Copies
    ) -> None:
        self._audit = audit
        self._copies = copies
        self._options = options
        self._notes = notes
        self._stack = stack
        self._problem_lists = {path.resolve() for path in options.problem_files}
        self._with_one_problem: dict[Path, str] = {}  # by the origin of each such file
        self._seen: set[Path] = set()
        self._bytes_read = 0
        self._bytes_in_all = 0

    def find(self, paths: Iterable[Path]) -> list[Source]:
        """Lists the sources. Votes and labels come last, after the rollouts that they attach to."""
        sources: list[Source] = []
        companions: list[NoRollouts] = []
        for path in paths:
            try:
                if path != STANDARD_INPUT and path.is_dir():
                    sources += self._folder_sources(path)
                elif self._is_first_visit(path):
                    sources.append(self._source(path))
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
        sources: list[Source] = []
        causes: dict[Path, Unreadable] = {}
        for path in _tables_in(folder):
            resolved = path.resolve()
            is_a_list = not self._problem_lists.isdisjoint([resolved, *resolved.parents])
            if is_a_list or not self._is_first_visit(path):
                continue
            try:
                sources.append(self._source(path, is_from_folder=True))
            except Unreadable as error:
                causes[path] = error
        damaged = [path for path, cause in causes.items() if not isinstance(cause, NoRollouts)]
        for path in damaged:
            for source in [source for source in sources if _is_same_task(source, path)]:
                sources.remove(source)
                self._notes.say(f"Left out with {path}: {source.title}.")
        told = [cause for cause in causes.values() if not cause.companion]
        if not sources:
            if damaged:
                raise causes[damaged[0]]
            raise none_readable(f"No file in {folder} has rollouts.", told or [*causes.values()])
        for cause in told:
            self._notes.left_out(cause)
        return sources

    def _is_first_visit(self, path: Path) -> bool:
        """Says whether the file is new to this import, which may name it twice."""
        is_first = path.resolve() not in self._seen
        self._seen.add(path.resolve())
        return is_first

    def _source(self, path: Path, *, is_from_folder: bool = False) -> Source:
        on_disk = path != STANDARD_INPUT and path.is_file()
        if path != STANDARD_INPUT and not path.exists():
            raise Unreadable(f"Cannot read {path}: No such file or directory.")
        file = self._input_file(path, on_disk=on_disk)
        digest = file.digest()  # which also finds a file that unpacks without end
        head = self._head(file, may_be_partial=is_from_folder)
        harness = recognise(file, head, self._options, self._notes)
        has_cots = not isinstance(harness, PlainTable) or harness.has_cots
        if on_disk and has_cots and not harness.name:
            problem = _only_problem(head)
            if problem:
                self._with_one_problem[harness.origin] = problem

        self._bytes_in_all += file.path.stat().st_size
        records = self._records(replace(file, on_bytes=self._advance))
        self._stack.enter_context(closing(records))
        if on_disk:
            name = source_name(path, self._audit)
        else:  # a pipe has no path, so it is another model unless --run says which
            name = f"stdin {digest}"
            harness.origin = Path("stdin")
        source = Source(name, harness, records, digest, on_disk, has_cots)
        return replace(source, is_from_folder=is_from_folder, first_place=head[0][0])

    def _head(self, file: InputFile, *, may_be_partial: bool) -> list[Record]:
        """The records before a fault show which task it is in. The reading then meets it again."""
        head: list[Record] = []
        with closing(self._records(file)) as records:
            try:
                head.extend(islice(records, HEAD))
            except Unreadable:
                if not (head and may_be_partial):
                    raise
        return head

    def _input_file(self, path: Path, *, on_disk: bool) -> InputFile:
        title = "standard input" if path == STANDARD_INPUT else str(path)
        readable = path if on_disk else self._copies.of_pipe(path)
        wanted = [field for field in self._options.fields.values() if field]
        columns = frozenset(plain_name(field.partition(".")[0]) for field in wanted)
        return InputFile(readable, title, self._options.sheet, columns, containers=HARNESSES)

    def _records(self, file: InputFile) -> Generator[Record, None, None]:
        with closing(read_table(file, self._on_cut())) as records:
            yield from _plain_records(file, records, self._options, self._notes)

    def _on_cut(self) -> Callable[[str], None] | None:
        if not self._options.skip_cut_line:
            return None
        return lambda place: self._notes.say(f"Skipped {place}, which is cut short.")

    def _advance(self, count: int) -> None:
        self._bytes_read += count
        if self._options.on_progress:
            self._options.on_progress(self._bytes_read, self._bytes_in_all)
