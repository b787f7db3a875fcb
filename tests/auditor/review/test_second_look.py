import pytest

from auditor.review.second_look import is_open
from cot_audit_store.records import IMPORTED, REPEAT, SECOND_LOOK, Label


def entry(annotator="ana", verdict="sound", queue="auto", **fields):
    return Label("", annotator, verdict, "", queue, **fields)


def ruling(annotator, verdict="flawed"):
    return entry(annotator, verdict, "conflicts", adjudicated=True)


LOGS = {
    "read once": ([entry()], True),
    "read by a colleague too": ([entry(), entry("ben", "flawed")], True),
    "repeated": ([entry(), entry(reason=REPEAT)], True),
    "a colleague's second look": ([entry(), entry("ben", reason=SECOND_LOOK)], True),
    "an adjudication that was undone": ([entry(), ruling("cy"), ruling("cy", None)], True),
    "unread": ([], False),
    "read by a colleague alone": ([entry("ben")], False),
    "undone": ([entry(), entry(verdict=None)], False),
    "looked at again": ([entry(), entry(reason=SECOND_LOOK)], False),
    "adjudicated by a colleague": ([entry(), entry("ben", "flawed"), ruling("cy")], False),
    "adjudicated by the reader": ([entry(), entry("ben", "flawed"), ruling("ana")], False),
    "settled by an import": ([entry(), entry("file", queue=IMPORTED)], False),
}


@pytest.mark.parametrize(("log", "expected"), LOGS.values(), ids=LOGS)
def test_which_cases_are_open_to_a_second_look(log, expected):
    assert is_open(log, "ana") == expected
