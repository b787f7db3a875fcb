"""A pack as a spreadsheet, for someone who will not use a terminal."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from auditor.rows.format.csv_writer import write_csv
from auditor.rows.format.fields import FieldError, Fields
from auditor.rows.importing.files import InputFile, read_table
from auditor.rows.importing.verdicts.columns import PACKED_CASE, columns_by_field, only_question
from auditor.rows.importing.verdicts.listed import content_of, read_label
from auditor.rows.importing.verdicts.scores import is_gap
from auditor.rows.importing.verdicts.table_rows import plain_person
from auditor.text.steps import step_spans
from cot_audit_judge.rubrics import Rubric
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Label, LabelVerdict, Rollout

CELL = 16_000  # characters. A spreadsheet cuts a cell at 32,767, and counts some as two
TOKEN_BYTES = 8  # of the random token that all the cases of one sheet have in their ids
TO_READ = ("Problem", "Right answer", "Solution to read", "Reference solution", "Rubric")
TO_FILL = ("Sound? (yes, no or unsure)", "First wrong step", "Kind of error", "Note")


class Case(NamedTuple):
    """The cell that names a case. It holds all that `merge` needs, so others may be deleted."""

    id: str
    queue: str
    rubric: str
    packed_for: str


class Row(NamedTuple):
    place: str
    case: Case
    annotator: str
    label: Label | None  # its `uid` and `at` are empty

    @property
    def uid_start(self) -> str:
        """Every entry that this row makes, in any copy of the sheet, has a uid that starts so.

        A uid with a hyphen is masked in an anonymized export. That is needed where the sheet's
        token is so short that one could try every token with every likely name.
        """
        start = short_id(*self.case, self.annotator)
        token = self.case.id.split("-")[-2]
        return start if len(token) >= 2 * TOKEN_BYTES else f"{start}-"

    def uid(self, earlier_entries: int) -> str:
        content = self.label and content_of(self.label)
        return self.uid_start + short_id(self.case.id, earlier_entries, content)


def _numbered_steps(rollout: Rollout) -> str:
    spans = step_spans(rollout.response, rollout.steps, rollout.task)
    steps = [rollout.response[start:end] for start, end in spans]
    return "\n\n".join(f"[{number}] {step}" for number, step in enumerate(steps, start=1))


def _cut_into_cells(column: str, text: str) -> dict[str, str]:
    """Spread a text over as many columns as it needs. An empty text needs none."""
    cells = {}
    for part, start in enumerate(range(0, len(text), CELL), start=1):
        name = column if part == 1 else f"{column}, part {part}"
        cells[name] = text[start : start + CELL]
    return cells


def _sheet_row(case: Case, rollout: Rollout, rubric_text: str | None) -> dict[str, str]:
    answer = rollout.gold and f"Answer: {rollout.gold}"  # alone, 1/2 would be shown as a date
    texts = (rollout.problem, answer, _numbered_steps(rollout), rollout.reference, rubric_text)
    row = {"Case": "/".join(case)}
    for column, text in zip(TO_READ, texts, strict=True):
        row.update(_cut_into_cells(column, text or ""))
    return row


def write_sheet(file: BinaryIO, cases: Sequence[tuple[Case, Rollout, Rubric]]) -> None:
    """Write a row for each case. A rubric stands only beside the first case that it applies to."""
    rows = []
    rubrics_shown = set()
    used_columns: dict[str, None] = {}  # a set that keeps its order
    for case, rollout, rubric in cases:
        row = _sheet_row(case, rollout, None if rubric in rubrics_shown else rubric.text)
        rows.append(row)
        rubrics_shown.add(rubric)
        used_columns.update(dict.fromkeys(row))

    columns = ["Case", *TO_FILL]
    for name in TO_READ:
        columns += [column for column in used_columns if column.startswith(name)]
    write_csv(rows, columns, file)


def read_sheet(path: Path) -> list[Row]:
    """Return a row for each case and person. A row may be repeated, but not with another label."""
    file = InputFile(path, str(path), columns=frozenset({"case"}))
    rows: dict[str, Row] = {}
    with closing(read_table(file)) as records:
        for place, cells in records:
            try:
                row = _read_row(cells if isinstance(cells, dict) else {}, path, place)
            except FieldError as error:
                column = columns_by_field(cells).get(error.field, [error.field])[0]
                raise file.error(place, f"field {column!r} ", *error.problem) from None
            if row is None:
                continue
            first = rows.setdefault(row.uid_start, row)
            if first.label is None:
                rows[row.uid_start] = row
            elif row.label and content_of(row.label) != content_of(first.label):
                raise file.error(place, f"{first.place} has this case with another label. Keep one")
    return list(rows.values())


def _read_row(row: dict[str, Any], path: Path, place: str) -> Row | None:
    columns = columns_by_field(row)
    if not {"id", "verdict"} <= columns.keys():
        raise AuditError(
            f"{path} is not a pack, or has lost its column 'Case' or {TO_FILL[0]!r}."
            " For another table of labels, use `cot-audit import`."
        )
    cells = {field: row[names[0]] for field, names in columns.items() if row[names[0]] != ""}
    # A column that a reader added must not outrank ours, whatever it is called.
    asked = [column for column in row if "verdict" in columns_by_field([column])]
    verdict = only_question(asked).answer(cells.get("verdict"))
    name = str(cells.get("id", "")).strip()
    if not PACKED_CASE.match(name):
        if verdict or name.startswith("case-"):
            raise FieldError("Case", f"is {name!r}, which is not as `pack` wrote it")
        return None  # a remark or a total
    case = Case(*name.split("/", 3))
    annotator = str(cells.get("annotator", "")).strip()
    if plain_person(annotator) in ("", plain_person(case.packed_for)):
        annotator = case.packed_for
    return Row(place, case, annotator, _read_label(cells, verdict, case.rubric, annotator))


def _filled_details(cells: dict[str, Any]) -> dict[str, Any]:
    """Return what the reader wrote beside their verdict."""
    details = {}
    for name in ("error_step", "error_kind", "note", "seconds"):
        text = str(cells.get(name, "")).strip()
        if text and not is_gap(cells[name]):
            details[name] = text if name in ("error_kind", "note") else cells[name]
    return details


def _read_label(
    cells: dict[str, Any], verdict: LabelVerdict | None, rubric: str, annotator: str
) -> Label | None:
    values = _filled_details(cells)
    if verdict is None:
        if values.keys() - {"seconds"}:
            raise FieldError(TO_FILL[0], "is empty beside a step or note. Write yes, no or unsure")
        return None
    if verdict == "sound":
        values.pop("error_kind", None)  # as the screen does
        step = str(values.pop("error_step", 0)).strip()
        if step not in ("0", "-1"):  # which are ways to write "none"
            raise FieldError(
                TO_FILL[0], "says that the solution is sound, beside a wrong step. Change one"
            )
    return read_label(Fields(values | {"verdict": verdict, "rubric": rubric}), annotator)
