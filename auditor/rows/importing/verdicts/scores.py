"""Scores from reward models and graders, and the verdicts that they come to."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import unpacked
from auditor.rows.format.fields import FieldError, Fields
from auditor.rows.importing.summary import Notes
from cot_audit_store.errors import Option
from cot_audit_store.imports import Import
from cot_audit_store.records import Verdict, Vote

T = TypeVar("T")
DEFAULT_THRESHOLD = 0.5  # for scores between 0 and 1
_AMBIGUOUS_COMMA = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")
_GAPS = ("-", "n/a", "na", "nan", "none", "null")


def is_gap(value: Any) -> bool:
    """Says whether a cell holds one of the ways to write "no value"."""
    return isinstance(value, str) and value.strip().lower() in _GAPS


def number(value: Any) -> float:
    """Reads a finite number, which may be text with a decimal point or comma."""
    if isinstance(value, str) and _AMBIGUOUS_COMMA.fullmatch(value):
        raise ValueError("a number. The comma may be a decimal or thousands: write 1.234 or 1234")
    with suppress(ValueError):
        parsed = float(kinds.scalar(value).replace(",", "."))
        if math.isfinite(parsed):
            return parsed
    raise ValueError("a number")


def _step_scores(value: Any) -> list[float] | None:
    listed = unpacked(value)
    if isinstance(listed, str):
        listed = listed.strip("[] ").replace(";", " ").replace(", ", " ").split()
    try:
        return [number(score) for score in kinds.listed(listed)] or None
    except ValueError:
        raise ValueError("a list of numbers, such as [0.9, 0.2]") from None


def read_scores(values: Fields, *, has_verdict: bool) -> tuple[float | None, list[float] | None]:
    """Returns a vote's score and its step scores."""
    score = _take(values, "score", number, has_verdict=has_verdict)
    step_scores = _take(values, "step_scores", _step_scores, has_verdict=has_verdict)
    if score is None and step_scores:
        score = min(step_scores)  # a chain is as sound as its weakest step
    return score, step_scores


def _take(values: Fields, name: str, read: Callable[[Any], T], *, has_verdict: bool) -> T | None:
    """Reads a score. Beside a verdict, one such as "high" stays as the user's own field."""
    cell = values.rest.get(name)
    if is_gap(cell):
        del values.rest[name]
        return None
    try:
        return values.optional(name, read)
    except FieldError:
        if not has_verdict:
            raise
        values.rest[name] = cell
        return None


class Thresholds:
    """Gives a verdict to each vote that has only a score. A judge keeps its first threshold."""

    def __init__(self, job: Import, notes: Notes) -> None:
        self.given: float | None = None  # by --threshold
        self._job = job
        self._notes = notes
        self._outside: dict[str, float] = {}  # for each judge, a score outside 0 to 1
        self._by_default: set[str] = set()  # the judges that have the default threshold
        self._verdicts: dict[str, set[Verdict]] = {}  # what each judge's scores have come to

    def decide(self, votes: Sequence[Vote]) -> Sequence[Vote]:
        return [vote if vote.score is None else self._decided(vote, vote.score) for vote in votes]

    def _decided(self, vote: Vote, score: float) -> Vote:
        if not 0 <= score <= 1:
            self._outside.setdefault(vote.judge, score)
        if not (vote.verdict or vote.outcome):
            is_sound = score >= self._threshold(vote.judge)
            verdict: Verdict = "sound" if is_sound else "flawed"
            vote = replace(vote, verdict=verdict)
            self._verdicts.setdefault(vote.judge, set()).add(verdict)
        if vote.judge in self._outside and vote.judge in self._by_default:
            raise FieldError(
                "score",
                f"of {vote.judge!r} reaches {self._outside[vote.judge]:g}, so its scores are not"
                " between 0 and 1. Say with ",
                Option("threshold"),
                " T which is the lowest score of a sound CoT",
            )
        return vote

    def _threshold(self, name: str) -> float:
        judge = self._job.judges[name]
        threshold = judge.threshold
        if threshold is None:
            threshold = DEFAULT_THRESHOLD if self.given is None else self.given
            self._job.define_judge(replace(judge, threshold=threshold))
        if self.given not in (None, threshold):
            raise FieldError(
                "score",
                f"is from {name!r}, whose votes have the threshold {threshold:g}. For another ",
                Option("threshold"),
                ", import the scores under another judge's name",
            )
        if self.given is None and threshold == DEFAULT_THRESHOLD:
            self._by_default.add(name)
        return threshold

    def tell(self) -> None:
        """Notes each judge's threshold, and points out judges whose scores all fall on one side."""
        for name, verdicts in self._verdicts.items():
            rule = f"a score of {self._job.judges[name].threshold:g} or more"
            self._notes.count(f"Judges for which {rule} is a sound vote", name)
            if len(verdicts) == 1:
                self._notes.count(f"Judges whose scores all come to {min(verdicts)} votes", name)
