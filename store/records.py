"""What the file holds, as plain values."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

Verdict = Literal["sound", "flawed"]
LabelVerdict = Literal["sound", "flawed", "unsure"]
# Why a vote has no verdict, or that a follow-up recovered it. None is a plain verdict.
Outcome = Literal["recovered", "no verdict", "cut off", "too long"]
# A removed judge's bare votes stay where a queue went by them. Only the estimator reads them.
Role = Literal["voter", "removed"]

QUEUES = ("auto", "disagreements", "random", "conflicts", "second-look")
# What a label records in place of a queue when none chose its rollout.
IMPORTED = "imported"
PICKED = "picked"
# The reasons of a person's further readings of a CoT, which stand beside their first.
FURTHER_READINGS = REPEAT, SECOND_LOOK = "repeat", "second look"
RANDOM_SAMPLE = "random sample"  # the reason of an imported label that is part of one
HALVES = ("tune", "test")
# Among a rollout's own fields: what its file as a whole showed, and the answer check needs.
FIRST_INDEX = "first_option_index"  # 1, where the file counts options from 1
ENDS_IN_THINKING = "ends_in_thinking"  # the prompt opened the thinking, and it was never closed


def reading_of(reason: str | None) -> str:
    """Which of a person's readings of a CoT this is. The first is ''."""
    return reason if reason and reason in FURTHER_READINGS else ""


def reading_sql(row: str) -> str:
    """The same in SQL, for a row of the labels or the assignments."""
    return f"iif({row}.reason IN {FURTHER_READINGS}, {row}.reason, '')"


def half_of(problem_key: int) -> str:
    """A problem is in the same half in every audit."""
    return HALVES[problem_key % 2]


def timestamp(moment: datetime | None = None) -> str:
    """UTC in a fixed width, so that text order is time order."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def just_after(at: str) -> str:
    return timestamp(datetime.fromisoformat(at) + timedelta(microseconds=1))


def replaced_name(run: str, nth: int) -> str:
    """The run that keeps the votes and labels of rollouts which an import has replaced."""
    return f"{run} (replaced)" if nth == 1 else f"{run} (replaced {nth})"


class Curve(NamedTuple):
    run: str
    benchmark: str | None
    checkpoint: int | None

    @property
    def replaced_in(self) -> "Curve | None":
        """The curve that these rollouts belonged to, if an import has replaced them."""
        match = re.fullmatch(r"(.+) \(replaced(?: \d+)?\)", self.run, re.DOTALL)
        return self._replace(run=match[1]) if match else None

    def __str__(self) -> str:
        step = "" if self.checkpoint is None else f"@{self.checkpoint}"
        return f"{self.run}{step}" + (f" on {self.benchmark}" if self.benchmark else "")


@dataclass(slots=True)
class Rollout:
    id: str
    curve: Curve
    problem: str
    problem_key: int
    response: str
    digest: int  # of the problem and the response: equal digests are judged once
    problem_id: str | None = None
    gold: str | None = None
    steps: list[str] | None = None
    correct: bool | None = None  # None: the check timed out, or code waits for its tests
    answer: str | None = None
    answer_check: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    task: str = "maths"  # of its curve
    reference: str | None = None  # a worked solution of its problem
    # What its file last said, and what a person has ruled. Each spoke of a gold, which may not be
    # the one in force. `cot_audit_judge.grading` works out `correct` from these and our check.
    harness_gold: str | None = None
    harness_correct: bool | None = None
    person_gold: str | None = None
    person_correct: bool | None = None
    number: int = 0  # its row in this file, once stored

    @property
    def half(self) -> str:
        return half_of(self.problem_key)


@dataclass(frozen=True, slots=True)
class Judge:
    name: str
    model: str | None = None  # None: the votes were imported without a definition
    prompt: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    votes: int = 0  # asked for on each rollout; 0: as many as each rollout lists
    simulated: bool = False
    threshold: float | None = None  # a score of this or more is a sound vote
    role: Role = "voter"
    former_name: str | None = None  # what it was called until it was removed
    rule: str | None = None  # "majority", if a rollout's votes stop once they decide that
    number: int = 0

    @property
    def title(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def labelled_only(self) -> bool:
        return bool(self.settings.get("labelled_only"))

    @property
    def can_be_default(self) -> bool:
        """Not one that was only probed, or only tried on labelled cases."""
        return not self.labelled_only and bool(self.votes or not self.model)

    def is_same_as(self, other: "Judge") -> bool:
        return (self.model, self.prompt, self.settings) == (
            other.model,
            other.prompt,
            other.settings,
        )


@dataclass(slots=True)
class Vote:
    judge: str
    slot: int
    verdict: Verdict | None
    text: str | None = None
    outcome: Outcome | None = None
    tokens: int | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    score: float | None = None  # higher is sounder
    step_scores: list[float] | None = None


@dataclass(frozen=True, slots=True)
class Label:
    """One entry of the append-only log. An undo repeats the entry that it restores."""

    uid: str
    annotator: str
    verdict: LabelVerdict | None  # None: the only label was undone
    at: str
    queue: str = IMPORTED
    reason: str | None = None
    queue_saw: dict[str, list[int]] | None = None  # judge -> sound, flawed and missing votes
    saw_votes: bool = False
    adjudicated: bool = False
    undo: bool = False
    error_step: int | None = None
    error_kind: str | None = None
    note: str | None = None
    seconds: float | None = None
    rubric: str | None = None
    probability: float | None = None  # that a random draw would choose this rollout
    extra: dict[str, Any] | None = None
    error_quote: str | None = None  # the sentence within `error_step`
    saw_arithmetic: bool = False  # the screen marked the equalities that it had computed

    @property
    def reading(self) -> str:
        return reading_of(self.reason)


@dataclass(frozen=True, slots=True)
class Assignment:
    """A queue's choice of a rollout for a person."""

    rollout: int
    annotator: str
    queue: str
    reason: str
    queue_saw: dict[str, list[int]]
    probability: float | None = None  # that a random draw would choose this rollout
    screen: int = 0  # which of the person's screens holds it, counted from 1

    @property
    def reading(self) -> str:
        return reading_of(self.reason)
