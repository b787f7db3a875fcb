"""Which rollouts each source listed when it was last imported, curve by curve.

A later import compares a source's content with these, to know a file that has moved, grown or
been written again. They outlast the removal of their run, and hold again if it is restored.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from cot_audit_store.database import EACH, PUBLISHED, Database
from cot_audit_store.records import Curve

PAGE = 50_000
CURVE = "(SELECT id FROM curves WHERE run = ? AND benchmark IS ? AND checkpoint IS ?)"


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
        sql = f"INSERT INTO listed_rollouts SELECT ?, id, digest FROM rollouts WHERE id IN {EACH}"
        db.run(sql, number, page)
    return listing._replace(number=number)


def members(db: Database, listing: Listing, page: int = PAGE) -> Iterator[tuple[int, int]]:
    """The number and the digest of each of its rollouts, in the order of their import."""
    sql = (
        "SELECT r.id, r.digest FROM listed_rollouts l CROSS JOIN rollouts r ON r.id = l.rollout_id"
        " WHERE l.listing_id = ? AND l.rollout_id > ? AND l.digest = r.digest"
        " ORDER BY l.rollout_id LIMIT ?"
    )
    last = 0
    while rows := db.rows(sql, listing.number, last, page):
        yield from rows
        last = rows[-1][0]


def first_rollout(db: Database, curves: Collection[Curve]) -> int:
    """The lowest number that any source has listed for these curves. A scan may begin there."""
    sql = (
        "SELECT min((SELECT min(rollout_id) FROM listed_rollouts WHERE listing_id = listings.id))"
        f" FROM listings WHERE curve_id = {CURVE}"
    )
    return int(min((db.value(sql, *curve) or 1 for curve in curves), default=1))


def drop(db: Database, numbers: Collection[int]) -> None:
    chosen = json.dumps(list(numbers))
    with db.write():
        db.run(f"DELETE FROM listed_rollouts WHERE listing_id IN {EACH}", chosen)
        db.run(f"DELETE FROM listings WHERE id IN {EACH}", chosen)


def drop_unpublished(db: Database) -> None:
    for (number,) in db.rows(f"SELECT id FROM listings WHERE import_id > {PUBLISHED}"):
        drop(db, [number])


def listed_among(db: Database, curve: Curve, rollouts: Sequence[int]) -> set[int]:
    """Those of the curve's rollouts that some listing has."""
    sql = (
        "SELECT r.id FROM listings CROSS JOIN listed_rollouts l ON l.listing_id = listings.id"
        " CROSS JOIN rollouts r ON r.id = l.rollout_id AND r.digest = l.digest"
        f" WHERE listings.curve_id = {CURVE} AND l.rollout_id IN {EACH}"
    )
    listed: set[int] = set()
    for start in range(0, len(rollouts), PAGE):
        page = json.dumps(list(rollouts[start : start + PAGE]))
        listed.update(number for (number,) in db.rows(sql, *curve, page))
    return listed


def note_replaced(db: Database, rollouts: Collection[int]) -> None:
    """Remembers their CoTs, so that an older export cannot bring them back unasked."""
    db.run(
        "INSERT OR IGNORE INTO replaced_cots SELECT curve_id, digest FROM rollouts"
        f" WHERE id IN {EACH}",
        json.dumps(list(rollouts)),
    )


def replaced_cots(db: Database, curve: Curve) -> set[int]:
    sql = f"SELECT digest FROM replaced_cots WHERE curve_id = {CURVE}"
    return {digest for (digest,) in db.rows(sql, *curve)}
