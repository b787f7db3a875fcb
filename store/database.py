"""Opening the file, and sharing it with other threads and processes."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from store.errors import AuditError

APPLICATION_ID = 0x436F5441  # "CoTA"
FORMAT_VERSION = 1
BUSY_SECONDS = 120

# Imports are serial and numbered, and 0 marks a row that no import wrote, so one number
# separates what is visible from what an unfinished import has written.
PUBLISHED = "(SELECT value FROM settings WHERE key = 'published')"

CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check the folder and its permissions",
    sqlite3.SQLITE_NOTADB: "this is not a cot-audit file",
    sqlite3.SQLITE_CORRUPT: "the file is damaged. Restore it from a copy",
    sqlite3.SQLITE_IOERR: "the disk refused a read or write. It may be full, or over quota",
    sqlite3.SQLITE_BUSY: f"another program has held it for {BUSY_SECONDS} s. Close that program",
}


def to_json(value: Any) -> str | None:
    return json.dumps(value, ensure_ascii=False) if value else None


def from_json(text: str | None) -> Any:
    return json.loads(text) if text else None


class Database:
    """One audit file. Each thread gets its own connection, and no cursor outlives a call."""

    def __init__(self, path: Path, *, create: bool = True) -> None:
        if not create and not path.exists():
            raise AuditError(
                f"{path} does not exist. Start with `cot-audit import FILE`, or check --db."
            )
        self.path = path
        self._location = path.resolve()
        self._connections: dict[int, sqlite3.Connection] = {}
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        found = self.rows(sql, *parameters)
        return found[0][0] if found else None

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Returns the number of rows changed."""
        with self.write():
            return self._connection.executemany(sql, rows).rowcount

    def run(self, sql: str, *parameters: Any) -> int:
        return self.run_many(sql, [parameters])

    @contextmanager
    def write(self) -> Iterator[None]:
        """One transaction, on disk when the outermost block ends."""
        with self._explained():
            connection = self._connection
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

    def setting(self, key: str) -> Any:
        return self.value("SELECT value FROM settings WHERE key = ?", key)

    def set(self, key: str, value: Any) -> None:
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, value)

    def touch(self) -> None:
        """Tells every reader that rollouts or votes have changed."""
        self.run("UPDATE settings SET value = value + 1 WHERE key = 'revision'")

    def last_id(self, table: str) -> int:
        return int(self.value(f"SELECT coalesce(max(id), 0) FROM {table}"))

    @property
    def _connection(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._connections:
            connection = sqlite3.connect(
                self._location, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connections[thread] = connection
            connection.execute("PRAGMA foreign_keys = ON")
            # With a rollback journal, only EXTRA keeps the last commit through a power cut.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA cache_size = -32000")
        return self._connections[thread]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if cause is None:
                raise
            raise AuditError(f"{self.path}: {cause}.") from error

    def _is_current(self) -> bool:
        application, version, tables = self.rows(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )[0]
        if tables and application != APPLICATION_ID:
            raise AuditError(f"{self.path}: {CAUSES[sqlite3.SQLITE_NOTADB]}.")
        if version > FORMAT_VERSION:
            raise AuditError(f"{self.path} was written by a newer cot-audit. Upgrade to open it.")
        return bool(version == FORMAT_VERSION)

    def _bring_up_to_date(self) -> None:
        if self._is_current():
            return
        from store.migrations import migrate  # sqlite-utils is slow to import

        with self.write():
            if not self._is_current():  # another process may have got there first
                self.rows(f"PRAGMA user_version = {migrate(self._connection)}")
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
