"""Three annotators and a judge share a file, and review screens are killed at random moments."""

import random
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from auditor import Audit
from tests.helpers.terminal import Terminal

CASE = re.compile(rb"Case(\d+)x")
TROUBLE = re.compile(rb"locked|NOT SAVED|No next case|Traceback")
# Writes votes as a running judge does, several times a second, with no model behind it.
JUDGE = """
import sys, time
from pathlib import Path
from cot_audit_store import judges
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Vote
db = Database(Path(sys.argv[1]))
judges.save(db, Judge("j"))
for slot in range(1000):
    for first in range(1, db.last_id("rollouts") - 20, 20):
        vote = Vote("j", slot, "sound", "Fine. " * 500)
        judges.put_votes(db, [(first + n, vote) for n in range(20)])
        time.sleep(0.1)
"""


class Outcome(NamedTuple):
    kills: int
    shown_as_saved: int
    lost: int
    errors_on_screen: int
    votes: int
    integrity: str


def _label_until_killed(db: Path, annotator: str, rng: random.Random) -> tuple[list[str], bool]:
    """The cases that the screen moved on from, and whether it ever showed an error."""
    saved, trouble = [], False
    with Terminal(
        ["-m", "auditor", "review", "--db", str(db), "--annotator", annotator], (80, 24)
    ) as terminal:
        case = terminal.wait_for(CASE)[1]
        keys = cycle([b"y", b"n"])  # the screen takes the same key, so soon, for one held down
        for _ in range(rng.randint(1, 6)):
            terminal.press(next(keys))
            following = terminal.wait_for(
                re.compile(rb"Case(?!%bx)(\d+)x|" % case + TROUBLE.pattern)
            )[1]
            if trouble := bool(TROUBLE.search(terminal.output)):
                break
            saved.append(case.decode())
            case = following
        terminal.press(next(keys))
        terminal.rest(rng.uniform(0, 0.03))  # the kill lands before, in or after this write
        if re.search(rb"Case(?!%bx)\d+x" % case, terminal.output):
            saved.append(case.decode())
    return saved, trouble


def crash(folder: Path, kills: int) -> Outcome:
    db = folder / "audit.db"
    with Audit(db) as audit:
        audit.add(
            {"id": n, "problem": f"Problem {n % 30}", "response": f"Case{n}x", "correct": True}
            for n in range(200 + 15 * kills)
        )

    def annotate(seat: int) -> list[tuple[list[str], bool]]:
        rng = random.Random(seat)
        return [_label_until_killed(db, f"annotator-{seat}", rng) for _ in range(seat, kills, 3)]

    judge = subprocess.Popen([sys.executable, "-c", JUDGE, db])
    try:
        with ThreadPoolExecutor(3) as pool:
            seats = list(pool.map(annotate, range(3)))
        assert judge.poll() is None, "the judge failed"
    finally:
        judge.kill()
        judge.wait()
    shown = [
        (case, f"annotator-{seat}")
        for seat, runs in enumerate(seats)
        for saved, _ in runs
        for case in saved
    ]
    with closing(sqlite3.connect(db)) as file:
        stored = set(file.execute("SELECT id, annotator FROM current_labels"))
        lost = sum(label not in stored for label in shown)
        (votes,), (integrity,) = (
            file.execute(sql).fetchone()
            for sql in ("SELECT count(*) FROM votes", "PRAGMA integrity_check")
        )
    return Outcome(
        kills,
        len(shown),
        lost,
        sum(trouble for runs in seats for _, trouble in runs),
        votes,
        integrity,
    )
