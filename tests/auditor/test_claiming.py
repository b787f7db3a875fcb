"""Recording a claim, and what it must survive."""

import json
import shutil

import pytest

from auditor import Audit, AuditError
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
        ("rl", "base@3", {}, "The run base has no checkpoint 3. It has: none."),
        ("rl@30", "base", {}, "The run rl has no checkpoint 30. It has: 10, 20."),
        ("rl@last", "base", {}, "No run is named 'rl@last'"),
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


def test_a_claim_says_where_it_stands_and_leaves_the_status_current(runs, cli):
    said = cli("claim", "rl", "--beats", "base").stdout
    assert said.startswith("rl beats base at K = 1 (latest: rl@20): open. Nobody has read rl@20")
    second = runs.claim("rl@10", beats="base", k=2)
    status = runs.status()
    assert status["precision_is_current"] and status["claims"][1] == second
    runs.withdraw_claim("rl", beats="base")
    assert runs.status()["precision_is_current"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_claims_travel_in_an_export(runs, tmp_path, name):
    runs.claim("rl", beats="base", k=2)
    runs.claim("rl@20", beats="rl@10", benchmark="x")
    runs.export(tmp_path / name, anonymize=True)
    with Audit(tmp_path / "other.db") as other:
        for _ in range(2):
            other.import_files(tmp_path / name)
        assert claims.listed(other._db) == claims.listed(runs._db)
        assert other.report() == runs.report()


def test_an_export_without_a_claims_curves_leaves_the_claim_out(runs, tmp_path):
    runs.claim("rl", beats="base")
    runs.claim("rl@10", beats="base")
    runs.export(tmp_path / "a.jsonl", runs=["rl@10", "base"])
    with Audit(tmp_path / "other.db") as other:
        other.import_files(tmp_path / "a.jsonl")
        assert stored(other) == ["rl@10 beats base at K = 1"]


def test_a_copy_gives_its_claims_to_a_merge_and_a_pack_holds_none(runs, tmp_path):
    runs.claim("rl", beats="base")
    with Audit(shutil.copy(runs.path, tmp_path / "copy.db")) as copy:
        copy.claim("a@1", beats="base")
    runs.merge(tmp_path / "copy.db")
    assert stored(runs) == ["rl beats base at K = 1", "a@1 beats base at K = 1"]
    runs.pack(tmp_path / "pack.db", "ana", 2, "random")
    with Audit(tmp_path / "pack.db") as pack:
        assert stored(pack) == []


def test_a_claim_waits_for_a_run_that_is_removed_and_restored(runs, tmp_path):
    before = runs.claim("rl", beats="rl@10")
    runs.remove_run("rl@20", save=tmp_path / "rl.jsonl")
    assert runs.report()["claims"][0]["reason"] == "no_curves"
    runs.import_files(tmp_path / "rl.jsonl")
    assert runs.report()["claims"] == [before]


def test_a_claim_follows_the_rollouts_that_replace_its_own(runs, tmp_path):
    path = tmp_path / "new.jsonl"
    path.write_text("\n".join(map(json.dumps, curve("new"))))
    runs.import_files(path)
    runs.claim("new", beats="base")
    path.write_text("\n".join(map(json.dumps, curve("new"))))
    runs.import_files(path, update=True)
    assert "new (replaced) on x" in runs.status()["curves"]
    assert runs.report()["claims"][0]["curves"] == ["new on x", "base on x"]
    with pytest.raises(AuditError, match="an import has replaced"):
        runs.claim("new (replaced)", beats="base")


def test_a_claim_whose_run_is_removed_has_no_say_in_what_comes_next(runs, tmp_path):
    runs.claim("a@1", beats="base")
    runs.remove_run("a@1", save=tmp_path / "removed.jsonl")
    status = runs.status()
    assert (status["claims"][0]["reason"], status["next"]) == ("no_curves", "cot-audit review")
    assert runs.report()["answer"]["next"] == "`cot-audit review`."


def test_the_status_knows_without_a_fit_which_curves_of_a_claim_are_unread(runs, tmp_path):
    runs.claim("a@1", beats="base")
    runs.pack(tmp_path / "pack.db", "ana", 1, "random", run="a@1")
    with Audit(tmp_path / "pack.db") as pack:
        pack.label(pack.next_cases(1, "ana")[0].id, "sound", "ana")
    runs.merge(tmp_path / "pack.db")
    assert runs.status()["claims"][0]["unread"] == ["base on x"]


def test_the_status_asks_for_a_merge_when_every_case_left_is_in_a_pack(audit, cli, tmp_path):
    audit.add(curve("base") + curve("rl"))
    audit.claim("rl", beats="base")
    audit.pack(tmp_path / "ana.csv", "ana", 50, "random", run="rl")
    assert "In packs   6 cases" in cli("status").stdout
    assert audit.status()["next"] == "cot-audit review"
    with pytest.raises(AuditError, match="no case for ana in rl"):
        audit.pack(tmp_path / "again.csv", "ana", 50, "random", run="rl")
    audit.pack(tmp_path / "bob.csv", "bob", 50, "random")
    assert audit.status()["next"] == "cot-audit merge PACK"


def test_after_disputed_cases_alone_a_claim_asks_for_the_unanimous_ones(audit, cli):
    for run in ("base", "rl"):
        audit.add([row(n, votes, run=run) for n in range(15) for votes in ("yyy", "yyn")], run)
        for case in audit.next_cases(3, "ana", "disagreements", run=run):
            audit.label(case.id, "sound", "ana")
    said = cli("claim", "rl", "--beats", "base").stdout
    assert "About 12 more labels from the auto queue" in " ".join(said.split())
