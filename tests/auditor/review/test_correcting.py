import numpy as np
import pytest

from auditor import Audit
from tests.rows import row


def answers(run, **fields):
    """One of 41, and three of 42."""
    rows = [{"id": f"{run}{n}", "response": f"{n}: \\boxed{{{41 + (n > 0)}}}"} for n in range(4)]
    return [{"run": run, "problem": "6 times 7?", "gold": "41"} | one | fields for one in rows]


def pass_at_1(audit):
    return [one["p_ca"]["estimate"] for one in audit.report()["summaries"]]


@pytest.mark.parametrize("fields", [{}, {"gold": "41.0", "correct": False}, {"gold": 42}])
def test_a_corrected_gold_holds_for_later_rollouts(audit, tmp_path, fields):
    audit.add(answers("a"))
    audit.report_answer("a0", "ana", gold=42)
    assert "more than one gold" not in str(audit.add(answers("b", **fields)).notes)
    assert audit.add(answers("b", **fields)).already_there == 4
    assert (pass_at_1(audit), audit.status()["answer_reports"]) == ([0.75, 0.75], 1)
    audit.export(tmp_path / "rows.jsonl")
    with Audit(tmp_path / "copy.db") as copy:
        copy.import_files(tmp_path / "rows.jsonl")
        copy.add(answers("c"))
        assert pass_at_1(copy) == [0.75] * 3


def test_a_correction_that_was_taken_back_holds_no_longer(audit):
    audit.add(answers("a"))
    for gold in ("42", "41"):
        audit.report_answer("a0", "ana", gold=gold)
    audit.add(answers("b"))
    assert pass_at_1(audit) == [0.25, 0.25]


def test_a_gold_proposed_in_a_pack_changes_no_later_rollout(audit, tmp_path):
    audit.add(answers("a"))
    audit.pack(tmp_path / "bo.db", "bo", 1)
    with Audit(tmp_path / "bo.db") as pack:
        pack.report_answer(pack.next_cases(1)[0].id, gold="42")
    audit.merge(pack.path)
    audit.add(answers("b"))
    assert pass_at_1(audit) == [0.25, 0.25]


def test_votes_on_an_answer_that_was_made_wrong_do_not_test_the_theorem(audit):
    audit.add([row(votes="yyy", id=str(n)) for n in range(4)])
    audit.report_answer("0", "ana", correct=np.False_)
    assert (pass_at_1(audit), audit.report()["theorem"]) == ([0.75], [])
