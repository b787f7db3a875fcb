"""Which of a person's cases they should look at again, with the judge's reasons beside them.

People miss flaws more often than they invent them, so the cases are those that the person passed
and the judge faults. Rechecking only those would move labels one way, towards the judge. So a
random sample of the cases where the two agreed is mixed in.
"""

import math
import random

from auditor.review import blindness
from auditor.text.faults import faulted_steps
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.records import SECOND_LOOK, Assignment, Judge, Label, Vote

QUEUE = "second-look"
CONTESTED_PER_AGREED = 2


def is_open(log: list[Label], annotator: str) -> bool:
    """Say whether the person has read it, has had no second look, and nobody has settled it."""
    standing = Consensus(log).standing
    if any(label.is_taken_as_true for label in standing):
        return False
    roles = {label.role for label in standing if label.annotator == annotator}
    return "first" in roles and "second look" not in roles


def _read_here(db: Database, annotator: str) -> list[int]:
    """Return a rollout for each CoT that the person labelled in this file, if the label stands."""
    entered = {number for number, _, _ in labels.made_here(db, annotator)}
    standing = sorted(entered.intersection(blindness.own_cases(db, annotator)))
    by_cot = {cot: number for number, cot in rollouts.digests(db, standing).items()}
    return sorted(by_cot.values())


def _first_verdict(log: list[Label], annotator: str) -> str | None:
    for label in Consensus(log).standing:
        if label.annotator == annotator and label.role == "first":
            return label.verdict
    return None


def is_worth_offering(db: Database, annotator: str, judge_name: str | None) -> bool:
    """An offer comes unasked, so it must not depend on votes that the person has not seen."""
    if judges.named(db, judge_name) is None:
        return False
    read = _read_here(db, annotator)
    if not blindness.unseen(db, read, annotator):
        return bool(second_looks(db, annotator, judge_name))
    logs = labels.shared_logs(db, read).values()
    return any(
        _first_verdict(log, annotator) == "sound" and is_open(log, annotator) for log in logs
    )


def _judge_contests(db: Database, number: int, judge: Judge, votes: list[Vote]) -> bool:
    """Say whether at least half of the votes are against the CoT, or one of them faults a step."""
    against = [vote for vote in votes if vote.verdict == "flawed"]
    if not against:
        return False
    if len(against) >= len(votes) / 2:
        return True
    (rollout,) = rollouts.by_numbers(db, [number])
    return any(
        faulted_steps(rollout.response, rollout.steps, judge, vote, rollout.task)
        for vote in against
    )


def _majority_says(verdict: str, votes: list[Vote]) -> bool:
    return sum(vote.verdict == verdict for vote in votes) > len(votes) / 2


def _stable_sample(numbers: list[int], size: int, seed: str) -> list[int]:
    """Draw a sample by lots that never change, so that it only grows with the labels."""

    def lot(number: int) -> float:
        return random.Random(f"{seed}/{number}").random()

    return sorted(numbers, key=lot)[:size]


def second_looks(db: Database, annotator: str, judge_name: str | None) -> list[Assignment]:
    """Return the second looks that are still to be had, in a seeded random order.

    To be left out says as much about a case's votes as to be chosen, so all count as seen.
    """
    judge = judges.named(db, judge_name)
    if judge is None:
        return []
    read = _read_here(db, annotator)
    blindness.record_view(db, read, annotator)
    logs = labels.shared_logs(db, read)

    contested = []
    agreed = []
    for number in read:
        verdict = _first_verdict(logs[number], annotator)
        votes = [vote for vote in judges.votes_on(db, [number])[number] if vote.judge == judge.name]
        if verdict == "sound" and _judge_contests(db, number, judge, votes):
            contested.append(number)
        elif verdict and _majority_says(verdict, votes):
            agreed.append(number)

    seed = db.setting("seed")
    sample_size = math.ceil(len(contested) / CONTESTED_PER_AGREED)
    sample = _stable_sample(agreed, sample_size, f"{seed}/{annotator}")
    probabilities = dict.fromkeys(contested, 1.0)
    for number in sample:
        probabilities[number] = len(sample) / len(agreed)

    chosen = sorted(probabilities)
    random.Random(seed).shuffle(chosen)
    return [
        Assignment(number, annotator, QUEUE, SECOND_LOOK, {}, probabilities[number])
        for number in chosen
        if is_open(logs[number], annotator)
    ]
