import json
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.rows import row


def select(audit, sql):
    with closing(sqlite3.connect(audit.path)) as connection:
        found = connection.execute(sql).fetchall()
        connection.commit()
        return found


def random_row(rng):
    labels = [
        {
            "annotator": rng.choice("abc"),
            "verdict": rng.choice(["sound", "flawed", "unsure"]),
            "queue": rng.choice(["imported", "auto", "auto"]),
            "adjudicated": rng.random() < 0.15,
            "reason": rng.choice([None, None, None, "repeat", "second look"]),
            "at": f"2026-01-{day:02d}",
        }
        for day in rng.sample(range(1, 20), rng.randrange(5))
    ]
    votes = "".join(rng.choices("yn-", k=rng.randrange(6)))
    for label in labels:
        if rng.random() < 0.1:
            label |= {"verdict": None, "undo": True}
    found = row(votes=votes, labels=labels, correct=rng.random() < 0.8)
    found["response"] = f"One of {rng.randrange(400)} texts."
    return found | {"votes": [{"judge": "other", "verdict": "sound"}, *found["votes"]]}


def test_the_views_verdicts_are_the_exports(audit, tmp_path):
    rng = random.Random(0)
    audit.add([row(cot_audit={"judges": [{"name": "other"}, {"name": "j", "votes": 3}]})])
    audit.add((random_row(rng) for _ in range(400)), "random")
    audit.set_primary_judge("j")

    def exported(**options):
        audit.export(tmp_path / "out.jsonl", **options)
        rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
        return {(row["id"], row["human_verdict"], row["judge_verdict"]) for row in rows}

    verdicts = "SELECT id, human_verdict, judge_verdict FROM"
    assert set(select(audit, f"{verdicts} audited_rollouts")) == exported()
    assert len({found[1:] for found in exported()}) == 9
    for mistake in ("false positive", "false negative"):
        found = select(audit, f"{verdicts} judge_mistakes WHERE mistake = '{mistake}'")
        assert set(found) == exported(only=mistake.replace(" ", "-") + "s")


def test_labels_votes_and_problems(audit):
    audit.add([row(id="r", votes="y-", problem_id="7"), row(correct=False)])
    audit.label("r", "sound", "ana")
    audit.label("r", "flawed", "ana")
    audit.label("r", "sound", "bo")
    audit.undo("bo")
    assert select(audit, "SELECT id, annotator, verdict FROM current_labels") == [
        ("r", "ana", "flawed")
    ]
    history = select(audit, "SELECT verdict, latest FROM label_history ORDER BY at")
    assert history == [("sound", 0), ("flawed", 1), ("sound", 0), (None, 1)]
    assert select(audit, "SELECT judge, verdict, outcome FROM vote_details ORDER BY slot") == [
        ("j", "sound", None),
        ("j", None, "no verdict"),
    ]
    assert select(audit, "SELECT problem_id, rollouts, correct FROM problem_counts") == [
        ("7", 2, 1)
    ]


def test_every_view_is_documented_and_hides_an_unfinished_import(audit):
    audit.add([row(votes="y", label="n")])
    views = [
        name for (name,) in select(audit, "SELECT name FROM sqlite_master WHERE type = 'view'")
    ]
    manual = (Path(__file__).parents[2] / "docs" / "exporting.md").read_text()
    assert all(f"`{view}`" in manual for view in views)
    for example in re.findall(r"```sql\n(.*?)```", manual, re.DOTALL):
        assert select(audit, example)
    assert all(select(audit, f"SELECT * FROM {view}") for view in views)
    select(audit, "UPDATE audit SET published = 0")
    assert not any(select(audit, f"SELECT * FROM {view}") for view in views)


def test_the_views_judge_is_the_default_one(audit, serve):
    audit.add([row()])
    url = [serve().url]
    audit.probe(servers=url, name="only probed", model="tiny")
    audit.judge(servers=url, name="real")
    assert select(audit, "SELECT judge, judge_verdict FROM audited_rollouts") == [("real", "sound")]
