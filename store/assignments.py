"""Which queue gave which rollout to whom, and which screen or pack holds it now, and how far
the person has got with it."""

import json
import time
from collections.abc import Sequence
from typing import Any

from cot_audit_store import rollouts
from cot_audit_store.database import EACH, PUBLISHED, Database, from_json, to_json
from cot_audit_store.records import REPEAT, Assignment, reading_sql

HOLD_SECONDS = 30 * 60
COLUMNS = (
    "rollout_id, annotator, queue, reason, queue_saw, probability, screen, in_chosen_runs, saw_run"
)
# An assignment is open until its person has a label on it that stands. Another reading and an
# adjudication are further tasks on the same rollout, which only a label of their kind closes.
OPEN = f"""NOT coalesce((
    SELECT verdict IS NOT NULL AND (adjudicated OR a.queue != 'conflicts') FROM labels l
    WHERE l.rollout_id = a.rollout_id AND l.annotator = a.annotator AND import_id <= {PUBLISHED}
      AND {reading_sql("l")} = {reading_sql("a")}
    ORDER BY l.at DESC, l.id DESC LIMIT 1), 0)"""
AWAY = "coalesce(pack_id IN (SELECT id FROM packs WHERE expires > ?1), 0)"


def _assignment(row: Sequence[Any]) -> Assignment:
    rollout, annotator, queue, reason, saw, probability, screen, in_chosen_runs, saw_run = row
    return Assignment(
        rollout,
        annotator,
        queue,
        reason,
        from_json(saw) or {},
        probability,
        screen,
        bool(in_chosen_runs),
        bool(saw_run),
    )


def _row(assignment: Assignment) -> tuple[object, ...]:
    return (
        assignment.rollout,
        assignment.annotator,
        assignment.queue,
        assignment.reason,
        to_json(assignment.queue_saw) or "",
        assignment.probability,
        assignment.screen,
        assignment.in_chosen_runs,
        assignment.saw_run,
    )


def _select(
    db: Database, condition: str, *parameters: object, order: str = "id"
) -> list[Assignment]:
    """In the condition, ?1 is the time now."""
    sql = f"SELECT {COLUMNS} FROM assignments a WHERE ?1 AND {condition} ORDER BY {order}"
    return [_assignment(row) for row in db.rows(sql, time.time(), *parameters)]


def assigned(db: Database) -> list[int]:
    """The rollouts that a queue has given to anyone."""
    return [number for (number,) in db.rows("SELECT DISTINCT rollout_id FROM assignments")]


def find(db: Database, rollout: int, annotator: str) -> Assignment | None:
    return next(iter(_select(db, "rollout_id = ?2 AND annotator = ?3", rollout, annotator)), None)


def in_force(db: Database, rollout: int, annotator: str) -> Assignment | None:
    """What a label given now answers to.

    A call to adjudicate counts only while it is held, and a further reading until it is given
    back. After that, a label is an ordinary edit.
    """
    condition = "rollout_id = ?2 AND annotator = ?3 AND (queue != 'conflicts' OR held_until > ?1)"
    condition += f" AND ({reading_sql('a')} = '' OR held_until > 0)"
    return next(iter(_select(db, condition, rollout, annotator)), None)


def was_called_to_adjudicate(db: Database, rollout: int, annotator: str) -> bool:
    """The conflicts queue has served this person the rollout, or another with its CoT."""
    sql = (
        "SELECT 1 FROM assignments a CROSS JOIN rollouts r ON r.id = a.rollout_id"
        " WHERE a.annotator = ? AND a.queue = 'conflicts'"
        " AND r.digest = (SELECT digest FROM rollouts WHERE id = ?)"
    )
    return bool(db.value(sql, annotator, rollout))


def open_for(db: Database, annotator: str) -> list[Assignment]:
    """What this person was given and has not labelled, held or not, unless it is in a pack.

    The case that they were reading last comes first.
    """
    drafted = "SELECT rowid FROM drafts d WHERE d.rollout_id = a.rollout_id AND d.annotator = ?2"
    condition = f"annotator = ?2 AND NOT {AWAY} AND {OPEN}"
    return _select(db, condition, annotator, order=f"({drafted}) DESC, id")


def held(db: Database) -> list[Assignment]:
    return _select(db, f"(held_until > ?1 OR {AWAY}) AND {OPEN}")


def packed(db: Database) -> set[int]:
    return {assignment.rollout for assignment in _select(db, f"{AWAY} AND {OPEN}")}


def count(db: Database, queue: str) -> int:
    """A repeat takes the row of the first reading, and counts for both."""
    sql = f"SELECT total(1 + (reason = '{REPEAT}')) FROM assignments WHERE queue = ?"
    return int(db.value(sql, queue))


def first_unread(
    db: Database, drawn: Sequence[int], among: Sequence[int]
) -> tuple[int, float] | None:
    """The first correct rollout of the curves `among` whose CoT nobody has read or holds, and the
    share of all such rollouts that have its CoT."""
    curves = rollouts.curves(db, db.setting("published"))
    current = ", ".join(str(number) for number in among if not curves[number].replaced_in)
    unread = (
        f"FROM rollouts WHERE correct AND import_id <= {PUBLISHED}"
        f" AND curve_id IN ({current}) AND digest NOT IN ("
        f" SELECT digest FROM labels WHERE import_id <= {PUBLISHED}"
        f" UNION SELECT digest FROM rollouts WHERE id IN {EACH})"
    )
    busy = json.dumps([assignment.rollout for assignment in held(db)])
    cots = dict(db.rows(f"SELECT id, digest {unread} AND id IN {EACH}", busy, json.dumps(drawn)))
    number = next((number for number in drawn if number in cots), None)
    if number is None:
        return None
    return number, db.value(f"SELECT avg(digest = ?) {unread}", cots[number], busy)


def hold(db: Database, assignments: Sequence[Assignment], seconds: float) -> None:
    until = time.time() + seconds
    changes = ", ".join(f"{name} = excluded.{name}" for name in COLUMNS.split(", ")[2:])
    db.run_many(
        f"INSERT INTO assignments ({COLUMNS}, held_until) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        f" ON CONFLICT (rollout_id, annotator) DO UPDATE SET {changes},"
        " held_until = excluded.held_until, pack_id = NULL",
        [(*_row(assignment), until) for assignment in assignments],
    )


def renew(db: Database, rollout: int, annotator: str, screen: int) -> None:
    """Holds the case again, even if its hold has run out."""
    sql = "UPDATE assignments SET held_until = ?, screen = ? WHERE rollout_id = ? AND annotator = ?"
    db.run(sql, time.time() + HOLD_SECONDS, screen, rollout, annotator)


def extend(db: Database, annotator: str, screen: int) -> None:
    """Starts the screen's running holds afresh."""
    sql = "UPDATE assignments SET held_until = ?1 + ?2"
    sql += " WHERE annotator = ?3 AND screen = ?4 AND held_until > ?1"
    db.run(sql, time.time(), HOLD_SECONDS, annotator, screen)


def release(db: Database, annotator: str, screen: int) -> None:
    sql = "UPDATE assignments SET held_until = 0, screen = 0 WHERE annotator = ? AND screen = ?"
    db.run(sql, annotator, screen)


def _put_in_pack(db: Database, rollouts: Sequence[int], annotator: str, pack: int | None) -> None:
    sql = (
        "UPDATE assignments SET held_until = 0, pack_id = ? WHERE rollout_id = ? AND annotator = ?"
    )
    sql += "" if pack else " AND pack_id IS NOT NULL"  # a screen may hold it by now
    db.run_many(sql, [(pack, rollout, annotator) for rollout in rollouts])


def send_pack(
    db: Database, rollouts: Sequence[int], annotator: str, queue: str, seconds: float
) -> None:
    with db.write():
        db.run("INSERT INTO packs VALUES (NULL, ?, ?, ?)", annotator, queue, time.time() + seconds)
        _put_in_pack(db, rollouts, annotator, db.last_id("packs"))


def take_back(db: Database, rollouts: Sequence[int], annotator: str) -> None:
    _put_in_pack(db, rollouts, annotator, None)


def read_in_problem(db: Database, rollout: int, annotator: str) -> list[int]:
    """The rollouts of the same problem, with another CoT, on which this person has an entry."""
    sql = (
        "SELECT DISTINCT r.id FROM labels l CROSS JOIN rollouts r ON r.id = l.rollout_id"
        " JOIN rollouts own ON own.id = ? AND own.problem_id = r.problem_id"
        " WHERE l.annotator = ? AND r.digest != own.digest"
    )
    return [number for (number,) in db.rows(sql, rollout, annotator)]


def draft(db: Database, rollout: int, annotator: str) -> dict[str, Any] | None:
    sql = "SELECT draft FROM drafts WHERE rollout_id = ? AND annotator = ?"
    kept: dict[str, Any] | None = from_json(db.value(sql, rollout, annotator))
    return kept


def set_draft(db: Database, rollout: int, annotator: str, kept: dict[str, Any] | None) -> None:
    if kept is None:
        db.run("DELETE FROM drafts WHERE rollout_id = ? AND annotator = ?", rollout, annotator)
    else:
        db.run("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)", rollout, annotator, to_json(kept))
