"""What is slow to work out again.

There is one rule: a value holds while its stamp and our own version are as they were when it was
put here. What follows from the file alone is stamped with `Database.version()`.
"""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from cot_audit_store import VERSION
from cot_audit_store.database import Database, from_json
from cot_audit_store.errors import AuditError


class Kept(NamedTuple):
    value: Any
    is_current: bool


def _stamped(stamp: object) -> str:
    return json.dumps([VERSION, stamp])


def last(db: Database, name: str, stamp: object) -> Kept:
    """The value that was last put under this name, even if it is stale, or else None.

    One that another version put may have another shape, so it is not returned.
    """
    rows = db.rows("SELECT value, stamp FROM cache WHERE name = ?", name)
    for value, kept_stamp in rows:
        version, _ = json.loads(kept_stamp)
        if version == VERSION:
            return Kept(from_json(value), is_current=kept_stamp == _stamped(stamp))
    return Kept(None, is_current=False)


def get(db: Database, name: str, stamp: object) -> Any:
    """The value, or None if it is stale."""
    sql = "SELECT value FROM cache WHERE name = ? AND stamp = ?"
    return from_json(db.value(sql, name, _stamped(stamp)))


def all_under(db: Database, prefix: str, stamp: object) -> list[Any]:
    """The values that hold, of those whose names begin with this."""
    sql = "SELECT value FROM cache WHERE name >= ?1 AND name < ?1 || char(1114111) AND stamp = ?2"
    return [from_json(value) for (value,) in db.rows(sql, prefix, _stamped(stamp))]


def put(db: Database, name: str, stamp: object, value: object) -> None:
    text = json.dumps(value, separators=(",", ":"))
    with suppress(AuditError):  # a file that this user may only read
        db.run("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", name, _stamped(stamp), text)


def clear(db: Database) -> None:
    db.run("DELETE FROM cache")
