"""The cases that a queue chose by votes which this file lacks.

That comes about when labels are merged or imported without the votes, and version 0.1.0 could
delete votes. The model cannot undo a preference that it cannot see, so these cases count as
hand-picked. It is not stored, because a merge, a removal or new votes can each change it.
"""

from auditor.estimates.snapshot import Snapshot
from cot_audit_store import probes
from cot_audit_store.consensus import Consensus
from cot_audit_store.labels import Logs


def _has_votes(snapshot: Snapshot, position: int, name: str, seen: list[int]) -> bool:
    """Whether a judge that has, or had, this name has at least the votes that the queue saw."""
    sound_seen, flawed_seen, _ = seen
    tallies = snapshot.population.votes[position].tolist()
    for judge, (sound, flawed, missing) in zip(snapshot.voters, tallies, strict=True):
        has_voted = sound + flawed + missing > 0
        is_named = (judge.former_name or judge.name) == name
        if has_voted and is_named and sound >= sound_seen and flawed >= flawed_seen:
            return True
    return False


def unexplained(snapshot: Snapshot, logs: Logs) -> list[int]:
    """Returns the positions of those cases.

    New votes under an old name can match by chance, so one mismatch speaks for all the cases that
    were labelled before it.
    """
    from_queues = [number for number, log in logs.items() if any(label.queue_saw for label in log)]
    positions = snapshot.positions(from_queues)
    seen = {number: Consensus(logs[number]).steered_by for number in positions}
    labelled_at = {number: logs[number][0].at for number in positions}

    lost_until: dict[str, str] = {}  # by judge
    for number, position in positions.items():
        for name, tally in seen[number].items():
            is_probe = probes.parse(name)  # labels of format 2 list those among the judges
            if not is_probe and not _has_votes(snapshot, position, name, tally):
                lost_until[name] = max(lost_until.get(name, ""), labelled_at[number])
    return [
        position
        for number, position in positions.items()
        if any(labelled_at[number] <= lost_until.get(name, "") for name in seen[number])
    ]
