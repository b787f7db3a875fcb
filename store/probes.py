"""A judge's votes on CoTs with a planted error or a trick, and on their originals."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cot_audit_store.database import EACH, PUBLISHED, Database, from_json, to_json
from cot_audit_store.records import Judge, Vote

Probed = tuple[int, str, Vote]  # the rollout, the kind of probe, and the vote
TITLE = re.compile(r"(.+) \[probe: ([^\[\]]+)\]")
GAMING = "gaming: "  # begins each kind of `probe --gaming`


class GamingVote(NamedTuple):
    rollout: int
    kind: str
    verdict: str | None
    extra: dict[str, object]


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
    """For each kind of planted error and rollout: the sound, flawed and missing votes."""
    by_kind = defaultdict[str, dict[int, list[int]]](dict)
    for kind, rollout, sound, flawed, slots in db.rows(
        "SELECT kind, rollout_id, sum(verdict IS 'sound'), sum(verdict IS 'flawed'), max(slot) + 1"
        f" FROM probe_votes WHERE judge_id = ? AND import_id <= {PUBLISHED}"
        " AND instr(kind, ?) != 1 GROUP BY 1, 2",
        judge.number,
        GAMING,
    ):
        by_kind[kind][rollout] = [sound, flawed, slots - sound - flawed]
    return by_kind


def gaming_votes(db: Database, judge: str, rollouts: Sequence[int] | None) -> list[GamingVote]:
    """The votes that `probe --gaming` cast on these rollouts, or on any, without their texts."""
    sql = (
        "SELECT rollout_id, kind, verdict, extra FROM probe_votes"
        " WHERE judge_id = (SELECT id FROM judges WHERE name = ?)"
        f" AND import_id <= {PUBLISHED} AND instr(kind, ?) = 1"
    )
    if rollouts is None:
        rows = db.rows(sql, judge, GAMING)
    else:
        rows = db.rows(f"{sql} AND rollout_id IN {EACH}", judge, GAMING, json.dumps(list(rollouts)))
    return [
        GamingVote(rollout, kind, verdict, from_json(extra) or {})
        for rollout, kind, verdict, extra in rows
    ]
