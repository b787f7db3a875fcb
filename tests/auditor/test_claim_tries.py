"""A claim that follows a run's latest checkpoint is tested anew on each, and allows for that."""

import shutil

import pytest

from auditor import Audit
from tests.rows import row


def train(audit, *steps, run="rl", benchmark="x", sound=3, problems=4):
    """Adds checkpoints, with `sound` correct and labelled rollouts to each."""
    for step in steps:
        where = {"run": run, "benchmark": benchmark, "checkpoint": step}
        rows = [
            row(f"{benchmark}{problem}", label="y", correct=place < sound, **where)
            for problem in range(problems)
            for place in range(3)
        ]
        audit.add(rows, str(where))


def counts(audit):
    return [(each["tries"], each["choices"]) for each in audit.status(refresh=True)["claims"]]


def test_each_newer_checkpoint_widens_the_interval_even_if_the_claim_is_made_again(audit, cli):
    train(audit, 0, sound=0, problems=10)
    train(audit, 10, 20, problems=10)
    first = audit.claim("rl", beats="rl@0")
    assert (first["tries"], first["choices"], first["latest"]) == (1, 1, ["rl@20"])
    train(audit, 5, 30, 40, problems=10)
    later = audit.claim("rl", beats="rl@0")
    assert (later["tries"], later["choices"], later["latest"]) == (3, 3, ["rl@40"])
    text = cli("status").stdout
    assert "rl beats rl@0 at K = 1 (latest: rl@40)" in text and "the 3 checkpoints tried" in text
    audit.withdraw_claim("rl", beats="rl@0")
    fresh = audit.claim("rl", beats="rl@0")
    assert later["difference"]["low"] < fresh["difference"]["low"]


def test_naming_the_lucky_checkpoint_afterwards_gains_nothing(audit):
    train(audit, 0, 10)
    audit.claim("rl", beats="rl@0")
    train(audit, 20, 30)
    audit.claim("rl@30", beats="rl@0")
    assert counts(audit) == [(3, 4), (1, 4)]


def test_the_checkpoints_of_both_runs_count_and_no_other_runs_do(audit):
    for run in ("rl", "sft", "other"):
        train(audit, 10, run=run)
    audit.claim("rl", beats="sft")
    for run in ("rl", "sft", "other"):
        train(audit, 20, run=run)
    assert counts(audit) == [(3, 9)]


def test_a_checkpoint_counts_once_however_many_benchmarks_it_has(audit):
    train(audit, 0, 10, 20)
    train(audit, 0, 10, benchmark="lagging")
    assert audit.claim("rl", beats="rl@0")["tries"] == 1
    train(audit, 20, benchmark="lagging")
    assert counts(audit) == [(2, 2)]
    train(audit, 30)
    train(audit, 30, benchmark="lagging")
    train(audit, 0, 5, 30, benchmark="new")
    assert counts(audit) == [(3, 3)]


def test_going_back_to_an_earlier_checkpoint_is_a_try(audit, tmp_path):
    train(audit, 0, 10, 20)
    audit.claim("rl", beats="rl@0")
    audit.remove_run("rl@20", save=tmp_path / "removed.jsonl")
    assert counts(audit) == [(2, 2)]


@pytest.mark.parametrize(
    ("name", "runs", "expected"),
    [
        ("a.jsonl", None, [(3, 3)]),
        ("a.csv", None, [(3, 3)]),
        ("a.parquet", None, [(3, 3)]),
        ("a.jsonl", ["rl@0", "rl@30"], []),
    ],
)
def test_a_claim_is_exported_with_all_its_tries_or_not_at_all(
    audit, tmp_path, name, runs, expected
):
    train(audit, 0, 10)
    audit.claim("rl", beats="rl@0")
    train(audit, 20, 30)
    audit.export(tmp_path / name, runs=runs)
    with Audit(tmp_path / "other.db") as other:
        other.import_files(tmp_path / name)
        assert counts(other) == expected


def test_a_merge_keeps_the_earlier_of_two_like_claims(audit, tmp_path):
    train(audit, 0, 10)
    with Audit(shutil.copy(audit.path, tmp_path / "copy.db")) as copy:
        copy.claim("rl", beats="rl@0")
    train(audit, 20)
    audit.claim("rl", beats="rl@0")
    audit.merge(tmp_path / "copy.db")
    assert counts(audit) == [(2, 2)]
