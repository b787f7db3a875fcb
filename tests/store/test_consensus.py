"""Which labels count, and that the file's record of it never falls behind."""

import random
from contextlib import closing, suppress

import pytest

from auditor import AuditError, Label
from cot_audit_store import label_results, labels
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.imports import importing
from tests.rows import row

VERDICTS = {"y": "sound", "n": "flawed", "s": "unsure", "-": None}
KINDS = {
    "first": {"queue": "auto"},
    "repeat": {"queue": "auto", "reason": "repeat"},
    "look": {"queue": "second-look", "reason": "second look"},
    "ruling": {"queue": "conflicts", "adjudicated": True},
    "import": {"queue": "imported"},
    "sample": {"queue": "imported", "reason": "random sample"},
    "pick": {"queue": "picked"},
}


def log_of(text):
    """From entries such as "a first y": the person, the kind of label and the verdict."""
    entries = enumerate(entry.split() for entry in text.split(", "))
    return [
        Label(str(place), person, VERDICTS[verdict], f"{place:02}", **KINDS[kind])
        for place, (person, kind, verdict) in entries
    ]


def test_each_kind_of_label_has_its_origin_and_role():
    described = {kind: log_of(f"a {kind} y")[0] for kind in KINDS}
    assert {kind: (label.origin, label.role) for kind, label in described.items()} == {
        "first": ("queue", "first"),
        "repeat": ("queue", "repeat"),
        "look": ("queue", "second look"),
        "ruling": ("queue", "adjudication"),
        "import": ("imported", "first"),
        "sample": ("random sample", "first"),
        "pick": ("picked", "first"),
    }


@pytest.mark.parametrize(
    ("log", "verdict", "is_true", "in_conflict", "is_sampled"),
    [
        ("a first y, a first n", "flawed", False, False, True),
        ("a first y, a first -, b pick n", "flawed", False, False, False),
        ("a first y, b first n", None, False, True, True),
        ("a first y, a repeat n", None, False, True, True),
        ("a first y, b first n, c first n", "flawed", False, True, True),
        ("a first s, b first s", None, False, True, True),
        ("a first y, a repeat y, a look n", "flawed", False, False, True),
        ("a first y, a look s", "sound", False, False, True),
        ("a first y, b first n, a ruling s", None, False, True, True),
        ("a first y, b first y, c import n", "flawed", True, False, True),
        ("a import y, b import n", None, False, True, False),
        ("a import y, b ruling y, c ruling n", "flawed", True, False, False),
        ("a pick y, b sample y", "sound", True, False, True),
    ],
)
def test_what_a_log_comes_to(log, verdict, is_true, in_conflict, is_sampled):
    consensus = Consensus(log_of(log))
    assert consensus.verdict == verdict
    assert (consensus.truth is not None) == is_true
    assert (consensus.in_conflict, consensus.is_sampled) == (in_conflict, is_sampled)


def check_results(db):
    anew = label_results.work_out(db, label_results.cots_labelled_after(db, 0))
    assert db.rows("SELECT * FROM label_results ORDER BY label_id") == sorted(anew)


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_results_keep_up_with_labels_undos_imports_and_removals(audit, tmp_path, seed):
    rng = random.Random(seed)
    ids = {f"{run}{n}": run for run in ("base", "other") for n in range(6)}
    audit.add(
        row(id=name, run=run, response=f"Text {rng.randrange(4)}.") for name, run in ids.items()
    )
    with closing(Database(audit.path)) as db:
        for turn in range(40):
            name = rng.choice(list(ids))
            verdict = rng.choice(["sound", "flawed", "unsure"])
            action = rng.random()
            if action < 0.6:
                audit.label(name, verdict, rng.choice("abc"))
            elif action < 0.85:
                with suppress(AuditError):
                    audit.undo(rng.choice("abc"))
            else:
                audit.add([{"id": name, "verdict": verdict}], annotator=f"source {turn}")
            check_results(db)
        audit.remove_run("other", save=tmp_path / "other.jsonl")
        check_results(db)
        assert db.value("SELECT count(*) FROM label_results") > 5


def test_a_label_given_while_an_import_is_published_counts_with_it(audit, monkeypatch):
    audit.add([row(id="r")])
    work_out = label_results.work_out

    def and_then_label(db, cots, import_id=0):
        results = work_out(db, cots, import_id)
        if import_id:
            labels.append(db, [(1, Label("late", "b", "flawed", "02", "auto"))])
        return results

    monkeypatch.setattr(label_results, "work_out", and_then_label)
    with closing(Database(audit.path)) as db:
        with importing(db) as job:
            labels.append(db, [(1, Label("early", "a", "sound", "01", "auto"))], job.id)
            job.publish()
        assert label_results.conflicts(db) == 1
        check_results(db)
