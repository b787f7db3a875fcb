"""The labels that some curves would lose without the others.

An identical CoT is read once, so its label may be on a rollout of another run.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from cot_audit_store import judges, labels, rollouts
from cot_audit_store.consensus import Consensus, merged
from cot_audit_store.database import Database
from cot_audit_store.labels import Logs
from cot_audit_store.records import PICKED, Label, just_after


def _not_withdrawn(log: list[Label]) -> list[Label]:
    standing = {(label.annotator, label.reading) for label in Consensus(log).standing}
    return [label for label in log if (label.annotator, label.reading) in standing]


def lent_labels(db: Database, kept: Collection[int], *, exact: bool = False) -> Logs:
    """Gives one rollout with each CoT in the `kept` curves the entries on its copies elsewhere.

    The estimate can allow for a queue's choice only beside the votes that the queue saw. Where the
    copies' votes differ, a label counts as hand-picked or, with `exact`, is not lent.
    """
    lent: Logs = {}
    for inside, outside in rollouts.labelled_elsewhere(db, kept):
        logs = labels.logs_of(db, [*inside, *outside])
        taker = _taker(inside, logs)
        if taker is None:
            continue
        shared = merged(logs[number] for number in sorted(logs))
        votes = judges.tallies_on(db, [taker, *outside])
        entries: list[Label] = []
        for number in outside:
            if Consensus(logs[number]).truth not in (None, Consensus(shared).truth):
                continue
            log = _not_withdrawn(logs[number])
            is_explained = not Consensus(log).steered_by or votes[number] == votes[taker]
            if is_explained:
                entries += log
            elif not exact:
                entries += [replace(label, queue=PICKED, queue_saw=None) for label in log]
        if entries:
            lent[taker] = [_dated_after(logs[taker], label, shared) for label in entries]
    return lent


def _taker(copies: Sequence[int], logs: Logs) -> int | None:
    """Chooses the copy that takes the labels: an unlabelled one, or else one that is in doubt."""
    in_doubt = [number for number in copies if Consensus(logs[number]).truth is None]
    unlabelled = [number for number in in_doubt if not logs[number]]
    return next(iter(unlabelled or in_doubt), None)


def _dated_after(log: list[Label], label: Label, shared: list[Label]) -> Label:
    """Moves a standing label past its person's entries in `log`, so that no undo cancels it."""
    later = [
        entry.at for entry in log if entry.annotator == label.annotator and entry.at >= label.at
    ]
    if later and any(entry.uid == label.uid for entry in Consensus(shared).standing):
        return replace(label, at=just_after(max(later)))
    return label
