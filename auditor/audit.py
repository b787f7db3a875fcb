"""The facade that the command line, the review screen and programs all go through.

Methods import what they need, so that each command loads only its own libraries.
"""

import getpass
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from auditor.labelling.cases import Case, Reveal, cases_of
from auditor.labelling.rubric import Rubric, current_rubric, set_rubric
from store import judges, rollouts, servings
from store.database import Database
from store.errors import AuditError
from store.records import Judge, Label

if TYPE_CHECKING:
    from auditor.formats.exporter import ExportOptions
    from auditor.formats.importer import ImportOptions
    from auditor.formats.summary import ImportSummary
    from auditor.report.analysis import Analysis
    from auditor.report.build import ReportOptions
    from auditor.snapshot import Snapshot, Snapshots

PathLike = str | os.PathLike[str]


def annotator_name(given: str | None) -> str:
    try:
        name = (getpass.getuser() if given is None else given).strip()
    except (KeyError, OSError):  # a container whose user has no name
        name = ""
    if not name:
        raise AuditError("The annotator needs a name. Give one with --annotator.")
    return name


class Audit:
    """One audit file. Safe to use from several threads, and beside other processes."""

    def __init__(self, path: PathLike = "audit.db", *, create: bool = True) -> None:
        self.path = Path(path)
        self._db = Database(self.path, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    # Rollouts

    def is_empty(self) -> bool:
        return not self._db.setting("published")

    def add(
        self,
        rows: Iterable[Mapping[str, Any]],
        source: str = "rows",
        **options: Unpack["ImportOptions"],
    ) -> "ImportSummary":
        """Adds all the rows or none. Rows without an id are told apart within each `source`."""
        from auditor.formats.importer import import_rows

        return import_rows(self._db, rows, source, options)

    def import_files(self, *paths: PathLike, **options: Unpack["ImportOptions"]) -> "ImportSummary":
        from auditor.formats.importer import import_files

        return import_files(self._db, [Path(path) for path in paths], options)

    def export(self, path: PathLike, **options: Unpack["ExportOptions"]) -> int:
        """Writes the format that the suffix names, and returns the number of rows."""
        from auditor.formats.exporter import export

        return export(self._db, Path(path), options)

    # Judges

    def judges(self) -> list[Judge]:
        return judges.listed(self._db)

    def find_judge(self, name: str | None = None) -> Judge | None:
        """The judge of that name, or the primary one."""
        return judges.named(self._db, name)

    def set_primary_judge(self, name: str) -> None:
        judges.make_primary(self._db, name)

    # Labels

    def next_cases(
        self,
        count: int = 20,
        annotator: str | None = None,
        queue: str = "auto",
        *,
        judge: str | None = None,
        trust_labels: bool = False,
        skip: Iterable[str] = (),
    ) -> list[Case]:
        """Reserves cases for 30 minutes. Those left unlabelled come first, unless in `skip`."""
        from auditor.labelling.serving import Order, serve

        order = Order(annotator_name(annotator), queue, judge, trust_labels)
        skipped = {rollouts.number_of(self._db, rollout_id) for rollout_id in skip}
        return cases_of(self._db, serve(self._db, self._snapshot, order, count, skipped))

    def first_case(self, annotator: str, queue: str = "auto") -> Case | None:
        """A case that takes no planning, if the queue has one: left open, or random."""
        from auditor.labelling.serving import Order, serve_at_once

        return next(
            iter(cases_of(self._db, serve_at_once(self._db, Order(annotator, queue)))), None
        )

    def case(self, rollout_id: str) -> Case:
        return cases_of(self._db, [rollouts.number_of(self._db, rollout_id)])[0]

    def keep_cases(self, annotator: str, seconds: float) -> None:
        """Sets when this person's reservations end; 0 gives the cases back now."""
        servings.extend(self._db, annotator, seconds)

    def label(
        self,
        rollout_id: str,
        verdict: str,
        annotator: str | None = None,
        *,
        error_step: int | None = None,
        error_kind: str | None = None,
        note: str | None = None,
        seconds: float | None = None,
    ) -> Label:
        """The label is on disk when this returns."""
        from auditor.labelling.recording import record

        details = {"error_step": error_step, "error_kind": error_kind, "note": note}
        given = {"verdict": verdict, "seconds": seconds, **details}
        return record(self._db, str(rollout_id), annotator_name(annotator), given)

    def undo(self, annotator: str | None = None) -> Case | None:
        """Takes back this person's last label, by a new entry, and returns its case."""
        from auditor.labelling.recording import undo

        rollout = undo(self._db, annotator_name(annotator))
        return None if rollout is None else cases_of(self._db, [rollout])[0]

    def reveal(self, rollout_id: str, annotator: str | None = None) -> Reveal:
        """The votes, the run and colleagues' labels. Records that this person has seen them."""
        from auditor.labelling.recording import reveal

        return reveal(self._db, rollout_id, annotator_name(annotator))

    def rubric(self) -> Rubric:
        return current_rubric(self._db)

    def set_rubric(self, text: str) -> None:
        set_rubric(self._db, text)

    # Results

    def report(
        self,
        judge: str | None = None,
        *,
        trust_labels: bool = False,
        **options: Unpack["ReportOptions"],
    ) -> dict[str, Any]:
        """What `cot-audit report --json` prints."""
        from auditor.report.build import build_report

        return build_report(self._db, self._analysis(judge, trust_labels), options)

    def status(
        self, judge: str | None = None, *, trust_labels: bool = False, width: float | None = None
    ) -> dict[str, Any]:
        from auditor.report.status import build_status

        return build_status(self._db, self._analysis(judge, trust_labels), width)

    @cached_property
    def _snapshots(self) -> "Snapshots":
        from auditor.snapshot import Snapshots

        return Snapshots(self._db)

    def _snapshot(self) -> "Snapshot":
        return self._snapshots.current()

    def _analysis(self, judge: str | None, trust_labels: bool) -> "Analysis":
        from auditor.report.analysis import Analysis
        from store.labels import all_logs

        chosen = self.find_judge(judge)
        return Analysis(self._snapshot(), all_logs(self._db), chosen, trust_labels)
