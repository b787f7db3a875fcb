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
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import IMPORTED, Label, LabelVerdict, Rollout, Verdict

Author = Literal["person", "export", "unknown"]
TAKE_ALL = Option("fields", {"verdict": "human_verdict"})


def author_of_cell(row: Row, own: Sequence[Label], shared: Sequence[Label]) -> Author:
    """Says who wrote the row's `human_verdict`, which is not empty.

    `own` is the rollout's log in this audit, and `shared` adds the logs of identical CoTs.
    """
    word = str(row.verdict_cell).strip().lower()
    if row.shared_verdict:
        return "export" if word == row.shared_verdict else "person"
    if word == _verdict_of(row.labels):
        return "export"
    if word not in ("sound", "flawed"):  # an export writes nothing else
        return "person"
    if row.label_entries is not None:
        if row.label_entries <= len(row.labels):
            return "person"  # the row lists every label that the export knew
        if row.label_entries == len(shared) and "labels" in row.damaged:
            return "export" if word == _verdict_of(shared) else "person"
        if row.label_entries > len(shared) and not row.lists_labels:
            return "unknown"  # the export knew labels that this audit lacks
    unlisted = [label for label in shared if not (row.lists_labels and label in own)]
    return "unknown" if any(label.verdict == word for label in unlisted) else "person"


def _verdict_of(log: Sequence[Label]) -> Verdict | None:
    if not log:
        return None
    from auditor.estimates.consensus import consensus_of  # loads numpy

    consensus = consensus_of(sorted(log, key=lambda label: label.at))
    return consensus.word if consensus else None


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
        self, entry: Entry, rollout: Rollout, own: list[Label], shared: list[Label]
    ) -> Label | None:
        """Returns the row's label, with no `uid` or `at` yet."""
        try:
            return self._read(entry, rollout, own, shared)
        except FieldError as error:
            raise AuditError(f"{entry.place}: ", *error.parts, ".") from None

    def _read(
        self, entry: Entry, rollout: Rollout, own: list[Label], shared: list[Label]
    ) -> Label | None:
        row = entry.row
        if row.exported and rollout is entry.rollout and self._annotator:
            _check_no_column_in_doubt(row)
        added = _added_cells(entry, rollout)
        columns = columns_by_field(added)
        cells = {field: added[names[0]] for field, names in columns.items()}
        named = str(cells.get("annotator", "")).strip()
        annotator = named or self._annotator
        author = author_of_cell(row, own, shared) if row.human_verdict else None
        if author == "unknown" and named and not row.exported:
            author = "person"  # a table of labels, in which each row says whose it is

        label = None
        if verdict := _added_verdict(added):
            if author == "person" and verdict != row.human_verdict:
                raise FieldError("human_verdict", f"differs from {columns['verdict'][0]!r}")
            label = _label(row, verdict, annotator, cells)
        elif author == "export":
            if annotator:
                self._notes.count(
                    f"Verdicts that the export had filled in, which are not labels by {annotator!r}"
                    f" (if {annotator!r} gave them too, add {TAKE_ALL.as_flag()})",
                    entry.place,
                )
        elif row.human_verdict:
            label = _label(row, row.human_verdict, annotator, cells)
            if _only_repeats(label, own):
                label = None
            elif author == "unknown" and not any(is_same_entry(label, old) for old in own):
                raise FieldError(
                    "human_verdict",
                    f"may have been filled in by the export, and not by {annotator!r}."
                    f" If {annotator!r} gave every verdict in this column, add ",
                    TAKE_ALL,
                    ". Otherwise empty the other cells, or put the new verdicts in a column"
                    " 'Sound?' and delete this one",
                )
        self._point_out_unread(entry, added, has_label=label is not None)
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
    is_theirs = stored.annotator == label.annotator and stored.queue == IMPORTED
    return is_theirs and content_of(stored) == content_of(label)


def _only_repeats(label: Label, own: list[Label]) -> bool:
    """A bare verdict must not replace the same person's fuller label that says the same."""
    theirs = [old for old in own if old.annotator == label.annotator]
    if not theirs or is_same_entry(label, theirs[-1]):
        return False
    return content_of(label) == (theirs[-1].verdict, None, None, None)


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
        names = BESIDE_A_VERDICT if row.exported else (*BESIDE_A_VERDICT, "annotator")
        return {name: filled[name] for name in names if name in filled and row.is_verdict_row}
    own = {plain_name(column): value for column, value in rollout.extra.items()}
    added = {}
    for column, cell in filled.items():
        name = plain_name(column)
        is_overtyped = name in BESIDE_A_VERDICT and str(own.get(name)) != str(cell)
        says_whose = name == "annotator" and not row.exported
        if name not in own or is_overtyped or says_whose:
            added[column] = cell
    return added


def _added_verdict(added: dict[str, Any]) -> LabelVerdict | None:
    columns = columns_by_field(added).get("verdict")
    if not columns:
        return None
    return only_question(columns).answer(added[columns[0]])


def _check_no_column_in_doubt(row: Row) -> None:
    """Without the stored rollout, an added column looks like one of the rollout's own."""
    if columns := columns_by_field(row.extra).get("verdict"):
        raise FieldError(
            columns[0],
            "may hold verdicts, or be a field of this new rollout's own. If it holds the verdicts,"
            " give ",
            Option("fields", {"verdict": "COLUMN"}),
            ". Otherwise import the unedited export first",
        )
