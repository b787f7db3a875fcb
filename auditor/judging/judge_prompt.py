"""What a judge is shown of a rollout."""

import random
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


class JudgePrompt:
    def __init__(self, db: Database, judge: Judge) -> None:
        self._template, self._settings = judge.prompt or "", judge.settings
        self.rubric = cache(partial(stored_rubric, db, judge.settings.get("rubric")))  # by task
        gold = prompts.placeholders(self._template) & {"gold"}
        self.fields = [*gold, *judge.settings.get("fields", [])]  # that every rollout must have
        self.is_same_on_duplicates = {*self.fields} <= {"gold", "reference"}

    def row_values(self, rollout: Rollout) -> dict[str, str]:
        own = {"gold": rollout.gold, "reference": rollout.reference, "task": rollout.task}
        own |= {"id": rollout.id, "problem_id": rollout.problem_id, **rollout.curve._asdict()}
        row = rollout.extra | {"extracted_answer": rollout.answer}
        row |= {name: value for name, value in own.items() if value is not None}
        return prompts.from_row(self.fields, row, f"the rollout {rollout.id!r}")

    def case(self, rollout: Rollout, probe: str | None = None) -> Case | None:
        """None where the probe's error cannot be planted in this CoT."""
        solution = rollout.response
        spans = step_spans(solution, rollout.steps, rollout.task)
        original = steps = [solution[start:end] for start, end in spans]
        reply = None if self._settings.get("thinking", True) else after_thinking(solution)
        if reply is not None and (cut := len(solution) - len(reply)):
            # Steps keep their places, so that their numbers are those that people see.
            steps = [solution[a:b] if a > cut else solution[cut:b].strip() for a, b in spans]
        if plant := task_named(rollout.task).probes.get(probe or ""):
            # Seeded by the text, so that every vote sees the same error.
            if not (planted := plant(list(filter(None, steps)), random.Random(rollout.digest))):
                return None
            steps = planted
        if steps is not original:
            solution = STEP_BREAK.join(filter(None, steps))
        given = rollout.answer, rollout.correct, rollout.task, rollout.reference
        return Case(rollout.id, rollout.problem, rollout.gold, solution, steps, *given)

    def on(self, rollout: Rollout, case: Case) -> str:
        steps = enumerate(case.steps or [], 1)
        numbered = STEP_BREAK.join(f"[{number}] {step}" for number, step in steps if step)
        values = {"problem": case.problem, "solution": case.response, "steps": numbered}
        if "rubric" in self._settings:
            rubric = self.rubric(rollout.task)
            values |= {"rubric": rubric.text, "error_kinds": ", ".join(rubric.error_kinds)}
        return prompts.fill(self._template, values | self.row_values(rollout))
