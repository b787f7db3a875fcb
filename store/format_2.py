"""Faults that version 0.1.0 could leave in a file of format 2, and in its exports.

It could delete a judge's votes after a queue had gone by them. The estimator cannot undo a
preference that it cannot see, so the cases concerned are marked, once, and count as hand-picked.
"""

import json
from collections import defaultdict
from collections.abc import Mapping

from cot_audit_store import labels, probes
from cot_audit_store.assignments import OPEN
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import EACH, PUBLISHED, Database, from_json

Seen = Mapping[str, list[int]]  # by judge: the sound, flawed and missing votes that a queue saw


def _lost_judges(db: Database, seen: Mapping[int, Seen]) -> dict[int, set[str]]:
    """For each of these rollouts, the judges that now have fewer votes on it than were seen."""
    stored = defaultdict(list)  # a removed judge and a new one may have had the same name
    for rollout, name, sound, flawed in db.rows(
        "SELECT rollout_id, coalesce(j.former_name, j.name),"
        " sum(verdict IS 'sound'), sum(verdict IS 'flawed')"
        " FROM votes v JOIN judges j ON j.id = v.judge_id"
        f" WHERE rollout_id IN {EACH} AND v.import_id <= {PUBLISHED} GROUP BY rollout_id, j.id",
        json.dumps(list(seen)),
    ):
        stored[rollout, name].append((sound, flawed))

    def is_lost(rollout: int, name: str) -> bool:
        if probes.parse(name):  # format 2 listed probes among the judges
            return False
        sound_seen, flawed_seen, _ = seen[rollout][name]
        tallies = stored[rollout, name]
        return not any(sound >= sound_seen and flawed >= flawed_seen for sound, flawed in tallies)

    return {rollout: {name for name in seen[rollout] if is_lost(rollout, name)} for rollout in seen}


def mark_unexplained_cases(db: Database) -> None:
    """Finds the labelled cases that a queue chose by votes which the file lacks.

    New votes under an old name can match by chance, so one mismatch speaks for all the cases
    that were labelled before it.
    """
    sql = (
        "SELECT DISTINCT rollout_id FROM labels l CROSS JOIN rollouts r ON r.id = l.rollout_id"
        " WHERE queue_saw IS NOT NULL AND queue != 'random' AND r.correct"
    )
    logs = labels.logs_of(db, [number for (number,) in db.rows(sql)])
    seen = {rollout: Consensus(log).steered_by for rollout, log in logs.items()}
    lost_until: dict[str, str] = {}
    for rollout, names in _lost_judges(db, seen).items():
        for name in names:
            lost_until[name] = max(lost_until.get(name, ""), logs[rollout][0].at)
    unexplained = [
        [rollout]
        for rollout, log in logs.items()
        if any(log[0].at <= lost_until.get(name, "") for name in seen[rollout])
    ]
    with db.write():
        db.run("DELETE FROM unexplained_cases")
        db.run_many("INSERT INTO unexplained_cases VALUES (?)", unexplained)


def give_up_unexplained_assignments(db: Database) -> None:
    """Such cases may still be on a screen or in a pack. Their labels will say "picked"."""
    sql = (
        "SELECT id, rollout_id, queue_saw FROM assignments a"
        f" WHERE queue NOT IN ('random', 'conflicts') AND {OPEN}"
    )
    for number, rollout, queue_saw in db.rows(sql):
        if _lost_judges(db, {rollout: from_json(queue_saw) or {}})[rollout]:
            db.run("UPDATE assignments SET queue = 'picked', queue_saw = '' WHERE id = ?", number)
