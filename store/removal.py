"""Taking curves or a judge out of the file.

One transaction hands their rows to an import that is never published, which hides them. They are
then cleared in short batches, as what a killed import left would be.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from operator import xor
from typing import NamedTuple

from cot_audit_store import cache, imports, judges, label_results, labels, locks, rollouts, totals
from cot_audit_store.database import EACH, PUBLISHED, Database
from cot_audit_store.digests import digest, short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.numbering import keep_free
from cot_audit_store.records import Curve, Judge, timestamp

HIDDEN = f"(SELECT id FROM rollouts WHERE import_id > {PUBLISHED})"
PAGE = 5000
VOTES = ("votes", "probe_votes")
# The small tables, whose rows go at once.
ON_A_ROLLOUT = (
    "labels",
    "assignments",
    "vote_views",
    "corrections",
    "corrected_answers",
    "probe_votes",
    "waiting_duplicates",
    "vote_parts",
    "drafts",
)


class Holdings(NamedTuple):
    """What some curves hold."""

    rollouts: list[int]
    votes: int  # those on probes included, as an import counts them
    entries: int  # in the label log, undone ones included
    reports: int  # of a wrong gold or answer check


def _curve_numbers(db: Database, curves: Collection[Curve]) -> str:
    known = rollouts.curves(db, db.setting("published"))
    return json.dumps([number for number, curve in known.items() if curve in curves])


def holdings(db: Database, curves: Collection[Curve]) -> Holdings:
    sql = f"SELECT id FROM rollouts WHERE id > ? AND id <= ? AND curve_id IN {EACH}"
    chosen = _curve_numbers(db, curves)
    numbers: list[int] = []
    rows: Counter[str] = Counter()  # by table
    for span in db.spans("rollouts", PAGE):
        page = [number for (number,) in db.rows(sql, *span, chosen)]
        numbers += page
        for table in (*VOTES, "labels", "corrections"):
            count = f"SELECT count(*) FROM {table} WHERE rollout_id IN {EACH}"
            rows[table] += db.value(count, json.dumps(page))
    votes = sum(rows[table] for table in VOTES)
    return Holdings(numbers, votes, entries=rows["labels"], reports=rows["corrections"])


def votes_of(db: Database, judge: Judge) -> int:
    sql = "SELECT count(*) FROM {} WHERE id > ? AND id <= ? AND judge_id = ?"
    return sum(
        db.value(sql.format(table), *span, judge.number)
        for table in VOTES
        for span in db.spans(table, PAGE)
    )


@contextmanager
def alone(db: Database) -> Iterator[None]:
    """Keeps other jobs out, since they hold the numbers of rollouts and judges."""
    with locks.all_jobs(db, f"A job is writing to {db.path}. Wait for it, or stop it."):
        imports.discard_unpublished(db)
        cache.clear(db)  # it says which files need not be read again
        yield
        imports.discard_unpublished(db)


def _hide_judge(db: Database, judge: Judge, hidden: int) -> None:
    db.run("UPDATE judges SET import_id = ? WHERE id = ?", hidden, judge.number)
    for table in ("totals", "probe_votes"):
        db.run(f"DELETE FROM {table} WHERE judge_id = ?", judge.number)


def _has_steered(db: Database, judge: Judge) -> bool:
    """A queue went by its votes, for a case that is labelled or may yet be."""
    sql = (
        "SELECT 1 FROM (SELECT queue, queue_saw FROM labels"
        " UNION ALL SELECT queue, nullif(queue_saw, '') FROM assignments), json_each(queue_saw)"
        " WHERE queue != 'random' AND key = ? LIMIT 1"
    )
    return db.value(sql, judge.name) is not None


def _keep_bare_votes(db: Database, judge: Judge) -> None:
    db.run(
        "UPDATE judges SET role = 'removed', former_name = name, name = ?, prompt = NULL"
        " WHERE id = ?",
        f"{judge.name} [removed {short_id(timestamp())[-8:]}]",
        judge.number,
    )
    sql = "DELETE FROM vote_texts WHERE vote_id IN (SELECT id FROM votes WHERE judge_id = ?)"
    db.run(sql, judge.number)
    db.run("DELETE FROM probe_votes WHERE judge_id = ?", judge.number)


def hide_judge(db: Database, judge: Judge) -> None:
    """The estimator can only undo a queue's preference if it sees the votes behind it."""
    with db.write():
        db.run("UPDATE audit SET primary_judge = nullif(primary_judge, ?)", judge.name)
        for table in ("waiting_duplicates", "vote_parts", "trials"):
            db.run(f"DELETE FROM {table} WHERE judge = ?", judge.name)
        if _has_steered(db, judge):
            _keep_bare_votes(db, judge)
        else:
            hidden = imports.begin(db)
            db.run("UPDATE votes SET import_id = ? WHERE judge_id = ?", hidden, judge.number)
            _hide_judge(db, judge, hidden)
        db.touch()


def _forget_sources(db: Database, emptied: set[int]) -> None:
    """So that the same files, imported again, are treated as new."""
    db.run(
        f"DELETE FROM sources WHERE default_run IS NULL AND import_id IN {EACH}"
        " AND import_id NOT IN (SELECT DISTINCT import_id FROM rollouts)",
        json.dumps(list(emptied)),
    )
    db.run(
        "DELETE FROM sources WHERE default_run IS NOT NULL AND default_run NOT IN"
        f" (SELECT run FROM curves WHERE import_id <= {PUBLISHED})"
    )


def _keep_numbers_free(db: Database) -> None:
    """Reserves the numbers of the hidden rows, in case what they held is imported again."""
    hidden = f"import_id > {PUBLISHED}"
    for number, *curve in db.rows(
        f"SELECT id, run, benchmark, checkpoint FROM curves WHERE {hidden}"
    ):
        keep_free(db, "curves", Curve(*curve), [number])
    for numbers, *curve in db.rows(
        "SELECT json_group_array(r.id), run, benchmark, checkpoint FROM rollouts r"
        f" JOIN curves c ON c.id = r.curve_id WHERE r.{hidden} GROUP BY curve_id"
    ):
        keep_free(db, "rollouts", Curve(*curve), json.loads(numbers))
    for table, owner in (("problems", "key"), ("judges", "name")):
        for number, name in db.rows(f"SELECT id, {owner} FROM {table} WHERE {hidden}"):
            keep_free(db, table, name, [number])


def _pass_on_vote_views(db: Database) -> None:
    """Whoever saw the votes on a hidden rollout has seen those on its duplicates."""
    labels.add_vote_views(
        db,
        db.rows(
            "SELECT staying.id, s.annotator, s.at FROM vote_views s"
            " JOIN rollouts going ON going.id = s.rollout_id JOIN rollouts staying USING (digest)"
            f" WHERE going.import_id > {PUBLISHED} AND staying.import_id <= {PUBLISHED}"
        ),
    )


def _pass_on_labels(db: Database, lent: labels.Logs) -> None:
    """Moves entries off hidden rollouts. Each keeps its number, and so its turn to be undone."""
    db.run("CREATE TEMP TABLE passed AS SELECT * FROM labels LIMIT 0")
    db.run("CREATE INDEX temp.passed_by_uid ON passed (uid)")
    moves = [(taker, label.at, label.uid) for taker, log in lent.items() for label in log]
    uids = [[uid] for _, _, uid in moves]
    db.run_many("INSERT INTO passed SELECT * FROM labels WHERE uid = ?", uids)
    db.run_many("UPDATE passed SET rollout_id = ?, at = ? WHERE uid = ?", moves)
    db.run("DELETE FROM labels WHERE id IN (SELECT id FROM passed)")
    db.run("INSERT INTO labels SELECT * FROM passed")
    db.run("DROP TABLE passed")


def hide_curves(
    db: Database,
    curves: Collection[Curve],
    numbers: Sequence[int],
    last_check: Callable[[], labels.Logs],
) -> None:
    """Hides the curves with their labels.

    `last_check` runs once nobody can add a label, and may raise. It returns the labels that stay,
    under the rollouts that are to take them.
    """
    chosen = _curve_numbers(db, curves)
    seed = db.setting("seed")
    for _, name, _ in rollouts.identities(db, numbers):
        seed ^= digest(name)  # undoes what its import did
    sql = f"SELECT DISTINCT import_id FROM rollouts WHERE curve_id IN {EACH}"
    emptied = {number for (number,) in db.rows(sql, chosen)}
    with db.write():
        lent = last_check()
        hidden = imports.begin(db)
        totals.add(db, numbers, -1)
        db.run(f"UPDATE curves SET import_id = ? WHERE id IN {EACH}", hidden, chosen)
        db.run(f"UPDATE rollouts SET import_id = ? WHERE curve_id IN {EACH}", hidden, chosen)
        db.run(f"UPDATE votes SET import_id = ? WHERE rollout_id IN {HIDDEN}", hidden)
        sql = f"SELECT digest FROM labels WHERE rollout_id IN {HIDDEN}"
        labelled_cots = {cot for (cot,) in db.rows(sql)}
        _pass_on_vote_views(db)
        _pass_on_labels(db, lent)
        for table in ON_A_ROLLOUT:
            db.run(f"DELETE FROM {table} WHERE rollout_id IN {HIDDEN}")
        label_results.refresh(db, labelled_cots)
        db.run(
            "UPDATE problems SET import_id = ? WHERE id NOT IN"
            f" (SELECT problem_id FROM rollouts WHERE import_id <= {PUBLISHED})",
            hidden,
        )
        _forget_sources(db, emptied)
        db.run(f"DELETE FROM replaced_cots WHERE curve_id IN {EACH}", chosen)
        sql = f"SELECT 1 FROM votes WHERE judge_id = ? AND import_id <= {PUBLISHED} LIMIT 1"
        # An imported judge is nothing but its votes. One with a model can vote again.
        for judge in judges.listed(db) + judges.removed(db):
            if (judge.role == "removed" or not judge.model) and not db.value(sql, judge.number):
                _hide_judge(db, judge, hidden)
        _keep_numbers_free(db)
        db.set("seed", seed)
        db.touch()


def worked_on(db: Database, numbers: Sequence[int]) -> set[int]:
    """Those of the rollouts that have a vote, a label, or anything else of a person's."""
    tables = [table for table in (*ON_A_ROLLOUT, "votes") if table != "corrected_answers"]
    worked: set[int] = set()
    for start in range(0, len(numbers), PAGE):
        page = json.dumps(list(numbers[start : start + PAGE]))
        for table in tables:
            rows = db.rows(f"SELECT rollout_id FROM {table} WHERE rollout_id IN {EACH}", page)
            worked.update(number for (number,) in rows)
    return worked


def rename_rollouts(db: Database, ids: Mapping[int, str]) -> None:
    """The audit's seed is made from its rollouts' ids, so it changes with them."""
    changed = [*rollouts.ids_of(db, list(ids)).values(), *ids.values()]
    db.run_many("UPDATE rollout_texts SET name = ?2 WHERE rollout_id = ?1", ids.items())
    db.set("seed", reduce(xor, map(digest, changed), db.setting("seed")))


def move_rollouts(db: Database, numbers: Sequence[int], curve_number: int) -> None:
    rollouts.set_curve(db, numbers, curve_number)
    db.run(f"DELETE FROM listed_rollouts WHERE rollout_id IN {EACH}", json.dumps(list(numbers)))


def delete_rollouts(db: Database, numbers: Sequence[int]) -> None:
    """Deletes rollouts that have no labels, within the caller's transaction."""
    chosen = json.dumps(list(numbers))
    ids = rollouts.ids_of(db, numbers).values()
    totals.add(db, numbers, -1)
    for table in (*ON_A_ROLLOUT, "votes", "listed_rollouts"):
        db.run(f"DELETE FROM {table} WHERE rollout_id IN {EACH}", chosen)
    db.run(f"DELETE FROM rollouts WHERE id IN {EACH}", chosen)
    db.set("seed", reduce(xor, map(digest, ids), db.setting("seed")))
    db.touch()


def delete_unused(db: Database) -> None:
    """Deletes the curves and the problems that have no rollout left."""
    db.run("DELETE FROM curves WHERE id NOT IN (SELECT curve_id FROM rollouts)")
    db.run("DELETE FROM problems WHERE id NOT IN (SELECT problem_id FROM rollouts)")


def drop_empty_replies(db: Database, ids: Collection[str]) -> int:
    """Those of `rollouts.empty_replies` that have these ids, so that they can be drawn again."""
    if rollouts.empty_replies(db).keys().isdisjoint(ids):
        return 0
    with alone(db), db.write():
        going = {name: n for name, n in rollouts.empty_replies(db).items() if name in ids}
        delete_rollouts(db, list(going.values()))
        delete_unused(db)
    return len(going)


def delete_if_empty(db: Database) -> bool:
    """Deletes the file, unless it has rollouts or another process is giving it some."""
    with suppress(AuditError), locks.all_jobs(db, ""):
        if not rollouts.curves(db, db.setting("published")):
            db.close()
            for path in (db.location, *locks.files(db)):
                path.unlink(missing_ok=True)
            return True
    return False
