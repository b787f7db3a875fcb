"""Scores from reward models and graders, and the verdicts that they come to."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from auditor.rows.format import fields as kinds
from auditor.rows.format.columns import unpacked
from auditor.rows.format.fields import FieldError, Fields
from auditor.rows.importing.summary import Notes
from cot_audit_store.errors import Option
from cot_audit_store.imports import Import
from cot_audit_store.records import Vote

DEFAULT_THRESHOLD = 0.5  # for scores between 0 and 1
_GAPS = ("-", "n/a", "na", "nan", "none", "null")


def is_gap(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in _GAPS


def number(value: Any) -> float:
    """Also as text, with a decimal point or comma."""
    if isinstance(value, str) and re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", value):
        raise ValueError("a number. The comma may be a decimal or thousands: write 1.234 or 1234")
    with suppress(ValueError):
        if math.isfinite(found := float(kinds.scalar(value).replace(",", "."))):
            return found
    raise ValueError("a number")


def _step_scores(value: Any) -> list[float] | None:
    listed = unpacked(value)
    if isinstance(listed, str):
        listed = listed.strip("[] ").replace(";", " ").replace(", ", " ").split()
    try:
        return [number(one) for one in kinds.listed(listed)] or None
    except ValueError:
        raise ValueError("a list of numbers, such as [0.9, 0.2]") from None


def read_scores(values: Fields, *, has_verdict: bool) -> tuple[float | None, list[float] | None]:
    """A vote's score and its step scores. A chain is as sound as its weakest step."""
    found: dict[str, Any] = {}
    for name, convert in (("score", number), ("step_scores", _step_scores)):
        given = values.rest.get(name)
        try:
            values.rest[name] = None if is_gap(given) else given
            found[name] = values.optional(name, convert)
        except FieldError:
            if not has_verdict:
                raise
            values.rest[name] = given  # such as "high", which is the user's own field
    score, steps = found.get("score"), found.get("step_scores")
    return min(steps) if score is None and steps else score, steps


class Thresholds:
    """Gives a verdict to each vote that has only a score. A judge keeps its first threshold."""

    def __init__(self, job: Import, notes: Notes) -> None:
        self.given: float | None = None
        self._job, self._notes = job, notes
        self._outside: dict[str, float] = {}  # for each judge, a score outside 0 to 1
        self._by_default: set[str] = set()
        self._verdicts: dict[str, set[str]] = {}

    def decide(self, votes: Sequence[Vote]) -> Sequence[Vote]:
        return [vote if vote.score is None else self._decided(vote, vote.score) for vote in votes]

    def _decided(self, vote: Vote, score: float) -> Vote:
        if not 0 <= score <= 1:
            self._outside.setdefault(vote.judge, score)
        if not (vote.verdict or vote.outcome):
            is_sound = score >= self._threshold(vote.judge)
            vote = replace(vote, verdict="sound" if is_sound else "flawed")
            self._verdicts.setdefault(vote.judge, set()).add(str(vote.verdict))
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
        if judge.threshold is None:
            judge = replace(
                judge, threshold=DEFAULT_THRESHOLD if self.given is None else self.given
            )
            self._job.define_judge(judge)
        assert judge.threshold is not None
        if self.given is None and judge.threshold == DEFAULT_THRESHOLD:
            self._by_default.add(name)
        elif self.given not in (None, judge.threshold):
            raise FieldError(
                "score",
                f"is from {name!r}, whose votes have the threshold {judge.threshold:g}. For"
                " another ",
                Option("threshold"),
                ", import the scores under another judge's name",
            )
        return judge.threshold

    def tell(self) -> None:
        for name, verdicts in self._verdicts.items():
            rule = f"a score of {self._job.judges[name].threshold:g} or more"
            self._notes.count(f"Judges for which {rule} is a sound vote", name)
            if len(verdicts) == 1:
                self._notes.count(f"Judges whose scores all come to {min(verdicts)} votes", name)
