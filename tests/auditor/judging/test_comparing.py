from itertools import cycle

import numpy as np
import pytest

from auditor import AuditError
from auditor.report.sections.rates import pooled
from auditor.review.recording import labels_on
from tests.rows import row
from tests.scripted import NO, YES, prompt_of


def two_judges(first, second, **fields):
    votes = row(votes=first, judge="a")["votes"] + row(votes=second, judge="b")["votes"]
    return row(**fields) | {"votes": votes}


def test_fully_labelled_rates_are_counts(cli, audit):
    cases = [("y", "n", "n"), ("y", "y", "n"), ("y", "n", "y"), ("y", "y", "y"), ("y", "y", "y")]
    audit.add([two_judges(a, b, label=label, id=f"r{n}") for n, (a, b, label) in enumerate(cases)])
    found = audit.compare()
    assert [(one["fpr"]["high"], one["fnr"]["low"]) for one in found["judges"]] == [
        (1, 0),
        (0.5, pytest.approx(1 / 3)),
    ]
    assert found["differences"][0]["fpr"] == {"estimate": -0.5, "low": -0.5, "high": -0.5}
    assert [case["id"] for case in found["cases"]] == ["r0", "r2"]
    assert "b minus a" in cli("compare").stdout
    with pytest.raises(AuditError, match="two judges"):
        audit.compare("a")


def test_a_rate_is_the_reports_although_missing_votes_are_drawn(audit):
    tallies = cycle(["yn-", "y--", "nn-", "yyy", "n-y"])
    audit.add(two_judges(next(tallies), "y", label="yn"[n % 2], problem=n) for n in range(60))
    compared = audit.compare("a", "b")["judges"][0]
    reported = pooled(audit.report("a")["rates"])
    assert reported["fpr"]["low"] < reported["fpr"]["high"]
    assert (compared["fpr"], compared["fnr"]) == (reported["fpr"], reported["fnr"])


def test_the_halves_split_the_problems(audit):
    audit.add([two_judges("y", "n", problem=n // 2, label="n", id=str(n)) for n in range(40)])
    tune, test = (
        {int(c["id"]) // 2 for c in audit.compare(half=half)["cases"]} for half in ("tune", "test")
    )
    assert tune and test
    assert sorted([*tune, *test]) == list(range(20))


def test_a_judge_run_on_chosen_cases_alone_gets_the_rates_of_all(audit, serve):
    """The second judge errs only where the first is split, and the queue favours those cases."""
    rng = np.random.default_rng(0)
    sound, split = rng.random(2000) < 0.7, rng.random(2000) < 0.1
    votes = np.where(split, "yyn", np.where(sound, "yyy", "nnn"))
    audit.add([row(n % 20, str(votes[n]), id=str(n), response=f"#{n}#") for n in range(2000)])
    for queue, count in [("disagreements", 100), ("random", 100)]:
        for case in audit.next_cases(count, "ana", queue):
            audit.label(case.id, "sound" if sound[int(case.id)] else "flawed", "ana")
    before = audit.report(trust_labels=True)["rates"][2]["fpr"]

    def script(body):
        n = int(prompt_of(body).split("#")[1])
        return YES if sound[n] or split[n] else NO

    assert audit.judge(servers=[serve(script).url], votes=1, labelled=True).votes == 200
    fpr = audit.compare(trust_labels=True)["judges"][1]["fpr"]
    assert fpr["low"] < split[~sound].mean() < fpr["high"] < 0.3  # counting the labels gives 0.5
    assert audit.report("tiny")["rates"] == []
    assert audit.report(trust_labels=True)["rates"][2]["fpr"] == pytest.approx(before, abs=0.03)


def test_a_judge_tried_on_hand_picked_cases_gets_no_curve(audit, serve):
    audit.add([row(n % 3, id=str(n)) for n in range(30)])
    audit.label("0", "flawed", "ana")
    audit.judge(servers=[serve(lambda _: NO).url], labelled=True)
    assert {one["cot_pass_at_k"]["majority"] for one in audit.report()["curves"]} == {None}
    with pytest.raises(AuditError, match="gives no curves"):
        audit.set_primary_judge("tiny")


def label_from(audit, queue, count):
    for case in audit.next_cases(count, "ana", queue):
        audit.label(case.id, "flawed" if int(case.id) % 3 else "sound", "ana")


def vote_on(audit, ids):
    audit.add([{"id": str(n), "votes": row(votes="yyn")["votes"]} for n in ids], "votes")


@pytest.mark.parametrize("imported", [False, True])
def test_a_pilot_whose_rollouts_were_all_labelled_keeps_its_rates(audit, serve, imported):
    audit.add([row(n % 5, id=str(n)) for n in range(100)])
    if imported:
        vote_on(audit, range(12))
    else:
        replies = cycle([YES, YES, NO])
        audit.judge(servers=[serve(lambda _: next(replies)).url], limit=12, concurrency=1)
    label_from(audit, "disagreements", 12)
    counts = audit.report()["counts"]
    assert (counts["judged"], counts["labels"]["sampled"]) == (12, 12)


def test_another_run_does_not_cost_a_judge_its_rates(audit):
    audit.add([row(n % 5, id=str(n)) for n in range(30)])
    label_from(audit, "random", 30)
    vote_on(audit, range(30))
    audit.add([row(run="new")])
    assert audit.report(trust_labels=True)["rates"][2]["fpr"]["estimate"] == 1


def test_imported_votes_on_the_chosen_cases_alone_give_no_rates(audit):
    audit.add([row(n % 5, id=str(n)) for n in range(100)])
    label_from(audit, "auto", 20)
    vote_on(audit, [n for n in range(100) if labels_on(audit._db, str(n))])
    report = audit.report()
    assert report["rates"] == [] and "no votes that figures can rest on" in report["findings"][0]


@pytest.mark.parametrize("labelled", [False, True])
def test_a_partly_judged_judge_is_given_no_errors_that_it_never_made(audit, labelled):
    audit.add([row(n % 10, id=str(n), response=f"{n}") for n in range(300)])

    def perfect(case):
        return "flawed" if int(case.response) % 3 else "sound"

    audit.judge(function=perfect, name="pilot", limit=90)
    label_from(audit, "random", 100)
    audit.judge(function=perfect, name="other", labelled=labelled)
    found, status = audit.compare(), audit.status(refresh=True)["precision"]
    for rate in ("fpr", "fnr"):
        assert found["judges"][0][rate] == pytest.approx(status[rate], abs=0.005)
        assert found["judges"][1][rate]["estimate"] < 0.06
        assert found["differences"][0][rate]["estimate"] == pytest.approx(0, abs=0.05 * labelled)
    assert "90 for pilot" in found["notes"][0]


def test_judges_that_share_no_rollout_have_rates_and_no_difference(audit):
    audit.add(row(0, vote, "n", judge=name) for name, vote in ["ay", "an", "bn"])
    found = audit.compare()
    assert [one["fpr"]["high"] for one in found["judges"]] == [0.5, 0]
    assert found["differences"][0]["fpr"] is None
