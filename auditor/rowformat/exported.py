"""What import and export must agree on, beyond the names of plain fields."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cot_audit_store.records import Judge

HEADER = "cot_audit"  # what an export says of the whole audit, on its first row
PARTIAL = "partial_export"
TALLY = ("sound", "flawed", "missing")  # the votes that a queue saw
JSON_MARK = {b"cot_audit": b"json"}  # on a Parquet field whose values are written as JSON text


@dataclass(slots=True)
class Header:
    judges: list[Judge] = field(default_factory=list)
    primary_judge: str | None = None
    rubrics: dict[str, str] = field(default_factory=dict)


class VoteView(NamedTuple):
    """When a person first saw a rollout's votes."""

    annotator: str
    at: str
