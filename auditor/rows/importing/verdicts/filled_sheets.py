"""The labels in a `human_verdict` column, or in a column of verdicts added to an export.

A verdict that the export did not write is a label by the person whom --annotator names. If nobody
is named, or the row cannot show what the export wrote, the import stops.
"""

from collections.abc import Container, Sequence
from typing import Any, Literal

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import BESIDE_A_VERDICT, plain_name
from auditor.rows.format.fields import FieldError, Fields
from auditor.rows.importing.id_assigner import Entry
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.rows import Row
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.verdicts.columns import columns_by_field, field_of, only_question
from auditor.rows.importing.verdicts.listed import content_of, read_label
from cot_audit_store.consensus import Consensus
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import Label, LabelVerdict, Rollout, Verdict

Author = Literal["person", "export", "unknown"]
TAKE_ALL = Option("fields", {"verdict": "human_verdict"})


def author_of_cell(row: Row, log: Sequence[Label], shared: Sequence[Label]) -> Author:
    """Says who wrote the row's `human_verdict`, which is not empty.

    `log` is the rollout's log in this audit, and `shared` adds the logs of identical CoTs.
    """
    word = str(row.verdict_cell).strip().lower()
    if row.shared_verdict:
        return "export" if word == row.shared_verdict else "person"
    if word == _verdict_of(row.labels):
        return "export"
    if word not in ("sound", "flawed"):  # an export writes nothing else
        return "person"
    if row.label_entries is not None:  # `damaged` names the cells that a spreadsheet has cut
        if row.label_entries <= len(row.labels):
            return "person"  # the row lists every label that the export knew
        if row.label_entries == len(shared) and "labels" in row.damaged:
            return "export" if word == _verdict_of(shared) else "person"
        if row.label_entries > len(shared) and not row.lists_labels:
            return "unknown"  # the export knew labels that this audit lacks
    for label in shared:
        would_be_listed = row.lists_labels and label in log
        if label.verdict == word and not would_be_listed:
            return "unknown"  # the export may have taken its verdict from this label
    return "person"


def _verdict_of(log: Sequence[Label]) -> Verdict | None:
    return Consensus(sorted(log, key=lambda label: label.at)).verdict


def is_filled_in(row: Row, own_fields: Container[str]) -> bool:
    """Says whether a row of an export may have a verdict that the export did not write."""
    if row.human_verdict and author_of_cell(row, [], []) != "export":
        return True
    return any(
        field_of(column) == "verdict" and column not in own_fields
        for column, cell in row.extra.items()
        if cell not in (None, "")
    )


class SheetLabels:
    """Reads the labels that were typed into the rows of one source."""

    def __init__(self, options: ImportOptions, notes: Notes) -> None:
        self._annotator = options.annotator
        self._notes = notes

    def read(
        self, entry: Entry, rollout: Rollout, log: list[Label], shared: list[Label]
    ) -> Label | None:
        """Returns the row's label, with no `uid` or `at` yet."""
        try:
            is_new_rollout = rollout is entry.rollout
            if entry.row.exported and is_new_rollout and self._annotator:
                _check_no_column_in_doubt(entry.row)
            added = _added_cells(entry, rollout)
            label = self._label_among(added, entry, log, shared)
        except FieldError as error:
            raise AuditError(f"{entry.place}: ", *error.parts, ".") from None
        self._point_out_unread(entry, added, has_label=label is not None)
        return label

    def _label_among(
        self, added: dict[str, Any], entry: Entry, log: list[Label], shared: list[Label]
    ) -> Label | None:
        """Takes the verdict from an added column, or else from `human_verdict`."""
        row = entry.row
        columns = columns_by_field(added)
        cells = {field: added[names[0]] for field, names in columns.items()}
        name_in_row = str(cells.get("annotator", "")).strip()
        annotator = name_in_row or self._annotator
        author = author_of_cell(row, log, shared) if row.human_verdict else None
        if author == "unknown" and name_in_row and not row.exported:
            author = "person"  # a table of labels, in which each row says whose it is

        added_verdict = _added_verdict(added)
        if added_verdict:
            if author == "person" and added_verdict != row.human_verdict:
                raise FieldError("human_verdict", f"differs from {columns['verdict'][0]!r}")
            return _label(row, added_verdict, annotator, cells)
        if not row.human_verdict:
            return None
        if author == "export":
            if annotator:
                self._notes.count(
                    f"Verdicts that the export had filled in, which are not labels by {annotator!r}"
                    f" (if {annotator!r} gave them too, add {TAKE_ALL.as_flag()})",
                    entry.place,
                )
            return None
        label = _label(row, row.human_verdict, annotator, cells)
        if _only_repeats(label, log):
            return None
        if author == "unknown":
            _check_was_taken_before(label, log, annotator)
        return label

    def _point_out_unread(self, entry: Entry, added: dict[str, Any], *, has_label: bool) -> None:
        """Counts what someone added to an export, and no label takes up."""
        if not entry.row.exported:
            return
        for column in added:
            field = field_of(column)
            if field in ("annotator", "verdict") or (field and has_label):
                continue
            self._notes.count(
                f"Cells of the added column {column!r}, which are left out (a label is a"
                " new verdict, with its `error_step`, `error_kind`, `note` and `seconds`)",
                entry.place,
            )


def is_same_entry(label: Label, stored: Label) -> bool:
    """Says whether an earlier import already took this label from a table."""
    is_theirs = stored.annotator == label.annotator and stored.is_imported
    return is_theirs and content_of(stored) == content_of(label)


def _check_was_taken_before(label: Label, log: list[Label], annotator: str | None) -> None:
    """Refuses a verdict that the export may have written, unless it is a label already."""
    if not any(is_same_entry(label, stored) for stored in log):
        raise FieldError(
            "human_verdict",
            f"may have been filled in by the export, and not by {annotator!r}."
            f" If {annotator!r} gave every verdict in this column, add ",
            TAKE_ALL,
            ". Otherwise empty the other cells, or put the new verdicts in a column"
            " 'Sound?' and delete this one",
        )


def _only_repeats(label: Label, log: list[Label]) -> bool:
    """Says whether a bare verdict would replace the person's fuller label that says the same."""
    theirs = [stored for stored in log if stored.annotator == label.annotator]
    if not theirs or is_same_entry(label, theirs[-1]):
        return False
    verdict, *details = content_of(label)
    return verdict == theirs[-1].verdict and all(detail is None for detail in details)


def _label(row: Row, verdict: LabelVerdict, annotator: str | None, cells: dict[str, Any]) -> Label:
    if not annotator:
        raise FieldError(
            "verdict" if "verdict" in cells else "human_verdict",
            "holds a verdict, and nothing says whose it is. Import the file with ",
            Option("annotator", "NAME"),
            " to take it as that person's label",
        )
    values = {name: cells.get(name) for name in (*BESIDE_A_VERDICT, "seconds")}
    values["verdict"] = verdict
    values["saw_votes"] = row.shows_votes
    return read_label(Fields(values), kinds.name(annotator))


def _added_cells(entry: Entry, rollout: Rollout) -> dict[str, Any]:
    """Returns the cells that are about the label, and not the rollout's own fields."""
    row = entry.row
    filled = {column: cell for column, cell in row.extra.items() if cell not in (None, "")}
    if rollout is entry.rollout:  # it is new, so only their names tell these columns from its own
        if not row.is_verdict_row:
            return {}
        names = BESIDE_A_VERDICT if row.exported else (*BESIDE_A_VERDICT, "annotator")
        return {name: filled[name] for name in names if name in filled}
    stored = {plain_name(column): value for column, value in rollout.extra.items()}
    added = {}
    for column, cell in filled.items():
        name = plain_name(column)
        is_overtyped = name in BESIDE_A_VERDICT and str(stored.get(name)) != str(cell)
        says_whose = name == "annotator" and not row.exported
        if name not in stored or is_overtyped or says_whose:
            added[column] = cell
    return added


def _added_verdict(added: dict[str, Any]) -> LabelVerdict | None:
    columns = columns_by_field(added).get("verdict")
    if not columns:
        return None
    return only_question(columns).answer(added[columns[0]])


def _check_no_column_in_doubt(row: Row) -> None:
    """Without the stored rollout, an added column looks like one of the rollout's own."""
    columns = columns_by_field(row.extra).get("verdict")
    if columns:
        raise FieldError(
            columns[0],
            "may hold verdicts, or be a field of this new rollout's own. If it holds the verdicts,"
            " give ",
            Option("fields", {"verdict": "COLUMN"}),
            ". Otherwise import the unedited export first",
        )
