"""The replies so far to a vote that takes many. They go when the vote is stored."""

import json
from dataclasses import asdict

from cot_audit_store.database import Database
from cot_audit_store.records import Vote


def put(db: Database, key: str, part: str, rollout: int, reply: Vote) -> None:
    values = key, part, reply.judge, rollout, json.dumps(asdict(reply))
    with db.write():
        db.run("INSERT OR REPLACE INTO vote_parts VALUES (?, ?, ?, ?, ?)", *values)


def read(db: Database, key: str) -> dict[str, Vote]:
    rows = db.rows("SELECT part, vote FROM vote_parts WHERE key = ?", key)
    return {part: Vote(**json.loads(reply)) for part, reply in rows}


def clear(db: Database, key: str) -> None:
    db.run("DELETE FROM vote_parts WHERE key = ?", key)


def rollouts(db: Database, judge: str) -> list[int]:
    sql = "SELECT DISTINCT rollout_id FROM vote_parts WHERE judge = ? ORDER BY 1"
    return [number for (number,) in db.rows(sql, judge)]
