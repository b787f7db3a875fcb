"""Which rows belong to a table of verdicts, and so say nothing about their rollouts."""

import pytest

from auditor.rows.importing.choices import GoldStyle
from auditor.rows.importing.files import SheetRow
from auditor.rows.importing.options import ImportOptions
from auditor.rows.importing.row_expander import RowExpander
from auditor.rows.importing.rows import read_row
from auditor.rows.importing.sources import from_rows
from auditor.rows.importing.summary import Notes
from auditor.rows.importing.verdicts.filled_sheets import author_of_cell
from cot_audit_store.records import Label

ROLLOUT = {"id": "a", "run": "base", "problem": "What is 1+3?", "gold": "4", "response": "It is 4."}
EXPORTED = {"answer_check": "correct", "human_verdict": None, "judge_verdict": None}


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ({"verdict": "sound"}, {"annotator": "ana"}, True),
        ({"verdict": ""}, {"annotator": "ana"}, True),
        ({"verdict": "sound"}, {"judge": "j"}, True),
        ({"score": 0.9}, {"judge": "j"}, True),
        ({"Reviewer": "ana", "Sound?": "yes"}, {}, True),
        ({"Reviewer": "", "Sound?": ""}, {}, True),
        ({"judge": "j", "verdict": "sound"}, {}, True),
        ({"human_verdict": ""}, {"annotator": "ana"}, True),
        (EXPORTED, {"annotator": "ana"}, True),
        (EXPORTED, {"annotator": "ana", "fields": {"verdict": "human_verdict"}}, True),
        (EXPORTED, {}, False),
        ({}, {}, False),
        ({"verdict": "accepted by the harness"}, {}, False),
        ({"labels": [{"annotator": "ana", "verdict": "sound"}]}, {}, False),
        ({"votes": [{"judge": "j", "verdict": "sound"}]}, {}, False),
    ],
)
def test_a_row_knows_whether_it_is_from_a_table_of_verdicts(cells, options, expected):
    source = from_rows([ROLLOUT | cells], "rows", ImportOptions(**options), Notes())
    [(_, values)] = RowExpander(source.harness, None, GoldStyle()).rows(source.records)
    row = read_row(values)
    assert row.is_verdict_row is expected
    assert not any("verdict row" in column for column in row.extra)


def entry(annotator, verdict):
    return Label(f"{annotator}-{verdict}", annotator, verdict, "2026-01-01", queue="auto")


ANA = entry("ana", "sound")
LISTS_ANA = {"labels": [{"annotator": "ana", "verdict": "sound"}]}
CUT_LABELS = {"labels": '[{"annotator": "an', "label_entries": 1}


@pytest.mark.parametrize(
    ("cells", "own", "on_copies", "expected"),
    [
        (LISTS_ANA, [ANA], [], "export"),
        (LISTS_ANA, [], [], "export"),
        (LISTS_ANA | {"human_verdict": "flawed"}, [ANA], [], "person"),
        (LISTS_ANA | {"human_verdict": "yes"}, [ANA], [], "person"),
        ({"labels": [], "shared_verdict": "sound"}, [], [ANA], "export"),
        ({"labels": [], "shared_verdict": "flawed"}, [], [ANA], "person"),
        ({"labels": []}, [ANA], [], "person"),  # her label came after the export
        ({"labels": []}, [], [ANA], "unknown"),
        ({"labels": [], "label_entries": 0}, [], [ANA], "person"),
        ({"label_entries": 0}, [ANA], [], "person"),
        ({"label_entries": 1}, [ANA], [], "unknown"),
        ({"label_entries": 1}, [], [], "unknown"),
        ({}, [ANA], [], "unknown"),
        ({}, [entry("ana", "flawed")], [], "person"),
        ({}, [], [], "person"),
        (CUT_LABELS, [ANA], [], "export"),
        (CUT_LABELS | {"human_verdict": "flawed"}, [ANA], [], "person"),
        (CUT_LABELS, [ANA, entry("bo", "flawed")], [], "unknown"),
    ],
)
def test_who_wrote_a_cell(cells, own, on_copies, expected):
    row = read_row(SheetRow(ROLLOUT | EXPORTED | {"human_verdict": "sound"} | cells))
    assert author_of_cell(row, own, own + on_copies) == expected
