"""What an import did, and what about it deserves a second look."""

from dataclasses import dataclass, field

from store.records import Curve


@dataclass
class ImportSummary:
    added: int = 0
    correct: int = 0
    already_there: int = 0
    votes: int = 0
    labels: int = 0
    timed_out: int = 0
    disputed_answers: int = 0  # the row's own `correct` differs from our check
    curves: set[Curve] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
