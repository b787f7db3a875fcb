"""Which queue gave which rollout to whom, and who holds it now."""

import time
from collections.abc import Sequence

from cot_audit_store.database import PUBLISHED, Database, from_json, to_json
from cot_audit_store.records import Assignment

HOLD_SECONDS = 30 * 60  # a longer hold means that the case is away in a pack
CLOCK_SLACK = 3600
SELECT = (
    "SELECT rollout_id, annotator, queue, reason, queue_saw, probability, screen FROM servings s"
)
# A serving is open until its person has a label on it that stands. Adjudicating is a
# second task on the same rollout, which only an adjudication closes.
OPEN = f"""NOT coalesce((
    SELECT verdict IS NOT NULL AND (adjudicated OR s.queue != 'conflicts') FROM labels l
    WHERE l.rollout_id = s.rollout_id AND l.annotator = s.annotator AND import_id <= {PUBLISHED}
    ORDER BY l.at DESC, l.id DESC LIMIT 1), 0)"""


def _select(db: Database, condition: str, *parameters: object) -> list[Assignment]:
    return [
        Assignment(rollout, annotator, queue, reason, from_json(saw) or {}, *rest)
        for rollout, annotator, queue, reason, saw, *rest in db.rows(
            f"{SELECT} WHERE {condition} ORDER BY id", *parameters
        )
    ]


def find(db: Database, rollout: int, annotator: str) -> Assignment | None:
    """A call to adjudicate counts only while it is held: a later label is an ordinary one."""
    condition = "rollout_id = ? AND annotator = ? AND (queue != 'conflicts' OR held_until > ?)"
    return next(iter(_select(db, condition, rollout, annotator, time.time())), None)


def open_for(db: Database, annotator: str) -> list[Assignment]:
    """What this person was given and has not labelled, held or not, unless it is in a pack."""
    condition = f"annotator = ? AND held_until <= ? AND {OPEN}"
    return _select(db, condition, annotator, time.time() + HOLD_SECONDS + CLOCK_SLACK)


def held(db: Database) -> list[Assignment]:
    return _select(db, f"held_until > ? AND {OPEN}", time.time())


def count(db: Database, queue: str) -> int:
    return int(db.value("SELECT count(*) FROM servings WHERE queue = ?", queue))


def hold(db: Database, assignments: Sequence[Assignment], seconds: float) -> None:
    until = time.time() + seconds
    db.run_many(
        "INSERT INTO servings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"
        " ON CONFLICT (rollout_id, annotator) DO UPDATE SET"
        " queue = excluded.queue, reason = excluded.reason, queue_saw = excluded.queue_saw,"
        " held_until = excluded.held_until, probability = excluded.probability,"
        " screen = excluded.screen",
        (
            (
                s.rollout,
                s.annotator,
                s.queue,
                s.reason,
                to_json(s.queue_saw) or "",
                until,
                s.probability,
                s.screen,
            )
            for s in assignments
        ),
    )


def extend(db: Database, annotator: str, seconds: float, screen: int = 0) -> None:
    """Moves the end of the running holds of this person's screen; 0 lets them go."""
    now = time.time()
    sql = "UPDATE servings SET held_until = ? WHERE annotator = ? AND held_until BETWEEN ? AND ?"
    sql += " AND screen = ?"
    db.run(sql, now + seconds, annotator, now, now + HOLD_SECONDS + CLOCK_SLACK, screen)


def packed(db: Database) -> set[int]:
    away = _select(db, f"held_until > ? AND {OPEN}", time.time() + HOLD_SECONDS + CLOCK_SLACK)
    return {assignment.rollout for assignment in away}


def release(db: Database, annotator: str, screen: int) -> None:
    """Lets go of all that the screen holds or held. Cases in a pack stay there."""
    sql = "UPDATE servings SET held_until = 0, screen = 0"
    sql += " WHERE annotator = ? AND screen = ? AND held_until <= ?"
    db.run(sql, annotator, screen, time.time() + HOLD_SECONDS + CLOCK_SLACK)


def renew(
    db: Database, rollouts: Sequence[int], annotator: str, seconds: float, screen: int = 0
) -> None:
    """Sets the end of these holds, running or not."""
    sql = "UPDATE servings SET held_until = ?, screen = ? WHERE rollout_id = ? AND annotator = ?"
    db.run_many(sql, [(time.time() + seconds, screen, rollout, annotator) for rollout in rollouts])
