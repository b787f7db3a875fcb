"""Whether a rollout's final answer is correct. This is the only place that decides it."""

from collections import defaultdict
from collections.abc import Sequence

from cot_audit_judge.answers import AnswerChecker, same_gold
from cot_audit_judge.tasks import TASKS
from cot_audit_store.records import Rollout


def golds_differ(gold: str | None, other: str | None) -> bool:
    """Whether both golds are known, and are more than two spellings of one answer."""
    if not gold or not other or gold == other:
        return False
    return not same_gold(gold, other)


def is_correct(rollout: Rollout) -> bool | None:
    """A person's correction comes first, then the harness's flag, and then our own check.

    A correction or a flag speaks of one gold, and counts only while that gold is in force. So
    giving back an old gold also gives back the old result. None means that nobody can say.
    """
    if rollout.person_correct is not None and not golds_differ(rollout.person_gold, rollout.gold):
        return rollout.person_correct
    if TASKS[rollout.task].answers == "none":
        return True
    if rollout.harness_correct is not None and not golds_differ(rollout.harness_gold, rollout.gold):
        return rollout.harness_correct
    if rollout.answer_check in (None, "timed out"):
        return None
    return rollout.answer_check == "correct"


def grade(checker: AnswerChecker, rollouts: Sequence[Rollout]) -> None:
    """Checks the answers that have no check yet, and sets `correct` on every rollout."""
    unchecked: dict[str, list[Rollout]] = defaultdict(list)
    for rollout in rollouts:
        if rollout.gold is None or rollout.answer_check is not None:
            continue
        if TASKS[rollout.task].has_gold:
            unchecked[rollout.task].append(rollout)
    for task, of_task in unchecked.items():
        checks = TASKS[task].check(checker, of_task)
        for rollout, check in zip(of_task, checks, strict=True):
            rollout.answer = check.answer
            rollout.answer_check = check.outcome
    for rollout in rollouts:
        rollout.correct = is_correct(rollout)
