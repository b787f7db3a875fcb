"""`judge --rule majority` casts only the votes that decide the majority."""

import json
import random
from collections import Counter

import pytest

from auditor import Audit, AuditError
from tests.rows import row
from tests.scripted import NO, YES, completion, error, prompt_of


def add(audit, patterns, copies=1):
    """Each response spells the verdicts that it is to get."""
    responses = [f"<{pattern} {n}>" for n, pattern in enumerate(patterns)]
    audit.add(row(n % 10, response=text) for n, text in enumerate(responses) for _ in range(copies))
    asked = Counter()

    def script(body):
        text = next(text for text in responses if text in prompt_of(body))
        asked[text] += 1
        letter = text[asked[text]]
        return {"y": YES, "n": NO, "-": completion("Hm", "length")}.get(letter, error(400, "No."))

    return script


def cast(rows):
    return [(len(one["votes"]), one["judge_verdict"]) for one in rows]


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["yyn", "nny", "yny", "nyn"], [(2, "sound"), (2, "flawed"), (3, "sound"), (3, "flawed")]),
        (["y-y", "y-n"], [(3, "sound"), (3, None)]),
        (["yyynn", "ynyyn", "ynynn"], [(3, "sound"), (4, "sound"), (5, "flawed")]),
        (["nnyy", "yyyn", "yynn"], [(2, "flawed"), (3, "sound"), (4, "flawed")]),
    ],
)
def test_votes_stop_once_they_decide(audit, serve, exported, patterns, expected, concurrency):
    server = serve(add(audit, patterns, copies=2))
    options = {"votes": len(patterns[0]), "redraws": 0, "concurrency": concurrency}
    audit.judge(servers=[server.url], rule="majority", **options)
    assert cast(exported()[::2]) == cast(exported()[1::2]) == expected
    assert len(server.requests) == sum(votes for votes, _ in expected)
    assert audit.judge(servers=[server.url], rule="majority", **options).votes == 0


def test_a_run_without_the_rule_casts_the_rest(audit, serve, exported, tmp_path):
    url = [serve(add(audit, ["yyn", "nny", "yny"])).url]
    audit.judge(servers=url, rule="majority")
    assert audit.status()["next"] == "cot-audit review"
    audit.export(tmp_path / "all.jsonl")
    with Audit(tmp_path / "copy.db") as copy:
        copy.import_files(tmp_path / "all.jsonl")
        assert copy.judges() == audit.judges()
    with pytest.raises(AuditError, match="To add more"):
        audit.judge(servers=url, rule="majority", votes=5)
    assert audit.judge(servers=url).votes == 2
    assert (audit.judges()[0].rule, [votes for votes, _ in cast(exported())]) == (None, [3] * 3)


def test_a_failed_request_waits_for_the_next_run(audit, serve, exported):
    url = [serve(add(audit, ["ynxy", "yyy"])).url]
    assert len(audit.judge(servers=url, rule="majority").failures) == 1
    assert audit.judge(servers=url, rule="majority").votes == 1
    assert cast(exported()) == [(3, "sound"), (2, "sound")]


def test_a_second_batch_settles_the_split_votes(audit, exported, tmp_path):
    script = add(audit, ["yyn", "nyn", "nnn"])
    for name, expected in [("one", 6), ("two", 1), ("three", 0)]:
        count, files = audit.write_batch(tmp_path / name, model="tiny", rule="majority")
        assert count == expected
        for file in files:
            results = [
                one | {"response": {"body": completion(script(one["body"]))}}
                for one in map(json.loads, file.read_text().splitlines())
            ]
            (path := tmp_path / name / "results").write_text("\n".join(map(json.dumps, results)))
            audit.read_batch(path)
    assert cast(exported()) == [(2, "sound"), (3, "flawed"), (2, "flawed")]


def test_the_other_curves_are_not_misled_by_having_only_the_split_votes_whole(audit):
    rng, judge = random.Random(0), {"name": "j", "model": "m", "votes": 3, "rule": "majority"}
    chances = [rng.choice([0.05, 0.9, 0.97]) for _ in range(1500)]
    patterns = ["".join(rng.choices("yn", [p, 1 - p], k=3)) for p in chances]
    audit.add(
        row(n % 15, votes[: 2 + (votes[0] != votes[1])], cot_audit={"judges": [judge], "format": 3})
        for n, votes in enumerate(patterns)
    )
    figures = audit.report()["curves"][0]["cot_pass_at_k"]
    for rule, needed in [("any", 1), ("majority", 2), ("all", 3)]:
        low, high = figures[rule]["low"], figures[rule]["high"]
        assert low - 1e-9 <= sum(one.count("y") >= needed for one in patterns) / 1500 <= high + 1e-9
        assert high - low <= (0 if rule == "majority" else 0.05)


def test_only_the_majority_is_a_rule_to_stop_by(audit):
    with pytest.raises(AuditError, match="is majority"):
        audit.judge(rule="any")


def test_the_rates_and_the_disputed_cases_allow_for_votes_that_were_not_needed(audit):
    rng, judge = random.Random(0), {"name": "j", "model": "m", "votes": 3, "rule": "majority"}
    chances = [rng.choice([0.5, 0.99, 0.99]) for _ in range(3000)]
    patterns = ["".join(rng.choices("yn", [p, 1 - p], k=3)) for p in chances]
    header = {"judges": [judge], "format": 3}
    audit.add(row(0, one[: 2 + (one[0] != one[1])], "y", cot_audit=header) for one in patterns)
    report = audit.report()
    assert report["counts"]["disputed"] == sum(one[0] != one[1] for one in patterns)
    fnr = {one["rule"]: one["fnr"]["estimate"] for one in report["rates"] if one["run"] is None}
    assert fnr["vote"] == pytest.approx("".join(patterns).count("n") / 9000, abs=0.008)
    assert fnr["all"] == pytest.approx(sum("n" in one for one in patterns) / 3000, abs=0.015)


def test_figures_from_shares_and_mean_scores_wait_for_the_rest_of_the_votes(audit, cli):
    rng = random.Random(0)
    audit.add(row(n % 2, label="yn"[n % 2]) for n in range(12))

    def score(_):
        return rng.random()

    for rule in ("majority", None):
        audit.judge(function=score, votes=3, rule=rule, concurrency=1)
        report = audit.report()
        found = report["scores"], report["calibration"]["auc"], report["calibration"]["shares"]
        assert [bool(one) for one in found] == [rule is None] * 3
        shown = cli("report", "--full")
        assert shown.exit_code == 0 and "Reliability of" not in shown.stdout
