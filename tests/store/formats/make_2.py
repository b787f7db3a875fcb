"""Writes 2.zip: an audit that uses all of format 2, with its pack, batch, exports and views.

It needs the release that wrote that format. From a checkout of commit 9e35326:

    PYTHONPATH=. python PATH/TO/make_2.py
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from auditor import Audit
from tests.rows import row
from tests.scripted import NO, YES, Scripted, completion, prompt_of


def add_rollouts(audit):
    patterns = ["yyy", "yyn", "nnn", "y-n", ""]
    audit.add(
        row(n % 4, patterns[n % 5], "n" if n == 7 else None, n % 6 > 0, id=f"base/{n}", seed=n)
        for n in range(40)
    )
    checked = {"run": "rlvr", "benchmark": "quiz", "checkpoint": 20, "gold": "42"}
    steps = ["Let x = 6·7.", "Then x = 42, so \\boxed{42}."]
    audit.add([checked | {"problem": "What is 6·7?", "steps": steps}] * 3, "checked")
    audit.add([row(run="filtered", partial_export=True, task="arithmetic")], "filtered")
    own = [{"score": 0.25}, {"score": "0.75"}, {"step_scores": [1, 0.5]}, {"score": "high"}]
    votes = [{"judge": "grader", "verdict": "sound"} | fields for fields in own]
    audit.add([{"id": "base/1", "votes": votes}], "scores")


def judge(audit, folder):
    replies = [YES, NO, completion("Hm", "length")]
    server = Scripted(lambda body: replies[len(prompt_of(body)) % 3])
    audit.judge(servers=[server.url], name="scripted", redraws=0)
    audit.probe(servers=[server.url], name="scripted", limit=2, redraws=0)
    audit.judge(servers=[server.url], name="piloted", votes=1, redraws=0, precision=0.49)
    audit.judge(servers=[server.url], name="piloted", votes=3, redraws=0, limit=1)
    server.shutdown()
    audit.write_batch(folder, name="batched", model="tiny", votes=1, redraws=0)
    audit.set_primary_judge("scripted")


def label(audit, folder):
    audit.set_rubric("Is every step justified?")
    for place, case in enumerate(audit.next_cases(8, "first")[:6]):
        verdict = ["sound", "flawed", "unsure"][place % 3]
        audit.label(case.id, verdict, "first", note="Größe ≠ 1", seconds=1.5)
    audit.undo("first")
    audit.label("base/1", "sound", "first")
    audit.label("base/1", "flawed", "second", error_step=2, error_kind="logical")
    for case in audit.next_cases(1, "third", "conflicts"):
        audit.label(case.id, "flawed", "third")
    audit.reveal("base/2", "second")
    audit.set_problem_note("base/1", "By symmetry.", "first")
    audit.set_theme("nord", "first")
    audit.report_answer("base/6", "first", note="An equal form.", correct=True)
    audit.pack(folder / "pack.db", "away", 3)
    with Audit(folder / "pack.db") as pack:
        pack.label(pack.next_cases(1)[0].id, "flawed")


def views(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = lambda cursor, values: dict(sqlite3.Row(cursor, values))
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        return {one["name"]: db.execute(f"SELECT * FROM {one['name']}").fetchall() for one in names}


with TemporaryDirectory() as scratch:
    folder = Path(scratch)
    with Audit(folder / "audit.db") as audit:
        add_rollouts(audit)
        judge(audit, folder)
        label(audit, folder)
        for suffix in ("jsonl", "csv", "parquet"):
            audit.export(folder / f"export.{suffix}")
        (folder / "report.json").write_text(json.dumps(audit.report()))
    (folder / "views.json").write_text(json.dumps(views(audit.path)))
    for lock in folder.glob(".*.lock"):
        lock.unlink()
    shutil.make_archive(str(Path(__file__).with_name("2")), "zip", folder)
