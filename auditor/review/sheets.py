"""A pack as a spreadsheet, for someone who will not use a terminal."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from auditor.importing.files import InputFile, read_table
from auditor.importing.verdicts.columns import PACKED_CASE, columns_by_field, only_question
from auditor.importing.verdicts.listed import read_label
from auditor.rowformat.csv_writer import write_csv
from auditor.rowformat.fields import FieldError, Fields
from auditor.text.steps import step_spans
from cot_audit_judge.rubrics import Rubric
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Label, Rollout

CELL = 16_000  # characters. A spreadsheet cuts a cell at 32,767, and counts some as two
TO_FILL = ("Sound? (yes, no or unsure)", "First wrong step", "Kind of error", "Note")


class Case(NamedTuple):
    """All that `merge` needs is in one cell, so that any other column may be deleted."""

    id: str
    queue: str
    rubric: str
    packed_for: str


def write_sheet(file: BinaryIO, cases: Sequence[tuple[Case, Rollout, Rubric]]) -> None:
    rows, shown = [], set()
    for case, rollout, rubric in cases:
        spans = step_spans(rollout.response, rollout.steps, rollout.task)
        steps = (f"[{n}] {rollout.response[start:end]}" for n, (start, end) in enumerate(spans, 1))
        texts = {
            "Problem": rollout.problem,
            "Right answer": rollout.gold,
            "Solution to read": "\n\n".join(steps),
            "Reference solution": rollout.reference,
            "Rubric": None if rubric in shown else rubric.text,
        }
        shown.add(rubric)
        cells = {
            f"{name}, part {1 + at // CELL}" if at else name: text[at : at + CELL]
            for name, text in texts.items()
            for at in range(0, len(text or ""), CELL)
            if text
        }
        rows.append({"Case": "/".join(case)} | cells)
    used = dict.fromkeys(column for row in rows for column in row)
    columns = [column for name in texts for column in used if column.startswith(name)]
    write_csv(rows, ["Case", *TO_FILL, *columns], file)


def read_sheet(path: Path) -> Iterator[tuple[Case, Label | None]]:
    """Each case, and its label if it has one. The label's `uid` and `at` are empty."""
    file = InputFile(path, str(path), columns=frozenset({"case"}))
    with closing(read_table(file)) as records:
        for place, row in records:
            try:
                if read := _read_row(row if isinstance(row, dict) else {}, path):
                    yield read
            except FieldError as error:
                column = columns_by_field(row).get(error.field, [error.field])[0]
                said = str(error).replace(repr(error.field), repr(column), 1)
                raise file.error(place, said) from None


def _read_row(row: dict[str, Any], path: Path) -> tuple[Case, Label | None] | None:
    columns = columns_by_field(row)
    if not {"id", "verdict"} <= columns.keys():
        raise AuditError(
            f"{path} is not a pack, or has lost its column 'Case' or {TO_FILL[0]!r}."
            " For another table of labels, use `cot-audit import`."
        )
    cells = {field: row[each[0]] for field, each in columns.items() if row[each[0]] != ""}
    # A column that a reader added must not outrank ours, whatever it is called.
    asked = [column for column in row if "verdict" in columns_by_field([column])]
    verdict = only_question(asked).answer(cells.get("verdict"))
    name = str(cells.get("id", "")).strip()
    if not PACKED_CASE.match(name):
        if verdict or name.startswith("case-"):
            raise FieldError("Case", f"is {name!r}, which is not as `pack` wrote it")
        return None  # a remark or a total
    case = Case(*name.split("/", 3))
    values = {one: cells.get(one) for one in ("error_step", "error_kind", "note", "seconds")}
    if verdict is None:
        if str(values["error_step"] or values["error_kind"] or values["note"] or "").strip():
            raise FieldError(TO_FILL[0], "is empty beside a step or note. Write yes, no or unsure")
        return case, None
    values["note"] = values["note"] and str(values["note"])
    # Spreadsheets capitalise what is typed.
    values["error_kind"] = values["error_kind"] and str(values["error_kind"]).strip().lower()
    annotator = str(cells.get("annotator", "")).strip() or case.packed_for
    return case, read_label(Fields(values | {"verdict": verdict, "rubric": case.rubric}), annotator)
