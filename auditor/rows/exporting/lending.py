"""The labels that some curves would lose without the others.

An identical CoT is read once, so its label may be on a rollout of another run.
"""

from collections.abc import Collection
from dataclasses import replace

from auditor.estimates.consensus import consensus_of, standing_labels, steered_by
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.labels import Logs
from cot_audit_store.records import PICKED, Label, just_after


def _certain_verdict(log: list[Label]) -> int | None:
    found = consensus_of(log)
    return found.verdict if found and found.certain else None


def _not_withdrawn(log: list[Label]) -> list[Label]:
    standing = {(one.annotator, one.reading) for one in standing_labels(log)}
    return [one for one in log if (one.annotator, one.reading) in standing]


def lent_labels(db: Database, kept: Collection[int], *, exact: bool = False) -> Logs:
    """For one rollout with each CoT in the `kept` curves: the entries on its copies elsewhere.

    The estimate can allow for a queue's choice only beside the votes that the queue saw. Where the
    copies' votes differ, a label counts as hand-picked or, with `exact`, is not lent.
    """
    lent: Logs = {}
    for inside, outside in rollouts.labelled_elsewhere(db, kept):
        logs = labels.logs_of(db, [*inside, *outside])
        # A verdict that is taken as true stays with its own rollout.
        open_ = [number for number in inside if _certain_verdict(logs[number]) is None]
        if not open_:
            continue
        taker = min(open_, key=lambda number: bool(logs[number]))
        shared = labels.merged(logs[number] for number in sorted(logs))
        votes, entries = judges.tallies_on(db, [taker, *outside]), list[Label]()
        for number in outside:
            if _certain_verdict(logs[number]) not in (None, _certain_verdict(shared)):
                continue
            log = _not_withdrawn(logs[number])
            if steered_by(log) and votes[number] != votes[taker]:
                unexplained = (replace(e, queue=PICKED, queue_saw=None) for e in log)
                log = [] if exact else list(unexplained)
            entries += log
        if entries:
            lent[taker] = [_after(logs[taker], one, shared) for one in entries]
    return lent


def _after(own: list[Label], label: Label, shared: list[Label]) -> Label:
    """What the person undid later on this copy must not cancel the label that stands."""
    later = [one.at for one in own if one.annotator == label.annotator and one.at >= label.at]
    stands = label.uid in {one.uid for one in standing_labels(shared)}
    return replace(label, at=just_after(max(later))) if later and stands else label
