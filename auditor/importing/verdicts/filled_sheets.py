"""The labels that a person typed into an exported sheet.

An export fills `human_verdict` where a label stands, and people type into the same column. So a
cell that an export could have written is in doubt, until the whole sheet shows whether the person
started from an empty column.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple, get_args

from auditor.importing.id_assigner import Entry
from auditor.importing.rows import Row
from auditor.importing.sources import Source
from auditor.importing.verdicts.columns import columns_by_field, field_of, only_question
from auditor.importing.verdicts.listed import content_of, read_label
from auditor.rowformat import fields as kinds
from auditor.rowformat.columns import BESIDE_A_VERDICT, plain_name
from auditor.rowformat.fields import FieldError, Fields
from cot_audit_store import labels
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.imports import Import
from cot_audit_store.records import IMPORTED, Label, LabelVerdict, Rollout, timestamp

COUNT_THEM = "to count every cell, give --field verdict=human_verdict and --annotator"
NEVER = "9999"  # after any timestamp


class Cell(NamedTuple):
    place: str
    rollout: int
    rollout_id: str
    log: list[Label]
    shared: list[Label]  # with the labels on identical CoTs
    annotator: str | None  # None: neither the sheet nor the caller says
    values: dict[str, Any]  # of the label


class Sheets:
    """What the sheets of one import must know of each other."""

    def __init__(self, job: Import) -> None:
        self.labels: dict[int, list[Label]] = defaultdict(list)  # not yet published
        self._people = set(labels.annotators(job.db))
        self._earlier = [name for name, _ in job.earlier_sources]
        self._folder = job.db.path.parent
        self._first_file: dict[str, str] = {}  # for each name

    def default_annotator(self, source: Source, seen_before: bool) -> str:
        """The file's name, unless another file has used it."""
        name = _name_of(source.title)
        if name not in self._first_file:
            self._first_file[name] = (
                self._earlier_namesake(name, source, seen_before) or source.name
            )
        if not _is_same_file(self._first_file[name], source.name):
            raise AuditError(
                f"The verdicts in {source.title} would count as those of {name!r}, and so do those"
                f" in {self._first_file[name]}. Import each file with --annotator, to say whose"
                " it is."
            )
        return name

    def _earlier_namesake(self, name: str, source: Source, seen_before: bool) -> str | None:
        if name not in self._people:
            return None
        unnamed = None if source.on_disk else "an earlier input"
        first = next((one for one in self._earlier if _name_of(one) == name), unnamed)
        was_moved = seen_before and not (self._folder / (first or "")).is_file()
        return None if was_moved else first


def _name_of(path: str) -> str:
    return PurePath(path).name.partition(".")[0].strip()


def _is_same_file(one: str, other: str) -> bool:
    return PurePath(one).with_suffix("") == PurePath(other).with_suffix("")


class SheetLabels:
    """Those of one source. `seen_before` says that these very bytes were imported earlier."""

    def __init__(self, source: Source, seen_before: bool, sheets: Sheets) -> None:
        self._source, self._seen_before, self._sheets = source, seen_before, sheets
        self._notes, self._now = source.harness.notes, timestamp()
        self._uid_start = f"{short_id(source.name)[:8]}-"  # tells what this file said last time
        self._in_doubt: list[Cell] = []
        self._spellings: set[bool] = set()  # of typed cells: whether as an export spells them
        self._lists_labels = self._overtyped = self.has_labels = False
        self._emptied_since = NEVER  # the earliest label whose cell is now empty

    def read(
        self, entry: Entry, rollout: Rollout, log: list[Label], shared: list[Label]
    ) -> list[Label]:
        """The label in this row, if it is surely the person's. It may be in the log already."""
        row = entry.row
        added = _added_cells(entry, rollout)
        if not (row.human_verdict or added or (row.has_verdict_cell and (row.labels or shared))):
            return []
        try:
            answer = _added_verdict(added)
        except FieldError as error:
            raise AuditError(f"{entry.place}: {error}.") from None
        self._lists_labels |= row.lists_labels
        written = _could_be_written(row, shared)
        if row.human_verdict is None and row.has_verdict_cell and written:
            since = "" if _is_dated(row) else log[0].at if log else NEVER
            self._emptied_since = min(since, self._emptied_since)
        verdict = answer or row.human_verdict
        cell = None
        if verdict:
            annotator, values = self._beside(row, added)
            place, values["verdict"] = entry.place, verdict
            cell = Cell(place, rollout.number, rollout.id, log, shared, annotator, values)
        is_typed = bool(cell and (answer or self._is_typed(row, cell, written)))
        self._note_unread(entry, added, is_label=is_typed or not row.lists_labels)
        if cell and not is_typed:
            self._in_doubt.append(cell)
        if not (cell and is_typed):
            return []
        if not answer:
            self._spellings.add(row.verdict_cell in get_args(LabelVerdict))
            self._overtyped |= bool(written) and row.verdict_cell not in written
        if row.exported and rollout is not entry.rollout:
            self._note_borrowed(entry, rollout, cell)
        return self._label(cell)

    def finish(self) -> list[tuple[int, Label]]:
        """The labels in the cells that were in doubt."""
        if not self._in_doubt:
            return []
        was_cleared, found = self._was_cleared(), list[tuple[int, Label]]()
        for cell in self._in_doubt:
            if not was_cleared:
                if self._spellings or not self._lists_labels:
                    self._count(f"Verdicts that the export had filled in ({COUNT_THEM})", cell)
            elif self._is_outdated(cell):
                self._count(f"Verdicts that were corrected after the export ({COUNT_THEM})", cell)
            else:
                found += [(cell.rollout, label) for label in self._label(cell)]
        return found

    def _was_cleared(self) -> bool:
        """Whether the export's verdicts were taken out before the person began."""
        if self._spellings == {False}:  # the person writes y and n, so the words are not theirs
            return False
        labelled_by = max((cell.shared[0].at for cell in self._in_doubt if cell.shared), default="")
        if self._emptied_since <= labelled_by:
            return not self._lists_labels or self._overtyped
        if self._lists_labels:
            return False
        if self._spellings:
            return self._overtyped
        # Nobody names the annotator of a sheet in which nothing was typed.
        return all(cell.annotator and not self._is_outdated(cell) for cell in self._in_doubt)

    def _is_typed(self, row: Row, cell: Cell, written: set[str]) -> bool:
        if row.verdict_cell not in written:
            return True
        earlier = [] if _is_dated(row) else self._earlier(cell)
        return bool(self._last_from_this_file(earlier) or (earlier and self._seen_before))

    def _is_outdated(self, cell: Cell) -> bool:
        """Whether those who gave this verdict, or the sheet's own author, now say otherwise."""
        latest = {label.annotator: label.verdict for label in cell.shared}
        verdict, author = cell.values["verdict"], cell.annotator or _name_of(self._source.title)
        return bool(latest) and (
            verdict not in latest.values() or latest.get(author, verdict) != verdict
        )

    def _beside(self, row: Row, added: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """Whose the verdict is, and the label's other values."""
        given = self._source.harness.options.annotator
        found = {name: added[each[0]] for name, each in columns_by_field(added).items()}
        # Only under these exact names may a column that the rollout also has belong to the label.
        values = {name: found.get(name, row.extra.get(name)) for name in BESIDE_A_VERDICT}
        values |= {
            "seconds": found.get("seconds"),
            "saw_votes": bool(row.votes or row.judge_verdict or row.shows_panel),
        }
        annotator = str(found.get("annotator") or given or row.extra.get("annotator") or "").strip()
        return annotator or None, values

    def _earlier(self, cell: Cell) -> list[Label]:
        """What earlier sheets said in this person's name."""
        author = cell.annotator or _name_of(self._source.title)
        log = [*cell.log, *self._sheets.labels.get(cell.rollout, ())]
        return [one for one in log if one.annotator == author and one.queue == IMPORTED]

    def _last_from_this_file(self, earlier: list[Label]) -> Label | None:
        return next((one for one in reversed(earlier) if one.uid.startswith(self._uid_start)), None)

    def _label(self, cell: Cell) -> list[Label]:
        annotator = cell.annotator or self._sheets.default_annotator(
            self._source, self._seen_before
        )
        try:
            label = read_label(Fields(cell.values), kinds.name(annotator))
        except FieldError as error:
            raise AuditError(f"{cell.place}: {error}.") from None
        content, earlier = content_of(label), self._earlier(cell)
        last, self.has_labels = self._last_from_this_file(earlier), True
        # A sheet that is exported again under its name repeats the verdict without the notes.
        if last and content == (last.verdict, None, None, None):
            content = content_of(last)
        if earlier and content_of(earlier[-1]) == content:
            return earlier[-1:]
        if content in map(content_of, earlier if self._seen_before else [last] if last else []):
            self._count("Verdicts that a later sheet changed, which stay changed", cell)
            return earlier[-1:]
        if not cell.annotator:
            self._notes.say(
                f"The verdicts filled in to {self._source.title} are labels by {annotator!r}."
                " Use --annotator to give a name."
            )
        uid = self._uid_start + short_id(cell.rollout_id, annotator, content, len(earlier))
        self._sheets.labels[cell.rollout].append(replace(label, uid=uid, at=self._now))
        return self._sheets.labels[cell.rollout][-1:]

    def _count(self, remark: str, cell: Cell) -> None:
        self._notes.count(remark, cell.place)

    def _note_unread(self, entry: Entry, added: dict[str, Any], *, is_label: bool) -> None:
        """What someone added to an export, and no label takes up."""
        for column in added if entry.row.exported else ():
            field = field_of(column)
            if field not in ("annotator", "verdict") and not (is_label and field):
                self._notes.count(
                    f"Cells of the added column {column!r}, which are left out (a label is a"
                    " new verdict, with its `error_step`, `error_kind`, `note` and `seconds`)",
                    entry.place,
                )

    def _note_borrowed(self, entry: Entry, rollout: Rollout, cell: Cell) -> None:
        for name, value in (cell.values | {"annotator": cell.annotator}).items():
            if name != "verdict" and (own := rollout.extra.get(name)) and str(own) == str(value):
                self._count(
                    f"Labels that took their {name!r} from the rollout's own column of that name",
                    cell,
                )


def _added_cells(entry: Entry, rollout: Rollout) -> dict[str, Any]:
    """Those of columns that the stored rollout does not have."""
    if rollout is entry.rollout or not (entry.row.exported or entry.row.has_verdict_cell):
        return {}
    own = set(map(plain_name, rollout.extra))
    return {
        column: value
        for column, value in entry.row.extra.items()
        if value not in (None, "") and plain_name(column) not in own
    }


def _added_verdict(added: dict[str, Any]) -> LabelVerdict | None:
    if not (columns := columns_by_field(added).get("verdict")):
        return None
    return only_question(columns).answer(added[columns[0]])


def _is_dated(row: Row) -> bool:
    """Whether the row still has a column that tells which labels its export knew."""
    return row.lists_labels or row.label_entries is not None


def _could_be_written(row: Row, log: list[Label]) -> set[str]:
    """The verdicts that an export may have put in this row."""
    from auditor.estimates.consensus import consensus_of  # loads numpy

    if row.shared_verdict:
        return {row.shared_verdict}
    if row.lists_labels:
        logs = [sorted(row.labels, key=lambda label: label.at)]
    elif row.label_entries is not None:
        logs = [log[: row.label_entries]]
    else:
        logs = [log[: end + 1] for end in range(len(log))]
    return {found.word for one in logs if (found := consensus_of(one)) and found.word}


def is_filled_in(row: Row, own_fields: Container[str]) -> bool:
    """Whether a row of an export has a verdict that the export did not write."""
    added = [k for k, value in row.extra.items() if value not in (None, "") and k not in own_fields]
    is_typed = row.human_verdict and row.verdict_cell not in _could_be_written(row, [])
    return bool(is_typed) or "verdict" in map(field_of, added)
