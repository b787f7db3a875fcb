"""Wherever a run is taken, it may be written NAME@CHECKPOINT."""

import pytest

from tests.rows import row


@pytest.fixture
def training(audit):
    """Checkpoint n of `rl` has a correct answer to the first n of four problems."""
    for step in (1, 2, 3):
        audit.add([row(n, "y", correct=n < step, run="rl", checkpoint=step) for n in range(4)])
    audit.add([row(n, "y", run="rl@9") for n in range(4)])
    return audit


def test_a_checkpoint_can_be_the_baseline(training):
    report = training.report(run="rl@3", baseline="rl@2")
    assert [curve["checkpoint"] for curve in report["curves"]] == [2, 3]
    (difference,) = report["differences"]
    assert (difference["checkpoint"], difference["baseline_checkpoint"]) == (3, 2)


def test_a_checkpoint_can_say_which_problems_are_easy(training):
    rows = training.report(run="rl@9", easy_by="rl@3")["difficulty"]
    assert [part["problems"] for part in rows] == [3, 1]


def test_a_checkpoint_can_be_exported_and_removed(training, tmp_path):
    assert training.export(tmp_path / "a.jsonl", runs=["rl@2", "rl@9"]) == 8
    training.remove_run("rl@2")
    training.remove_run("rl@9")
    assert training.status()["curves"] == ["rl@1", "rl@3"]
