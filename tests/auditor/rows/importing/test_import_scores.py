"""Scores as votes, and labels that are a random sample."""

import random

import pytest
from scipy.stats import hypergeom

from auditor import Audit
from auditor.rows.importing.verdicts.random_sample import tail_and_mean
from cot_audit_store.errors import AuditError
from tests.auditor.rows.importing.test_import_support import exported, noted
from tests.rows import row


def scored(audit):
    return [(v["score"], v["verdict"]) for r in exported(audit) for v in r["votes"]]


def with_votes(*votes):
    return [row() | {"votes": [{"judge": "rm"} | vote]} for vote in votes]


def test_a_score_is_a_vote_and_a_given_verdict_is_kept(audit):
    rows = with_votes(
        {"score": 0.5},
        {"score": 0, "verdict": None},
        {"score": 0.1, "verdict": "sound"},
        {"step_scores": [0.9, 0.2, 0.8]},
        {"step_scores": [0.9, 0.2], "score": 0.7, "text": "It reads well."},
    )
    assert [audit.add(rows).votes for _ in range(2)] == [5, 0]
    verdicts = ["sound", "flawed", "sound", "flawed", "sound"]
    assert scored(audit) == list(zip([0.5, 0, 0.1, 0.2, 0.7], verdicts, strict=True))


@pytest.mark.parametrize("other", [{"score": 4}, {"score": -2, "verdict": "flawed"}])
@pytest.mark.parametrize("order", [1, -1])
def test_scores_on_another_scale_need_a_threshold(audit, other, order):
    rows = with_votes(*[{"score": 1}, other][::order])
    with pytest.raises(AuditError, match="threshold"):
        audit.add(rows)
    audit.add(rows, threshold=3)
    audit.add(with_votes({"score": 3}, {"score": 0.9}), "later")
    assert {(1, "flawed"), (3, "sound"), (0.9, "flawed")} <= set(scored(audit))
    with pytest.raises(AuditError, match="have the threshold 3"):
        audit.add(with_votes({"score": 3}), threshold=2)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("id,judge,score\na,rm,0.75\nb,rm,0.25\n", {}),
        ("Rollout ID;Reward\na;0,75\nb;0,25\n", {"judge": "rm"}),
        ("id,judge,verdict,score\na,rm,,0.75\nb,rm,flawed,0.25\n", {}),
        ('id,Step scores\na,"[0.75, 1]"\nb,0.5 0.25\n', {"judge": "rm"}),
        ("id,x,y\na,0.75,9\nb,0.25,9\n", {"judge": "rm", "fields": {"score": "x"}}),
    ],
)
def test_a_table_of_scores(audit, tmp_path, table, options):
    audit.add([row(id="a"), row(id="b")])
    (tmp_path / "t.csv").write_text(table)
    audit.import_files(tmp_path / "t.csv", **options)
    assert scored(audit) == [(0.75, "sound"), (0.25, "flawed")]


def test_a_rollouts_score_is_a_vote_only_when_a_judge_is_named(audit):
    audit.add([row(score=0.1)], "own")
    audit.add([row(score=0.9)], "named", judge="rm")
    assert (scored(audit), exported(audit)[0]["score"]) == ([(0.9, "sound")], 0.1)


def test_a_score_that_is_no_number(audit):
    with pytest.raises(AuditError, match="must be a number"):
        audit.add(with_votes({"score": "high"}))
    audit.add(with_votes({"score": "high", "verdict": "sound"}))
    assert scored(audit) == [("high", "sound")]


@pytest.fixture
def curves(audit):
    """Forty correct rollouts of `base`, a quarter of them with split votes, and ten of `rl`."""
    audit.add(
        [row(id=n, votes="yyn" if n < 10 else "yyy" if n < 30 else "nnn") for n in range(40)]
        + [row(id=n, run="rl") for n in range(40, 50)]
        + [row(id=50, correct=False)]
    )
    return audit


def sheet(path, ids, header="id,annotator,verdict"):
    path.write_text("\n".join([header, *(f"{n},ana,sound" for n in ids)]))
    return path


def chances(audit):
    found = {}
    for one in exported(audit):
        for entry in (e for label in one["labels"] for e in [*label["history"], label]):
            if (entry["queue"], entry["reason"]) == ("imported", "random sample"):
                found[int(one["id"])] = entry["probability"]
    return found


@pytest.mark.parametrize("header", ["id,annotator,verdict", "id,annotator,human_verdict"])
@pytest.mark.parametrize("first_without", [False, True])
def test_a_random_sample_records_each_draws_probability(curves, tmp_path, header, first_without):
    path = sheet(tmp_path / "s.csv", [1, 11, 21, 31, 41, 42, 50], header)
    if first_without:
        assert noted(curves.import_files(path), "random")
        curves.label("1", "flawed", "ana")
    added = [curves.import_files(path, random_sample=True).labels for _ in range(2)]
    assert added == [0 if first_without else 7, 0]
    assert chances(curves) == {1: 0.1, 11: 0.1, 21: 0.1, 31: 0.1, 41: 0.2, 42: 0.2}
    first = exported(curves)[1]["labels"][0]
    assert (first["verdict"], len(first["history"])) == [("sound", 0), ("flawed", 2)][first_without]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_samples_add_up_and_survive_an_export(curves, tmp_path, suffix):
    curves.import_files(sheet(tmp_path / "a.csv", [1, 11]), random_sample=True)
    curves.import_files(sheet(tmp_path / "b.csv", [21, 31]), random_sample=True)
    curves.export(path := tmp_path / f"all.{suffix}")
    with Audit(tmp_path / "copy.db") as copy:
        assert not noted(copy.import_files(path), "random")
        assert chances(copy) == chances(curves) == dict.fromkeys([1, 11, 21, 31], 0.1)


@pytest.mark.parametrize(
    ("ids", "is_picked"),
    [(range(10), True), (range(30, 40), True), (random.Random(0).sample(range(40), 10), False)],
)
def test_a_sample_that_its_votes_give_away(curves, tmp_path, ids, is_picked):
    path = sheet(tmp_path / "s.csv", ids)
    if is_picked:
        with pytest.raises(AuditError, match="Nothing was imported"):
            curves.import_files(path, random_sample=True, confirm=lambda _: False)
        assert curves.annotators() == []
    summary = curves.import_files(path, random_sample=True)
    assert noted(summary, "does not look random") == is_picked


def test_the_tail_of_two_urns():
    one, other = hypergeom(40, 10, 8), hypergeom(12, 9, 5)
    above = sum(one.pmf(k) * other.sf(8 - k) for k in range(9))
    found = tail_and_mean([(40, 8, 10), (12, 5, 9)], 9)
    assert found == pytest.approx((above, one.mean() + other.mean()))


def test_a_sample_keeps_the_persons_own_reason(curves):
    curves.add(
        [{"id": 1, "verdict": "flawed", "reason": "A guess."}], annotator="ana", random_sample=True
    )
    assert exported(curves)[1]["labels"][0]["own_reason"] == "A guess."


def test_a_filtered_export_is_no_random_sample(audit, tmp_path):
    audit.add([row("a", "y", "n"), row("b", "y")])
    audit.export(path := tmp_path / "fp.csv", only="false-positives")
    path.write_text(path.read_text().replace(",flawed,sound,", ",sound,sound,"))
    with pytest.raises(AuditError, match="filtered export"):
        audit.import_files(path, annotator="di", random_sample=True)
    summary = audit.import_files(path, annotator="di")
    assert (summary.labels, noted(summary, "random sample")) == (1, False)
