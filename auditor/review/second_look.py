"""Which of a person's cases they should look at again, with the judge's reasons beside them.

People miss flaws more often than they invent them, so the cases are those that the person passed
and the judge faults. Rechecking only those would move labels one way, towards the judge. So a
random sample of the cases where the two agreed is mixed in.
"""

import random

from auditor.estimates.consensus import standing_labels
from auditor.review import blindness
from auditor.text.faults import faulted_steps
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.records import IMPORTED, SECOND_LOOK, Assignment, Label

QUEUE = "second-look"
CONTESTED_PER_AGREED = 2


def is_open(log: list[Label], annotator: str) -> bool:
    """The person has read it, has had no second look, and nobody has settled it."""
    standing = standing_labels(log)
    readings = {one.reading for one in standing if one.annotator == annotator}
    is_settled = any(one.adjudicated or one.queue == IMPORTED for one in standing)
    return "" in readings and SECOND_LOOK not in readings and not is_settled


def _read_here(db: Database, annotator: str) -> list[int]:
    """A rollout for each CoT that the person labelled in this file, and whose label stands."""
    entered = {number for number, _, _ in labels.made_here(db, annotator)}
    standing = sorted(entered.intersection(blindness.own_cases(db, annotator)))
    by_cot = {cot: number for number, cot in rollouts.digests(db, standing).items()}
    return sorted(by_cot.values())


def _first_verdict(log: list[Label], annotator: str) -> str | None:
    for label in standing_labels(log):
        if label.annotator == annotator and not label.reading and not label.adjudicated:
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


def second_looks(db: Database, annotator: str, judge_name: str | None) -> list[Assignment]:
    """Those that are still to be had, in a seeded random order.

    To be left out says as much about a case's votes as to be chosen, so all count as seen.
    """
    if (judge := judges.named(db, judge_name)) is None:
        return []
    read = _read_here(db, annotator)
    blindness.record_view(db, read, annotator)
    logs, contested, agreed = labels.shared_logs(db, read), list[int](), list[int]()
    for number in read:
        said = _first_verdict(logs[number], annotator)
        votes = [vote for vote in judges.votes_on(db, [number])[number] if vote.judge == judge.name]
        against = [vote for vote in votes if vote.verdict == "flawed"]
        if said == "sound" and against:
            (one,) = rollouts.by_numbers(db, [number])
            named = (faulted_steps(one.response, one.steps, judge, v, one.task) for v in against)
            if 2 * len(against) >= len(votes) or any(named):
                contested.append(number)
                continue
        if 2 * sum(vote.verdict == said for vote in votes) > len(votes) and said:
            agreed.append(number)

    def drawn(number: int) -> float:
        """The same for a rollout every time, so that the sample only grows with the labels."""
        return random.Random(f"{db_seed}/{annotator}/{number}").random()

    db_seed, wanted = db.setting("seed"), -(-len(contested) // CONTESTED_PER_AGREED)
    sample = sorted(agreed, key=drawn)[:wanted]
    chances = dict.fromkeys(contested, 1.0) | {n: len(sample) / len(agreed) for n in sample}
    order = sorted(chances)
    random.Random(db_seed).shuffle(order)
    return [
        Assignment(number, annotator, QUEUE, SECOND_LOOK, {}, chances[number])
        for number in order
        if is_open(logs[number], annotator)
    ]
