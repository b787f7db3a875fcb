"""The numbers of new rows.

Numbers give the order of import, which decides the baseline, the primary judge and every seeded
draw. So the numbers of a removed run are kept free, and it gets them back if it returns.
"""

import json
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, count

from cot_audit_store.database import Database


def keep_free(db: Database, table: str, owner: Hashable, numbers: Sequence[int]) -> None:
    """`owner` is a curve, for the curve and for its rollouts, a problem's key or a judge's name."""
    kept = sorted({*_kept_for(db, table, owner), *numbers})
    sql = "INSERT OR REPLACE INTO kept_numbers VALUES (?, ?, ?, ?)"
    db.run(sql, table, json.dumps(owner), max(kept, default=0), json.dumps(kept))


def _kept_for(db: Database, table: str, owner: Hashable) -> list[int]:
    rows = db.rows(
        "SELECT value FROM kept_numbers, json_each(numbers) WHERE of_table = ? AND owner = ?"
        f" AND value NOT IN (SELECT id FROM {table})",
        table,
        json.dumps(owner),
    )
    return [number for (number,) in rows]


class Numbers:
    """Hands out a table's row numbers. Use it as the only writer, or within one transaction."""

    def __init__(self, db: Database, table: str) -> None:
        self._db = db
        self._table = table
        self._highest_kept = db.value(
            "SELECT coalesce(max(highest), 0) FROM kept_numbers WHERE of_table = ?", table
        )
        self._unused = count(max(db.last_id(table), self._highest_kept) + 1)
        self._by_owner: dict[Hashable, Iterator[int]] = {}

    def take(self, owner: Hashable) -> int:
        if not self._highest_kept:
            return next(self._unused)
        if owner not in self._by_owner:
            self._by_owner[owner] = chain(_kept_for(self._db, self._table, owner), self._unused)
        return next(self._by_owner[owner])
