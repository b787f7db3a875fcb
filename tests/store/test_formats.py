"""Audits, packs, batches and exports that the release of format 2 wrote open whole."""

import json
import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from auditor import Audit, AuditError
from cot_audit_store import corrections, judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.records import Curve
from tests.scripted import YES, completion

AWAY = "SELECT name FROM servings JOIN rollout_texts USING (rollout_id) WHERE annotator = 'away'"
DUPLICATES = "rlvr"  # this run's CoTs are identical, so each label now counts for them all


def select(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql)]


@pytest.fixture
def old(tmp_path):
    """The folder that formats/make_2.py wrote, as if its pack had been sent today."""
    with ZipFile(Path(__file__).with_name("formats") / "2.zip") as archive:
        archive.extractall(folder := tmp_path / "old")
    select(
        folder / "audit.db",
        f"UPDATE servings SET held_until = iif(annotator = 'away', {time.time() + 1e6}, 0)",
    )
    return folder


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def as_far_as(found, known):
    """Without the keys that were added since."""
    if isinstance(known, dict):
        return {key: as_far_as(found[key], value) for key, value in known.items()}
    if isinstance(known, list):
        return [as_far_as(*pair) for pair in zip(found, known, strict=True)]
    return found


def comparable(rows):
    """Votes in one order, and scores as numbers. The header is compared by what it does."""
    for row in rows:
        row.pop("cot_audit", None)
        if row["run"] == DUPLICATES:
            del row["human_verdict"]
        row["votes"].sort(key=lambda vote: (vote["judge"], vote["slot"]))
        for vote in row["votes"]:
            if vote.get("score") == "0.75":
                vote["score"] = 0.75
    return rows


def check_whole(audit, old):
    audit.export(old / "now.jsonl")
    known = comparable(lines(old / "export.jsonl"))
    assert as_far_as(comparable(lines(old / "now.jsonl")), known) == known
    report, then = audit.report(), json.loads((old / "report.json").read_text())
    for name in ("rollouts", "correct", "judged", "votes"):
        assert as_far_as(report["counts"][name], then["counts"][name]) == then["counts"][name]
    assert [one["pass_at_k"] for one in report["curves"]] == [
        c["pass_at_k"] for c in then["curves"]
    ]
    assert report["provenance"]["seed"] == then["provenance"]["seed"]
    assert (report["judge"], audit.rubric().text) == ("scripted", "Is every step justified?")
    for rows in (report["probes"], then["probes"]):
        assert [(one["kind"], one["pairs"] + one["undecided"]) for one in rows] == [
            ("corrupted number", 1),
            ("wrong final answer", 1),
        ]
    votes = {judge.name: judge.votes for judge in audit.judges()}
    assert votes == {"j": 0, "grader": 0, "scripted": 3, "piloted": 1, "batched": 1}


def test_an_audit_holds_all_that_it_held(old):
    with Audit(old / "audit.db", create=False) as audit:
        check_whole(audit, old)
    with closing(Database(audit.path)) as db:
        number = rollouts.number_of(db, "base/1")
        assert corrections.problem_note(db, number, "first") == "By symmetry."
        assert labels.theme(db, "first") == "nord"
        assert rollouts.partial_curves(db) == {Curve("filtered", None, None)}
        assert [one.name for one in judges.listed(db) if judges.is_precise(db, one.name)] == [
            "piloted"
        ]
        scored = [vote for vote in judges.votes_on(db, [number])[number] if vote.judge == "grader"]
        assert [(vote.score, vote.step_scores, vote.extra) for vote in scored] == [
            (0.25, None, {}),
            (0.75, None, {}),
            (0.5, [1, 0.5], {}),
            (None, None, {"score": "high"}),
        ]
        assert db.rows("PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_an_export_holds_all_that_it_held(audit, old, suffix):
    audit.import_files(old / f"export.{suffix}")
    check_whole(audit, old)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_adds_nothing_to_its_upgraded_audit_and_gives_its_report(audit, old, suffix):
    audit.import_files(old / f"export.{suffix}")
    with Audit(old / "audit.db") as upgraded:
        again = upgraded.import_files(old / f"export.{suffix}")
        assert (again.added, again.votes, again.labels) == (0, 0, 0)
        assert audit.report() == upgraded.report()


def test_the_views_have_the_rows_that_they_had(old):
    Audit(old / "audit.db").close()
    for view, known in json.loads((old / "views.json").read_text()).items():
        found = select(old / "audit.db", f"SELECT {', '.join(known[0])} FROM {view}")
        if view in ("audited_rollouts", "judge_mistakes", "counted_labels"):  # see DUPLICATES
            found, known = ([r for r in rows if "/" in r["id"]] for rows in (found, known))
        assert Counter(map(str, found)) == Counter(map(str, known)), view


def structure(path):
    """`ALTER TABLE` words a table's definition otherwise, so that is compared by its parts."""
    sql = "SELECT m.name AS owner, part.* FROM sqlite_master m, pragma_{}(m.name) part"
    parts = [
        {name: value for name, value in part.items() if name != "id"}
        for pragma in ("table_info", "foreign_key_list", "index_info")
        for part in select(path, sql.format(pragma))
    ]
    parts += select(path, "SELECT sql FROM sqlite_master WHERE type != 'table'")
    return sorted(re.sub(r"\s+", " ", str(part)) for part in parts)


def test_an_upgraded_file_has_the_structure_of_a_new_one(audit, old):
    Audit(old / "audit.db").close()
    assert structure(old / "audit.db") == structure(audit.path)


@pytest.mark.parametrize("annotator_upgrades", [False, True])
def test_a_pack_that_was_out_stays_reserved_and_merges(old, annotator_upgrades):
    if annotator_upgrades:
        with Audit(old / "pack.db") as pack:
            for case in pack.next_cases(5):
                pack.label(case.id, "sound")
    before = (old / "pack.db").read_bytes()
    away = select(old / "audit.db", AWAY)
    with Audit(old / "audit.db") as audit:
        served = audit.next_cases(100, "another", "random")
        assert served and not {case.id for case in served} & {one["name"] for one in away}
        assert audit.merge(old / "pack.db") == (3 if annotator_upgrades else 1)
    merged = select(audit.path, "SELECT queue, reason FROM current_labels WHERE annotator = 'away'")
    assert all(one["queue"] == "auto" and one["reason"] for one in merged)
    assert (old / "pack.db").read_bytes() == before


def test_a_read_only_audit_is_read_and_left_as_it_is(old, monkeypatch):
    before = (old / "audit.db").read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr("os.access", lambda *_, **__: False)  # tests may run as root
        audit = Audit(old / "audit.db", create=False)
    with audit:
        check_whole(audit, old)
        with pytest.raises(AuditError, match="read-only to you"):
            audit.label("base/2", "sound", "second")
    assert (old / "audit.db").read_bytes() == before


def test_work_goes_on_where_it_stopped(old, serve):
    reply = {"response": {"status_code": 200, "body": completion(YES)}}
    requests = lines(old / "requests-0000.jsonl")
    results = [json.dumps({"custom_id": one["custom_id"]} | reply) for one in requests]
    (old / "results.jsonl").write_text("\n".join(results))
    with Audit(old / "audit.db", create=False) as audit:
        assert audit.label("base/2", "sound", "second").saw_votes
        assert audit.undo("first").id == "base/1"
        assert audit.read_batch(old / "results.jsonl").votes == len(requests) + 2  # duplicates
        # Owed only on the rollout that was corrected after the judge had run.
        assert audit.judge(servers=[serve().url], name="scripted", redraws=0).votes == 3


def test_an_upgrade_that_fails_leaves_the_file_as_it_was(old, monkeypatch):
    before = (old / "audit.db").read_bytes()
    monkeypatch.setattr("cot_audit_store.migrations.TO_5", "SELECT no_such_column;")
    with pytest.raises(sqlite3.OperationalError):
        Audit(old / "audit.db")
    assert (old / "audit.db").read_bytes() == before


def test_cases_chosen_by_votes_that_were_deleted_count_as_picked(old):
    with closing(sqlite3.connect(old / "audit.db")) as db, db:
        db.execute("UPDATE judges SET name = name || ' again'")
    with Audit(old / "audit.db") as audit:
        report = audit.report()
    assert "Votes that the file no longer has helped to choose" in str(report["notes"])
    assert report["counts"]["labels"]["sampled"] < report["counts"]["labels"]["rollouts"]
