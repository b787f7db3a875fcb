"""What the user wants to show: that one run beats another."""

from cot_audit_store.database import Database
from cot_audit_store.records import Claim

COLUMNS = "run, checkpoint, beaten_run, beaten_checkpoint, benchmark, k"
SAME = f"({COLUMNS}) IS (?, ?, ?, ?, ?, ?)"


def listed(db: Database) -> list[Claim]:
    """The claims, in the order in which they were made."""
    return [Claim(*row) for row in db.rows(f"SELECT {COLUMNS}, at FROM claims ORDER BY at, id")]


def add(db: Database, claim: Claim) -> None:
    """A claim that is already there keeps the time at which it was first made."""
    with db.write():
        if db.value(f"SELECT 1 FROM claims WHERE {SAME}", *claim.statement):
            return
        db.run(f"INSERT INTO claims ({COLUMNS}, at) VALUES (?, ?, ?, ?, ?, ?, ?)", *claim)
        db.touch()


def withdraw(db: Database, claim: Claim) -> None:
    with db.write():
        db.run(f"DELETE FROM claims WHERE {SAME}", *claim.statement)
        db.touch()
