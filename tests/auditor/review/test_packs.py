import csv

import pytest

from auditor.estimates.consensus import standing_labels
from auditor.review.sheets import CELL, TO_FILL
from cot_audit_store import labels
from cot_audit_store.errors import AuditError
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
    return [one for log in labels.all_logs(audit._db).values() for one in standing_labels(log)]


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


def test_only_a_changed_cell_is_merged_again(forty, tmp_path):
    forty.pack(sheet := tmp_path / "a.csv", "ana", 2, "random")
    rows = read(sheet)
    first = save(tmp_path / "1.csv", [rows[0] | {SOUND: "y"}, rows[1] | {SOUND: "y"}])
    second = save(tmp_path / "2.csv", [rows[0] | {SOUND: "y"}, rows[1] | {SOUND: "n"}])
    assert [forty.merge(one) for one in (first, second, first)] == [2, 1, 0]
    assert sorted(one.verdict for one in given(forty)) == ["flawed", "sound"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({SOUND: "mostly"}, "line 2: .* yes or no, not 'mostly'"),
        ({NOTE: "Odd."}, "is empty beside"),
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
        cases.append({one["Case"].partition("/")[0] for one in read(sheet)})
        save(sheet, [one | {SOUND: "y"} for one in read(sheet)])
    assert len(cases[0] & cases[1]) == shared
    assert forty.merge(tmp_path / "bob.csv", tmp_path / "ana.csv") == 20
    assert [one.annotator for one in given(forty) if one.reason == "overlap"] == ["bob"] * shared


def test_a_shared_case_keeps_its_draw_whoever_returns_it_first(forty, tmp_path):
    forty.pack(tmp_path / "ana.csv", "ana", 5, "random")
    forty.pack(sheet := tmp_path / "bob.csv", "bob", 5, "auto", overlap=1)
    forty.merge(save(sheet, [one | {SOUND: "y"} for one in read(sheet)]))
    assert {(one.queue, bool(one.probability)) for one in given(forty)} == {("random", True)}
