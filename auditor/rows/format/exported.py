"""What import and export must agree on, beyond the names of plain fields."""

from typing import NamedTuple

HEADER = "cot_audit"  # what an export says of the whole audit, on its first row
PARTIAL = "partial_export"
CHARACTERS = "exported_characters"  # in CSV, so that an import can tell that a text was cut
GRADINGS = "gradings"  # who called an answer correct, where that cannot be told from the row
TALLY = ("sound", "flawed", "missing")  # the votes that a queue saw
JSON_MARK = {b"cot_audit": b"json"}  # on a Parquet field whose values are written as JSON text


def characters(problem: object, response: object) -> int:
    """Leaves out carriage returns, which spreadsheets add and drop."""
    return sum(len(text) - text.count("\r") for text in (str(problem), str(response)))


class Grading(NamedTuple):
    """What the harness or a person said of a rollout's answer, and with which gold."""

    by: str  # "harness" or "person"
    gold: str | None
    correct: bool | None


class VoteView(NamedTuple):
    """When a person first saw a rollout's votes."""

    annotator: str
    at: str
