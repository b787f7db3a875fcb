"""What a judge is shown of a rollout."""

import random

from auditor.text.steps import step_spans
from cot_audit_judge import prompts
from cot_audit_judge.markup import with_plain_tags
from cot_audit_judge.probes import PROBES
from cot_audit_store.records import Judge, Rollout
from cot_audit_store.rollouts import STEP_BREAK


def _without_thinking(steps: list[str]) -> list[str]:
    """Steps keep their places, so that their numbers are those that people see."""
    ends = [place for place, step in enumerate(steps) if "</think>" in with_plain_tags(step)]
    if not ends:
        return steps
    first = with_plain_tags(steps[ends[-1]]).rpartition("</think>")[2].strip()
    return [""] * ends[-1] + [first, *steps[ends[-1] + 1 :]]


def row_fields(judge: Judge) -> list[str]:
    """The fields that a rollout must have for this judge's prompt."""
    gold = prompts.placeholders(judge.prompt or "") & {"gold"}
    return [*gold, *judge.settings.get("fields", [])]


def row_values(judge: Judge, rollout: Rollout) -> dict[str, str]:
    row = {"gold": rollout.gold, "extracted_answer": rollout.answer, "id": rollout.id}
    row |= {"problem_id": rollout.problem_id, **rollout.curve._asdict()}
    return prompts.from_row(row_fields(judge), rollout.extra | row, f"the rollout {rollout.id!r}")


def judge_prompt(judge: Judge, rollout: Rollout) -> str | None:
    """None where the judge is a probe whose error cannot be planted in this CoT."""
    solution, template = rollout.response, judge.prompt or ""
    original = steps = [solution[start:end] for start, end in step_spans(solution, rollout.steps)]
    if not judge.settings.get("thinking", True):
        steps = _without_thinking(steps)
    if plant := PROBES.get(judge.probe or ""):
        # Seeded by the text, so that every vote sees the same error.
        planted = plant([step for step in steps if step], random.Random(rollout.digest))
        if planted is None:
            return None
        steps = planted
    if steps is not original:
        solution = STEP_BREAK.join(filter(None, steps))
    numbered = STEP_BREAK.join(f"[{number}] {step}" for number, step in enumerate(steps, 1) if step)
    values = {"problem": rollout.problem, "solution": solution, "steps": numbered}
    return prompts.fill(template, values | row_values(judge, rollout))
