"""The estimator and the queues, through the Audit API. benchmarks/estimator.py is the long run."""

import json
from dataclasses import replace

import numpy as np
import pytest

from auditor import Audit
from auditor.stats.metrics import PassAtK
from tests.helpers.simulation import Simulation, covered, error, population_of
from tests.helpers.worlds import SETTINGS, Setting, make_world, rows, truth_by_id
from tests.rows import row


def read(audit, truth, count, queue="auto", annotator="ana"):
    for start in range(0, count, 20):
        cases = audit.next_cases(min(20, count - start), annotator=annotator, queue=queue)
        with audit.together():
            for case in cases:
                audit.label(case.id, truth[case.id], annotator=annotator)


def audited(report):
    return [one["cot_pass_at_k"]["audited"] for one in report["curves"]]


def pooled(report, rule="majority"):
    return next(one for one in report["rates"] if one["run"] is None and one["rule"] == rule)


def test_two_hundred_labels_correct_a_wrong_curve(tmp_path):
    found, judged = [], []
    for seed, (flawed, sound) in enumerate([(-1.2, 3.0), (0.3, 1.6), (0.3, 1.6)]):
        setting = Setting(flawed, sound, samples=128)
        world = make_world(setting, seed)
        with Audit(tmp_path / f"{seed}.db") as audit:
            audit.add(rows(world, setting.samples))
            read(audit, truth_by_id(world), 200)
            report = audit.report()
        counts = np.array([group.sound.sum() for group in world]).reshape(2, -1, 1)
        true = np.concatenate([PassAtK(np.full(30, 128)).mean(run)[:, 0] for run in counts])
        for one, value in zip(report["curves"], true, strict=True):
            found.append([*one["cot_pass_at_k"]["audited"].values(), value])
            judged.append([*one["cot_pass_at_k"]["overridden"].values(), value])
            assert one["bounds"]["low"] - 1e-9 <= value <= one["bounds"]["high"] + 1e-9
        accepted = np.concatenate([group.votes[~group.sound].sum(axis=1) >= 2 for group in world])
        assert pooled(report)["fpr"]["low"] < accepted.mean() < pooled(report)["fpr"]["high"]
    assert covered(np.array(found)).mean() >= 0.85
    assert error(np.array(found)) < min(0.02, error(np.array(judged)) / 2)


def test_auto_beats_five_times_as_many_random_labels():
    scores = {"auto": [], "random": []}
    for seed in range(4):
        for queue, labels in [("auto", 120), ("random", 600)]:
            sim = Simulation(
                *population_of(make_world(SETTINGS["guessing"], seed), 1024, seed), trust=True
            )
            sim.label(queue, labels, batch=40)
            scores[queue].append(sim.score().curves)
    assert error(np.array(scores["auto"])) < error(np.array(scores["random"]))


def test_with_no_labels_there_is_no_audited_figure(demo):
    report = demo.report()
    assert set(audited(report)) == {None}
    assert {one["fpr"] for one in report["rates"]} == {None}


def test_the_demo_tells_its_story_once_every_case_is_read(demo, demo_key):
    read(demo, demo_key, 90, "random")
    trusted = demo.report(trust_labels=True)
    last = [one for one in trusted["curves"] if one["k"] == 8]
    assert [one["pass_at_k"]["estimate"] for one in last] == pytest.approx([1, 10 / 12])
    assert [list(one["cot_pass_at_k"]["audited"].values()) for one in last] == [
        pytest.approx([n / 12] * 3) for n in (7, 10)
    ]
    assert list(pooled(trusted)["fpr"].values()) == pytest.approx([11 / 31] * 3)
    assert all(figure["low"] < figure["high"] for figure in audited(demo.report()))


def test_disagreements_alone_give_ranges_that_a_few_other_cases_pin_down(demo, demo_key):
    read(demo, demo_key, 100, "disagreements")
    report = demo.report()
    assert report["counts"]["labels"]["labels"] == report["counts"]["disputed"] == 29
    ranged = pooled(report)["fpr"]
    assert ranged["estimate"] is None
    assert ranged["low"] < 11 / 31 < ranged["high"]
    assert {figure["estimate"] for figure in audited(report)} == {None}
    assert sum(pooled(report)["labelled"].values()) == 29
    assert any("unanimous cases" in note for note in report["notes"])
    read(demo, demo_key, 30)
    pinned = pooled(demo.report())["fpr"]
    assert pinned["estimate"] is not None
    assert pinned["high"] - pinned["low"] < (ranged["high"] - ranged["low"]) / 2


def test_hand_picked_labels_are_facts_and_teach_the_model_nothing(audit):
    audit.add([row(n % 10, "yyy", id=str(n)) for n in range(1000)])
    read(audit, dict.fromkeys(map(str, range(1000)), "sound"), 40, "random")
    before = audited(audit.report(trust_labels=True))[0]["estimate"]
    picked = [case.id for case in audit.next_cases(50, "ben", "random", overlap=0)]
    with audit.together():
        for name in picked:
            audit.label(name, "flawed", "ana")
    assert audited(audit.report(trust_labels=True))[0]["estimate"] == pytest.approx(
        before - 0.05, abs=0.015
    )


def test_unsure_labels_that_fall_on_flawed_cots_do_not_hide_them():
    scores = []
    for seed in range(6):
        world = make_world(SETTINGS["guessing"], seed)
        sim = Simulation(*population_of(world, 1024, seed), unsure=(0.5, 0.02))
        sim.label("auto", 200, batch=50)
        scores.append(sim.score().curves)
    assert covered(np.array(scores)).mean() >= 0.85
    assert error(np.array(scores)) < 0.02


SHAPES = {
    "one vote": lambda n: row(n % 5, "yn"[n % 4 == 0]),
    "uneven votes": lambda n: row(n % 5, "yyny-"[: 1 + n % 5]),
    "partly judged": lambda n: row(n % 5, "yyn" * (n % 3 == 0)),
    "no judge": lambda n: row(n % 5),
    "no verdicts": lambda n: row(n % 5, "---"),
    "one rollout a problem": lambda n: row(n, "yyy"),
    "uneven G": lambda n: row(n % 7 % 4, "yyy", correct=n % 3 > 0),
    "many runs": lambda n: row(n % 2, "yyy", run=f"r{n // 6}", checkpoint=n // 30),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_gives_intervals_with_width_until_the_value_is_known(audit, shape):
    audit.add([SHAPES[shape](n) | {"id": str(n)} for n in range(60)])
    truth = dict.fromkeys(map(str, range(60)), "sound")
    read(audit, truth, 12)
    report = audit.report(trust_labels=True)
    for one, figure in zip(report["curves"], audited(report), strict=True):
        assert one["bounds"]["low"] <= figure["low"] <= figure["high"] <= one["bounds"]["high"]
        assert (figure["low"] < figure["high"]) == (one["bounds"]["low"] < one["bounds"]["high"])
    read(audit, truth, 60)
    report = audit.report(trust_labels=True)
    assert audited(report) == [one["pass_at_k"] for one in report["curves"]]


def test_a_missing_vote_is_neither_a_pass_nor_a_fail(audit):
    audit.add([row(votes=votes) for votes in ("yyy", "nnn", "yn-", "yy-")])
    figures = audit.report()["curves"][0]["cot_pass_at_k"]
    assert figures["any"] == {"estimate": 0.75, "low": 0.75, "high": 0.75}
    for rule, low, high in [("majority", 0.5, 0.75), ("all", 0.25, 0.5)]:
        assert (
            low == figures[rule]["low"] < figures[rule]["estimate"] < figures[rule]["high"] == high
        )


def test_the_two_uncertainties_of_a_difference_are_kept_apart(demo, demo_key):
    read(demo, demo_key, 90, "random")
    last = demo.report(trust_labels=True)["differences"][-1]["cot_pass_at_k"]["audited"]
    assert last["labels"] == {"estimate": 0.25, "low": 0.25, "high": 0.25}
    assert last["problems"]["low"] < 0.1 and last["problems"]["high"] > 0.4


def test_the_same_file_gives_the_same_report(demo, demo_key):
    read(demo, demo_key, 20)
    with Audit(demo.path) as again:
        assert again.report() == demo.report()


def test_runs_that_tie_on_a_few_problems_may_still_differ(audit):
    audit.add([row(n, "yyy", run=run) for run in ("base", "rlvr") for n in range(16)])
    figure = audit.report()["differences"][0]["pass_at_k"]["problems"]
    reach = 2 / (16 + 4) * (2.131 / 1.960) * (16 / 15) ** 0.5  # with Student's t for 16 problems
    assert figure == pytest.approx({"estimate": 0, "low": -reach, "high": reach}, abs=1e-4)


def test_votes_missing_at_random_do_not_move_the_rates(tmp_path):
    rng = np.random.default_rng(0)
    sound = rng.random(3000) < 0.6
    votes = rng.random((3000, 3)) < np.where(sound, 0.88, 0.35)[:, None]
    kept = np.where(rng.random(votes.shape) < 0.25, "-", np.where(votes, "y", "n"))
    with Audit(tmp_path / "audit.db") as audit:
        audit.add(row(n % 30, kept[n], "ny"[int(sound[n])]) for n in range(3000))
        report = audit.report(cases=0)
    for rule, needed in [("any", 1), ("majority", 2), ("all", 3)]:
        accepted = votes.sum(axis=1) >= needed
        for name, true in [("fpr", accepted[~sound].mean()), ("fnr", 1 - accepted[sound].mean())]:
            figure = pooled(report, rule)[name]
            assert figure["low"] - 0.004 <= true <= figure["high"] + 0.004, (rule, name)
            assert 0 < figure["high"] - figure["low"] < 0.07


def test_a_label_counts_for_every_copy_of_its_cot(audit):
    copies = [
        row("p", "yyy", id=f"{run}{n}", run=run, response="Same.") for run in "ab" for n in range(4)
    ]
    audit.add(copies)
    (case,) = audit.next_cases(8, "ana")
    audit.label(case.id, "flawed", "ana")
    assert {figure["high"] for figure in audited(audit.report(trust_labels=True))} == {0}
    doubted = audited(audit.report())
    assert doubted[0] == doubted[-1]  # the copies are sound together or not at all


def test_copies_with_clashing_imported_labels_keep_their_own(audit):
    audit.add([row("p", "y", label, id=str(n), response="Same.") for n, label in enumerate("ynnn")])
    assert audited(audit.report())[0] == {"estimate": 0.25, "low": 0.25, "high": 0.25}


def scored_rows(count, judges=1):
    """Every verdict is sound, so only the scores tell anything."""
    rng = np.random.default_rng(1)
    sound = rng.random(count) < 0.5
    scores = sound[:, None] + rng.normal(0, 0.3 * judges**0.5, (count, judges))
    found = [
        row(n // 4, id=str(n))
        | {
            "votes": [
                {"judge": f"j{j}", "verdict": "sound", "score": s} for j, s in enumerate(each)
            ]
        }
        for n, each in enumerate(scores.tolist())
    ]
    return found, {str(n): "sound" if one else "flawed" for n, one in enumerate(sound)}


@pytest.mark.parametrize("judges", [1, 20])
def test_the_panel_learns_from_scores_what_verdicts_do_not_say(audit, tmp_path, judges):
    found, truth = scored_rows(400, judges)
    audit.add(found)
    read(audit, truth, 80, "random")
    audit.export(tmp_path / "rows.jsonl", judge="panel")
    exported = list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines()))
    assert np.mean([one["judge_verdict"] != truth[one["id"]] for one in exported]) < 0.1
    assert (
        np.mean([(one["p_sound"] - (truth[one["id"]] == "sound")) ** 2 for one in exported]) < 0.06
    )


def test_the_panel_is_not_scored_on_labels_that_it_has_seen(audit):
    coins = np.random.default_rng(2).choice(["y", "n"], 160)
    audit.add([row(n, "y", coin) for n, coin in enumerate(coins)])
    rates = pooled(audit.report("panel"))
    assert rates["balanced_accuracy"]["estimate"] == pytest.approx(0.5, abs=0.12)


def test_labels_that_taught_a_prompt_do_not_vouch_for_it_elsewhere():
    population, sound = population_of(make_world(Setting(problems=200, samples=16), 3), 16, 3)
    taught = population.groups.problem % 2 == 0
    on_taught = taught[population.group]
    accepts = np.where(on_taught, sound, np.random.default_rng(0).random(len(sound)) < 0.6)
    population = replace(population, votes=np.eye(3, dtype=int)[1 - accepts][:, None])
    misses = []
    for known in ({}, {0: taught}):
        sim = Simulation(replace(population, taught=known), sound, trust=True)
        for rollout in [*np.flatnonzero(on_taught)[::2], *np.flatnonzero(~on_taught)[::9]]:
            sim.read(rollout)
        chance = sim.soundness().chance
        misses.append(abs((chance - sound)[~on_taught & ~accepts].mean()))
    assert misses[1] < 0.08 and misses[0] > 2 * misses[1]


@pytest.mark.filterwarnings("error")
def test_a_file_without_a_correct_rollout_has_nothing_to_read(audit):
    audit.add([row(n, "y", correct=False, judge=f"j{n % 2}") for n in range(4)])
    assert audit.next_cases(5, "ana") == []
    assert audit.report()["curves"][0]["pass_at_k"]["high"] == 0


def test_a_second_look_is_no_independent_reading_by_that_person(audit):
    audit.add([row(n, "nnn", id=str(n)) for n in range(20)])
    read(audit, dict.fromkeys(map(str, range(20)), "sound"), 20, "random")
    before = audit._analysis(None, False).reader_errors["ana"][0].mean()
    read(audit, dict.fromkeys(map(str, range(20)), "sound"), 20, "second-look")
    analysis = audit._analysis(None, False)
    assert analysis.readings.said.sum(axis=0).tolist() == [0, 20, 0, 0, 20, 0]
    assert analysis.reader_errors["ana"][0].mean() > before / 4


def test_a_flaw_found_at_a_second_look_shows_that_the_reader_misses_some(audit):
    audit.add([row(n, "nnn" if n % 2 else "yyy", id=str(n)) for n in range(60)])
    truth = {str(n): "flawed" if n % 2 else "sound" for n in range(60)}
    read(audit, truth | {str(n): "sound" for n in range(1, 20, 2)}, 60, "random")
    read(audit, truth, 20, "second-look")
    assert audit._analysis(None, False).reader_errors["ana"][0].mean() > 0.15
    assert audited(audit.report())[0]["estimate"] == pytest.approx(0.5, abs=0.06)


def test_a_judge_tried_on_labelled_cases_makes_none_disputed(audit):
    audit.add([row(n, "yyy", id=str(n)) for n in range(3)])
    audit.label("0", "sound", "ana")
    audit.judge(function=lambda case: "flawed", name="draft", labelled=True)
    assert [judge.scope for judge in audit.judges()] == ["all", "labelled"]
    assert audit.report()["counts"]["disputed"] == 0
