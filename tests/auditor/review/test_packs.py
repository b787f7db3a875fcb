import csv
import re
from itertools import pairwise

import pytest

from auditor import Audit
from auditor.review.merging import effect_of_row, is_blind
from auditor.review.sheets import CELL, TO_FILL
from cot_audit_store import assignments, labels, rollouts
from cot_audit_store.consensus import Consensus
from cot_audit_store.errors import AuditError
from cot_audit_store.records import REPEAT, Assignment, Label
from tests.rows import row

SOUND, STEP, _, NOTE = TO_FILL


@pytest.fixture
def forty(audit):
    audit.add([row(f"p{n % 8}", "yyn", id=f"secret-{n}", judge="j-secret") for n in range(40)])
    return audit


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, columns=None, delimiter=","):
    with path.open("w", encoding="utf-8", newline="") as file:
        columns = columns or list(rows[0])
        writer = csv.DictWriter(file, columns, extrasaction="ignore", delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def given(audit):
    logs = labels.all_logs(audit._db).values()
    return [label for log in logs for label in Consensus(log).standing]


@pytest.mark.parametrize(
    ("columns", "delimiter"), [(None, ","), ([NOTE, STEP, SOUND, "Case"], ";")]
)
def test_a_sheet_is_blind_and_comes_back_as_the_queues_labels(forty, tmp_path, columns, delimiter):
    sheet = tmp_path / "a.csv"
    assert forty.pack(sheet, "ana", 3, "random") == 3
    assert "secret" not in sheet.read_text("utf-8")
    rows = read(sheet)
    assert rows[0]["Solution to read"].startswith("[1] First step.\n\n[2] Second")
    assert rows[0]["Rubric"] == forty.rubric().text
    rows[0][SOUND], rows[2][SOUND], rows[2][STEP], rows[2][NOTE] = "Yes", "no", "2", "Why?"
    save(sheet, rows[::-1], columns, delimiter)
    assert [forty.merge(sheet) for _ in range(2)] == [2, 0]
    merged = given(forty)
    assert {(one.verdict, one.error_step, one.note) for one in merged} == {
        ("sound", None, None),
        ("flawed", 2, "Why?"),
    }
    for one in merged:
        assert (one.annotator, one.queue, one.saw_votes) == ("ana", "random", False)
        assert (one.rubric, bool(one.probability)) == (forty.rubric().version, True)


@pytest.mark.parametrize(
    ("copies", "stands", "asks"),
    [
        (["y  ", "ny "], "yy", True),
        (["y  ", "yy "], "yy", False),
        (["yy ", "n y"], "yyy", True),
        (["yy ", "n y!"], "nyy", False),
        (["ny ", "y  "], "ny", True),
        (["y  ", "ny !", "y  "], "ny", True),
        (["nyy", "yyy"], "nyy", True),
        (["n--", "yyy"], "nyy", True),  # the correction came alone
        (["yyy", "nyy!"], "nyy", False),
        (["yyy", "nyy!", "yyy!"], "yyy", False),
    ],
)
def test_a_second_copy_replaces_labels_only_when_asked(forty, tmp_path, copies, stands, asks):
    """In a copy, - is a deleted row, and ! at the end is `replace`."""
    forty.pack(sheet := tmp_path / "a.csv", "ana", 3, "random")
    rows, said = read(sheet), []
    for copy in copies:
        kept = [
            one | {SOUND: cell, NOTE: str(at) * (cell != " ")}
            for at, (one, cell) in enumerate(zip(rows, copy, strict=False))
            if cell != "-"
        ]
        forty.merge(save(sheet, kept), replace="!" in copy, say=said.append)
    found = sorted(given(forty), key=lambda one: one.note)
    assert "".join("ny"[one.verdict == "sound"] for one in found) == stands
    assert ("--replace" in str(said)) == asks


def test_a_sheet_leaves_what_its_reader_decided_here_since(audit, tmp_path):
    audit.add([row(id="a")])
    audit.pack(sheet := tmp_path / "a.csv", "ana")
    audit.label("a", "flawed", "ana")
    assert audit.merge(save(sheet, [read(sheet)[0] | {SOUND: "y", "Reviewer": "Ana"}])) == 0


@pytest.mark.parametrize("again", ["sound", "flawed"])
def test_a_repeat_in_a_second_sheet_stands_beside_the_first_label(audit, tmp_path, again):
    audit.add([row()])
    audit.pack(first := tmp_path / "1.csv", "ana")
    audit.merge(save(first, [read(first)[0] | {SOUND: "y"}]))
    assignments.hold(audit._db, [Assignment(1, "ana", "auto", REPEAT, {})], 0)
    audit.pack(second := tmp_path / "2.csv", "ana")
    assert audit.merge(save(second, [read(second)[0] | {SOUND: again}]), first) == 1
    assert [(one.reading, one.verdict) for one in given(audit)] == [("", "sound"), (REPEAT, again)]


def test_a_case_in_two_rows_must_have_one_label(forty, tmp_path):
    forty.pack(sheet := tmp_path / "a.csv", "ana", 1)
    (one,) = read(sheet)
    with pytest.raises(AuditError, match="has this case with another label"):
        forty.merge(save(sheet, [one | {SOUND: "y"}, one | {SOUND: "n"}]))
    assert forty.merge(save(sheet, [one, one | {SOUND: "y", STEP: "-"}, one])) == 1


def test_a_spreadsheet_cannot_take_the_gold_for_a_date(audit, tmp_path):
    audit.add([row(gold="1/2")])
    audit.pack(sheet := tmp_path / "a.csv", "ana")
    assert read(sheet)[0]["Right answer"] == "Answer: 1/2"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({SOUND: "mostly"}, "line 2: .* yes or no, not 'mostly'"),
        ({NOTE: "Odd."}, "is empty beside"),
        ({SOUND: "n", STEP: "3"}, "line 2: .* is 3, but the solution has 2 steps"),
        ({SOUND: "y", STEP: "1"}, "is sound, beside a wrong step"),
        ({SOUND: "n", STEP: "abc"}, "'First wrong step'"),
        ({SOUND: "y", "Case": "7"}, "not as `pack` wrote it"),
        ({SOUND: "y", "Case": f"case-1-{'0' * 16}/auto/x/ana"}, "not from this audit"),
    ],
)
def test_a_sheet_that_cannot_be_understood_adds_nothing(forty, tmp_path, cells, message):
    forty.pack(sheet := tmp_path / "a.csv", "ana", 2, "random")
    first, second = read(sheet)
    with pytest.raises(AuditError, match=message):
        forty.merge(save(sheet, [first | cells, second | {SOUND: "y"}]))
    assert given(forty) == []


def test_a_long_cot_is_spread_over_cells_and_never_a_formula(audit, tmp_path):
    audit.add([row(response="x" * (CELL - 4) + "=1+1" + "y" * CELL)])
    audit.pack(sheet := tmp_path / "a.csv", "ana", 1, "random")
    parts = [text for name, text in read(sheet)[0].items() if name.startswith("Solution")]
    assert [part[:5] for part in parts] == ["[1] x", "'=1+1", "yyyy"]
    with pytest.raises(AuditError, match="merge"):
        audit.import_files(sheet)


@pytest.mark.parametrize(
    ("options", "shared"), [({}, 2), ({"overlap": 0}, 0), ({"overlap": 1}, 10)]
)
def test_two_packs_overlap(forty, tmp_path, options, shared):
    cases = []
    for name in ("ana", "bob"):
        sheet = tmp_path / f"{name}.csv"
        assert forty.pack(sheet, name, 10, **options) == 10
        cases.append({one["Solution to read"] for one in read(sheet)})
        save(sheet, [one | {SOUND: "y"} for one in read(sheet)])
    assert len(cases[0] & cases[1]) == shared
    assert forty.merge(tmp_path / "bob.csv", tmp_path / "ana.csv") == 20
    assert [one.annotator for one in given(forty) if one.reason == "overlap"] == ["bob"] * shared


def test_a_shared_case_keeps_its_draw_whoever_returns_it_first(forty, tmp_path):
    forty.pack(tmp_path / "ana.csv", "ana", 5, "random")
    forty.pack(sheet := tmp_path / "bob.csv", "bob", 5, "auto", overlap=1)
    forty.merge(save(sheet, [one | {SOUND: "y"} for one in read(sheet)]))
    assert {(one.queue, bool(one.probability)) for one in given(forty)} == {("random", True)}


def entry(verdict, at="2", **details):
    return Label("uid", "ana", verdict, at, **details)


@pytest.mark.parametrize(
    ("label", "first_seen", "expected"),
    [
        (entry("sound"), None, True),
        (entry("sound"), "3", True),
        (entry("sound"), "1", False),
        (entry("sound", saw_votes=True), None, False),
        (entry("sound", saw_votes=True), "3", False),
    ],
)
def test_a_label_is_blind_until_its_author_sees_the_votes(label, first_seen, expected):
    assert is_blind(label, first_seen) is expected


YES, NO = entry("sound"), entry("flawed")


@pytest.mark.parametrize(
    ("in_row", "merged", "standing", "by_default", "with_replace"),
    [
        (None, None, None, "nothing", "nothing"),
        (None, YES, YES, "lacks", "lacks"),
        (YES, None, None, "adds", "adds"),
        (YES, YES, YES, "nothing", "nothing"),
        (YES, None, YES, "nothing", "nothing"),
        (YES, YES, NO, "nothing", "nothing"),  # she has changed it on the screen since
        (YES, YES, None, "nothing", "nothing"),  # she has undone it since
        (NO, YES, YES, "disagrees", "replaces"),
        (NO, None, YES, "disagrees", "replaces"),
        (entry("flawed", error_step=2), NO, NO, "disagrees", "replaces"),
        (NO, *[entry("flawed", note="A guess.")] * 2, "disagrees", "replaces"),
    ],
)
def test_what_a_row_of_a_sheet_does(in_row, merged, standing, by_default, with_replace):
    assert effect_of_row(in_row, merged, standing, may_replace=False) == by_default
    assert effect_of_row(in_row, merged, standing, may_replace=True) == with_replace


@pytest.mark.parametrize("name", ["a.csv", "a.db"])
@pytest.mark.parametrize(("who_looked", "saw_votes"), [("ana", True), ("bo", False)])
def test_votes_seen_at_home_unblind_a_merged_label(audit, tmp_path, name, who_looked, saw_votes):
    audit.add([row(votes="yyn", id="a")])
    audit.pack(path := tmp_path / name, "ana")
    audit.reveal("a", who_looked)
    if path.suffix == ".csv":
        save(path, [read(path)[0] | {SOUND: "y"}])
    else:
        with Audit(path) as pack:
            pack.label(pack.next_cases(1, "ana")[0].id, "sound", "ana")
    audit.merge(path)
    assert [label.saw_votes for label in given(audit)] == [saw_votes]


@pytest.mark.parametrize("name", ["a.csv", "a.db"])
def test_neither_ids_nor_order_give_the_run_away(audit, tmp_path, name):
    runs = ["base"] * 40 + ["rlvr"] * 40
    audit.add(row(n % 2, run=run, response=f"Try {n} of {run}") for n, run in enumerate(runs))
    audit.pack(path := tmp_path / name, "ana", 40, "random")
    if path.suffix == ".csv":
        cases = [(cells["Case"].split("/")[0], cells["Solution to read"]) for cells in read(path)]
    else:
        with Audit(path) as pack:
            cases = [
                (case.id, case.response) for case in rollouts.by_numbers(pack._db, [*range(1, 41)])
            ]
    starts = {re.sub("[0-9a-f]{16}$", "", case_id) for case_id, _ in cases}
    assert len(starts) == 1
    for ordered in (cases, sorted(cases)):
        changes = sum(left[-4:] != right[-4:] for (_, left), (_, right) in pairwise(ordered))
        assert changes > 10  # rows in the order of import, even within a problem, give at most 3


def test_a_case_with_a_number_in_its_id_still_merges(forty, tmp_path):
    forty.pack(sheet := tmp_path / "a.csv", "ana", 1)
    (cells,) = read(sheet)
    numbered = cells["Case"].replace("case-", "case-17-")
    assert forty.merge(save(sheet, [cells | {"Case": numbered, SOUND: "y"}])) == 1
