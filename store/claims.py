"""What the user wants to show: that one run beats another."""

import json

from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.records import Claim, Curve

STATEMENT = "run, checkpoint, beaten_run, beaten_checkpoint, benchmark, k"
COLUMNS = f"{STATEMENT}, at, first_curves"
SAME = f"({STATEMENT}) IS (?, ?, ?, ?, ?, ?)"


def listed(db: Database) -> list[Claim]:
    """The claims, in the order in which they were made."""
    made = []
    for *fields, first_curves in db.rows(f"SELECT {COLUMNS} FROM claims ORDER BY at, id"):
        curves = tuple(Curve(*curve) for curve in json.loads(first_curves))
        made.append(Claim(*fields)._replace(first_curves=curves))
    return made


def left_out(db: Database) -> list[int]:
    """The numbers of the curves that no claim compares. It is empty if none compares any."""
    curves = rollouts.curves(db, db.setting("published"))
    partial = rollouts.partial_curves(db)
    whole = [curve for curve in curves.values() if curve not in partial]
    compared = {curve for claim in listed(db) for pair in claim.pairs(whole) for curve in pair}
    if not compared:
        return []
    return [number for number, curve in curves.items() if curve not in compared]


def add(db: Database, claim: Claim) -> None:
    """Of two claims with one statement the earlier is kept, since it has had more tries."""
    with db.write():
        if db.value(f"SELECT 1 FROM claims WHERE {SAME} AND at <= ?", *claim.statement, claim.at):
            return
        db.run(f"DELETE FROM claims WHERE {SAME}", *claim.statement)
        db.run(
            f"INSERT INTO claims ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *claim.statement,
            claim.at,
            json.dumps(claim.first_curves),
        )
        db.touch()


def withdraw(db: Database, claim: Claim) -> None:
    with db.write():
        db.run(f"DELETE FROM claims WHERE {SAME}", *claim.statement)
        db.touch()
