"""The steps that a vote finds fault with, in the numbering that the screens and the report show."""

import re
from collections.abc import Sequence

from auditor.text.steps import Span, step_spans
from cot_audit_judge.prompts import placeholders
from cot_audit_judge.tasks import DEFAULT_TASK
from cot_audit_judge.verdicts import FAULT, listed_issues, named_steps
from cot_audit_store.records import Judge, Vote

_HEADING = re.compile(r"[\W_]{0,12}step\s*(\d{1,5})\b", re.I)


def objection_at(reasons: str) -> int:
    """Returns the start of the line in which a judge first finds fault."""
    offset = 0
    if issues := listed_issues(reasons):
        offset = max(0, reasons.rfind(issues[0].text))
    elif word := FAULT.search(reasons):
        offset = word.start()
    return reasons.rfind("\n", 0, offset) + 1


def faulted_steps(
    response: str, steps: Sequence[str] | None, judge: Judge, vote: Vote, task: str = DEFAULT_TASK
) -> list[int]:
    """Returns the step with the vote's lowest score, or else the steps that its text faults."""
    if vote.verdict != "flawed":
        return []
    spans = step_spans(response, steps, task)
    scores = vote.step_scores
    if scores and len(scores) == len(spans) and min(scores) < max(scores):
        return [scores.index(min(scores)) + 1]
    named = named_steps(vote.text)
    # A judge that was not shown our numbers means the CoT's own `Step N` headings.
    if "steps" not in placeholders(judge.prompt or ""):
        by_heading = _steps_by_heading(response, spans)
        if by_heading:
            return [by_heading[number] for number in named if number in by_heading]
    return [step for step in named if 1 <= step <= len(spans)]


def _steps_by_heading(response: str, spans: Sequence[Span]) -> dict[int, int]:
    steps = {}
    for step, (start, end) in enumerate(spans, 1):
        if heading := _HEADING.match(response, start, end):
            steps[int(heading[1])] = step
    return steps
