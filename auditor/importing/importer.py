"""From sources to stored rollouts: all of them, once, or none."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor.importing.notes import Notes
from auditor.importing.options import ImportOptions, check_options
from auditor.importing.problem_index import ProblemIndex
from auditor.importing.sources import FileSources, Source, from_rows, problem_files
from auditor.importing.storing import CorrectedCopy, Importer
from auditor.importing.summary import ImportSummary
from cot_audit_judge.answers import AnswerChecker
from cot_audit_store.database import Database
from cot_audit_store.imports import importing

__all__ = ["ImportOptions", "import_drawn", "import_files", "import_rows"]

PATIENCE = 3600  # seconds that drawn rollouts, which are costly, wait for another import


def _import(
    db: Database, sources: list[Source], options: ImportOptions, notes: Notes
) -> ImportSummary:
    lists = problem_files(options)
    problems = ProblemIndex(lists, notes) if lists else None
    with importing(db) as job, AnswerChecker() as checker:
        importer = Importer(job, checker, sources, notes)
        for source in sources:
            importer.read(source, problems)
        return importer.finish()


def import_rows(
    db: Database, rows: Iterable[Mapping[str, Any]], source: str, options: ImportOptions
) -> ImportSummary:
    notes = Notes()
    return _import(db, [from_rows(rows, source, check_options(options), notes)], options, notes)


def import_drawn(db: Database, rows: Iterable[Mapping[str, Any]], checker: AnswerChecker) -> int:
    """One of the many small imports of a sampling run. Returns how many rows are correct."""
    notes = Notes()
    source = from_rows(rows, "sample", {}, notes)
    with importing(db, PATIENCE) as job:
        importer = Importer(job, checker, [source], notes)
        importer.read(source, None)
        return importer.finish(survey=False).correct


def import_files(db: Database, paths: list[Path], options: ImportOptions) -> ImportSummary:
    originals: dict[str, str] = {}
    while True:
        notes = Notes()
        with ExitStack() as stack:
            found = FileSources(db.path, check_options(options), notes, stack).find(paths)
            sources = [replace(source, original=originals.get(source.name)) for source in found]
            try:
                return _import(db, sources, options, notes)
            except CorrectedCopy as copy:  # which only the end of the file shows
                if not all(source.on_disk for source in sources):
                    raise
                originals[copy.source.name] = copy.original
