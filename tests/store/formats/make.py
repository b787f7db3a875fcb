"""Writes an audit that uses every table, in today's format, and what it held when it was made.

Run it once for each new format, and never again for that one:

    python -m tests.store.formats.make
"""

import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from auditor import Audit
from cot_audit_store.database import FORMAT_VERSION
from tests.rows import row
from tests.scripted import NO, YES, Scripted, completion, prompt_of

HERE = Path(__file__).parent


def fill(audit, folder):
    steps = ["Let x = 6·7.", "Then x = 42, so \\boxed{42}."]
    patterns = ["yyy", "yyn", "nnn", "y-n", ""]
    audit.add(
        row(n % 4, patterns[n % 5], "n" if n == 7 else None, n % 6 > 0, id=f"base/{n}", seed=n)
        for n in range(40)
    )
    checked = {"run": "rlvr", "benchmark": "quiz", "checkpoint": 20, "gold": "42"}
    audit.add([checked | {"problem": "What is 6·7?", "steps": steps}] * 3, "checked")
    replies = [YES, NO, completion("Hm", "length")]
    server = Scripted(lambda body: replies[len(prompt_of(body)) % 3])
    audit.judge(servers=[server.url], name="scripted", redraws=0)
    audit.probe(servers=[server.url], name="scripted", limit=2)
    server.shutdown()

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
    audit.report_answer("base/6", "first", note="An equal form.", correct=True)
    audit.pack(folder / "pack.db", "away", 2)


def contents(audit, folder):
    """All that no later version may change. Estimates may improve."""
    audit.export(folder / "rows.jsonl")
    report = audit.report()
    return {
        "rows": [json.loads(line) for line in (folder / "rows.jsonl").read_bytes().splitlines()],
        "counts": report["counts"],
        "pass_at_k": [curve["pass_at_k"] for curve in report["curves"]],
        "seed": report["provenance"]["seed"],
        "note": audit.problem_note("base/5", "first"),
        "rubric": audit.rubric().text,
        "answer_reports": audit.status()["answer_reports"],
    }


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Audit(folder / "audit.db") as audit:
            fill(audit, folder)
            (folder / "json").write_text(json.dumps(contents(audit, folder)))
        for name, ending in [("audit.db", "db"), ("pack.db", "pack.db"), ("json", "json")]:
            with (HERE / f"{FORMAT_VERSION}.{ending}.gz").open("xb") as file:
                file.write(gzip.compress((folder / name).read_bytes(), mtime=0))
