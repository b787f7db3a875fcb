"""Finding rollouts by what they say, or by who has labelled or seen them."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cot_audit_store.database import EACH, PUBLISHED, Database, to_flag
from cot_audit_store.records import Curve

PAGE = 1000
SCAN_PAGE = 50_000
TEXT_PAGE = 100  # a writer waits while a page of CoTs is searched
ANSWERS = {
    "correct": "r.correct",
    "wrong": "NOT r.correct",
    "disputed": "t.answer_check != 'timed out' AND r.correct != (t.answer_check = 'correct')",
    "timed out": "r.correct IS NULL",
    "reported": "r.id IN (SELECT rollout_id FROM corrections)",
}


class Found(NamedTuple):
    number: int
    id: str
    curve: Curve
    problem: str  # its id, and how it begins
    correct: bool | None
    characters: int


def with_labelled_cot(db: Database) -> list[int]:
    """The rollouts that have an entry in the label log, and their duplicates."""
    sql = (
        "SELECT id FROM rollouts WHERE id > ? AND id <= ?"
        " AND digest IN (SELECT digest FROM labels) ORDER BY id"
    )
    spans = db.spans("rollouts", SCAN_PAGE)
    return [number for span in spans for (number,) in db.rows(sql, *span)]


def with_entry_by(db: Database, annotator: str) -> list[int]:
    sql = "SELECT DISTINCT rollout_id FROM labels WHERE annotator = ? ORDER BY 1"
    return [number for (number,) in db.rows(sql, annotator)]


def with_entry(db: Database, uid: str) -> int:
    """The rollout that this entry of the label log is on."""
    return int(db.value("SELECT rollout_id FROM labels WHERE uid = ?", uid))


def cots_seen_by(db: Database, annotator: str) -> set[int]:
    """The digests of the CoTs whose votes this person has seen."""
    sql = (
        "SELECT r.digest FROM vote_views s CROSS JOIN rollouts r ON r.id = s.rollout_id"
        " WHERE s.annotator = ?"
    )
    return {digest for (digest,) in db.rows(sql, annotator)}


def _containing(text: str) -> str:
    return "%" + re.sub(r"[%_\\]", r"\\\g<0>", text) + "%"


def pages(
    db: Database,
    among: Sequence[int] | None,
    run: str | None,
    problem: str,
    text: str,
    answer: str | None,
) -> Iterator[list[Found]]:
    """`problem` is an id or a part of its text. A page may be empty without being the last."""
    conditions = [f"r.import_id <= {PUBLISHED}"]
    values = []
    if answer:
        conditions.append(ANSWERS[answer])
    if run is not None:
        conditions.append("c.run = ?")
        values.append(run)
    if problem:
        is_id = db.value("SELECT 1 FROM problems WHERE name = ?", problem)
        which = "name = ?" if is_id else r"text LIKE ? ESCAPE '\'"
        conditions.append(f"r.problem_id IN (SELECT id FROM problems WHERE {which})")
        values.append(problem if is_id else _containing(problem))
    if text:
        conditions.append(r"(t.name = ? OR t.response LIKE ? ESCAPE '\')")
        values += [text, _containing(text)]
    numbers = range(1, db.last_id("rollouts") + 1) if among is None else among
    size = TEXT_PAGE if text else PAGE
    for start in range(0, len(numbers), size):
        rows = db.rows(
            "SELECT r.id, t.name, c.run, c.benchmark, c.checkpoint, r.correct, r.characters,"
            " coalesce(p.name || ': ', '') || substr(p.text, 1, 400) FROM rollouts r"
            " JOIN curves c ON c.id = r.curve_id JOIN problems p ON p.id = r.problem_id"
            " JOIN rollout_texts t ON t.rollout_id = r.id"
            f" WHERE r.id IN {EACH} AND {' AND '.join(conditions)} ORDER BY r.id",
            json.dumps(list(numbers[start : start + size])),
            *values,
        )
        yield [
            Found(number, name, Curve(*curve), begins, to_flag(correct), characters)
            for number, name, *curve, correct, characters, begins in rows
        ]
