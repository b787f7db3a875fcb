"""Changes to golds and grades, the log of those changes, and people's private notes."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from cot_audit_store import totals
from cot_audit_store.database import EACH, PUBLISHED, Database, to_flag, to_json
from cot_audit_store.records import Rollout

BY_IMPORT = "import"  # in place of an annotator
PROBLEM_OF = "(SELECT problem_id FROM rollouts WHERE id = ?)"
PROBLEM_KEY = f"(SELECT key FROM problems WHERE id = {PROBLEM_OF})"


class Correction(NamedTuple):
    """A report that changes nothing has the same values before and after."""

    rollout: int
    annotator: str
    at: str
    note: str | None
    gold_before: str | None
    gold_after: str | None
    correct_before: bool | None
    correct_after: bool | None


def log(db: Database, corrections: Sequence[Correction]) -> None:
    """Passes over the entries that the log already has."""
    sql = "INSERT OR IGNORE INTO corrections VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
    db.run_many(sql, corrections)


def save_grades(db: Database, rollouts: Sequence[Rollout]) -> None:
    """Stores these rollouts' golds and grades as they now are, with all that they rest on."""
    numbers = [rollout.number for rollout in rollouts]
    with totals.kept(db, numbers):
        db.run_many(
            "UPDATE rollouts SET correct = ?, harness_correct = ? WHERE id = ?",
            ((r.correct, r.harness_correct, r.number) for r in rollouts),
        )
        db.run_many(
            "UPDATE rollout_texts SET gold = ?, answer = ?, answer_check = ?, extra = ?"
            " WHERE rollout_id = ?",
            ((r.gold, r.answer, r.answer_check, to_json(r.extra), r.number) for r in rollouts),
        )
        db.run(f"DELETE FROM corrected_answers WHERE rollout_id IN {EACH}", json.dumps(numbers))
        add_corrected(db, rollouts)
        db.touch()


def add_corrected(db: Database, rollouts: Sequence[Rollout]) -> None:
    """Gives a row of `corrected_answers` to those of the rollouts that need one."""
    db.run_many(
        "INSERT INTO corrected_answers VALUES (?, ?, ?, ?)",
        (
            (r.number, r.harness_gold, r.person_gold, r.person_correct)
            for r in rollouts
            if r.harness_gold != r.gold or r.person_correct is not None
        ),
    )


def recover_grades(rollout: Rollout, log: Sequence[Correction]) -> None:
    """Tells people's corrections from the harness's word, for a rollout of format 5 or earlier.

    Those formats kept only the log and the outcome. The log also holds proposals that came in a
    pack, so an entry counts only if the outcome bears it out.
    """
    by_people: list[Correction] = []
    for entry in log:
        if entry.annotator == BY_IMPORT:
            by_people.clear()
        else:
            by_people.append(entry)
    changes = [e for e in by_people if e.gold_before != e.gold_after]
    if changes and changes[0].gold_before != rollout.gold:
        rollout.harness_gold = changes[0].gold_before
        rollout.harness_correct = changes[0].correct_before
    rulings = [
        entry
        for entry in by_people
        if entry.gold_before == entry.gold_after == rollout.gold
        and entry.correct_before != entry.correct_after
    ]
    if rulings and rulings[0].correct_before != rollout.correct:
        rollout.person_gold = rollout.gold
        rollout.person_correct = rollout.correct
        if rollout.harness_gold == rollout.gold:
            rollout.harness_correct = rulings[0].correct_before


def listed(db: Database) -> list[Correction]:
    rows = db.rows("SELECT * FROM corrections ORDER BY id")
    return [Correction(*row[1:-2], *map(to_flag, row[-2:])) for row in rows]


def golds_in_force(db: Database) -> list[tuple[int, Correction]]:
    """A problem's key, and a gold that was changed to the one that it has now. The latest first.

    A gold that some rollout of the problem still has was not given up. Reports that came back in
    a pack changed nothing, and are not among them either.
    """
    rows = db.rows(
        "SELECT p.key, c.rollout_id, c.annotator, max(c.at), c.note, c.gold_before, t.gold,"
        " NULL, NULL FROM corrections c CROSS JOIN rollout_texts t ON t.rollout_id = c.rollout_id"
        " JOIN rollouts r ON r.id = c.rollout_id JOIN problems p ON p.id = r.problem_id"
        " WHERE c.gold_before IS NOT c.gold_after AND c.gold_before IS NOT t.gold"
        " GROUP BY p.key, c.gold_before, t.gold ORDER BY 4 DESC"
    )
    if not rows:
        return []
    still_held = db.rows(
        "SELECT DISTINCT p.key, t.gold FROM rollouts r JOIN problems p ON p.id = r.problem_id"
        f" JOIN rollout_texts t ON t.rollout_id = r.id WHERE p.key IN {EACH}",
        json.dumps([row[0] for row in rows]),
    )
    held = set(still_held)
    changes = [(key, Correction(*rest)) for key, *rest in rows]
    return [(key, change) for key, change in changes if (key, change.gold_before) not in held]


def count(db: Database) -> int:
    """People's reports. A gold that an import corrected is no doubt of anyone's."""
    sql = "SELECT DISTINCT annotator, at FROM corrections WHERE annotator != ?"
    return int(db.value(f"SELECT count(*) FROM ({sql})", BY_IMPORT))


def same_problem(db: Database, rollout: int) -> list[int]:
    sql = f"SELECT id FROM rollouts WHERE problem_id = {PROBLEM_OF} AND import_id <= {PUBLISHED}"
    return [number for (number,) in db.rows(sql, rollout)]


def problem_note(db: Database, rollout: int, annotator: str) -> str:
    sql = f"SELECT text FROM problem_notes WHERE problem_key = {PROBLEM_KEY} AND annotator = ?"
    return db.value(sql, rollout, annotator) or ""


def set_problem_note(db: Database, rollout: int, annotator: str, text: str) -> None:
    db.run(
        f"INSERT OR REPLACE INTO problem_notes VALUES ({PROBLEM_KEY}, ?, ?)",
        rollout,
        annotator,
        text,
    )
