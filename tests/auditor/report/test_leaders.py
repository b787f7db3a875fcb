"""Which run leads, and where a claim stands."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from auditor import Audit
from cot_audit_store import claims, unread
from cot_audit_store.records import Claim
from tests.rows import row

BOASTS = re.compile(r"\b(ahead|behind|leads?|best)\b")


def curve(run, sound, size=4, label="y", **fields):
    """`sound` has the correct rollouts of each problem, which all get this label."""
    return [
        row(problem, "y" * (at < count), label if at < count else None, at < count, run=run)
        | fields
        for problem, count in enumerate(sound)
        for at in range(size)
    ]


def claim_of(audit, **options):
    (claimed,) = audit.report(cases=0, **options)["claims"]
    return claimed


def comparing(report):
    return " ".join(report["answer"]["leads"] + [f for f in report["findings"] if "Against" in f])


def test_the_luckiest_of_many_equal_checkpoints_does_not_lead_under_any_filter(audit):
    rng = np.random.default_rng(2)
    counts = rng.binomial(2, 0.5, (30, 30))
    for step, sound in enumerate(counts.tolist()):
        audit.add(curve("rl", sound, 2, checkpoint=step), f"step {step}")
    totals = counts.sum(axis=1)
    picked = {"run": f"rl@{totals.argmax()}", "baseline": f"rl@{totals.argmin()}", "k": 1}
    narrowed = audit.report(cases=0, **picked)
    (difference,) = narrowed["differences"]
    assert difference["cot_pass_at_k"]["audited"]["both"]["low"] > 0 > difference["strict"]["low"]
    whole = audit.report(cases=0)
    assert (whole["differences"][0]["choices"], difference["choices"]) == (29 * 2, 435 * 2)
    for report in (whole, narrowed):
        assert [leader["named"] for leader in report["leaders"]] == [False]
        assert not BOASTS.search(comparing(report))


@pytest.mark.parametrize(("broad", "words"), [(60, "curves cross"), (44, "curves may cross")])
def test_a_run_that_is_passed_at_a_large_k_does_not_do_best(audit, broad, words):
    audit.add(curve("base", [1] * 10 + [0] * 50) + curve("sharp", [4] * 40 + [0] * 20))
    audit.add(curve("broad", [1] * broad + [0] * (60 - broad)), "broad")
    report = audit.report(cases=0)
    (leader,) = report["leaders"]
    assert (leader["run"], leader["over"], leader["does_best"]) == ("sharp", "base", False)
    assert leader["behind"] == (["broad"] if broad == 60 else [])
    (answer,) = report["answer"]["leads"]
    assert answer.startswith("Against base, sharp is ahead at every K")
    assert "The lead is +62.5 points" in answer
    assert words in answer and "K = 4" in answer and "best" not in answer


def test_only_a_run_that_is_ahead_of_every_other_does_best(audit):
    audit.add(curve("base", [0] * 30) + curve("sft", [1, 0] * 15) + curve("rl", [4] * 30))
    assert "It does best of the 3 curves" in audit.report(cases=0)["answer"]["leads"][0]
    audit.add(curve("twin", [4] * 29 + [0]), "twin")
    assert "not clearly different from twin" in audit.report(cases=0)["answer"]["leads"][0]
    assert not audit.report(cases=0, run=["base", "sft", "rl"])["leaders"][0]["does_best"]


def test_the_baseline_can_lead(audit):
    audit.add(curve("base", [4] * 20) + curve("rl", [1, 0] * 10))
    (leader,) = audit.report(cases=0)["leaders"]
    assert (leader["run"], leader["over"]) == ("base", "rl")
    assert leader["lead"]["low"] > 0


@pytest.mark.parametrize("base_label", [None, "y"])
def test_an_unread_curve_neither_leads_nor_settles_a_claim(audit, base_label):
    audit.add(curve("base", [1, 0] * 15, label=base_label) + curve("rl", [4] * 30, label=None))
    audit.claim("rl", beats="base")
    audit.claim("base", beats="rl")
    report = audit.report(cases=0)
    assert not report["leaders"][0]["named"] and not BOASTS.search(comparing(report))
    assert "unaudited CoT-Pass@K, the largest difference is +87.5" in comparing(report)
    assert [(c["state"], c["reason"]) for c in report["claims"]] == [("open", "unread")] * 2
    assert report["claims"][0]["unaudited"] == 0.875
    assert report["differences"][0]["unread"] and report["differences"][0]["strict"] is None


def test_a_curve_without_a_correct_answer_need_not_be_read(audit):
    audit.add(curve("base", [0] * 20) + curve("rl", [3] * 20))
    audit.claim("rl", beats="base")
    assert claim_of(audit)["state"] == "shown"
    assert audit.status()["unread"] == []


@pytest.mark.parametrize(
    ("sound", "state", "advice"),
    [
        ([4] * 20, "shown", "Every claim is settled"),
        ([0] * 20, "refuted", "Every claim is settled"),
        ([4, 4, 1, 0] * 5, "needs_problems", "More problems, and not more labels"),
    ],
)
def test_a_claim_that_labels_cannot_change_asks_for_none(audit, cli, sound, state, advice):
    audit.add(curve("base", [2] * 20) + curve("rl", sound) + curve("sft", [2] * 20, label=None))
    assert "nobody has read: sft" in audit.report(cases=0)["answer"]["next"]
    audit.claim("rl", beats="base")
    report = audit.report(cases=0)
    (claimed,) = report["claims"]
    assert (claimed["state"], claimed["labels_needed"]) == (state, None)
    assert (claimed["difference"]["low"] > 0) == (state == "shown")
    assert (claimed["difference"]["high"] < 0) == (state == "refuted")
    assert (claimed["problems_needed"] is None) == (state != "needs_problems")
    assert report["answer"]["next"].startswith(advice)
    assert report["claims"] == audit.report(cases=0, run="sft", k=2)["claims"]
    status = audit.status(refresh=True)
    assert (status["claims"], status["next"]) == (report["claims"], "cot-audit report")
    text = cli("status").stdout
    assert report["answer"]["claims"][0] in text and "To narrow" not in text
    assert "Unread     sft" in text


def test_labels_settle_an_open_claim_long_before_all_are_read(audit):
    rows = curve("base", [4] * 60, label=None) + curve("rl", [4] * 60, label=None)
    audit.add(each | {"id": f"{each['run']} {at}"} for at, each in enumerate(rows))
    audit.claim("rl", beats="base")
    states = []
    for count in (10, 150):
        for case in audit.next_cases(count, "ana", "random"):
            run, at = case.id.split()
            audit.label(case.id, "sound" if run == "rl" or int(at) % 4 == 0 else "flawed", "ana")
        status = audit.status(refresh=True)
        (claimed,) = status["claims"]
        states.append((claimed["state"], bool(claimed["labels_needed"]), status["next"]))
    assert states == [("open", True, "cot-audit review"), ("shown", False, "cot-audit report")]


def test_no_leader_is_squared_only_with_a_settled_claim_about_the_same_curves(audit):
    audit.add(curve("base", [1] * 20) + curve("twin", [1] * 20) + curve("rl", [4] * 20))
    assert audit.claim("rl", beats="base")["state"] == "shown"
    (answer,) = audit.report(cases=0, run=["base", "twin"])["answer"]["leads"]
    assert answer.startswith("No curve is shown to differ") and "claim" not in answer


def test_a_claim_allows_for_the_pairs_that_could_have_been_named(audit):
    for benchmark in "ab":
        for step in range(5):
            audit.add(
                curve("rl", [1, 2], checkpoint=step, benchmark=benchmark), f"{benchmark}{step}"
            )
    audit.claim("rl", beats="rl@0")
    assert claim_of(audit)["choices"] == 1
    audit.claim("rl@2", beats="rl@0")
    audit.claim("rl@2", beats="rl@0", benchmark="a")
    assert [each["choices"] for each in audit.report(cases=0)["claims"]] == [3, 10, 20]


@pytest.mark.parametrize(
    ("run", "k", "reason"),
    [("gone", 1, "no_curves"), ("rl", 8, "k_too_large"), ("one", 1, "few_shared")],
)
def test_a_claim_that_cannot_be_tested_says_why(audit, cli, run, k, reason):
    audit.add(curve("base", [1] * 3) + curve("rl", [2] * 3) + curve("one", [2]))
    claims.add(audit._db, Claim(run, None, "base", None, None, k, "2026-01-01T00:00:00Z"))
    claimed = claim_of(audit)
    assert (claimed["state"], claimed["reason"]) == ("needs_problems", reason)
    assert f"{run} beats base at K = {k}: needs more problems." in cli("report").stdout


def test_the_status_has_claims_before_any_label_and_loads_no_numpy(tmp_path):
    with Audit(tmp_path / "audit.db") as audit:
        audit.add(curve("base", [1] * 9, label=None) + curve("rl", [4] * 9, label=None))
        audit.claim("rl", beats="base")
    command = [sys.executable, "-X", "importtime", "-m", "auditor", "status", "--json"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    (claimed,) = json.loads(ran.stdout)["claims"]
    assert (claimed["state"], claimed["reason"], claimed["labels_needed"]) == ("open", "unread", 45)
    assert "numpy" not in ran.stderr


def test_an_old_state_is_not_given_for_a_newer_checkpoint(audit):
    audit.add(curve("base", [0] * 20) + curve("rl", [4] * 20, checkpoint=1))
    audit.claim("rl", beats="base")
    assert audit.status(refresh=True)["claims"][0]["state"] == "shown"
    audit.add(curve("rl", [4] * 20, label=None, checkpoint=2), "later")
    status = audit.status()
    assert (status["claims"][0]["state"], status["unread"]) == ("open", ["rl@2"])
    assert status["next"] == "cot-audit review"


def test_the_status_and_the_model_call_the_same_curves_unread(audit):
    audit.add(
        [
            row(label="y", response="Shared."),
            row(run="copy", response="Shared."),
            row(run="unsure", label="s"),
            row(run="failing", correct=False),
            row(run="labelled where wrong", correct=False, label="n"),
            row(run="labelled where wrong"),
            row(run="undone", id="undone"),
        ]
    )
    audit.label("undone", "sound", "ana")
    audit.undo("ana")
    analysis = audit._analysis(None, False)
    by_model = [analysis.snapshot.curves[at] for at in np.flatnonzero(analysis.is_unread)]
    assert unread.curves(audit._db) == by_model
    assert [each.run for each in by_model] == ["labelled where wrong", "undone"]
