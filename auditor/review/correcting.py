"""Acting on a person's report that the gold or the answer check is wrong."""

from dataclasses import replace

from auditor.rowformat import fields as kinds
from auditor.rowformat.fields import FieldError
from cot_audit_judge.answers import AnswerChecker, same_gold
from cot_audit_judge.tasks import task_named
from cot_audit_store import corrections, rollouts
from cot_audit_store.corrections import Correction
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Rollout, timestamp


def _change(
    rollout: Rollout,
    annotator: str,
    at: str,
    note: str | None,
    gold: str | None,
    correct: bool | None,
) -> Correction:
    return Correction(
        rollout.number, annotator, at, note, rollout.gold, gold, rollout.correct, correct
    )


def _with_new_gold(
    db: Database, reported: Rollout, annotator: str, note: str | None, gold: str
) -> list[Correction]:
    """Checks again each rollout of the problem that had the reported gold."""
    numbers, changes, outcomes = corrections.same_problem(db, reported.number), [], []
    at = timestamp()  # they are one report
    with AnswerChecker() as checker:
        for start in range(0, len(numbers), rollouts.PAGE):
            page = rollouts.by_numbers(db, numbers[start : start + rollouts.PAGE])
            page = [one for one in page if one.task == reported.task]
            page = [one for one in page if same_gold(one.gold or "", reported.gold or "")]
            checks = task_named(reported.task).check(
                checker, [replace(one, gold=gold) for one in page]
            )
            for one, check in zip(page, checks, strict=True):
                correct = None if check.outcome == "timed out" else check.outcome == "correct"
                changes.append(_change(one, annotator, at, note, gold, correct))
                outcomes.append((check.outcome, one.number))
    with db.write():
        corrections.apply(db, changes)
        corrections.set_checks(db, outcomes)
    return changes


def report_answer(
    db: Database,
    rollout_id: str,
    annotator: str,
    note: str | None,
    gold: str | None,
    correct: bool | None,
) -> int:
    """Returns the number of rollouts whose `correct` changed. The old values stay in the log."""
    (rollout,) = rollouts.by_numbers(db, [rollouts.number_of(db, rollout_id)])
    try:
        gold = None if gold is None else kinds.converted("gold", gold, kinds.gold)
        correct = None if correct is None else kinds.converted("correct", correct, kinds.flag)
    except FieldError as error:
        raise AuditError(f"The report's {error}.") from None
    if gold is not None and correct is not None:
        raise AuditError("Give either a new gold, or whether the answer is correct.")
    if gold is not None and not task_named(rollout.task).has_gold:
        raise AuditError(f"A {rollout.task} task has no gold to correct.")
    if gold is None:
        after = rollout.correct if correct is None else correct
        changes = [_change(rollout, annotator, timestamp(), note, rollout.gold, after)]
        corrections.apply(db, changes)
    else:
        changes = _with_new_gold(db, rollout, annotator, note, gold)
    return sum(change.correct_before != change.correct_after for change in changes)
