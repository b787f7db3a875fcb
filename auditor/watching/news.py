"""What watching has come to, for the user or a program."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cot_audit_store.records import Curve


class Arrival(NamedTuple):
    """A curve as one version of a file has left it."""

    curve: Curve
    version: str  # the file's time, and how much of it is kept


@dataclass(frozen=True)
class ImportedStep:
    file: str
    curves: list[str]
    added: int
    correct: int  # of those added
    replaced: int  # set aside, since the file no longer has them
    left_out: int  # by `keep`
    rewards: int  # stored as the votes of a judge


@dataclass
class WatchSummary:
    """All that a call did, or the part of it that has just happened."""

    steps: list[ImportedStep] = field(default_factory=list)
    added: int = 0  # rollouts
    judge: str | None = None  # the model or function that has voted
    votes: int = 0  # that it cast
    waiting: list[str] = field(default_factory=list)  # files that are not complete
    failures: list[str] = field(default_factory=list)
    alarms: list[dict[str, Any]] = field(default_factory=list)  # as in the report

    def take_in(self, news: "WatchSummary") -> None:
        """Adds what was done. The files waited for and the alarms are states, and do not add up."""
        self.steps += news.steps
        self.added += news.added
        self.judge = news.judge or self.judge
        self.votes += news.votes
        self.failures += news.failures
