"""What the user wants to show: that one run beats another."""

from cot_audit_store.database import Database
from cot_audit_store.records import Claim


def listed(db: Database) -> list[Claim]:
    """The claims, in the order in which they were made."""
    columns = "run, checkpoint, beaten_run, beaten_checkpoint, benchmark, coalesce(k, 1), at"
    return [Claim(*row) for row in db.rows(f"SELECT {columns} FROM claims ORDER BY id")]


def add(db: Database, claim: Claim) -> None:
    columns = "run, checkpoint, beaten_run, beaten_checkpoint, benchmark, k, at"
    db.run(f"INSERT INTO claims ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", *claim)
    db.touch()
