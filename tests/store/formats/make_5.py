"""Writes 5.zip: an audit of format 5, with its input files, pack, sheet, exports and report.

It needs the release that wrote that format. From a checkout of commit 9bcd2c4:

    PYTHONPATH=.importable:. python PATH/TO/make_5.py
"""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from auditor import Audit
from tests.scripted import NO, YES, Scripted, completion, prompt_of


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sums(seed, **fields):
    return [
        {
            "problem": f"What is {n}+3?",
            "gold": str(n + 3),
            "response": f"Seed {seed}, draw {draw}.\n\n{n} + 3 = \\boxed{{{n + 3 + draw // 3}}}",
        }
        | fields
        for n in range(6)
        for draw in range(4)
    ]


def add_rollouts(audit, folder):
    seeds = [write(folder / f"base_seed{seed}.jsonl", sums(seed)) for seed in range(2)]
    audit.import_files(*seeds, benchmark="sums")
    flagged = [
        row | {"id": f"rlvr/{n}", "correct": n % 4 < 3 or n == 3}
        for n, row in enumerate(sums(2, run="rlvr", benchmark="sums", checkpoint=20))
    ]
    audit.import_files(write(folder / "rlvr.jsonl", flagged))
    code = {"run": "rlvr", "benchmark": "humaneval", "problem": "Print 1."}
    audit.add([code | {"response": f"print({n})", "passed": n == 1} for n in range(3)], "code")
    proof = {"run": "rlvr", "benchmark": "proofs", "problem": "Show that 2 is prime."}
    proofs = [proof | {"response": f"Proof {n}.", "correct": n == 1} for n in range(2)]
    audit.add(proofs, "proofs", task="proof")
    scores = [{"id": f"rlvr/{n}", "votes": [{"judge": "orm", "score": n / 24}]} for n in range(24)]
    audit.add(scores, "scores")


def is_early_draw(case):
    return "draw 2" not in case.response


def judge(audit):
    replies = [YES, YES, NO, completion("Hm", "length")]
    server = Scripted(lambda body: replies[sum(map(ord, prompt_of(body))) % 4])
    audit.judge(servers=[server.url], name="scripted", redraws=0)
    audit.probe(servers=[server.url], name="scripted", limit=2, redraws=0)
    audit.judge(servers=[server.url], name="stepwise", protocol="steps", redraws=0, limit=2)
    audit.judge(servers=[server.url], name="short", rule="majority", redraws=0, limit=6)
    server.shutdown()
    audit.judge(engine="arithmetic")
    audit.judge(function=is_early_draw)
    audit.set_primary_judge("scripted")


def label(audit, folder):
    for place, case in enumerate(audit.next_cases(12, "first")):
        verdict = ["sound", "sound", "flawed", "unsure"][place % 4]
        audit.label(case.id, verdict, "first", note="Größe ≠ 1", seconds=1.5)
    audit.undo("first")
    for case in audit.next_cases(2, "first", "second-look"):
        audit.label(case.id, "flawed", "first")
    audit.label("rlvr/1", "sound", "first")
    audit.label("rlvr/1", "flawed", "second", error_step=2, error_kind="logical")
    for case in audit.next_cases(1, "third", "conflicts"):
        audit.label(case.id, "flawed", "third")
    drawn = [{"id": f"rlvr/{n}", "annotator": "fourth", "verdict": "sound"} for n in (8, 13, 18)]
    audit.add(drawn, "sample", random_sample=True)
    audit.reveal("rlvr/2", "second")
    audit.report_answer("rlvr/7", "first", note="An equal form.", correct=True)
    audit.report_answer("rlvr/0", "first", gold="4")
    audit.pack(folder / "pack.db", "away", 3)
    with Audit(folder / "pack.db") as pack:
        pack.label(pack.next_cases(1)[0].id, "flawed")
    audit.pack(folder / "sheet.csv", "abroad", 2)
    with (folder / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    header = next(row for row in rows if any(cell.startswith("Sound?") for cell in row))
    column = next(place for place, cell in enumerate(header) if cell.startswith("Sound?"))
    for row in rows[rows.index(header) + 1 :]:
        row[column] = "no"
    with (folder / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)


def views(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = lambda cursor, values: dict(sqlite3.Row(cursor, values))
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        return {row["name"]: db.execute(f"SELECT * FROM {row['name']}").fetchall() for row in names}


with TemporaryDirectory() as scratch:
    folder = Path(scratch)
    with Audit(folder / "audit.db") as audit:
        add_rollouts(audit, folder)
        judge(audit)
        label(audit, folder)
        for suffix in ("jsonl", "csv", "parquet"):
            audit.export(folder / f"export.{suffix}")
        (folder / "report.json").write_text(json.dumps(audit.report()))
    (folder / "views.json").write_text(json.dumps(views(audit.path)))
    for lock in folder.glob(".*"):
        lock.unlink()
    shutil.make_archive(str(Path(__file__).with_name("5")), "zip", folder)
