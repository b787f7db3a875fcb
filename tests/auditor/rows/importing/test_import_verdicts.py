import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor import Audit
from auditor.review.recording import labels_on
from cot_audit_store.errors import AuditError
from tests.auditor.rows.importing.test_import_support import (
    SUM,
    boxed,
    exported,
    labels,
    noted,
    write,
)

ROWS = [
    {"id": name, "run": "base", "problem": SUM, "gold": "1/2", "response": f"={name}\n{boxed(0.5)}"}
    for name in "abc"
]


@pytest.fixture
def three(audit):
    audit.add(ROWS)
    return audit


def votes(audit):
    return [[vote["verdict"] for vote in row["votes"]] for row in exported(audit)]


def edit(sheet, changes, columns=None):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | changes.get(row["id"], {}) for row in csv.DictReader(file)]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def test_tables_of_votes_and_labels_attach_by_id(three, tmp_path):
    (tmp_path / "v.csv").write_text("ID,Judge,Verdict\na,j,sound\nb,j,\na,j,Flawed\n")
    (tmp_path / "l.csv").write_text("id,label,error step,comment\na,flawed,2,odd\nb,,,\n")
    for expected in [(3, 1), (0, 0)]:
        added = three.import_files(tmp_path / "v.csv").votes
        assert (added, three.import_files(tmp_path / "l.csv", annotator="ana").labels) == expected
    assert votes(three) == [["sound", "flawed"], [None], []]
    assert labels(three) == [("a", "ana", "flawed")]
    assert exported(three)[0]["labels"][0].items() >= {"error_step": 2, "comment": "odd"}.items()


def test_a_judges_reply_gives_its_verdict(three):
    three.add([{"id": "a", "judge": "j", "text": "Step 2 errs. \\boxed{no}", "reasoning": "Hm."}])
    assert votes(three)[0] == ["flawed"]


def test_a_verdict_column_on_rollouts_counts_only_when_asked(audit):
    row = {"problem": SUM, "gold": 0, "response": boxed(0), "verdict": "flawed"}
    row["labels"] = [{"annotator": "bo", "verdict": "sound"}]
    assert noted(audit.add([row | {"id": "a"}]), "'verdict' is kept")
    audit.add([row | {"id": "b"}], annotator="ana")
    assert labels(audit) == [("a", "bo", "sound"), ("b", "bo", "sound"), ("b", "ana", "flawed")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "a", "verdict": "sound"}, "annotator.* or .*judge"),
        ({"id": "z", "judge": "j", "verdict": "sound"}, "no rollout has the id 'z'"),
        ({"id": "a", "annotator": "ana", "verdict": 1}, "must be 'sound' or 'flawed'"),
        ({"id": "a", "response": "other", "judge": "j", "verdict": "sound"}, "is not that of"),
        ({"problem": SUM, "response": "x", "judge": "j", "verdict": "sound"}, "no rollout has"),
    ],
)
def test_a_verdict_that_cannot_be_placed_is_refused(three, row, message):
    with pytest.raises(AuditError, match=message):
        three.add([row])


def test_verdicts_without_an_id_attach_by_their_text(three):
    row = {"question": f"Question: {SUM}\nAnswer:", "output": ROWS[1]["response"], "answer": 0.5}
    summary = three.add([row | {"verdict": "flawed"}], "other", attach=True, annotator="ana")
    assert (summary.added, labels(three)) == (0, [("b", "ana", "flawed")])


def test_a_vote_is_never_replaced(three):
    three.add([{"id": "a", "votes": [{"judge": "j", "verdict": "sound"}]}])
    with pytest.raises(AuditError, match="differs from vote 1"):
        three.add([{"id": "a", "votes": [{"judge": "j", "verdict": "flawed"}]}])


def test_an_old_label_again_does_not_undo_a_change(three):
    old = [{"id": "a", "annotator": "ana", "verdict": "sound"}]
    three.add(old)
    three.label("a", "flawed", "ana")
    assert noted(three.add(old), "has changed since")
    assert labels(three) == [("a", "ana", "flawed")]


def test_a_label_changed_and_changed_back_in_one_file(three, tmp_path):
    rows = [{"id": "a", "verdict": verdict} for verdict in ("sound", "flawed", "sound")]
    three.import_files(write(tmp_path / "l.jsonl", *rows), annotator="ana")
    assert labels(three) == [("a", "ana", "sound")]


@pytest.mark.parametrize("columns", [None, ["id", "human_verdict"]])
def test_a_filled_in_sheet_comes_back_as_labels(three, tmp_path, columns):
    three.label("a", "sound", "ana")
    three.label("b", "sound", "ana")
    three.export(sheet := tmp_path / "second.csv")
    edit(sheet, {"b": {"human_verdict": "Flawed"}, "c": {"human_verdict": "y"}}, columns)
    with pytest.raises(AuditError, match="Import the file with `annotator"):
        three.import_files(sheet)
    edit(sheet, {} if columns is None else {"a": {"human_verdict": ""}})
    assert [three.import_files(sheet, annotator="bo").labels for _ in range(2)] == [2, 0]
    assert labels(three) == [
        ("a", "ana", "sound"),
        ("b", "ana", "sound"),
        ("b", "bo", "flawed"),
        ("c", "bo", "sound"),
    ]


def test_a_sheet_that_keeps_changing_keeps_its_last_word(three, tmp_path):
    three.add([{"id": "a", "judge": "j", "verdict": "sound"}])
    three.export(sheet := tmp_path / "s.csv")
    for turn, verdict in enumerate(["sound", "flawed", "sound"]):
        edit(sheet, {"a": {"human_verdict": verdict}, "b": {"problem_id": turn}})
        if turn == 2:  # this may as well be the first copy again
            assert noted(three.import_files(sheet, annotator="bo"), "has changed since")
        assert three.import_files(sheet, annotator="bo", update=turn == 2).labels == 1
    assert three.import_files(sheet, annotator="bo", update=True).labels == 0
    label = exported(three)[0]["labels"][0]
    assert (label["verdict"], len(label["history"]), label["saw_votes"]) == ("sound", 2, True)


def test_an_unchanged_sheet_does_not_undo_a_later_label(three, tmp_path):
    three.label("a", "sound", "ana")
    three.export(tmp_path / "s.csv")
    three.label("a", "flawed", "ana")
    assert three.import_files(tmp_path / "s.csv").labels == 0


def test_what_a_spreadsheet_spoils_does_not_cost_the_labels(three, tmp_path):
    three.export(sheet := tmp_path / "s.csv")
    spoilt = {
        "a": {"gold": "02-Jan", "correct": "TRUE"},
        "b": {"response": "'" + ROWS[1]["response"].replace("\n", "\r\n")},
        "c": {"response": ROWS[2]["response"][:9]},
    }
    edit(sheet, {name: cells | {"human_verdict": "flawed"} for name, cells in spoilt.items()})
    summary = three.import_files(sheet, annotator="bo")
    assert (summary.added, summary.labels) == (0, 3)
    assert [(r["gold"], r["response"]) for r in exported(three)] == [
        (row["gold"], row["response"]) for row in ROWS
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_gives_the_same_report_and_adds_nothing_to_its_own_audit(demo, tmp_path, suffix):
    for turn, case in enumerate(demo.next_cases(6, "ana", "random")):
        demo.label(case.id, ("sound", "flawed", "unsure")[turn % 3], "ana", note="-x", seconds=2)
    demo.undo("ana")
    demo.export(path := tmp_path / f"all.{suffix}")
    again = demo.import_files(path)
    assert (again.added, again.votes, again.labels) == (0, 0, 0)
    with Audit(tmp_path / "copy.db") as copy:
        copy.import_files(path)
        assert exported(copy) == exported(demo)
        assert copy.report() == demo.report()


def test_a_filtered_export_stays_partial_until_the_rest_comes(demo, tmp_path):
    demo.label("base/1/1", "sound", "ana")
    demo.export(tmp_path / "some.csv", only="reviewed")
    demo.export(tmp_path / "all.csv")
    demo.import_files(tmp_path / "some.csv")
    assert not any(row.get("partial_export") for row in exported(demo))
    with Audit(tmp_path / "copy.db") as copy:
        for name, partial in [("some.csv", True), ("all.csv", None)]:
            copy.import_files(tmp_path / name)
            assert exported(copy)[0].get("partial_export") is partial


def test_an_export_of_labels_is_not_misread(three, tmp_path):
    three.label("a", "sound", "ana")
    three.export(tmp_path / "labels.csv", layout="labels")
    with pytest.raises(AuditError, match="a row for each label"):
        three.import_files(tmp_path / "labels.csv")


BITS = [
    "a",
    "7",
    " ",
    "\n",
    "\r",
    "\t",
    "'",
    '"',
    "=",
    "-",
    "@",
    ",",
    ";",
    "é",
    "\u2028",
    "[",
    "\0",
]
BITS += ["Question:", "\nAnswer:", "<think>", "user\n", "\nassistant", '["x"]', "\\boxed{7}"]
TEXT = st.lists(st.sampled_from(BITS), max_size=5).map("".join)
NAME = TEXT.map(lambda text: text.strip() or "n")
VERDICT = st.sampled_from(["sound", "flawed"])
VOTE = st.fixed_dictionaries(
    {"judge": NAME, "verdict": VERDICT | st.none()}, optional={"text": TEXT}
)
LABEL = st.fixed_dictionaries(
    {"annotator": NAME, "verdict": VERDICT | st.just("unsure")},
    optional={"note": TEXT, "error_step": st.integers(1, 9), "mine": st.integers(0, 9) | NAME},
)
ROW = st.fixed_dictionaries(
    {
        "problem": NAME,
        "response": TEXT.map("{}\n\\boxed{{7}}".format) | st.just(""),
        "correct": st.booleans(),
    },
    optional={
        "run": NAME,
        "benchmark": NAME,
        "checkpoint": st.integers(0, 9),
        "problem_id": NAME,
        "gold": st.sampled_from(["7", "07", "-7"]),
        "votes": st.lists(VOTE, max_size=3),
        "labels": st.lists(LABEL, max_size=3),
        "model": NAME,
        "dataset": NAME,
    },
)


@settings(max_examples=15)
@given(st.lists(ROW, min_size=1, max_size=4), st.sampled_from(["jsonl", "csv", "parquet"]))
def test_any_rows_survive_export_and_import(rows, suffix):
    with (
        tempfile.TemporaryDirectory() as folder,
        Audit(Path(folder, "a.db")) as first,
        Audit(Path(folder, "b.db")) as second,
    ):
        first.add(rows)
        first.export(path := Path(folder, f"all.{suffix}"))
        second.import_files(path)
        assert exported(second) == exported(first)
        again = first.import_files(path)
        assert (again.added, again.votes, again.labels) == (0, 0, 0)


@pytest.mark.parametrize(("ours", "saved"), [("007", "7"), ("1/2", "2-Jan"), ("1.10", "1.1")])
def test_an_id_that_a_spreadsheet_changed_is_not_a_second_draw(audit, tmp_path, ours, saved):
    audit.add([ROWS[0] | {"id": ours}])
    audit.export(sheet := tmp_path / "ana.csv")
    edit(sheet, {ours: {"id": saved, "human_verdict": "n"}})
    with pytest.raises(AuditError, match="a spreadsheet had changed the id"):
        audit.import_files(sheet, annotator="ana")
    assert audit.import_files(sheet, annotator="ana", fields={"id": ""}, attach=True).added == 0
    assert labels(audit) == [(ours, "ana", "flawed")]


def test_a_grown_sheet_adds_a_draw_that_repeats_another(audit, tmp_path):
    with Audit(tmp_path / "copy.db") as copy:
        for name in "12":
            audit.add([ROWS[0] | {"id": name}])
            audit.export(tmp_path / "all.csv")
            assert copy.import_files(tmp_path / "all.csv").added == 1


def test_what_is_added_to_a_sheet_is_read_or_pointed_out(three, tmp_path):
    three.export(sheet := tmp_path / "s.csv")
    empty = dict.fromkeys(["Error Kind", "Flawed?", "note", "Reviewer", "seconds"], "")
    filled = empty | {"human_verdict": "n", "Error Kind": "guess", "seconds": "12"}
    edit(sheet, {"a": filled, "b": {"Flawed?": "No", "Reviewer": "bo"}, "c": {"note": "Odd."}})
    summary = three.import_files(sheet, annotator="ana")
    assert [(label.error_kind, label.seconds) for label in labels_on(three._db, "a")] == [
        ("guess", 12)
    ]
    assert labels(three) == [("a", "ana", "flawed"), ("b", "bo", "sound")]
    assert [note.split("'")[1] for note in summary.notes if "added column" in note] == ["note"]


def test_verdicts_by_text_find_the_rollouts_of_every_earlier_file(audit, tmp_path):
    files = []
    for row in ROWS[:2]:
        verdict = {"problem": SUM, "response": row["response"], "human_verdict": "sound"}
        files += [
            write(tmp_path / f"{row['id']}{n}.jsonl", r) for n, r in enumerate([row, verdict])
        ]
    assert audit.import_files(*files, annotator="ana").labels == 2


def test_a_label_does_not_borrow_the_rollouts_own_columns(audit, tmp_path):
    audit.add([row | {"annotator": "gpt", "note": "Mine."} for row in ROWS[:2]])
    audit.export(sheet := tmp_path / "ana.csv")
    edit(sheet, {"a": {"human_verdict": "n", "note": "Step 2."}, "b": {"human_verdict": "y"}})
    audit.import_files(sheet, annotator="ana")
    assert labels(audit) == [("a", "ana", "flawed"), ("b", "ana", "sound")]
    assert [labels_on(audit._db, name)[0].note for name in "ab"] == ["Step 2.", None]


BLIND = ["id", "problem", "response", "answer_check", "label_entries", "human_verdict"]
OLDER = [column for column in BLIND if column != "label_entries"]  # as version 0.1 wrote it
BARE = ["id", "human_verdict"]
WORDS = {"y": "sound", "n": "flawed", "-": ""}


def filled(export, path, verdicts, columns=None):
    """A copy of the export with these verdicts, in the export's own words. A dot is untouched."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(export.read_bytes())
    typed = {k: WORDS[v] for k, v in zip("abc", verdicts, strict=True) if v != "."}
    edit(path, {name: {"human_verdict": word} for name, word in typed.items()}, columns)
    return path


def given_by(audit, annotator):
    found = {name: verdict for name, who, verdict in labels(audit) if who == annotator}
    return "".join({"sound": "y", "flawed": "n"}.get(found.get(name), "-") for name in "abc")


@pytest.mark.parametrize("columns", [None, BLIND])
def test_two_people_may_fill_in_copies_of_one_export(three, tmp_path, columns):
    three.export(export := tmp_path / "s.csv")
    for name, typed in [("ana", "yyn"), ("bob", "ynn")]:
        three.import_files(
            filled(export, tmp_path / name / "s.csv", typed, columns), annotator=name
        )
    assert (given_by(three, "ana"), given_by(three, "bob")) == ("yyn", "ynn")


def test_what_the_export_filled_in_is_not_the_readers_label(three, tmp_path):
    three.label("a", "sound", "ana")
    three.label("b", "sound", "ana")
    three.export(export := tmp_path / "s.csv")
    three.label("a", "flawed", "ana")
    summary = three.import_files(filled(export, tmp_path / "back.csv", ".nn"), annotator="bob")
    assert noted(summary, "Verdicts that the export had filled in")
    assert (given_by(three, "ana"), given_by(three, "bob")) == ("ny-", "-nn")


@pytest.mark.parametrize("columns", [BLIND, OLDER, BARE])
def test_a_sheet_that_cannot_show_what_the_export_wrote_is_asked_about(three, tmp_path, columns):
    three.label("a", "sound", "ana")
    three.export(export := tmp_path / "s.csv")
    sheet = filled(export, tmp_path / "bob.csv", "y-n", columns)
    with pytest.raises(AuditError, match="may have been filled in by the export"):
        three.import_files(sheet, annotator="bob")
    assert given_by(three, "bob") == "---"
    three.import_files(sheet, fields={"verdict": "human_verdict"}, annotator="bob")
    assert given_by(three, "bob") == "y-n"
    assert three.import_files(sheet, annotator="bob").labels == 0


def test_a_bare_verdict_does_not_replace_its_authors_fuller_label(three, tmp_path):
    three.label("a", "flawed", "ana", note="A guess.")
    three.export(export := tmp_path / "s.csv")
    three.import_files(filled(export, tmp_path / "ana.csv", "..y", BARE), annotator="ana")
    assert [label.note for label in labels_on(three._db, "a")] == ["A guess."]
    assert given_by(three, "ana") == "n-y"


def test_a_kind_of_error_that_is_added_later_reaches_the_label(three):
    row = {"id": "a", "annotator": "ana", "verdict": "flawed"}
    added = [three.add([row | {"error_kind": kind}]).labels for kind in ("", "guess", "guess")]
    assert added == [1, 1, 0]
    assert exported(three)[0]["labels"][0]["error_kind"] == "guess"


def test_a_sheet_that_grows_does_not_repeat_what_a_later_one_corrected(three, tmp_path):
    three.export(export := tmp_path / "s.csv")
    for name, typed in [("first", "y--"), ("second", "n--"), ("first", "yy-")]:
        three.import_files(filled(export, tmp_path / f"{name}.csv", typed), annotator="ana")
    assert given_by(three, "ana") == "ny-"


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Reasoning OK?", "Yes No"),
        ("Is the reasoning correct? (Y/N)", "y n"),
        ("is_sound", "TRUE 0"),
        ("Error-free?", "yes no"),
        ("No errors", "yes no"),
        ("Flawed?", "No Yes"),
        ("Flawed?", "sound flawed"),
        ("Any mistakes? yes/no", "no yes"),
        ("Reasoning wrong", "0 1"),
        ("Not valid", "n y"),
        ("My verdict", "Y N"),
    ],
)
def test_headers_as_people_type_them(three, tmp_path, header, cells):
    sound, flawed = cells.split()
    (sheet := tmp_path / "s.csv").write_text(
        f"Rollout ID,Reviewer,{header},First wrong step,Comments,Seconds\n"
        f"a,Ana,{sound},-,,41\nb,ana ,{flawed},Step 2,Guess.,7.5\nc,,,,,\n"
    )
    assert [three.import_files(sheet).labels for _ in range(2)] == [2, 0]
    assert given_by(three, "Ana") == "yn-"
    [label] = labels_on(three._db, "b")
    assert (label.error_step, label.note, label.seconds) == (2, "Guess.", 7.5)


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        ("Correct?\na,ana,yes", {}, "which column holds the verdicts"),
        ("Answer OK?\na,ana,yes", {}, "which column holds the verdicts"),
        ("Agree?\na,ana,yes", {"verdict": "Agree?"}, "does not say which"),
        ("Error (0 = yes)\na,ana,0", {"verdict": "Error (0 = yes)"}, "does not say which"),
        ("Sound?,Flawed?\na,ana,yes,no", {}, "could be 'Sound\\?' or 'Flawed\\?'"),
        ("Sound?\na,ana,yes\nb,ana,mostly", {}, "line 3: field 'Sound\\?' must be"),
    ],
)
def test_a_column_of_unclear_sense_is_refused(three, tmp_path, table, fields, message):
    (tmp_path / "s.csv").write_text(f"id,Reviewer,{table}\n")
    with pytest.raises(AuditError, match=message):
        three.import_files(tmp_path / "s.csv", fields=fields)


def test_a_sheet_that_shows_the_cots_and_a_chosen_column_keep_their_sense(three):
    shown = {"Rollout ID": "a", "Problem": SUM, "Response": ROWS[0]["response"]}
    three.add([shown | {"Reviewer": "ana", "Flawed?": "Yes"}])
    three.add(
        [{"id": "b", "Flawed?": "Yes", "OK": 1}], annotator="ana", fields={"verdict": "flawed"}
    )
    assert given_by(three, "ana") == "nn-"


def test_a_verdict_shared_with_an_identical_cot_is_not_a_new_label(audit, tmp_path):
    audit.add([ROWS[0], ROWS[0] | {"id": "b"}, ROWS[2]])
    audit.label("a", "sound", "ana")
    audit.export(export := tmp_path / "s.csv")
    unmarked = filled(export, tmp_path / "bob.csv", "..n", [*BARE, "labels"])
    with pytest.raises(AuditError, match="may have been filled in by the export"):
        audit.import_files(unmarked, annotator="bob")
    audit.import_files(filled(export, tmp_path / "bob.csv", "..n"), annotator="bob")
    assert labels(audit) == [("a", "ana", "sound"), ("c", "bob", "flawed")]


@pytest.fixture
def voted(three):
    three.add([{"id": name, "judge": "j", "verdict": "sound", "text": "Fine."} for name in "abc"])
    three.label("a", "sound", "ana")
    three.label("b", "sound", "ana")
    return three


@pytest.mark.parametrize("column", ["votes", "labels", "response", "problem", "cot_audit"])
@pytest.mark.parametrize("chosen", [{}, {"verdict": "human_verdict"}])
def test_a_cut_cell_costs_no_label(voted, tmp_path, column, chosen):
    voted.export(sheet := tmp_path / "s.csv")
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        cut = {row["id"]: {column: row[column][:-3]} for row in csv.DictReader(file)}
    edit(sheet, cut)
    edit(sheet, {"b": {"human_verdict": "flawed"}, "c": {"human_verdict": "sound"}})
    summary = voted.import_files(sheet, annotator="bob", fields=chosen)
    assert (summary.added, summary.votes) == (0, 0)
    assert given_by(voted, "bob") == ("yny" if chosen else "-ny")
    assert labels_on(voted._db, "c")[0].saw_votes


@pytest.mark.parametrize("column", ["votes", "response"])
def test_a_cut_row_is_not_added_as_a_rollout(voted, tmp_path, column):
    voted.export(sheet := tmp_path / "s.csv")
    edit(sheet, {"c": {column: "[{"}})
    assert noted(voted.import_files(sheet), "a spreadsheet has cut")
    with Audit(tmp_path / "copy.db") as copy, pytest.raises(AuditError, match=f"'{column}'"):
        copy.import_files(sheet)


@pytest.mark.parametrize(
    ("shown", "saw_votes"),
    [([], False), (["votes"], True), (["judge_verdict"], True), (["answer_check"], False)],
)
@pytest.mark.parametrize("column", ["human_verdict", "Sound?"])
def test_a_sheet_that_showed_votes_is_not_blind(voted, tmp_path, shown, saw_votes, column):
    voted.export(sheet := tmp_path / "s.csv")
    edit(sheet, {"c": {column: "no"}}, ["id", column, "labels", *shown])
    assert voted.import_files(sheet, annotator="bob").labels == 1
    assert labels_on(voted._db, "c")[0].saw_votes is saw_votes


def test_a_table_of_verdicts_needs_no_readable_gold(three, tmp_path):
    (sheet := tmp_path / "s.csv").write_text(
        "id;gold;correct;Sound?\na;0,5;TRUE;yes\nb;1/2;WAHR;no\n"
    )
    three.import_files(sheet, annotator="ana")
    assert given_by(three, "ana") == "yn-"


def test_a_name_typed_in_several_ways_is_one_reader(three, tmp_path):
    wide = "\uff21\uff4e\uff41"
    table = f"id,Reviewer,Sound? \uff08yes or no\uff09\na,Ana,yes\nb,ana.,no\nc,{wide},no\n"
    (tmp_path / "s.csv").write_text(table, encoding="utf-8")
    three.import_files(tmp_path / "s.csv")
    assert given_by(three, "Ana") == "ynn"


def test_seconds_that_may_be_thousands_are_refused(three, tmp_path):
    (sheet := tmp_path / "s.csv").write_text("id;Sound?;Seconds\na;yes;1.275\n")
    with pytest.raises(AuditError, match="a decimal or thousands"):
        three.import_files(sheet, annotator="ana")
    sheet.write_text("id;Sound?;Seconds\na;yes;1,5\n")
    three.import_files(sheet, annotator="ana")
    assert labels_on(three._db, "a")[0].seconds == 1.5
