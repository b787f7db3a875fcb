import json
import random

import pytest

from auditor import Audit
from tests.rows import row


def rows_of(audit, path, **options):
    audit.export(path, **options)
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def verdicts(rows):
    return {one["id"]: one["human_verdict"] for one in rows if one["run"] == "b"}


def read_in_run_a(audit, votes_in_b="yyn"):
    audit.add([row(id="a", run="a", response="Same.", votes="yyn")])
    audit.label(audit.next_cases(1, "ana")[0].id, "flawed", "ana", note="A gap.")
    audit.add([row(id="b", run="b", response="Same.", votes=votes_in_b)], "b")


@pytest.mark.parametrize(("votes", "queue"), [("yyn", "auto"), ("nnn", "picked")])
@pytest.mark.parametrize("options", [{}, {"only": "reviewed"}, {"anonymize": True}])
def test_a_run_is_exported_with_the_labels_on_its_copies(audit, tmp_path, votes, queue, options):
    read_in_run_a(audit, votes)
    (found,) = rows_of(audit, tmp_path / "b.jsonl", runs=["b"], **options)
    assert [(one["note"], one["queue"]) for one in found["labels"]] == [("A gap.", queue)]
    assert audit.import_files(tmp_path / "b.jsonl").labels == 0


def test_a_removed_run_leaves_its_labels_to_identical_cots(audit, exported, tmp_path):
    read_in_run_a(audit)
    before = audit.report()
    audit.remove_run("a", save=tmp_path / "a.jsonl")
    assert verdicts(exported()) == {"b": "flawed"}
    audit.import_files(tmp_path / "a.jsonl")
    assert audit.report() == before
    assert audit.undo("ana").id == "b"


def test_a_run_alone_has_the_verdicts_that_it_had_among_the_others(audit, tmp_path):
    rng = random.Random(0)
    audit.add(
        row(id=str(n), run=rng.choice("ab"), response=f"Text {n % 100}.", label=imported)
        for n, imported in enumerate(rng.choices([None, "y", "n"], [12, 1, 1], k=300))
    )
    with audit.together():
        for _ in range(400):
            name, verdict = rng.choice(["ana", "bo"]), rng.choice(["sound", "flawed", "unsure"])
            audit.label(str(rng.randrange(300)), verdict, name)
            if rng.random() < 0.3:
                audit.undo(name)
    expected = verdicts(rows_of(audit, tmp_path / "all.jsonl"))
    with Audit(tmp_path / "b.db") as alone:
        alone.add(rows_of(audit, tmp_path / "b.jsonl", runs=["b"]))
        assert verdicts(rows_of(alone, tmp_path / "alone.jsonl")) == expected
    audit.remove_run("a", save=tmp_path / "a.jsonl")
    assert verdicts(rows_of(audit, tmp_path / "left.jsonl")) == expected
