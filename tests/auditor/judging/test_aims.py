"""`judge --run`, and the judge's order when there are claims."""

from collections import Counter

import pytest

from auditor import AuditError
from tests.rows import row

SIZE = 160  # correct rollouts of each curve


def by_parity(case):
    return int(case.response[-2]) % 2 == 0


@pytest.fixture
def three(audit):
    for run, step in (("base", None), ("rl", 1), ("rl", 2)):
        rows = [row(n % 4, run=run, checkpoint=step) for n in range(SIZE)]
        audit.add([*rows, row(0, run=run, checkpoint=step, correct=False)])
    return audit


def judged(exported):
    return Counter(each["checkpoint"] for each in exported() if each["votes"])


def test_only_the_chosen_run_is_judged_and_the_status_asks_for_the_rest(three, exported):
    three.judge(function=by_parity, run="rl@2", wrong=1)
    assert judged(exported) == {2: SIZE + 1}
    assert three.status()["next"].startswith("cot-audit judge")
    with pytest.raises(AuditError, match="No run is named 'x'"):
        three.judge(function=by_parity, run="x")


def test_nobody_is_sent_back_to_judge_a_curve_that_no_claim_compares(three):
    three.claim("rl", beats="base")
    three.judge(function=by_parity, run="rl@2")
    three.label(three.next_cases(1, "ana", "random")[0].id, "sound", "ana")
    assert three.status()["next"].startswith("cot-audit judge")
    three.judge(function=by_parity, run="base")
    assert three.status()["next"] == "cot-audit review"


def test_a_precision_on_one_run_does_not_pass_for_that_of_the_file(three, exported):
    summary = three.judge(function=by_parity, run="base", precision=0.15)
    assert summary.half_width <= 0.15
    assert list(judged(exported)) == [None] and summary.votes < SIZE
    assert three.status()["next"].startswith("cot-audit judge")
    three.judge(function=by_parity, run="rl", precision=0.15)
    assert three.status()["next"] == "cot-audit review"


def test_a_batch_keeps_to_the_run(three, tmp_path):
    count, _ = three.write_batch(tmp_path / "batch", model="tiny", votes=1, run="rl")
    assert count == 2 * SIZE


@pytest.mark.parametrize("precision", [None, 0.01])
def test_a_limit_is_spent_on_the_curves_that_a_claim_compares(three, exported, precision):
    three.claim("rl", beats="base")
    three.judge(function=by_parity, limit=140, precision=precision)
    counts = judged(exported)
    assert counts.keys() == {None, 2} and min(counts.values()) > 30


@pytest.mark.parametrize("precision", [None, 0.15])
def test_the_other_curves_follow(three, exported, precision):
    three.claim("rl", beats="base")
    summary = three.judge(function=by_parity, precision=precision)
    assert judged(exported).keys() == {None, 1, 2}
    assert summary.half_width <= precision if precision else summary.votes == 3 * SIZE
