"""Recording a claim, and what it must survive."""

import pytest

from auditor import AuditError
from cot_audit_store import claims
from tests.rows import row


def curve(run, benchmark="x", checkpoint=None, size=2):
    where = {"run": run, "benchmark": benchmark, "checkpoint": checkpoint}
    return [row(f"{benchmark}{n}", "y", **where) for n in range(3) for _ in range(size)]


@pytest.fixture
def runs(audit):
    audit.add(curve("base", size=4) + curve("base", "y") + curve("other", "z"))
    audit.add(curve("rl", checkpoint=10) + curve("rl", checkpoint=20, size=4) + curve("a@1"))
    return audit


def stored(audit):
    return [str(claim) for claim in claims.listed(audit._db)]


def test_the_same_claim_twice_is_stored_once_with_its_first_time(runs, cli):
    runs.claim("rl", beats="base")
    first = claims.listed(runs._db)
    assert cli("claim", "rl", "--beats", "base", "--k", 1).exit_code == 0
    assert claims.listed(runs._db) == first
    assert cli("claim", "rl@20", "--beats", "base", "--k", 4, "--benchmark", "x").exit_code == 0
    assert stored(runs) == ["rl beats base at K = 1", "rl@20 beats base on x at K = 4"]


def test_a_runs_own_name_may_hold_an_at_sign(runs):
    runs.claim("a@1", beats="rl@10")
    assert claims.listed(runs._db)[0].statement == ("a@1", None, "rl", 10, None, 1)


@pytest.mark.parametrize(
    ("run", "beats", "options", "message"),
    [
        ("r", "base", {}, "No run is named 'r'. This file has: base, "),
        ("rl", "base@3", {}, "The run base has no checkpoint '3'. It has: none."),
        ("rl@last", "base", {}, "The run rl has no checkpoint 'last'. It has: 10, 20."),
        ("rl", "base", {"benchmark": "w"}, "No benchmark is named 'w'"),
        ("rl", "base", {"benchmark": "y"}, "rl has no rollouts on y"),
        ("rl", "rl", {}, "are the same curve"),
        ("rl", "rl@20", {}, "are the same curve"),
        ("rl", "other", {}, "rl and other have no benchmark in common"),
        ("rl", "rl@10", {"k": 3}, "rl@10 on x stops at K = 2"),
        ("rl", "base", {"k": 0}, "from 1 up"),
    ],
)
def test_a_claim_that_cannot_be_tested_is_refused(runs, run, beats, options, message):
    with pytest.raises(AuditError, match=message):
        runs.claim(run, beats, **options)
    assert stored(runs) == []


def test_a_claim_can_be_withdrawn_after_its_run_is_removed(runs, cli):
    runs.claim("rl@10", beats="base", k=2)
    runs.claim("a@1", beats="base")
    runs.remove_run("rl")
    refused = cli("claim", "rl@10", "--beats", "base", "--withdraw")
    assert "This file has: rl@10 beats base at K = 2; a@1 beats" in refused.stderr
    assert cli("claim", "rl@10", "--beats", "base", "--k", 2, "--withdraw").exit_code == 0
    assert stored(runs) == ["a@1 beats base at K = 1"]
