"""What a judge is shown of a rollout."""

import random
from collections.abc import Sequence
from functools import cache, partial

from auditor.text.steps import step_spans
from cot_audit_judge import prompts
from cot_audit_judge.case import Case
from cot_audit_judge.markup import after_thinking
from cot_audit_judge.rubrics import stored_rubric
from cot_audit_judge.tasks import task_named
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Rollout
from cot_audit_store.rollouts import STEP_BREAK


def _steps_after(solution: str, spans: Sequence[tuple[int, int]], cut: int) -> list[str]:
    """Empties the steps before `cut`. They keep their places, and so the numbers people see."""
    steps = []
    for start, end in spans:
        if start > cut:
            steps.append(solution[start:end])
        else:
            steps.append(solution[cut:end].strip())
    return steps


def _joined(steps: list[str]) -> str:
    return STEP_BREAK.join(step for step in steps if step)


def _numbered(steps: list[str]) -> str:
    return STEP_BREAK.join(f"[{number}] {step}" for number, step in enumerate(steps, 1) if step)


class JudgePrompt:
    """A judge's template, and the filling of it for each rollout."""

    def __init__(self, db: Database, judge: Judge) -> None:
        self._template = judge.prompt or ""
        self._settings = judge.settings
        self.rubric = cache(partial(stored_rubric, db, judge.settings.get("rubric")))  # by task
        self.fields: list[str] = []  # that every rollout must have
        if "gold" in prompts.placeholders(self._template):
            self.fields.append("gold")
        self.fields += judge.settings.get("fields", [])
        self.is_same_on_duplicates = set(self.fields) <= {"gold", "reference"}

    def row_values(self, rollout: Rollout) -> dict[str, str]:
        """Returns the text of each of `fields`. A rollout that lacks one raises an error."""
        standard = {
            "gold": rollout.gold,
            "reference": rollout.reference,
            "task": rollout.task,
            "id": rollout.id,
            "problem_id": rollout.problem_id,
            **rollout.curve._asdict(),
        }
        row = rollout.extra | {"extracted_answer": rollout.answer}
        row |= {name: value for name, value in standard.items() if value is not None}
        return prompts.from_row(self.fields, row, f"the rollout {rollout.id!r}")

    def _hidden_length(self, solution: str) -> int:
        """Returns the number of characters at the start that this judge is not shown."""
        if self._settings.get("thinking", True):
            return 0
        reply = after_thinking(solution)
        if reply is None:
            return 0
        return len(solution) - len(reply)

    def case(self, rollout: Rollout, probe: str | None = None) -> Case | None:
        """Returns what the judge sees, or None if the probe's error cannot be planted in it."""
        solution = rollout.response
        spans = step_spans(solution, rollout.steps, rollout.task)
        hidden_length = self._hidden_length(solution)
        if hidden_length:
            steps = _steps_after(solution, spans, hidden_length)
            solution = _joined(steps)
        else:
            steps = [solution[start:end] for start, end in spans]

        plant = task_named(rollout.task).probes.get(probe or "")
        if plant:
            rng = random.Random(rollout.digest)  # so that every vote sees the same error
            planted = plant([step for step in steps if step], rng)
            if not planted:
                return None
            steps = planted
            solution = _joined(steps)

        return Case(
            id=rollout.id,
            problem=rollout.problem,
            gold=rollout.gold,
            response=solution,
            steps=steps,
            answer=rollout.answer,
            correct=rollout.correct,
            task=rollout.task,
            reference=rollout.reference,
        )

    def on(self, rollout: Rollout, case: Case) -> str:
        """Returns the prompt for a vote on this case."""
        values = {
            "problem": case.problem,
            "solution": case.response,
            "steps": _numbered(case.steps or []),
        }
        if "rubric" in self._settings:
            rubric = self.rubric(rollout.task)
            values["rubric"] = rubric.text
            values["error_kinds"] = ", ".join(rubric.error_kinds)
        return prompts.fill(self._template, values | self.row_values(rollout))
