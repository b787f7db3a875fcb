"""A judge's votes on CoTs with a planted error, and on their clean originals."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

from cot_audit_store.database import EACH, PUBLISHED, Database, from_json, to_json
from cot_audit_store.records import Judge, Vote

Probed = tuple[int, str, Vote]  # the rollout, the kind of probe, and the vote
TITLE = re.compile(r"(.+) \[probe: ([^\[\]]+)\]")


def title(judge: str, kind: str) -> str:
    """What exports and views give as the judge of such a vote."""
    return f"{judge} [probe: {kind}]"


def parse(name: str) -> tuple[str, str] | None:
    """The judge and the kind, if the name is a title."""
    match = TITLE.fullmatch(name)
    return (match[1], match[2]) if match else None


def add(db: Database, votes: Sequence[Probed], import_id: int = 0) -> int:
    """Returns how many slots were empty, and are now filled. The judges must be saved."""
    return db.run_many(
        "INSERT INTO probe_votes VALUES"
        " (NULL, ?, ?, (SELECT id FROM judges WHERE name = ?), ?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO NOTHING",
        (
            (
                import_id,
                n,
                v.judge,
                kind,
                v.slot,
                v.verdict,
                v.text,
                v.outcome,
                v.tokens,
                to_json(v.extra),
            )
            for n, kind, v in votes
        ),
    )


def put(db: Database, votes: Sequence[Probed]) -> None:
    """Fills slots, in place of any vote there without a verdict. A verdict is never replaced."""
    with db.write():
        db.run_many(
            "DELETE FROM probe_votes WHERE rollout_id = ? AND kind = ? AND slot = ?"
            " AND judge_id = (SELECT id FROM judges WHERE name = ?) AND verdict IS NULL",
            ((rollout, kind, vote.slot, vote.judge) for rollout, kind, vote in votes),
        )
        add(db, votes)


def votes_on(db: Database, rollouts: Sequence[int]) -> dict[int, list[tuple[str, Vote]]]:
    """For each rollout, each vote with its kind of probe."""
    votes = defaultdict(list)
    for rollout, kind, extra, judge, slot, verdict, text, outcome, tokens in db.rows(
        "SELECT rollout_id, kind, extra, j.name, slot, verdict, text, outcome, tokens"
        " FROM probe_votes v JOIN judges j ON j.id = v.judge_id"
        f" WHERE rollout_id IN {EACH} AND v.import_id <= {PUBLISHED} ORDER BY j.id, kind, slot",
        json.dumps(list(rollouts)),
    ):
        vote = Vote(judge, slot, verdict, text, outcome, tokens, from_json(extra) or {})
        votes[rollout].append((kind, vote))
    return votes


def tallies(db: Database, judge: Judge) -> dict[str, dict[int, list[int]]]:
    """For each kind of probe and rollout: the sound, flawed and missing votes."""
    by_kind = defaultdict[str, dict[int, list[int]]](dict)
    for kind, rollout, sound, flawed, slots in db.rows(
        "SELECT kind, rollout_id, sum(verdict IS 'sound'), sum(verdict IS 'flawed'), max(slot) + 1"
        f" FROM probe_votes WHERE judge_id = ? AND import_id <= {PUBLISHED} GROUP BY 1, 2",
        judge.number,
    ):
        by_kind[kind][rollout] = [sound, flawed, slots - sound - flawed]
    return by_kind
