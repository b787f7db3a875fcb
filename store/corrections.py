"""People's reports that a gold or an answer check is wrong, and their private notes."""

from collections.abc import Sequence
from typing import NamedTuple

from cot_audit_store import totals
from cot_audit_store.database import PUBLISHED, Database, to_flag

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
    """Passes over those that it has, even if an anonymized export gave them another name."""
    db.run_many(
        "INSERT OR IGNORE INTO corrections SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
        " WHERE ?2 NOT GLOB 'annotator-*'"
        " OR NOT EXISTS (SELECT 1 FROM corrections WHERE rollout_id = ?1 AND at = ?3)",
        corrections,
    )


def apply(db: Database, corrections: Sequence[Correction]) -> None:
    with totals.kept(db, [one.rollout for one in corrections]):
        log(db, corrections)
        sql = "UPDATE rollouts SET correct = ? WHERE id = ?"
        db.run_many(sql, [(one.correct_after, one.rollout) for one in corrections])
        sql = "UPDATE rollout_texts SET gold = ? WHERE rollout_id = ?"
        db.run_many(sql, [(one.gold_after, one.rollout) for one in corrections])
        db.touch()


def set_checks(db: Database, checks: Sequence[tuple[str, int]]) -> None:
    db.run_many("UPDATE rollout_texts SET answer_check = ? WHERE rollout_id = ?", checks)


def listed(db: Database) -> list[Correction]:
    found = db.rows("SELECT * FROM corrections ORDER BY id")
    return [Correction(*row[1:-2], *map(to_flag, row[-2:])) for row in found]


def golds_in_force(db: Database) -> list[tuple[int, Correction]]:
    """A problem's key, and a gold that was changed to the one that it has now. The latest first.

    Reports that came back in a pack changed nothing, and are not among them.
    """
    found = db.rows(
        "SELECT p.key, c.rollout_id, c.annotator, max(c.at), c.note, c.gold_before, t.gold,"
        " NULL, NULL FROM corrections c CROSS JOIN rollout_texts t ON t.rollout_id = c.rollout_id"
        " JOIN rollouts r ON r.id = c.rollout_id JOIN problems p ON p.id = r.problem_id"
        " WHERE c.gold_before IS NOT c.gold_after AND c.gold_before IS NOT t.gold"
        " GROUP BY p.key, c.gold_before, t.gold ORDER BY 4 DESC"
    )
    return [(key, Correction(*rest)) for key, *rest in found]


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
