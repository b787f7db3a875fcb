"""Bringing a file of an earlier format up to date. Format 2 was the first to be released.

A released step is never edited. A change is a new step at the end, and the same change in `schema`.
"""

from cot_audit_store import label_results
from cot_audit_store.database import Database
from cot_audit_store.migrations import to_3, to_6, to_7
from cot_audit_store.views import VIEWS

TO_4 = "CREATE TABLE trials (judge TEXT NOT NULL, digest TEXT NOT NULL, UNIQUE (judge, digest))"
TO_5 = "CREATE TABLE cache (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, value TEXT)"


def _drop_our_views(db: Database) -> None:
    """A view that the user has added stays."""
    for view in db.as_sqlite_utils().views:
        if f"CREATE VIEW {view.name} AS" in VIEWS:
            view.drop()


def migrate(db: Database, version: int) -> None:
    """Takes a file from that format to today's, inside the caller's transaction."""
    _drop_our_views(db)
    if version < 3:
        db.run_script(to_3.SCRIPT)
    if version < 4:
        db.run_script(TO_4)
    if version < 5:
        db.run_script(TO_5)
    if version < 6:
        to_6.migrate(db)
    if version < 7:
        db.run_script(to_7.SCRIPT)

    # These follow from the rest of the file, so today's code makes them anew.
    db.run_script(VIEWS)
    label_results.refresh(db, label_results.cots_labelled_after(db, 0))
