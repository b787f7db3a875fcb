"""Which rollouts each source listed when it was last imported, curve by curve.

A later import compares a source's content with these, to know a file that has moved, grown or
been written again.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from cot_audit_store.database import EACH, PUBLISHED, Database
from cot_audit_store.records import Curve

PAGE = 50_000


class Listing(NamedTuple):
    number: int
    curve: Curve
    source: str | None  # None for rollouts that came in an export, whose source is not known
    selection: str  # the sheet or the column, where one file holds several models
    location: str | None  # a file's absolute path, which still holds when the audit moves


def published(db: Database) -> list[Listing]:
    rows = db.rows(
        "SELECT l.id, run, benchmark, checkpoint, source, selection, location"
        f" FROM listings l JOIN curves c ON c.id = l.curve_id WHERE l.import_id <= {PUBLISHED}"
    )
    return [Listing(row[0], Curve(*row[1:4]), *row[4:]) for row in rows]


def add(db: Database, import_number: int, listing: Listing, rollouts: Sequence[int]) -> Listing:
    """Returns the listing with its number. It is hidden until its import is published."""
    with db.write():
        db.run(
            "INSERT INTO listings SELECT NULL, ?, id, ?, ?, ? FROM curves"
            " WHERE run = ? AND benchmark IS ? AND checkpoint IS ?",
            import_number,
            listing.source,
            listing.selection,
            listing.location,
            *listing.curve,
        )
        number = db.last_id("listings")
    for start in range(0, len(rollouts), PAGE):
        page = json.dumps(list(rollouts[start : start + PAGE]))
        sql = "INSERT OR IGNORE INTO listed_rollouts SELECT ?, value FROM json_each(?)"
        db.run(sql, number, page)
    return listing._replace(number=number)


def members(db: Database, listing: Listing, page: int = PAGE) -> Iterator[tuple[int, int]]:
    """The number and the digest of each of its rollouts, in the order of their import."""
    sql = (
        "SELECT r.id, r.digest FROM listed_rollouts l CROSS JOIN rollouts r ON r.id = l.rollout_id"
        " WHERE l.listing_id = ? AND l.rollout_id > ? ORDER BY l.rollout_id LIMIT ?"
    )
    last = 0
    while rows := db.rows(sql, listing.number, last, page):
        yield from rows
        last = rows[-1][0]


def drop(db: Database, numbers: Collection[int]) -> None:
    chosen = json.dumps(list(numbers))
    with db.write():
        db.run(f"DELETE FROM listed_rollouts WHERE listing_id IN {EACH}", chosen)
        db.run(f"DELETE FROM listings WHERE id IN {EACH}", chosen)


def drop_hidden(db: Database) -> None:
    """Drops those of an import that failed, and those of curves that are being removed."""
    rows = db.rows(
        f"SELECT id FROM listings WHERE import_id > {PUBLISHED}"
        f" OR curve_id NOT IN (SELECT id FROM curves WHERE import_id <= {PUBLISHED})"
    )
    for (number,) in rows:
        drop(db, [number])
