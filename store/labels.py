"""The label log, and who has seen which votes."""

import hmac
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from cot_audit_store import label_results
from cot_audit_store.consensus import merged
from cot_audit_store.database import EACH, PUBLISHED, Database, from_json, to_json
from cot_audit_store.records import Label, reading_sql, timestamp
from cot_audit_store.rollouts import digests

COLUMNS = [column.name for column in fields(Label)]
AS_JSON = ("queue_saw", "extra")
AS_FLAG = ("saw_votes", "adjudicated", "undo", "saw_arithmetic", "in_chosen_runs", "saw_run")
SELECT = f"SELECT id, rollout_id, screen, {', '.join(COLUMNS)} FROM labels"
# The first readings that stand on correct rollouts.
FIRST_READINGS = (
    "FROM label_results x CROSS JOIN labels l ON l.id = x.label_id"
    " CROSS JOIN rollouts r ON r.id = l.rollout_id"
    f" WHERE x.is_last AND l.verdict IS NOT NULL AND {reading_sql('l')} = '' AND r.correct"
)
PAGE = 5000
RANDOM_UID = re.compile(r"[0-9a-f]{32}")

Logs = dict[int, list[Label]]  # for each rollout, its entries from the oldest


def _label(row: Sequence[Any]) -> Label:
    values = dict(zip(COLUMNS, row[3:], strict=True))
    values |= {name: from_json(values[name]) for name in AS_JSON}
    values |= {name: bool(values[name]) for name in AS_FLAG}
    return Label(**values)


def _logs(rows: Sequence[Sequence[Any]]) -> Logs:
    logs: Logs = defaultdict(list)
    for row in rows:
        logs[row[1]].append(_label(row))
    for log in logs.values():
        log.sort(key=lambda label: label.at)
    return logs


def masked_uid(secret: str, uid: str) -> str:
    """The uid in an anonymized export. One that is not random may give away a name."""
    if RANDOM_UID.fullmatch(uid):
        return uid
    return hmac.new(secret.encode(), uid.encode(), "sha256").hexdigest()[:32]


def append(
    db: Database, labels: Sequence[tuple[int, Label]], import_id: int = 0, screen: int = 0
) -> int:
    """Returns how many were new: an entry that the log already has is passed over."""

    def values(label: Label) -> list[Any]:
        return [
            to_json(getattr(label, name)) if name in AS_JSON else getattr(label, name)
            for name in COLUMNS
        ]

    sql = (
        f"INSERT INTO labels (import_id, screen, rollout_id, digest, {', '.join(COLUMNS)})"
        " VALUES (?, ?, ?3, (SELECT digest FROM rollouts WHERE id = ?3)"
        f"{', ?' * len(COLUMNS)}) ON CONFLICT (uid) DO NOTHING"
    )
    with db.write():
        last = db.last_id("labels")
        rows = ((import_id, screen, rollout, *values(label)) for rollout, label in labels)
        added = db.run_many(sql, rows)
        if not import_id:  # an import's entries count once it is published
            label_results.refresh(db, label_results.cots_labelled_after(db, last))
    return added


def logs_of(db: Database, rollouts: Sequence[int]) -> Logs:
    sql = f"{SELECT} WHERE rollout_id IN {EACH} AND import_id <= {PUBLISHED} ORDER BY id"
    return _logs(db.rows(sql, json.dumps(list(rollouts))))


def entries_on_cots(db: Database, cots: Iterable[int], import_id: int = 0) -> Logs:
    """Returns the entries for each of these digests, with those of one unfinished import."""
    wanted = list(cots)
    sql = (
        f"SELECT id, digest, screen, {', '.join(COLUMNS)} FROM labels WHERE digest IN {EACH}"
        f" AND (import_id <= {PUBLISHED} OR import_id = ?) ORDER BY id"
    )
    rows = []
    for start in range(0, len(wanted), PAGE):
        rows += db.rows(sql, json.dumps(wanted[start : start + PAGE]), import_id)
    return _logs(rows)


def shared_logs(db: Database, rollouts: Sequence[int]) -> Logs:
    """For each rollout, the entries on all the rollouts that have its CoT."""
    cots = digests(db, rollouts)
    sql = f"SELECT DISTINCT rollout_id, digest FROM labels WHERE digest IN {EACH} ORDER BY 1"
    cot_of_labelled = dict(db.rows(sql, json.dumps(list(set(cots.values())))))
    logs_by_cot: dict[int, list[list[Label]]] = defaultdict(list)
    for number, log in logs_of(db, list(cot_of_labelled)).items():
        logs_by_cot[cot_of_labelled[number]].append(log)
    shared = {cot: merged(logs) for cot, logs in logs_by_cot.items()}
    return defaultdict(list, {number: shared[cot] for number, cot in cots.items() if cot in shared})


def all_logs(db: Database) -> Logs:
    published = db.setting("published")
    sql = f"{SELECT} WHERE id > ? AND id <= ? AND import_id <= ? ORDER BY id"
    return _logs(
        [row for span in db.spans("labels", PAGE) for row in db.rows(sql, *span, published)]
    )


class Entry(NamedTuple):
    """The least that tells the entries of the log apart."""

    uid: str
    annotator: str
    cot: int  # its digest
    verdict: str | None


def entries_in_order(db: Database) -> list[Entry]:
    """The entries on correct rollouts, as they came into this file."""
    sql = (
        "SELECT l.uid, l.annotator, l.digest, l.verdict"
        " FROM labels l CROSS JOIN rollouts r ON r.id = l.rollout_id"
        f" WHERE l.id > ? AND l.id <= ? AND l.import_id <= {PUBLISHED} AND r.correct ORDER BY l.id"
    )
    return [Entry(*row) for span in db.spans("labels", PAGE) for row in db.rows(sql, *span)]


def labelled(db: Database) -> set[int]:
    """The rollouts that have an entry."""
    sql = f"SELECT DISTINCT rollout_id FROM labels WHERE import_id <= {PUBLISHED}"
    return {number for (number,) in db.rows(sql)}


def made_here(db: Database, annotator: str) -> list[tuple[int, Label, int]]:
    """The rollout, entry and screen of all that this person did in this file, in that order."""
    sql = f"{SELECT} WHERE annotator = ? AND import_id = 0 ORDER BY id"
    return [(row[1], _label(row), row[2]) for row in db.rows(sql, annotator)]


def last_entries(db: Database) -> tuple[int, int]:
    """Changes when anyone labels, or reports an answer."""
    return db.last_id("labels"), db.last_id("corrections")


def standing_counts(db: Database) -> list[tuple[str, str, int]]:
    """How often each person gives each verdict at a first reading. Identical CoTs count once."""
    # With max(), SQLite takes the other columns from the row that has the maximum.
    return db.rows(
        "SELECT annotator, verdict, count(*) FROM ("
        "  SELECT annotator, l.verdict, max(printf('%s%12d', at, rollout_id))"
        f" {FIRST_READINGS} GROUP BY l.digest, annotator"
        ") GROUP BY annotator, verdict"
    )


def rollouts_with_a_label(db: Database) -> int:
    return int(db.value(f"SELECT count(DISTINCT rollout_id) {FIRST_READINGS}"))


def add_vote_views(db: Database, sightings: Sequence[tuple[int, str, str]]) -> None:
    """Each is a rollout, an annotator and a time. The earliest time stands."""
    sql = "INSERT INTO vote_views VALUES (?, ?, ?) ON CONFLICT (annotator, rollout_id)"
    sql += " DO UPDATE SET at = min(at, excluded.at)"
    db.run_many(sql, sightings)


def record_vote_view(db: Database, rollouts: Sequence[int], annotator: str) -> None:
    add_vote_views(db, [(rollout, annotator, timestamp()) for rollout in rollouts])


def all_vote_views(db: Database) -> list[tuple[int, str, str]]:
    return db.rows("SELECT rollout_id, annotator, at FROM vote_views")


def vote_views_by_digest(db: Database) -> list[tuple[int, str, str]]:
    """A CoT, a person, and when they first saw the votes on any rollout that has it."""
    return db.rows(
        "SELECT r.digest, s.annotator, min(s.at) FROM vote_views s"
        " CROSS JOIN rollouts r ON r.id = s.rollout_id GROUP BY 1, 2"
    )


def vote_view(db: Database, rollout: int, annotator: str) -> str | None:
    """When this person first saw the votes on this CoT. Identical CoTs share their votes."""
    sql = (
        "SELECT min(s.at) FROM vote_views s CROSS JOIN rollouts r ON r.id = s.rollout_id"
        " WHERE r.digest = (SELECT digest FROM rollouts WHERE id = ?) AND s.annotator = ?"
    )
    at: str | None = db.value(sql, rollout, annotator)
    return at


def annotators(db: Database, import_id: int = 0) -> list[str]:
    """Everyone who has an entry, also in the unfinished import `import_id`."""
    sql = f"SELECT DISTINCT annotator FROM labels WHERE import_id <= {PUBLISHED} OR import_id = ?"
    return [name for (name,) in db.rows(f"{sql} ORDER BY 1", import_id)]


def theme(db: Database, annotator: str) -> str:
    return db.value("SELECT theme FROM themes WHERE annotator = ?", annotator) or ""


def set_theme(db: Database, annotator: str, name: str) -> None:
    db.run("INSERT OR REPLACE INTO themes VALUES (?, ?)", annotator, name)


def save_rubric(db: Database, version: str, text: str) -> None:
    db.run("INSERT OR IGNORE INTO rubrics VALUES (?, ?)", version, text)


def rubrics(db: Database) -> dict[str, str]:
    return dict(db.rows("SELECT version, text FROM rubrics"))
