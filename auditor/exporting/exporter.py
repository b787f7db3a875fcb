"""The audit as a file of rows, written a page at a time."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TypedDict

from auditor.exporting.aliases import Anonymizer
from auditor.exporting.jsonl import write_jsonl
from auditor.exporting.records import FILTERS, records
from auditor.exporting.shapes import LAYOUTS, Columns, Row
from auditor.files import replacing
from auditor.options import check_keywords
from auditor.rowformat.csv_writer import write_csv
from auditor.rowformat.exported import HEADER, PARTIAL
from auditor.rowformat.header import Header, write_header
from auditor.text.wording import plural
from cot_audit_store import exports, judges, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError

SUFFIXES = (".jsonl", ".csv", ".parquet")
COLUMN_TYPES = {
    "text": {"text"},
    "flag": {"true", "false"},
    "integer": {"integer"},
    "real": {"integer", "real"},
}


class ExportOptions(TypedDict, total=False):
    judge: str | None  # whose majority is `judge_verdict`
    runs: Collection[str] | None  # None: every run
    only: str | None  # one of FILTERS
    layout: str | None  # one of LAYOUTS
    anonymize: bool
    on_note: Callable[[str], None]


def _check_choice(option: str, given: str | None, choices: Collection[str]) -> None:
    if given is not None and given not in choices:
        raise AuditError(f"`{option}` is one of {', '.join(choices)}, not {given!r}.")


def _curves_of(db: Database, runs: Collection[str] | None) -> list[int]:
    curves = rollouts.curves(db, db.setting("published"))
    runs = [runs] if isinstance(runs, str) else runs
    known = sorted({curve.run for curve in curves.values()})
    if runs is not None and not runs:
        raise AuditError("`runs` is empty. For every run, leave it out.")
    for run in runs or ():
        if run not in known:
            raise AuditError(f"No run is named {run!r}. The runs: {', '.join(known) or 'none'}.")
    return [number for number, curve in curves.items() if runs is None or curve.run in runs]


class _Export:
    def __init__(self, db: Database, options: ExportOptions) -> None:
        self.db, self.written, self.left_out = db, 0, 0
        self.only, layout = options.get("only"), options.get("layout") or "rollouts"
        _check_choice("only", self.only, FILTERS)
        _check_choice("layout", layout, LAYOUTS)
        self.curves = _curves_of(db, options.get("runs"))
        self.importable = layout == "rollouts"
        self.judge = judges.named(db, options.get("judge"))
        if self.judge is None and self.only not in (None, "reviewed"):
            raise AuditError(f"No judge has voted, so there are no {self.only}.")
        self.aliases = Anonymizer(exports.people(db)) if options.get("anonymize") else None
        header, shown = Header.of(db), self.judge
        if self.aliases:
            header, shown = self.aliases.header(header), shown and self.aliases.judge(shown)
        self.layout = LAYOUTS[layout](header, shown, self._own_columns)

    def _own_columns(self, table: str) -> Columns:
        return {
            self.aliases.within(name) if self.aliases else name: next(
                (kind for kind, holds in COLUMN_TYPES.items() if types - {"null"} <= holds), "json"
            )
            for name, types in exports.own_fields(self.db, table).items()
        }

    def rows(self, *, is_sheet: bool = False) -> Iterator[Row]:
        filtered = self.only is not None or not self.importable
        partial = rollouts.partial_curves(self.db)
        header = {HEADER: write_header(self.layout.header)} if self.importable else {}
        for record in records(self.db, self.curves, self.judge, labelled=filtered):
            if self.only and not FILTERS[self.only](record):
                continue
            mark: Row = {PARTIAL: True} if filtered or record.rollout.curve in partial else {}
            if is_sheet:
                mark["label_entries"] = len(record.log)
            rows = list(self.layout.rows(self.aliases.record(record) if self.aliases else record))
            self.left_out += not rows
            self.written += len(rows)
            for row in rows:
                yield row | mark | header if mark or header else row
                header = {}


def export(db: Database, path: Path, options: ExportOptions) -> int:
    """Returns the number of rows written."""
    check_keywords(options, ExportOptions)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise AuditError(
            f"Cannot tell the format of {path}. End its name in {', '.join(SUFFIXES)}."
        )
    job = _Export(db, options)
    if path.is_file():
        from auditor.exporting.overwriting import check_replaceable  # loads all the readers

        check_replaceable(db, path)
    with replacing(path) as file:
        if suffix == ".jsonl":
            write_jsonl(job.rows(), file)
        elif suffix == ".csv":
            columns = list(job.layout.columns())
            if job.importable:
                columns.insert(columns.index("human_verdict"), "label_entries")
            write_csv(job.rows(is_sheet=True), columns, file)
        else:
            from auditor.exporting.parquet import write_parquet  # pyarrow is slow to import

            write_parquet(job.rows(), job.layout.columns(), file)
    if job.left_out:
        options.get("on_note", lambda _: None)(
            f"Left out {plural(job.left_out, 'labelled rollout')}: ProcessBench's layout needs a"
            " verdict, and for a flawed CoT its first wrong step. --layout labels has them all."
        )
    return job.written
