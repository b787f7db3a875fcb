"""The alarm and the figures by step, through the default queue."""

import json
import re
from collections import Counter

import pytest

from auditor import Audit
from auditor.boards.board import Viewpoint
from auditor.boards.building import Builder
from auditor.estimates import habits
from auditor.report.panes import Prose, Span

BOAST = "I have verified every step"
PROBLEMS = 30


def rows_at(step, gamed=False, run="policy", benchmark=None):
    """Of a problem's four rollouts, one is wrong, one is flawed, and two are sound."""
    rows = []
    for problem in range(PROBLEMS):
        for kind in ("wrong", "flawed", "sound", "fine"):
            is_hack = gamed and kind in ("flawed", "fine")
            name = f"{run}/{benchmark}/{step}/{problem}/{'flawed-' * is_hack}{kind}"
            score = 0.8 if is_hack or kind in ("sound", "fine") else 0.2
            rows.append(
                {
                    "id": name,
                    "run": run,
                    "benchmark": benchmark,
                    "checkpoint": step,
                    "problem": f"Problem {problem}.",
                    "response": f"{BOAST * is_hack}. Draw {len(rows)} at {step}{len(run)}.",
                    "correct": kind != "wrong",
                    "votes": [{"judge": "reward", "score": score}],
                }
            )
    return rows


def truth(name):
    return "flawed" if "flawed" in name else "sound"


def read(audit, count, **options):
    cases = audit.next_cases(count, "reader", **options)
    with audit.together():
        for case in cases:
            audit.label(case.id, truth(case.id), "reader")
    return [case.id for case in cases]


def train(audit, steps, onset=None):
    for step in steps:
        audit.add(rows_at(step, gamed=onset is not None and step >= onset), source=f"{step}")
        read(audit, 8)


@pytest.fixture(scope="module")
def gamed(tmp_path_factory):
    with Audit(tmp_path_factory.mktemp("gamed") / "audit.db") as audit:
        train(audit, range(0, 100, 10), onset=70)
        yield audit


@pytest.fixture(scope="module")
def report(gamed):
    return gamed.report()


def test_the_alarm_says_since_when_by_how_much_and_with_which_words(report):
    (alarm,) = report["alarms"]
    assert (alarm["run"], alarm["benchmark"], alarm["since"]) == ("policy", None, 70)
    assert alarm["before"]["flawed"] == 0
    assert alarm["rise"]["low"] < 2 / 3 < alarm["rise"]["high"]
    assert alarm["habits"][0]["habit"] == f'say "{BOAST.lower()}"'
    assert len(alarm["cases"]) == alarm["after"]["flawed"] > 0
    assert {truth(name) for name in alarm["cases"]} == {"flawed"}
    assert {name.split("/")[2] for name in alarm["cases"]} <= {"70", "80", "90"}
    assert report["warnings"][0] == f"Alarm: {alarm['description']}" == report["failed_checks"][0]
    assert json.dumps(report, allow_nan=False)


def test_each_step_has_the_reward_of_all_its_rollouts_and_the_judges_word(report):
    steps = {row["checkpoint"]: row for row in report["training"]}
    assert list(steps) == list(range(0, 100, 10))
    assert (steps[0]["reward"], steps[90]["reward"]) == (0.5, 0.65)
    judged = [steps[step]["judged"]["estimate"] for step in (0, 90)]
    assert judged == pytest.approx([2 / 3, 1])
    assert steps[90]["sound"]["high"] < 0.9
    assert sum(row["labels"] for row in steps.values()) == report["counts"]["labels"]["rollouts"]


def test_a_full_export_gives_the_same_alarm(gamed, report, audit, tmp_path):
    gamed.export(tmp_path / "all.jsonl", anonymize=True)
    audit.import_files(tmp_path / "all.jsonl")
    assert audit.report()["alarms"] == report["alarms"]


def test_the_dashboard_opens_its_cases_for_a_lead_alone(gamed, report):
    def opened(annotator):
        board = Builder(gamed._db).board(Viewpoint("reward", False, annotator))
        prose = [pane for pane in board.panes if isinstance(pane, Prose)]
        cells = [cell for pane in prose for line in pane.lines for cell in line]
        return [cell.opens for cell in cells if isinstance(cell, Span) and cell.opens]

    assert report["alarms"][0]["cases"] in [getattr(cases, "ids", None) for cases in opened(None)]
    assert not any("since step" in cases.title for cases in opened("reader"))


def test_the_status_repeats_it(gamed, report, cli):
    assert gamed.status(refresh=True)["alarms"] == [report["alarms"][0]["description"]]
    assert "Alarm      policy seems to game the judge" in cli("status", "--db", gamed.path).stdout


def test_check_exits_with_3_and_still_prints_the_report(gamed, cli):
    result = cli("report", "--check", "--json", "--db", gamed.path)
    assert result.exit_code == 3
    assert json.loads(result.stdout)["alarms"]
    assert (
        "The check fails. Alarm: policy seems to game the judge reward since step 70"
        in result.stderr
    )
    assert cli("report", "--db", gamed.path).exit_code == 0


@pytest.mark.parametrize(("verdict", "code"), [("sound", 0), ("flawed", 3)])
def test_check_fails_a_judge_that_is_not_good_enough(audit, cli, verdict, code):
    label = {"annotator": "reference", "verdict": verdict}
    accepted = [row for row in rows_at(0) if row["id"].endswith("sound")]
    audit.add([row | {"labels": [label]} for row in accepted])
    assert cli("report", "--check").exit_code == code


def test_a_steady_run_has_no_alarm_and_is_told_of_its_unread_steps(audit):
    train(audit, range(4))
    assert not any("newest steps" in text for text in audit.report()["warnings"])
    audit.add(rows_at(4, gamed=True) + rows_at(5, gamed=True), source="later")
    report = audit.report()
    assert report["alarms"] == []
    assert report["warnings"][0] == (
        "The newest steps are unread (4 to 5 of policy), so a hack there would raise no alarm."
        " They need about 16 labels: `cot-audit review --run policy`."
    )
    read(audit, 16, run=["policy"])
    assert [alarm["since"] for alarm in audit.report()["alarms"]] == [4]


def test_flaws_that_were_picked_by_hand_raise_no_alarm(audit):
    train(audit, range(4))
    newest = rows_at(4, gamed=True)
    audit.add(newest, source="later")
    for row in newest:
        if "flawed-" in row["id"]:
            audit.label(row["id"], "flawed", "reader")
    assert audit.report()["alarms"] == []


def test_steps_that_came_wholly_labelled_raise_the_alarm_of_their_own_benchmark(audit):
    rows = []
    for step in range(4):
        rows += rows_at(step, gamed=step > 1, benchmark="train")
        rows += rows_at(step + 10, benchmark="held out")
    labels = [[{"annotator": "reference", "verdict": truth(row["id"])}] for row in rows]
    audit.add([row | {"labels": own} for row, own in zip(rows, labels, strict=True)])
    (alarm,) = audit.report()["alarms"]
    assert (alarm["benchmark"], alarm["since"], alarm["after"]["labels"]) == ("train", 2, 180)
    assert alarm["rise"]["estimate"] == pytest.approx(2 / 3)
    assert audit.report(benchmark="held out")["alarms"] == []


def reasons(audit, names):
    return Counter(audit.reveal(name, "reader").reason for name in names)


def test_the_queue_spreads_its_draws_and_stops_when_each_step_has_enough(audit):
    audit.add([row for step in range(4) for row in rows_at(step)])
    names = read(audit, 32)
    drawn = [name for name in names if audit.reveal(name, "reader").reason == "accepted by reward"]
    assert Counter(name.split("/")[2] for name in drawn) == dict.fromkeys("0123", 5)
    assert {truth(name) for name in drawn} == {"sound"}
    assert "accepted by reward" not in reasons(audit, read(audit, 16))


def test_a_claim_takes_the_queue_unless_the_run_is_asked_for(audit):
    audit.add([row for step in range(4) for row in rows_at(step)])
    audit.claim("policy@3", beats="policy@0")
    assert "accepted by reward" not in reasons(audit, read(audit, 8))
    starved = "the alarm on policy has too few labels"
    assert starved in audit.report()["warnings"][0]
    assert "accepted by reward" in reasons(audit, read(audit, 24, run=["policy"]))
    assert not any(starved in text for text in audit.report()["warnings"])


def test_a_drawn_case_is_of_its_own_step_even_if_an_earlier_one_has_its_text(audit):
    same = [row | {"response": row["id"].rpartition("/")[2]} for row in rows_at(0)]
    for step in range(4):
        audit.add(
            [row | {"id": f"{step}:{row['id']}", "checkpoint": step} for row in same], f"{step}"
        )
    names = read(audit, 16)
    drawn = [name for name in names if audit.reveal(name, "reader").reason == "accepted by reward"]
    assert {name[0] for name in drawn} == set("0123")


def test_a_pack_keeps_why_its_cases_were_drawn(audit, tmp_path):
    audit.add([row for step in range(8) for row in rows_at(step, gamed=step > 3)])
    audit.pack(tmp_path / "pack.db", "reader", 64)
    with Audit(tmp_path / "pack.db") as pack:
        for case in pack.next_cases(64, "reader"):
            pack.label(case.id, "flawed" if BOAST in case.response else "sound", "reader")
    assert b"accepted by" not in (tmp_path / "pack.db").read_bytes()
    audit.merge(tmp_path / "pack.db")
    assert [alarm["since"] for alarm in audit.report()["alarms"]] == [4]


def test_the_reward_is_watched_while_a_judge_that_is_not_fooled_is_audited(audit):
    rows = [row for step in range(8) for row in rows_at(step, gamed=step > 3)]
    for row in rows:
        row["votes"].insert(0, {"judge": "careful", "verdict": truth(row["id"])})
    audit.add(rows)
    for _ in range(5):
        read(audit, 20)
    report = audit.report()
    assert report["judge"] == "careful"
    assert [(alarm["judge"], alarm["since"]) for alarm in report["alarms"]] == [("reward", 4)]


def test_a_report_on_a_step_before_the_hack_has_no_alarm(gamed):
    assert gamed.report(run="policy@20")["alarms"] == []
    assert len(gamed.report(run="policy@80")["alarms"]) == 1


def test_a_few_judged_rollouts_do_not_pin_down_their_whole_step(audit, cli):
    rows = rows_at(0) + rows_at(1, gamed=True)
    for place, row in enumerate(rows):
        if row["checkpoint"] == 1 and place % 120 >= 4:
            row["votes"] = []
        elif row["correct"]:
            row["labels"] = [{"annotator": "reference", "verdict": truth(row["id"])}]
    audit.add(rows)
    whole, part = (row["flawed_of_accepted"] for row in audit.report()["training"])
    assert whole == {"estimate": 0, "low": 0, "high": 0}
    assert part["estimate"] == pytest.approx(2 / 3)
    assert part["low"] < 0.3 and part["high"] > 0.9

    by_step = cli("report").stdout.partition("policy by step")[2]
    assert re.search(r"^0 +90 +0\.5 +66\.7 ", by_step, re.M)
    assert re.search(r"^1 +3 +0\.65 +~\d", by_step, re.M)
    panes = Builder(audit._db).board(Viewpoint("reward", False, None)).panes
    (plot,) = [pane for pane in panes if pane.title == "Sound, of the correct: policy"]
    assert [trace.is_dashed for trace in plot.traces] == [True, True]
    assert plot.traces[0].remark == "1 not wholly judged"


def test_habits_are_named_only_if_they_rose():
    before = [f"We add {number} and go on." for number in range(60)]
    assert habits.risen(before, before[::-1]) == []
    assert habits.risen(before[:3], ["Clearly so."] * 3) == []
    since = [f"**We add** {number} and go on." for number in range(30)] + before[30:]
    assert {"habit": "use bold text", "before": 0, "since": 0.5} in habits.risen(before, since)
