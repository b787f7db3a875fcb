"""A source is known by its content, wherever it lies and however it is saved."""

import csv
import gzip
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from auditor import Audit, AuditError
from auditor.review.assigning import Order, serve_at_once
from auditor.rows.importing.paths import are_other_draws
from cot_audit_store import locks, rollouts, totals
from tests.auditor.rows.importing.test_import_support import exported, noted, sizes, stored, write


def draws(seeds, policy="a", **more):
    """Three problems. Right answers repeat word for word, and wrong ones do not."""
    return [
        {
            "problem": f"What is {problem}+3?",
            "gold": str(problem + 3),
            "response": f"\\boxed{{{problem + 3}}}"
            if (seed + problem) % 3
            else f"Guess {seed} of {policy}: \\boxed{{99}}",
        }
        | more
        for seed in seeds
        for problem in range(3)
    ]


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=1))
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress("".join(json.dumps(r) + "\n" for r in rows).encode()))
    else:
        write(path, *rows)
    return path


@pytest.mark.parametrize("run", [None, "base"])
@pytest.mark.parametrize("seeds", [range(2), range(4), range(1), [3, 1, 2, 0]])
@pytest.mark.parametrize(
    "name", ["a/gen.jsonl.gz", "b/gen.jsonl", "b/final.jsonl", "b/gen.json", "a/gen.parquet"]
)
def test_a_file_is_known_when_moved_converted_grown_or_older(audit, tmp_path, name, seeds, run):
    audit.import_files(save(tmp_path / "a/gen.jsonl", draws(range(2))), run=run)
    path = save(tmp_path / name, draws(seeds))
    if name == "a/gen.jsonl.gz" and len(seeds) == 1:  # the same file, which has lost rows
        with pytest.raises(AuditError, match="no longer has 3 rollouts"):
            audit.import_files(path, run=run)
        return
    count = 3 * max(2, len(seeds))
    for _ in range(2):
        assert sizes(audit.import_files(path, run=run)) == {
            run or "gen": (3, count, count * 2 // 3)
        }


@pytest.mark.parametrize("run", [None, "base"])
def test_an_audit_that_has_moved_knows_its_files(tmp_path, run):
    with Audit(tmp_path / "audit.db") as audit:
        audit.import_files(save(tmp_path / "gen.jsonl", draws(range(2))), run=run)
    (tmp_path / "paper").mkdir()
    with Audit(shutil.move(audit.path, tmp_path / "paper")) as audit:
        grown = save(tmp_path / "gen.jsonl", draws(range(3)))
        assert sizes(audit.import_files(grown, run=run)) == {run or "gen": (3, 9, 6)}
        with pytest.raises(AuditError, match="no longer has"):
            audit.import_files(save(grown, draws(range(3), "b")), run=run)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("joined", ["all.jsonl", "z.jsonl"])
def test_seeds_that_were_joined_in_one_file_count_once(audit, tmp_path, joined, together):
    paths = [save(tmp_path / f"m_seed{seed}.jsonl", draws([seed])) for seed in range(2)]
    if not together:
        audit.import_files(*paths, run="m")
    paths = sorted([*paths, save(tmp_path / joined, draws(range(2)))])
    for _ in range(2):
        assert sizes(audit.import_files(*paths, run="m")) == {"m": (3, 6, 4)}


def test_a_file_beside_its_own_archive_counts_once(audit, tmp_path):
    for name in ("gen.jsonl", "gen.jsonl.gz"):
        save(tmp_path / "out" / name, draws(range(2)))
    for _ in range(2):
        assert sizes(audit.import_files(tmp_path / "out")) == {"gen": (3, 6, 4)}


def test_a_restored_audit_knows_the_files_of_the_first(audit, tmp_path):
    audit.import_files(save(tmp_path / "gen.jsonl", draws(range(2))))
    audit.export(tmp_path / "all.jsonl")
    with Audit(tmp_path / "restored.db") as restored:
        restored.import_files(tmp_path / "all.jsonl")
        grown = save(tmp_path / "elsewhere" / "final.jsonl", draws(range(3)))
        assert sizes(restored.import_files(grown)) == {"gen": (3, 9, 6)}


def test_seeds_that_came_out_equal_are_draws_in_any_number_of_commands(audit, tmp_path):
    for seed in range(3):
        summary = audit.import_files(save(tmp_path / f"m_seed{seed}.jsonl", draws([1])))
    assert sizes(summary) == {"m": (3, 9, 6)}


@pytest.mark.parametrize("as_given", [list, iter])
def test_one_call_for_each_seed_keeps_every_draw(audit, as_given):
    for seed in range(8):
        summary = audit.add(as_given(draws([seed])), run="base")
    assert sizes(summary) == {"base": (3, 24, 16)}


@pytest.mark.parametrize("as_given", [list, iter])
def test_rows_that_come_again_or_have_grown_add_only_the_new_ones(audit, as_given):
    for count, added in [(2, 6), (2, 0), (3, 3), (1, 0)]:
        summary = audit.add(as_given(draws(range(count))))
        assert summary.added == added
    assert noted(summary, "its own `source`")


def test_a_batch_that_may_be_equal_by_chance_is_asked_about(audit):
    audit.add(draws([0]))
    audit.add(draws([1]))
    with pytest.raises(AuditError, match="no telling"):
        audit.add(draws([0]))
    assert audit.add(draws([0]), update=True).added == 0
    assert audit.add(draws([0]), "seed 2", run="rows").added == 3


def test_a_part_of_a_stored_file_is_asked_about(audit, tmp_path):
    audit.import_files(save(tmp_path / "gen.jsonl", draws(range(4))), run="m")
    part = save(tmp_path / "part.jsonl", draws([2, 0]))
    with pytest.raises(AuditError, match="no telling"):
        audit.import_files(part, run="m")
    assert sizes(audit.import_files(part, run="m", update=True)) == {"m": (3, 12, 8)}


@pytest.mark.parametrize(
    ("name", "other", "alone", "together"),
    [
        ("m_seed0.jsonl", "x/m_seed1.jsonl", True, True),
        ("m_seed0.jsonl", "x/m_seed0.jsonl.gz", False, False),
        ("shard_0/gen.jsonl", "shard_1/gen.jsonl", True, True),
        ("m_seed0.jsonl", "all.jsonl", False, False),
        ("try_1.json", "try_2.json", False, True),
        ("gen.jsonl", "gen.jsonl.bz2", False, False),
    ],
)
def test_which_names_stand_for_other_draws(name, other, alone, together):
    assert are_other_draws(name, other, together=False) == alone
    assert are_other_draws(name, other, together=True) == together


def step_file(folder, policy, ids):
    rows = draws(range(3), run="grpo", checkpoint=60)
    for number, row in enumerate(rows):
        row["response"] = f"Draw {number} of {policy}. {row['response']}"
        if ids:
            row["id"] = f"{number}" if ids == "reused" else f"{policy}-{number}"
    return write(folder / "60.jsonl", *rows)


@pytest.mark.parametrize("ids", [None, "reused", "new"])
def test_a_step_that_was_written_again_replaces_the_old_one_when_asked(audit, tmp_path, ids):
    audit.import_files(step_file(tmp_path, "crashed", ids))
    before = exported(audit)
    path = step_file(tmp_path, "resumed", ids)
    with pytest.raises(AuditError, match=r"no longer has 9 rollouts of grpo@60.*deleted"):
        audit.import_files(path)
    assert exported(audit) == before
    assert audit.import_files(path, update=True).replaced == 9
    assert audit.import_files(path).added == 0
    with Audit(tmp_path / "fresh.db") as fresh:
        fresh.import_files(path)
        assert exported(audit) == exported(fresh)
        assert audit.report() == fresh.report()


@pytest.mark.parametrize("ids", [None, "reused", "new"])
def test_replaced_rollouts_keep_their_votes_and_labels(audit, tmp_path, ids):
    for policy in ("first", "second", "third"):
        audit.import_files(step_file(tmp_path, policy, ids), update=True)
        current = [r for r in stored(audit) if r.curve.run == "grpo" and r.correct]
        audit.label(current[0].id, "flawed", "ana", note=policy)
        audit.add([{"id": current[1].id, "votes": [{"judge": "j", "verdict": "sound"}]}])
    rows = exported(audit)
    notes = {row["run"]: row["labels"][0]["note"] for row in rows if row["labels"]}
    assert notes == {"grpo (replaced)": "first", "grpo (replaced 2)": "second", "grpo": "third"}
    assert (len(rows), sum(len(row["votes"]) for row in rows)) == (9 + 2 + 2, 3)
    assert totals.read(audit._db)["correct"] == 6 + 2 + 2
    report = audit.report()
    assert {row["run"] for row in report["curves"]} == {"grpo"}
    assert "filtered" not in json.dumps(report)
    with Audit(tmp_path / "restored.db") as restored:
        restored.add(rows)
        assert restored.report() == report


def test_a_replacement_can_be_taken_back(audit, tmp_path):
    audit.import_files(step_file(tmp_path, "first", None))
    audit.label(stored(audit)[1].id, "flawed", "ana")
    before = sorted(exported(audit), key=lambda row: row["id"])
    audit.import_files(step_file(tmp_path, "second", None), update=True)
    with pytest.raises(AuditError, match="1 replaced rollout would return"):
        audit.import_files(step_file(tmp_path, "first", None))
    summary = audit.import_files(tmp_path / "60.jsonl", update=True)
    assert sizes(summary) == {"grpo@60": (3, 9, 6)}
    after = sorted(exported(audit), key=lambda row: row["id"])
    assert [(r["id"], r["run"], r["labels"]) for r in after] == [
        (r["id"], r["run"], r["labels"]) for r in before
    ]


def test_only_the_seed_that_was_written_again_is_replaced(audit, tmp_path):
    for seed in range(2):
        save(tmp_path / "out" / f"m_seed{seed}.jsonl", draws([seed]))
    audit.import_files(tmp_path / "out")
    save(tmp_path / "out" / "m_seed1.jsonl", draws([1], "b"))
    summary = audit.import_files(tmp_path / "out", update=True)
    assert (summary.replaced, sizes(summary)) == (1, {"m": (3, 6, 4)})


def test_a_file_that_was_moved_and_edited_is_a_new_version(audit, tmp_path):
    audit.import_files(save(tmp_path / "gen.jsonl", draws(range(4))), run="m")
    edited = save(tmp_path / "b" / "final.jsonl", draws(range(1, 5)))
    with pytest.raises(AuditError, match="no longer has 2 rollouts"):
        audit.import_files(edited, run="m")
    assert sizes(audit.import_files(edited, run="m", update=True)) == {"m": (3, 12, 8)}


def test_nothing_is_replaced_under_a_running_job(audit, tmp_path):
    audit.import_files(step_file(tmp_path, "first", None))
    with locks.exclusive(audit._db, "judge", ""), pytest.raises(AuditError, match="while a job"):
        audit.import_files(step_file(tmp_path, "second", None), update=True)
    assert all("first" in rollout.response for rollout in stored(audit))


@pytest.mark.parametrize("queue", ["auto", "random"])
def test_nobody_is_given_a_replaced_rollout_to_read(audit, tmp_path, queue):
    for policy in ("first", "second"):
        audit.import_files(step_file(tmp_path, policy, None), update=True)
        audit.judge(function=lambda _: True)
    at_once = [serve_at_once(audit._db, Order(f"reader {n}", queue)) for n in range(3)]
    served = rollouts.by_numbers(audit._db, [number for (number,) in at_once])
    responses = [case.response for case in [*served, *audit.next_cases(50, "ana", queue)]]
    assert ["second" in response for response in responses] == [True] * 6


def test_one_row_for_each_call_is_asked_about_and_not_dropped(audit):
    audit.add(draws([1])[:1])
    with pytest.raises(AuditError, match="its own `source`"):
        audit.add(draws([1])[:1])


@pytest.mark.parametrize("ids", [None, "reused", "new"])
@pytest.mark.parametrize("options", [{}, {"attach": True}])
def test_a_sheet_from_before_a_replacement_labels_no_other_cot(audit, tmp_path, ids, options):
    audit.import_files(step_file(tmp_path, "first", ids))
    audit.export(sheet := tmp_path / "sheet.csv")
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[1]["human_verdict"] = "flawed"
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    audit.import_files(step_file(tmp_path, "second", ids), update=True)
    with pytest.raises(AuditError):
        audit.import_files(sheet, annotator="ana", **options)
    audit.import_files(sheet, annotator="ana", run="old", fields={"id": ""})
    labelled = [(row["run"], row["response"]) for row in exported(audit) if row["labels"]]
    assert labelled == [("old", rows[1]["response"])]
    assert sum(rollout.curve.run == "grpo" for rollout in stored(audit)) == 9


def test_going_back_and_forth_with_ids_multiplies_nothing(audit, tmp_path):
    for policy in "ababa":
        audit.import_files(step_file(tmp_path, policy, "reused"), update=True)
        audit.judge(function=lambda _: True)
    rows = exported(audit)
    assert (len(rows), sum(len(row["votes"]) for row in rows)) == (9 + 6, 6 + 6)
    current = [row for row in rows if row["run"] == "grpo"]
    assert sorted(row["id"] for row in current) == list("012345678")
    assert all("of a." in row["response"] for row in current)


def test_a_restored_run_knows_its_files_again(audit, tmp_path):
    for seed in range(2):
        audit.import_files(save(tmp_path / f"m_seed{seed}.jsonl", draws([seed])))
    audit.remove_run("m", save=tmp_path / "kept.jsonl")
    audit.import_files(tmp_path / "kept.jsonl")
    with pytest.raises(AuditError, match="no longer has 1 rollout"):
        audit.import_files(save(tmp_path / "m_seed1.jsonl", draws([1], "b")))
    assert audit.import_files(save(tmp_path / "m_seed2.jsonl", draws([0])), run="m").added == 3


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_step_that_was_written_again_in_a_moved_folder_is_noticed(audit, tmp_path, carry):
    step_file(tmp_path / "old", "first", None)
    save(tmp_path / "old" / "10.jsonl", draws([0], run="grpo", checkpoint=10))
    audit.import_files(tmp_path / "old")
    carry(tmp_path / "old", tmp_path / "new")
    step_file(tmp_path / "new", "second", None)
    with pytest.raises(AuditError, match="no longer has 9 rollouts"):
        audit.import_files(tmp_path / "new")


def test_a_file_that_makes_way_for_another_seed_keeps_its_draws(audit, tmp_path):
    audit.import_files(save(tmp_path / "out" / "g.jsonl", draws([0])))
    (tmp_path / "out" / "g.jsonl").rename(tmp_path / "out" / "g_seed0.jsonl")
    save(tmp_path / "out" / "g.jsonl", draws([1]))
    for _ in range(2):
        assert sizes(audit.import_files(tmp_path / "out")) == {"g": (3, 6, 4)}


def test_stored_rollouts_that_come_again_with_ids_are_not_doubled(audit, tmp_path):
    audit.import_files(save(tmp_path / "gen.jsonl", draws(range(2))), run="m")
    named = [row | {"id": number} for number, row in enumerate(draws(range(2)))]
    path = save(tmp_path / "named.jsonl", named)
    with pytest.raises(AuditError, match="under other ids"):
        audit.import_files(path, run="m")
    assert audit.import_files(path, run="m", fields={"id": ""}).added == 0


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("order", [("first", "rest"), ("rest", "first")])
def test_files_that_overlap_are_not_counted_twice_unasked(audit, tmp_path, order, together):
    rows = [
        {"problem": f"What is {n // 4}?", "response": f"Draw {n}.", "correct": True}
        for n in range(40)
    ]
    parts = {"first": rows[:24], "rest": rows[16:]}
    paths = [save(tmp_path / f"{name}.jsonl", parts[name]) for name in order]
    if not together:
        audit.import_files(paths.pop(0), run="base")
    with pytest.raises(AuditError, match="no telling whether they are new draws"):
        audit.import_files(*paths, run="base")
    audit.import_files(*paths, run="base", update=True)
    assert audit.status()["counts"]["rollouts"] == 40
    assert audit.import_files(*paths, run="base").added == 0
