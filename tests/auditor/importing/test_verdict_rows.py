"""Which rows belong to a table of verdicts, and so say nothing about their rollouts."""

import pytest

from auditor.importing.options import ImportOptions
from auditor.importing.row_expander import RowExpander
from auditor.importing.rows import read_row
from auditor.importing.sources import from_rows
from auditor.importing.summary import Notes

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
    [(_, values)] = RowExpander(source.harness, None).rows(source.records)
    row = read_row(values)
    assert row.is_verdict_row is expected
    assert not any("verdict row" in column for column in row.extra)
