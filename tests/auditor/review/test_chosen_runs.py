"""`review --run` and `pack --run`."""

from contextlib import closing

import pytest

from auditor import Audit, AuditError
from tests.rows import row

SHARED = "The same CoT in both runs."


@pytest.fixture
def two(audit):
    """Ids begin with the run. Problem 0 has one CoT, whose original is in `base`."""
    for run, step in (("base", None), ("rl", 1), ("rl", 2)):
        rows = [row(n, "yn"[n % 2] + "y", run=run, checkpoint=step) for n in range(12)]
        rows[0]["response"] = SHARED
        audit.add(each | {"id": f"{run}@{step}/{n}"} for n, each in enumerate(rows))
    return audit


def runs_of(cases):
    return {case.id.partition("/")[0] for case in cases}


@pytest.mark.parametrize(("queue", "count"), [("auto", 12), ("random", 12), ("disagreements", 6)])
def test_every_case_is_a_rollout_of_the_run(two, queue, count):
    cases = two.next_cases(50, "ana", queue, run="rl@2")
    assert (len(cases), runs_of(cases)) == (count, {"rl@2"})


def test_a_random_draw_records_its_chance_within_the_runs(two):
    cases = two.next_cases(50, "ana", "random", run=["base", "rl@1", "rl@2"])
    assert not any(two.label(case.id, "sound", "ana").in_chosen_runs for case in cases[:1])
    two.add(row(n, "y", run="new") for n in range(5))
    labels = [
        two.label(c.id, "sound", "bo")
        for c in two.next_cases(9, "bo", "random", run="new", overlap=0)
    ]
    assert sorted(1 / label.probability for label in labels) == pytest.approx([1, 2, 3, 4, 5])
    assert all(label.in_chosen_runs for label in labels)


def test_the_screen_resumes_and_draws_at_once_only_within_the_run(two):
    two.next_cases(3, "ana", run="base", skip="base@None/0")
    with closing(two._review_session("ana", run=["rl@1"])) as session:
        assert runs_of([session.case]) == {"rl@1"}
        session.save("sound")
        label = session.last.label
    assert label.probability == pytest.approx(1 / 12)
    assert (label.in_chosen_runs, label.saw_run, label.saw_votes) == (True, True, False)


def test_a_resumed_case_keeps_how_it_was_drawn_and_records_that_the_run_is_known(two):
    served = two.next_cases(30, "ana", "random")
    (resumed,) = two.next_cases(1, "ana", "random", run="rl")
    assert resumed in served and resumed.id.startswith("rl")
    label = two.label(resumed.id, "sound", "ana")
    assert (label.in_chosen_runs, label.saw_run) == (False, True)


def test_conflicts_and_second_looks_come_as_the_runs_own_copy(two):
    for name in ("base@None/0", "base@None/1"):
        two.label(name, "sound", "ana")
        two.label(name, "flawed", "bo")
    (conflict,) = two.next_cases(9, "cy", "conflicts", run="rl@2")
    assert conflict.id == "rl@2/0"
    two.label(conflict.id, "flawed", "cy")
    assert two.status()["counts"]["labels"]["conflicts"] == 1

    two.add([row("x", "nn", run=run, id=f"{run}/x", response="One CoT.") for run in ("a", "b")])
    two.label("a/x", "sound", "di")
    assert two.next_cases(9, "di", "second-look", run="rl") == []
    (again,) = two.next_cases(9, "di", "second-look", run="b")
    assert two.label(again.id, "flawed", "di").role == "second look" and again.id == "b/x"
    assert two.next_cases(9, "di", "second-look") == []


def test_a_pack_holds_one_run_and_does_not_say_which(two, cli, tmp_path, exported):
    two.pack(tmp_path / "other.db", "bo", 8, "random", run="base")
    assert cli("pack", "a.db", "--annotator", "ana", "--run", "rl@2", "-n", 6).exit_code == 0
    assert b"rl@2" not in (tmp_path / "a.db").read_bytes()
    with Audit(tmp_path / "a.db") as pack:
        for case in pack.next_cases(9):
            pack.label(case.id, "sound")
    two.merge(tmp_path / "a.db")
    labelled = [each for each in exported() if each["labels"]]
    assert [each["checkpoint"] for each in labelled] == [2] * 6
    labels = [each["labels"][0] for each in labelled]
    assert {(label["in_chosen_runs"], label["saw_run"]) for label in labels} == {(True, False)}


def test_draws_from_one_run_are_no_check_on_the_rates_of_the_whole_file(two, tmp_path):
    for case in two.next_cases(12, "ana", "random", run="rl@2"):
        two.label(case.id, "flawed" if case.id.endswith("3") else "sound", "ana")
    two.export(tmp_path / "all.csv")
    with Audit(tmp_path / "again.db") as again:
        again.import_files(tmp_path / "all.csv")
        report = again.report()
    assert [check["figure"] for check in report["model_free"]] == ["cot_pass_at_1"]
    assert report["counts"]["labels"]["sampled"] >= 12


def test_an_unknown_run_is_refused(two, cli):
    with pytest.raises(AuditError, match="no checkpoint 3"):
        two.next_cases(1, "ana", run="rl@3")
    assert "No run is named 'x'" in cli("review", "--run", "x").stderr
