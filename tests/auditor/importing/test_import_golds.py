import pytest

from cot_audit_store import corrections, totals
from cot_audit_store.errors import AuditError
from tests.auditor.importing.test_import_support import (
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
    for _ in range(2):
        summary = audit.import_files(fixed, run=run)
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


def test_only_the_file_that_made_a_correction_takes_it_back(audit, tmp_path):
    old = write(tmp_path / "old.jsonl", *rows("44", ids=True, run="m"))
    audit.import_files(old)
    audit.import_files(new := write(tmp_path / "new.jsonl", *rows("43", ids=True, run="m")))
    assert noted(audit.import_files(old), "stays corrected")
    assert stored(audit)[1].gold == "43"
    audit.import_files(write(new, *rows("44", ids=True, run="m")))
    assert [r.correct for r in stored(audit)] == [True, False, False, True]


def test_a_corrected_gold_reaches_the_other_runs(audit):
    for run in ("base", "rlvr"):
        audit.add(rows("44"), run)
    assert sizes(audit.add(rows("43"), "base")) == {"base": (2, 4, 3), "rlvr": (2, 4, 3)}
    assert {r.gold for r in stored(audit)} == {"8", "43"}


@pytest.mark.parametrize("changed", [["a", "b"], ["a"], ["b"]])
@pytest.mark.parametrize("restored", [["a", "b"], None])
def test_runs_imported_together_keep_one_gold(audit, tmp_path, changed, restored):
    for names, gold in [("ab", "43"), (changed, "44"), (restored or changed[-1:], "43")]:
        for name in names:
            write(tmp_path / "out" / f"{name}.jsonl", *rows(gold))
        for _ in range(2):
            audit.import_files(tmp_path / "out")
            assert {r.gold for r in stored(audit)} == {"8", gold}


def test_a_file_that_corrects_one_row_keeps_its_others(audit):
    audit.add(before := rows("43"))
    for _ in range(2):
        audit.add([*before[:3], before[3] | {"gold": "44"}])
        assert [r.gold for r in stored(audit)] == ["8", "43", "43", "44"]


def test_a_flag_of_the_old_gold_gives_way_and_a_new_one_is_taken(audit):
    row = {"id": "x", "problem": SUM, "gold": "44", "response": boxed(43), "correct": False}
    flagged = {"id": "y", "problem": PRIMES, "response": "print(8)", "correct": False}
    audit.add([row, flagged])
    for _ in range(2):
        audit.add([row | {"gold": "43"}, flagged | {"correct": True}])
        assert [r.correct for r in stored(audit)] == [True, True]


def test_a_failed_import_corrects_nothing(audit):
    audit.add(rows("44", ids=True))
    with pytest.raises(AuditError, match="`remove` it first"):
        audit.add([*rows("43", ids=True), rows("43", ids=True)[0] | {"response": "Other."}])
    assert stored(audit)[1].gold == "44"


def test_two_golds_for_one_id_in_one_import_are_refused(audit):
    with pytest.raises(AuditError, match="row 6: field 'id' repeats 'r1' with another 'gold'"):
        audit.add(rows("44", ids=True) + rows("43", ids=True))


def test_rows_that_cannot_be_read_twice_do_not_double_a_run(audit):
    audit.add(rows("44", run="m"), "first")
    with pytest.raises(AuditError, match="under the name first"):
        audit.add(rows("43", run="m"), "second")
    assert len(stored(audit)) == 4
