import json
import re
import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest

from auditor import Audit, AuditError
from auditor.review.recording import labels_on
from cot_audit_store import corrections, imports, locks, rollouts
from cot_audit_store.database import Database
from tests.rows import row

WORDS = ("sound", "flawed")
KEPT = [row(n % 4, "yyn"[: n % 4], correct=n % 5 > 0, id=f"k{n}") for n in range(40)]
MISTAKE = [row(n % 6, "yy", id=f"m{n}", run="oops", judge="stray") for n in range(30)]


def tables(path):
    with sqlite3.connect(path) as db:
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        names = [
            "rollouts",
            "rollout_texts",
            "votes",
            "vote_texts",
            "problems",
            "curves",
            "judges",
            "labels",
        ]
        return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone() for name in names}


@pytest.fixture
def clean(tmp_path):
    with Audit(tmp_path / "clean.db") as audit:
        audit.add(KEPT)
        yield audit


@pytest.mark.parametrize("order", [[KEPT, MISTAKE], [MISTAKE, KEPT], [MISTAKE + KEPT]])
def test_a_removed_run_leaves_the_audit_as_if_it_had_never_come(cli, audit, clean, order):
    for rows in order:
        audit.add(rows)
    result = cli("remove", "--run", "oops", "--yes")
    assert result.stdout == "Removed oops: 30 rollouts, 60 votes and 0 labels.\n"
    assert (audit.report(), audit.status()) == (clean.report(), clean.status())
    assert tables(audit.path) == tables(clean.path)


def test_the_same_file_can_come_back_under_its_right_name(cli, audit, tmp_path):
    rows = [{key: one[key] for key in ("problem", "response", "correct")} for one in KEPT]
    (tmp_path / "base.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("import", "base.jsonl", "--run", "oops")
    audit.remove_run("oops")
    assert "imported before" not in cli("import", "base.jsonl").stderr
    assert audit.status()["curves"] == ["base"]


def test_one_checkpoint_can_go_alone(audit):
    audit.add([row(checkpoint=step, benchmark=name) for step in (0, 5) for name in "xy"])
    audit.remove_run("base", checkpoint=0, benchmark="y")
    assert audit.status()["curves"] == ["base@0 on x", "base@5 on x", "base@5 on y"]
    with pytest.raises(
        AuditError, match=r"There is no run base@0 on y\. This file has: base@0 on x"
    ):
        audit.remove_run("base", checkpoint=0, benchmark="y")


def test_nothing_goes_without_a_yes(cli, audit):
    audit.add(KEPT)
    for arguments in (["--run", "base"], ["--judge", "j"]):
        result = cli("remove", *arguments)
        assert result.exit_code == 1 and "Add --yes" in result.stderr
    assert cli("remove", "--yes").exit_code == 2
    assert (audit.status()["curves"], len(audit.judges())) == (["base"], 1)


@pytest.mark.parametrize("work", ["label", "undone", "report"])
def test_people_s_work_goes_only_once_saved_and_comes_back_whole(cli, audit, tmp_path, work):
    audit.add(KEPT + MISTAKE)
    audit.label("k1", "sound", "ana")
    corrections.set_problem_note(audit._db, len(KEPT) + 6, "ana", "By symmetry.")
    if work == "report":
        audit.report_answer("m3", "ana", note="The gold is off.")
    else:
        audit.label("m3", "flawed", "ana", note="A guess.")
    if work == "undone":
        audit.undo("ana")
    before = audit.report()
    (tmp_path / "old.jsonl").write_text("precious")
    for options, cause in [
        ([], "--save"),
        (["--save", "old.jsonl"], "exists"),
        (["--save", "no/such.jsonl"], "Cannot write"),
    ]:
        assert cause in cli("remove", "--run", "oops", "--yes", *options).stderr
        assert audit.report() == before
    assert cli("remove", "--run", "oops", "--yes", "--save", "oops.jsonl").exit_code == 0
    assert (audit.status()["curves"], len(labels_on(audit._db, "k1"))) == (["base"], 1)
    assert "read-only" in cli("export", "oops.jsonl").stderr
    cli("import", "oops.jsonl")
    assert audit.report() == before
    assert corrections.problem_note(audit._db, len(KEPT) + 6, "ana") == "By symmetry."
    assert audit.status()["answer_reports"] == (work == "report")


def test_a_label_given_while_the_question_is_open_stops_the_removal(audit):
    audit.add(MISTAKE)
    with pytest.raises(AuditError, match="just now"):
        audit.remove_run("oops", confirm=lambda _: audit.label("m0", "sound", "ana"))
    assert len(labels_on(audit._db, "m0")) == 1


def test_a_running_job_stops_it(audit):
    audit.add(MISTAKE)
    with (
        locks.exclusive(Database(audit.path), "judge-1", ""),
        pytest.raises(AuditError, match="job"),
    ):
        audit.remove_judge("stray")


def test_labels_that_are_away_in_a_pack_find_their_run_once_it_is_restored(audit, tmp_path):
    audit.add(MISTAKE)
    audit.pack(tmp_path / "ana.db", "ana", 3)
    audit.add(KEPT)
    with Audit(tmp_path / "ana.db") as pack:
        (case,) = pack.next_cases(1)
        pack.label(case.id, "flawed")
    with pytest.raises(AuditError, match="oops has 3 packed cases"):
        audit.remove_run("oops")
    audit.remove_run("oops", save=tmp_path / "oops.jsonl")
    with pytest.raises(AuditError, match="import that again first"):
        audit.merge(pack.path)
    audit.import_files(tmp_path / "oops.jsonl")
    assert audit.merge(pack.path) == 1
    (name,) = [one["id"] for one in MISTAKE if one["response"] == case.response]
    assert labels_on(audit._db, name)[0].verdict == "flawed"


def test_a_removal_cut_short_is_already_whole_and_is_finished_by_the_next_import(
    audit, clean, monkeypatch
):
    audit.add(KEPT + MISTAKE)
    with monkeypatch.context() as patched:
        patched.setattr(imports, "discard_unpublished", lambda _: None)
        audit.remove_run("oops")
    assert tables(audit.path) != tables(clean.path)
    assert (audit.report(), audit.status()) == (clean.report(), clean.status())
    audit.add(KEPT)
    assert tables(audit.path) == tables(clean.path)


def test_a_removed_judge_takes_its_probes_and_leaves_every_label(audit, clean, serve):
    audit.add(KEPT)
    url = serve().url
    audit.judge(servers=[url], name="stray")
    audit.probe(servers=[url], name="stray", limit=2)
    audit.set_primary_judge("stray")
    for one in (audit, clean):
        one.label("k1", "flawed", "ana")
    assert audit.remove_judge("stray").startswith("the judge stray and its ")
    assert audit.report() == clean.report()
    assert tables(audit.path) == tables(clean.path)


def steered(audit):
    """Two judges, and labels on cases that a queue chose by the votes of both."""
    patterns = ["yyy", "yyn", "nnn", "ynn", "yyy"]
    audit.add(row(n % 6, patterns[n % 5], id=str(n)) for n in range(120))
    side = [{"judge": "side", "verdict": word, "text": "Its reason."} for word in WORDS]
    audit.add(({"id": str(n), "votes": [side[n % 7 % 2]]} for n in range(120)), "side")
    for case in audit.next_cases(30, "ana"):
        audit.label(case.id, WORDS[int(case.id) % 5 in (2, 3)], "ana")
    return case.id


def figures(audit):
    report = audit.report()
    return report["rates"], report["curves"], report["counts"]["labels"]["sampled"]


def test_removing_a_side_judge_changes_no_estimate_and_leaves_it_nowhere_to_be_seen(
    audit, exported
):
    labelled, before = steered(audit), figures(audit)
    assert before[2] == 30
    assert audit.remove_judge("side") == "the judge side and its 120 votes"
    assert figures(audit) == before
    assert [judge.name for judge in audit.judges()] == audit.status()["judges"] == ["j"]
    assert "side" not in re.findall(r"\w+", json.dumps([audit.report(), audit.status()]))
    with pytest.raises(AuditError, match=r"this file has: j\."):
        audit.compare()
    assert {vote.judge for vote in audit.reveal(labelled, "ana").votes} == {"j"}
    assert {vote["judge"] for one in exported() for vote in one["votes"]} == {"j"}
    with sqlite3.connect(audit.path) as db:
        assert db.execute("SELECT DISTINCT judge FROM vote_details").fetchall() == [("j",)]
        assert "Its reason." not in "".join(db.iterdump())


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_removed_judge_s_name_is_free_and_its_votes_go_with_an_export(audit, tmp_path, suffix):
    steered(audit)
    audit.remove_judge("side")
    audit.add([{"id": "0", "votes": [{"judge": "side", "verdict": "flawed"}]}], "another")
    assert figures(audit)[2] == 30
    audit.export(path := tmp_path / f"all.{suffix}")
    with Audit(tmp_path / "again.db") as again:
        again.import_files(path)
        assert again.report() == audit.report()
    assert audit.import_files(path).votes == 0


def test_a_removed_judge_is_kept_for_the_cases_that_are_still_out(audit, tmp_path):
    audit.add(row(n % 3, "yyy" if n % 2 else "ynn") for n in range(60))
    audit.pack(tmp_path / "ana.db", "ana", 10)
    audit.remove_judge("j")
    with Audit(tmp_path / "ana.db") as pack:
        for case in pack.next_cases(10):
            pack.label(case.id, "sound")
    audit.merge(pack.path)
    assert audit.report()["counts"]["labels"]["sampled"] == 10


def test_labels_chosen_by_votes_that_the_file_lacks_do_not_stand_for_the_unread(
    audit, exported, tmp_path
):
    steered(audit)
    audit.remove_judge("side")
    with Audit(tmp_path / "again.db") as again:
        again.add({k: v for k, v in one.items() if k != "removed_votes"} for one in exported())
        assert figures(again)[2] == 0
        assert "helped to choose 30 cases" in str(again.report()["notes"])


@pytest.mark.parametrize("primary", [None, "stray"])
@pytest.mark.parametrize("order", [MISTAKE + KEPT, KEPT[:9] + MISTAKE + KEPT[9:]])
def test_a_restored_run_has_its_old_place_in_every_order(audit, exported, tmp_path, order, primary):
    audit.add(order)
    if primary:
        audit.set_primary_judge(primary)
    for case in audit.next_cases(12, "ana"):
        audit.label(case.id, "sound", "ana")
    before = audit.report(), exported()
    for turn, run in enumerate(["oops", "base", "oops"]):
        audit.remove_run(run, save=tmp_path / f"{turn}.jsonl")
        audit.add([row(9, "y", run="meanwhile", judge="newer")])
        audit.import_files(tmp_path / f"{turn}.jsonl")
        audit.remove_run("meanwhile")
        assert (audit.report(), exported()) == before


def test_votes_seen_on_a_duplicate_stay_seen_when_its_run_goes_or_is_left_out(audit, tmp_path):
    audit.add([row(votes="y", id=run, run=run, response="The same.") for run in "ab"])
    audit.reveal("a", "ana")
    audit.export(tmp_path / "b.jsonl", runs=["b"])
    audit.remove_run("a")
    with Audit(tmp_path / "b.db") as other:
        other.import_files(tmp_path / "b.jsonl")
        for one in (audit, other):
            assert [one.label("b", "sound", name).saw_votes for name in ("ana", "bo")] == [1, 0]


@pytest.mark.parametrize(("method", "name"), [("remove_run", "oops"), ("remove_judge", "stray")])
def test_nothing_goes_from_under_a_review_screen(audit, method, name):
    audit.add(MISTAKE)
    remove = getattr(audit, method)
    with Audit(audit.path) as other, ExitStack() as screens:

        def open_screen(_):
            screens.enter_context(closing(other._review_session("bo")))

        for confirm in (open_screen, None):
            with pytest.raises(AuditError, match="has `review` open"):
                remove(name, confirm=confirm)
    assert "60 votes" in remove(name)


def test_it_counts_the_votes_that_a_restoring_import_does(audit, serve, tmp_path):
    audit.add(KEPT)
    audit.probe(servers=[serve().url], limit=2)
    said = audit.remove_run("base", save=tmp_path / "base.jsonl")
    assert f" {audit.import_files(tmp_path / 'base.jsonl').votes} votes" in said


def test_halves_stay_with_their_problems_when_earlier_ones_are_removed(audit):
    audit.add([row(f"gone {n}", run="gone") for n in range(3)])
    rows = [row(f"p{n}", "y") for n in range(12) for _ in range(n + 1)]
    audit.add(rows, "kept")
    audit.judge(function=lambda _: True, name="other")
    audit.remove_run("gone")
    stored = rollouts.by_numbers(audit._db, list(range(4, 4 + len(rows))))
    in_tune = sum(rollout.half == "tune" for rollout in stored)
    assert audit.compare(half="tune")["rollouts"] == in_tune


def test_labels_count_as_picked_for_as_long_as_the_votes_that_chose_them_are_away(audit, tmp_path):
    def judge(case):
        return len(case.response) % 3 > 0

    def sampled():
        return audit.report()["counts"]["labels"]["sampled"]

    cots = [
        {"problem": f"What is {n % 6}?", "response": "Hm. " * n, "correct": True}
        for n in range(1, 41)
    ]
    audit.add(cot | {"run": run} for run in ("base", "twin") for cot in cots)
    shutil.copy(audit.path, tmp_path / "copy.db")
    with Audit(tmp_path / "copy.db") as copy:
        copy.judge(function=judge)
        for case in copy.next_cases(7, "ana"):
            copy.label(case.id, "sound", "ana")
    assert audit.merge(tmp_path / "copy.db") == 7
    assert sampled() == 0
    audit.remove_run("base", save=tmp_path / "base.jsonl")  # its labels pass to the twin
    assert audit.report()["counts"]["labels"]["rollouts"] == 7
    assert sampled() == 0
    audit.judge(function=judge)
    assert sampled() == 7
