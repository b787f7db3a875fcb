"""What an unfinished import has written is visible to no reader."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from cot_audit_store import (
    columns,
    corrections,
    exports,
    judges,
    label_results,
    labels,
    probes,
    rollouts,
    search,
    totals,
)
from cot_audit_store.database import Database
from cot_audit_store.imports import files, importing
from cot_audit_store.records import Curve, Judge, Label, Vote
from tests.rows import row

BOTH = [1, 2]


def views(db):
    with closing(sqlite3.connect(db.path)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


def arrays(table):
    return [column.tolist() for column in table]


def filled(found):
    return {key: value for key, value in found.items() if value}


READERS = {
    "logs_of": lambda db: filled(labels.logs_of(db, BOTH)),
    "shared_logs": lambda db: labels.shared_logs(db, [1]),
    "probes": lambda db: (probes.votes_on(db, BOTH), probes.tallies(db, judges.named(db, "j"))),
    "scores": lambda db: arrays(columns.scores(db, db.setting("published"))),
    "all_logs": labels.all_logs,
    "standing_counts": labels.standing_counts,
    "rollouts_with_a_label": labels.rollouts_with_a_label,
    "conflicts": label_results.conflicts,
    "annotators": labels.annotators,
    "people": exports.people,
    "own_fields": lambda db: [exports.own_fields(db, table) for table in exports.OWN_FIELDS],
    "judges": judges.listed,
    "votes_on": lambda db: judges.votes_on(db, BOTH),
    "tallies_on": lambda db: judges.tallies_on(db, BOTH),
    "vote columns": lambda db: arrays(columns.votes(db, db.setting("published"))),
    "rollout columns": lambda db: arrays(columns.rollouts(db, db.setting("published"))),
    "correct_among": lambda db: rollouts.correct_among(db, BOTH),
    "existing": lambda db: rollouts.existing(db, ["old", "new"]),
    "identities": lambda db: list(rollouts.identities(db, BOTH)),
    "tasks": rollouts.tasks,
    "reference": lambda db: rollouts.by_numbers(db, [1])[0].reference,
    "same_problem": lambda db: corrections.same_problem(db, 1),
    "search": lambda db: list(search.pages(db, BOTH, None, "", "", None)),
    "totals": lambda db: (totals.read(db), totals.read(db, 1)),
    "files": files,
    "views": views,
}


def read_all(db):
    return {name: reader(db) for name, reader in READERS.items()}


def write_all(job):
    db = job.db
    (old,) = rollouts.by_numbers(db, [1])
    curve, own = Curve("other", None, None), {"own": 1}
    job.add([replace(old, id="new", curve=curve, reference="Thus.", extra=own)])
    job.add_source("more.jsonl", "digest")
    job.define_judge(Judge("second"))
    votes = [Vote("j", 1, "flawed", extra=own), Vote("second", 0, "sound", score=1)]
    votes.append(Vote("j [probe: clean]", 0, "sound"))
    job.add_votes([(number, vote) for number in BOTH for vote in votes])
    label = Label("", "bo", "flawed", "2999-01-01", extra=own)
    entries = [(number, replace(label, uid=str(number))) for number in BOTH]
    entries.append((1, replace(label, uid="again", annotator="import")))
    entries.append((1, replace(label, uid="against", annotator="cy", verdict="sound")))
    labels.append(db, entries, job.id)


@pytest.fixture
def db(audit):
    audit.add([row(id="old", votes="y", label="y")])
    with closing(Database(audit.path)) as opened:
        yield opened


def test_every_reader_sees_an_import_once_it_is_published_and_not_before(db):
    before = read_all(db)
    with importing(db) as job:
        write_all(job)
        assert read_all(db) == before
        job.publish()
    assert [name for name, found in read_all(db).items() if found == before[name]] == []


def test_a_failed_import_does_not_appear_with_the_next(db):
    before = read_all(db)
    with pytest.raises(KeyboardInterrupt), importing(db) as job:
        write_all(job)
        raise KeyboardInterrupt
    with importing(db) as job:
        job.publish()
    assert read_all(db) == before


@pytest.mark.parametrize("sql", ["DELETE FROM labels", "UPDATE labels SET verdict = 'flawed'"])
def test_a_published_label_can_neither_go_nor_change(db, sql):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.run(sql)
