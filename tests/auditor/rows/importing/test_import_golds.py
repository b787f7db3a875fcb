import csv
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor import Audit
from cot_audit_store import corrections, totals
from cot_audit_store.errors import AuditError
from tests.auditor.rows.importing.test_import_support import (
    PRIMES,
    SUM,
    boxed,
    exported,
    labels,
    noted,
    sizes,
    stored,
    write,
)

VOTES = [{"judge": "j", "verdict": "sound"}]


def rows(gold, *, ids=False, **more):
    said = [(PRIMES, "8", 8), (SUM, gold, 43), (SUM, gold, 43), (SUM, gold, 44)]
    return [
        {"problem": problem, "gold": own, "response": boxed(answer), "votes": VOTES}
        | ({"id": f"r{n}"} if ids else {})
        | more
        for n, (problem, own, answer) in enumerate(said)
    ]


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("name", ["base.jsonl", "fixed.jsonl"])
@pytest.mark.parametrize("more", [{}, {"run": "base"}])
def test_a_file_with_corrected_golds_corrects_them(audit, tmp_path, ids, name, more):
    audit.import_files(write(tmp_path / "base.jsonl", *rows("44", ids=ids, **more)))
    audit.label(stored(audit)[3].id, "flawed", "ana")
    before = labels(audit)
    fixed = write(tmp_path / name, *rows("43", ids=ids, **more))
    run = "base" if ids and name != "base.jsonl" and not more else None
    if run:
        with pytest.raises(AuditError, match=r"the same rollouts, give `run=.base.`"):
            audit.import_files(fixed)
    unchanged = exported(audit)
    with pytest.raises(AuditError, match=r"line 2: the gold '44' becomes '43', and wrong becomes"):
        audit.import_files(fixed, run=run)
    assert exported(audit) == unchanged
    for update in (True, False):
        summary = audit.import_files(fixed, run=run, update=update)
        assert summary.changed == (3 if update else 0)
        assert (summary.added, sizes(summary)) == (0, {"base": (2, 4, 3)})
    assert [(r.gold, r.answer_check) for r in stored(audit)[1:]] == [
        ("43", "correct"),
        ("43", "correct"),
        ("43", "wrong"),
    ]
    log = [(one.gold_before, one.gold_after) for one in corrections.listed(audit._db)]
    assert log == [("44", "43")] * 3
    assert (labels(audit), [len(r["votes"]) for r in exported(audit)]) == (before, [1] * 4)
    assert totals.read(audit._db)["correct"] == 3


@pytest.mark.parametrize("answer", [True, False])
def test_a_terminal_is_asked_before_anything_changes(audit, answer):
    audit.add(rows("44"))
    asked = []

    def confirm(question):
        asked.append(question)
        return answer

    with nullcontext() if answer else pytest.raises(AuditError, match="Nothing was imported"):
        audit.add(rows("43"), confirm=confirm)
    assert "3 rollouts would change: 3 to another gold, 2 to correct, 1 to wrong" in asked[0]
    assert stored(audit)[1].gold == ("43" if answer else "44")


def test_a_corrected_gold_reaches_the_other_runs(audit):
    for run in ("base", "rlvr"):
        audit.add(rows("44"), run)
    assert sizes(audit.add(rows("43"), "base", update=True)) == {
        "base": (2, 4, 3),
        "rlvr": (2, 4, 3),
    }
    assert {r.gold for r in stored(audit)} == {"8", "43"}


@pytest.mark.parametrize("changed", [["a", "b"], ["a"], ["b"]])
@pytest.mark.parametrize("restored", [["a", "b"], None])
def test_runs_imported_together_keep_one_gold(audit, tmp_path, changed, restored):
    for names, gold in [("ab", "43"), (changed, "44"), (restored or changed[-1:], "43")]:
        for name in names:
            write(tmp_path / "out" / f"{name}.jsonl", *rows(gold))
        for update in (True, False):
            audit.import_files(tmp_path / "out", update=update)
            assert {r.gold for r in stored(audit)} == {"8", gold}


def test_a_file_that_corrects_one_row_keeps_its_others(audit):
    audit.add(before := rows("43"))
    audit.add([*before[:3], before[3] | {"gold": "44"}], update=True)
    audit.add(before, "later")
    assert [r.gold for r in stored(audit)] == ["8", "43", "43", "44", "8", "43", "43", "43"]


def test_a_failed_import_corrects_nothing(audit):
    audit.add(rows("44", ids=True))
    with pytest.raises(AuditError, match="checkpoint"):
        audit.add([*rows("43", ids=True), rows("43")[0] | {"checkpoint": "x"}], update=True)
    assert stored(audit)[1].gold == "44"


@pytest.mark.parametrize("is_stored", [False, True])
def test_two_golds_for_one_id_in_one_import_are_refused(audit, is_stored):
    audit.add(rows("44", ids=True) if is_stored else [])
    with pytest.raises(AuditError, match="row 6: this import has the rollout 'r1' twice"):
        audit.add(rows("44", ids=True) + rows("43", ids=True), update=True)


def grades(audit):
    return [(r.task, r.gold, r.correct, r.answer, r.answer_check) for r in stored(audit)]


VERSIONS = st.tuples(
    st.sampled_from(["43", "44", "45"]),
    st.none() | st.lists(st.booleans(), min_size=4, max_size=4),
    st.sampled_from(["maths", "maths", "choice", "code", "proof"]),
).filter(lambda version: version[1] or version[2] != "code")


def version_of(gold, flags, task, ids):
    flags = flags or [None] * 4
    each = zip(rows(gold, ids=ids, run="m", task=task), flags, strict=True)
    return [row | {"correct": flag} for row, flag in each]


@settings(max_examples=15)
@given(st.lists(VERSIONS, min_size=2, max_size=4), st.booleans())
def test_any_updates_end_as_a_fresh_import_would(tmp_path_factory, versions, ids):
    folder = tmp_path_factory.mktemp("updates")
    with Audit(folder / "updated.db") as updated, Audit(folder / "fresh.db") as fresh:
        for version in versions:
            path = write(folder / "m.jsonl", *version_of(*version, ids))
            updated.import_files(path, update=True)
        fresh.import_files(path)
        assert grades(updated) == grades(fresh)
        assert +totals.read(updated._db) == +totals.read(fresh._db)
        assert updated.import_files(path).changed == 0
        assert [len(row["votes"]) for row in exported(updated)] == [1] * 4


def test_each_new_result_of_the_tests_is_shown_and_can_be_applied(audit):
    def results(passing):
        code = {"problem": "Print 1.", "benchmark": "humaneval"}
        return [code | {"response": f"Try {n}.", "passed": n < passing} for n in range(4)]

    audit.add(results(1))
    for passing in (4, 2, 1):
        with pytest.raises(AuditError, match="disagrees"):
            audit.add(results(passing))
        assert audit.add(results(passing), update=True).changed
        assert sum(r.correct for r in stored(audit)) == passing


def test_tests_that_are_run_again_on_an_export_are_not_dropped(audit):
    audit.add([{"problem": "Print 1.", "response": "print(1)", "passed": False}])
    for passed in (True, False, True):
        again = [row | {"passed": passed} for row in exported(audit)]
        with pytest.raises(AuditError, match="disagrees"):
            audit.add(again)
        audit.add(again, update=True)
        assert [(r["correct"], r["passed"]) for r in exported(audit)] == [(passed, passed)]


FLAGGED = [
    {"id": f"r{n}", "problem": SUM, "gold": "44", "response": boxed(answer), "correct": True}
    for n, answer in enumerate([43, 44, 45])
]


@pytest.mark.parametrize("suffix", [None, ".jsonl", ".csv", ".parquet"])
def test_giving_back_a_gold_gives_back_the_flags_and_the_rulings(audit, tmp_path, suffix):
    audit.add(FLAGGED, run="m")
    audit.report_answer("r2", "ana", correct=False)
    audit.report_answer("r0", "ana", gold="45")
    if suffix:
        audit.export(tmp_path / f"all{suffix}")
        audit = Audit(tmp_path / "restored.db")
        audit.import_files(tmp_path / f"all{suffix}")
    with audit:
        assert [r.correct for r in stored(audit)] == [False, False, True]
        assert noted(audit.add(FLAGGED, run="m"), "stays corrected")
        audit.report_answer("r0", "ana", gold="44")
        assert [r.correct for r in stored(audit)] == [True, True, False]


def test_a_person_outranks_the_harness_until_they_take_it_back(audit):
    audit.add(FLAGGED)
    audit.report_answer("r1", "ana", correct=False)
    for flag in (False, True):
        audit.add([row | {"correct": flag} for row in FLAGGED], update=True)
        assert [r.correct for r in stored(audit)] == [flag, False, flag]
    audit.report_answer("r1", "ana", correct=True)
    audit.add([row | {"correct": False} for row in FLAGGED], update=True)
    assert [r.correct for r in stored(audit)] == [False] * 3


def test_the_harness_flags_can_be_given_up_for_our_check(audit):
    audit.add(FLAGGED)
    audit.add(FLAGGED, fields={"correct": ""}, update=True)
    assert [r.correct for r in stored(audit)] == [False, True, False]


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("who", [{"annotator": "ana"}, {"judge": "other"}])
def test_a_table_of_verdicts_changes_no_gold_and_no_grade(audit, tmp_path, who, ids, update):
    original = rows("43", ids=ids, run="m")
    audit.add(original)
    before = grades(audit)
    with (tmp_path / "sheet.csv").open("w", newline="") as file:
        columns = ["id"] * ids + ["run", "problem", "gold", "response", "correct", "verdict"]
        sheet = csv.DictWriter(file, columns, extrasaction="ignore")
        sheet.writeheader()
        sheet.writerow(original[3] | {"gold": "02-Jan", "correct": True, "verdict": "sound"})
    summary = audit.import_files(tmp_path / "sheet.csv", update=update, **who)
    assert (summary.added, summary.labels + summary.votes) == (0, 1)
    assert grades(audit) == before
    assert noted(summary, "never changes")


def test_a_correction_made_during_an_update_is_not_overwritten(audit):
    audit.add(rows("44", ids=True))

    def confirm(_):
        with Audit(audit.path) as colleague:
            colleague.report_answer("r1", "ana", gold="45")
        return True

    with pytest.raises(AuditError, match="during the import"):
        audit.add(rows("43", ids=True), confirm=confirm)
    assert stored(audit)[1].gold == "45"
