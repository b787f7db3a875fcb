"""Each curve's own errors, the mark of an unread curve, and the checks on differences."""

import csv
import re

import numpy as np
import pytest

from auditor.report import build, drawing
from auditor.report.panes import Plot
from auditor.report.section import Source
from auditor.report.sections.checkpoint_chart import charts_over_checkpoints
from auditor.report.selection import ReportOptions
from auditor.stats.figures import known
from tests.rows import row


def by_run(rows):
    return {each["run"]: each for each in rows}


def label_at_random(audit, sound, count):
    """`sound` has each id's truth."""
    chosen = np.random.default_rng(0).permutation(list(sound))[:count].tolist()
    verdicts = {name: "sound" if sound[name] else "flawed" for name in chosen}
    labels = [
        {"id": name, "labels": [{"annotator": "a", "verdict": verdict}]}
        for name, verdict in verdicts.items()
    ]
    audit.add(labels, "sheet", random_sample=True)


def add_curve(audit, name, problems=range(20), **keys):
    """A quarter is rejected and flawed, and a quarter accepted and flawed. Returns the truths."""
    sound = {}
    rows = []
    for problem in problems:
        for draw in range(4):
            sound[f"{name}/{problem}/{draw}"] = draw > 1
            rows.append(row(problem, "y" if draw else "n", id=f"{name}/{problem}/{draw}", **keys))
    audit.add(rows)
    return sound


def test_each_curve_has_its_own_labels_and_rates(audit):
    kinds = {"base": ["yy", "yy", "yy", "nn"], "rl": ["yy", "yn", "yn", "nn", "ny"]}
    audit.add(
        row("p", vote, label, run=run) for run, pairs in kinds.items() for vote, label in pairs
    )
    audit.add([row("p", correct=False, run="hopeless")])
    errors = by_run(audit.report(trust_labels=True)["curve_errors"])
    shares = {
        run: [
            each[name] and each[name]["estimate"] for name in ("fpr", "fnr", "flawed_of_accepted")
        ]
        for run, each in errors.items()
    }
    assert shares["base"] == [0, 0, 0]
    assert shares["rl"] == pytest.approx([2 / 3, 1 / 2, 2 / 3])
    assert shares["hopeless"] == [None, None, None]
    assert {run: each["labels"] for run, each in errors.items()} == {
        "base": 4,
        "rl": 5,
        "hopeless": 0,
    }
    assert not any(each["unread"] for each in errors.values())


@pytest.mark.parametrize("judge", ["j", "panel"])
def test_the_only_curve_of_a_run_has_the_rates_of_that_run(audit, judge):
    sound = add_curve(audit, "base") | add_curve(audit, "rl", run="rl")
    label_at_random(audit, sound, 40)
    report = audit.report(judge=judge)
    rates = by_run(each for each in report["rates"] if each["rule"] == "majority")
    for errors in report["curve_errors"]:
        of_run = rates[errors["run"]]
        assert (errors["fpr"], errors["fnr"]) == (of_run["fpr"], of_run["fnr"])
        precision = of_run["precision"]["estimate"]
        assert errors["flawed_of_accepted"]["estimate"] == pytest.approx(1 - precision)


def test_missing_votes_are_drawn_from_each_curve_s_own_votes(audit):
    votes = {"base": ["nnn"] * 20 + ["n--"] * 10, "rl": ["yyn"] * 20 + ["yn-"] * 10}
    audit.add(row("p", each, "n", run=run) for run in votes for each in votes[run])
    errors = by_run(audit.report(trust_labels=True)["curve_errors"])
    assert errors["base"]["fpr"]["estimate"] < 0.03
    assert errors["rl"]["fpr"]["estimate"] > 0.97


def test_labels_that_speak_for_no_other_rollout_give_ranges(audit):
    audit.add([row("p", "y", "n"), row("p", "y", "y"), row("p", "y"), row("p", "y")])
    (errors,) = audit.report(trust_labels=True)["curve_errors"]
    assert errors["flawed_of_accepted"] == {"estimate": None, "low": 0.25, "high": 0.75}


def test_without_any_label_no_curve_is_singled_out(audit, cli):
    add_curve(audit, "base")
    add_curve(audit, "rl", run="rl")
    report = audit.report()
    assert report["curve_errors"] == report["warnings"] == []
    assert "(unread)" not in cli("report", "--full").output


def test_a_run_imported_after_the_labels_is_called_unread_everywhere(audit, tmp_path):
    label_at_random(audit, add_curve(audit, "base"), 30)
    add_curve(audit, "late", run="my rl")
    folder = tmp_path / "paper"
    report = audit.report(out=folder)

    assert "my rl is unread" in report["warnings"][0]
    assert "`cot-audit review --run 'my rl'`" in report["warnings"][0]
    assert report["answer"]["curves"][1].startswith("my rl (unread): ")
    assert "labelled in my rl, which the tables mark as unread" in report["methods"]
    tables = audit.tables(report)
    for name in ("summaries", "curves", "related", "robustness", "difficulty", "curve_errors"):
        marks = set(zip(tables[name]["run"], tables[name]["unread"], strict=True))
        assert marks == {("base", False), ("my rl", True)}, name
    for rows in (report["rates"], report["blind"]["rates"], report["blind"]["curves"]):
        assert {each["run"] for each in rows if each["unread"]} == {"my rl"}

    for path in (folder / "tables").iterdir():
        text = path.read_text()
        assert text.count("my rl") == text.count("my rl (unread)"), path.name
        assert "base (unread)" not in text
    for name in ("curves", "robustness", "difficulty", "slices"):
        with (folder / f"figures/{name}.csv").open(encoding="utf-8-sig") as file:
            lines = [line for line in csv.DictReader(file) if line["unread"].lower() == "true"]
        assert {line.get("run") or line["slice"] for line in lines} == {"my rl"}
        assert "my rl (unread)" in (folder / f"figures/{name}.svg").read_text()
    source = Source(audit._db, audit._analysis(None, False), ReportOptions())
    panes = build.panes_of(build.report_from(source), source)
    plot = next(pane for pane in panes if isinstance(pane, Plot))
    drawn = [(trace.name, trace.remark, trace.is_dashed) for trace in plot.traces]
    assert drawn == [("base", "", False), ("my rl", "unread", True)]


def test_the_chart_over_checkpoints_shows_the_judge_and_what_is_unread(audit):
    sound = add_curve(audit, "a", checkpoint=3) | add_curve(audit, "b", checkpoint=20)
    label_at_random(audit, sound, 40)
    add_curve(audit, "c", checkpoint=37)
    report = audit.report()
    assert "`cot-audit review --run base@37`" in report["warnings"][1]

    (chart,) = charts_over_checkpoints(report, 2)
    axes = chart.canvas.axes[0]
    passes, judged, audited = (line.get_ydata().tolist() for line in axes.lines)
    assert (passes, judged) == ([100] * 3, [75] * 3)
    assert audited[0] < 70
    is_hollow = (axes.collections[-1].get_facecolors() == 1).all(axis=1)
    assert is_hollow.tolist() == [False, False, True]
    assert axes.get_xticks().tolist() == [3, 20, 37]


@pytest.mark.parametrize(
    "steps", [range(7, 2000, 13), [0, 1, 2, 50_000], [2**n for n in range(12)]]
)
def test_ticks_stand_apart_on_real_checkpoints(steps):
    _, (axes,) = drawing.panels(1, 1, 1, 1)
    drawing.checkpoint_axis(axes, steps)
    ticks = axes.get_xticks()
    assert set(ticks) <= set(steps)
    assert np.diff(ticks).min() > max(steps) / 5


def test_many_curves_are_told_in_brief(audit, cli):
    audit.add(
        row("p", "y", "n" if step == 4 else "y", checkpoint=step)
        for step in range(12)
        for _ in "ab"
    )
    audit.add(row("p", "y", checkpoint=step) for step in range(12, 50))
    text = " ".join(cli("report", "--trust-labels").output.split())
    assert "38 of the 50 curves are unread: base@12, base@13, base@14, base@15 and 34 more" in text
    assert "read some of it, as with `cot-audit review`." in text
    table = text.partition("These are the 8 of 50 curves")[2]
    overview = text.partition("--full has the others.")[2].partition("Differences from")[0]
    assert re.findall(r"base@\d+", overview) == ["base@0", "base@49"]
    assert "base@4 2 100.0" in table
    differences = text.partition("Differences from base@0")[2].partition("Every K")[0]
    assert re.findall(r"base@\d+", differences) == ["base@1", "base@49"]


def test_with_a_claim_on_other_curves_the_warning_names_an_unread_checkpoint(audit):
    label_at_random(audit, add_curve(audit, "a") | add_curve(audit, "b", run="other"), 40)
    add_curve(audit, "c", run="rl", checkpoint=1)
    add_curve(audit, "d", run="rl", checkpoint=2)
    audit.claim("other", "base")
    assert "`cot-audit review --run rl@2`" in audit.report()["warnings"][0]


@pytest.mark.parametrize(("vote", "left"), [("y", 0.15 - 0.6 / 3 / 2), ("n", 0.15)])
def test_missed_flaws_cost_the_run_whose_flaws_the_judge_accepts(audit, vote, left):
    """Each problem has 20 rollouts. `rl` has 3 more sound ones, and 6 flaws with this vote."""
    kinds = {"base": ["yy"] * 11 + ["nn"] * 9, "rl": ["yy"] * 14 + [vote + "n"] * 6}
    audit.add(
        row(problem, *pair, run=run)
        for run in kinds
        for problem in range(100)
        for pair in kinds[run]
    )
    report = audit.report(k=1, trust_labels=True)
    shifts = {each["run"]: each["difference"] for each in report["robustness"]}
    assert shifts["base"] is None
    assert shifts["rl"]["estimate"] == pytest.approx(0.15)
    assert shifts["rl"]["missing_25_percent"] == pytest.approx(left, abs=0.003)


@pytest.mark.parametrize(("baseline", "vote"), [("base", "y"), ("rl", "y"), ("base", "n")])
def test_a_lead_that_missed_flaws_would_overturn_is_pointed_out(audit, baseline, vote):
    kinds = {"base": ["yy"] * 2 + ["nn"] * 8, "rl": ["yy"] * 4 + [vote + "n"] * 6}
    audit.add(
        row(problem, *pair, run=run)
        for run in kinds
        for problem in range(60)
        for pair in kinds[run]
    )
    findings = audit.report(k=1, trust_labels=True, baseline=baseline)["findings"]
    told = [text for text in findings if "rl is no longer clearly ahead of base at K = 1" in text]
    assert len(told) == (1 if vote == "y" else 0)


def test_the_model_free_difference_is_on_the_shared_problems_and_joins_the_alarm(
    audit, monkeypatch
):
    sound = add_curve(audit, "base") | add_curve(audit, "rl", run="rl")
    alone = add_curve(audit, "alone", range(20, 60), run="rl")
    label_at_random(audit, sound | dict.fromkeys(alone, False), 240)
    base, rl, *rates = audit.report(k=2)["model_free"]
    assert [check["difference"] for check in (base, *rates)] == [None] * 3
    assert rl["model_free"]["high"] < 0.3
    difference = rl["difference"]
    assert (difference["baseline_run"], difference["shared_problems"]) == ("base", 20)
    assert -0.2 < difference["model_free"]["low"] < 0 < difference["model_free"]["high"] < 0.2

    class WrongPairing:
        def __init__(self, *_):
            pass

        def figures(self, *_):
            return {1: {"labels": known(0.5)}}

    monkeypatch.setattr("auditor.report.sections.model_free.Pairing", WrongPairing)
    (warning,) = (text for text in audit.report()["warnings"] if "contradict" in text)
    assert "CoT-Pass@1 of rl minus that of base" in warning
