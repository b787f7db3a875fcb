"""Opening the file, and sharing it with other threads and processes."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from cot_audit_store.errors import AuditError, Busy, Option, Part
from cot_audit_store.schema import TABLES
from cot_audit_store.views import VIEWS

if TYPE_CHECKING:
    import sqlite_utils

APPLICATION_ID = 0x436F5441  # "CoTA"
FORMAT_VERSION = 7
OLDEST_SQLITE = (3, 32)
BUSY_SECONDS = 120
WAY_IN: list[Part] = ["Start with `cot-audit import FILE`, or check ", Option("path"), "."]

# Imports are serial and numbered, and 0 marks a row that no import wrote, so one number
# separates what is visible from what an unfinished import has written.
PUBLISHED = "(SELECT published FROM audit)"
# The columns of the audit's one row.
Setting = Literal[
    "published",
    "revision",
    "seed",
    "secret",
    "primary_judge",
    "rubric",
    "packed_for",
    "packed_queue",
    "hide_arithmetic",
]

EACH = "(SELECT value FROM json_each(?))"  # a list of any length, as one JSON parameter

CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only to you. To share both, their"
    " owner gives them your group (chgrp) and lets it write (chmod g+w)",
    sqlite3.SQLITE_READONLY_DBMOVED: "it was moved or deleted while open. Put it back",
    sqlite3.SQLITE_READONLY_ROLLBACK: "a killed write must be undone, and you may not write it."
    " Have its owner run `cot-audit status`",
    sqlite3.SQLITE_IOERR_DELETE: "the -journal file beside it is not yours to delete. Have its"
    " owner run `cot-audit status`, and share a folder that has no sticky bit",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check the folder and its permissions",
    sqlite3.SQLITE_NOTADB: "this is not a cot-audit file",
    sqlite3.SQLITE_CORRUPT: "the file is damaged. Restore it from a copy",
    sqlite3.SQLITE_IOERR: "the disk refused a read or write. It may be full, or over quota",
    sqlite3.SQLITE_BUSY: "another program has held it for too long. Close that program",
}


def to_json(value: Any) -> str | None:
    return json.dumps(value, ensure_ascii=False) if value else None


def from_json(text: str | None) -> Any:
    return json.loads(text) if text else None


def to_flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)


def connect(path: Path, wait: float, mode: str = "rw") -> sqlite3.Connection:
    """Never creates the file. Linux refuses even the attempt on a colleague's file in /tmp."""
    address = f"file:{quote(os.fsencode(path))}?mode={mode}"
    return sqlite3.connect(
        address, timeout=wait, isolation_level=None, check_same_thread=False, uri=True
    )


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


class Database:
    """One audit file. Each thread gets its own connection, and no cursor outlives a call."""

    def __init__(
        self,
        path: Path,
        *,
        create: bool = True,
        read_only: bool = False,
        wait: float = BUSY_SECONDS,
    ) -> None:
        """An older file is upgraded in place or, if it is only to be read, in a passing copy."""
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise AuditError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and 3.32 or later is needed."
                " The Pythons of uv and conda bring their own."
            )
        try:
            if not path.exists():
                if not create:
                    raise AuditError(f"{path} does not exist. ", *WAY_IN)
                path.touch()  # by the umask, whereas SQLite would never let a group write
        except OSError as error:
            raise AuditError(f"Cannot open {path}: {error.strerror}.") from error
        self.path = path
        self.location = path.resolve()  # holds if the program changes its folder
        # SQLite writes its journal beside the file.
        is_writable = _is_writable(self.location) and _is_writable(self.location.parent)
        self.read_only = read_only or not is_writable
        self._file = self.location
        self._mode = "rw"
        self._wait = wait
        self._scratch: TemporaryDirectory[str] | None = None  # deleted with this object
        self._connections: dict[int, sqlite3.Connection] = {}
        try:
            self._bring_up_to_date(create)
        except BaseException:
            self.close()
            raise

    @property
    def opened(self) -> Path:
        """The file that is read, which is the passing copy if one was made."""
        return self._file

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def wait_at_most(self, here: float, elsewhere: float) -> None:
        """The seconds before `Busy`: in this thread, and in those that have yet to connect."""
        self.rows(f"PRAGMA busy_timeout = {round(1000 * here)}")
        self._wait = elsewhere

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Returns the number of rows changed."""
        with self.write():
            return self._connection.executemany(sql, rows).rowcount

    def run(self, sql: str, *parameters: Any) -> int:
        return self.run_many(sql, [parameters])

    def run_script(self, script: str) -> None:
        """Each statement must end a line. `executescript` would commit the open transaction."""
        with self.write():
            for statement in script.split(";\n"):
                self._connection.execute(statement)

    def as_sqlite_utils(self) -> "sqlite_utils.Database":
        """The same connection, for migrations."""
        import sqlite_utils  # slow to import

        return sqlite_utils.Database(self._connection, execute_plugins=False)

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

    def setting(self, name: Setting) -> Any:
        return self.value(f"SELECT {name} FROM audit")

    def set(self, name: Setting, value: Any) -> None:
        self.run(f"UPDATE audit SET {name} = ?", value)

    def touch(self) -> None:
        """Tells every reader that rollouts or votes have changed."""
        self.run("UPDATE audit SET revision = revision + 1")

    def version(self) -> tuple[int, int]:
        """Changes whenever a figure may have."""
        return self.setting("revision"), self.last_id("labels")

    @property
    def has_written(self) -> bool:
        return any(connection.total_changes for connection in list(self._connections.values()))

    def last_id(self, table: str) -> int:
        return int(self.value(f"SELECT coalesce(max(id), 0) FROM {table}"))

    def spans(self, table: str, size: int, first: int = 1) -> Iterator[tuple[int, int]]:
        """For `id > ? AND id <= ?`. A long read goes page by page, or writers would wait for it."""
        starts = range(first - 1, max(self.last_id(table), first), size)
        return ((start, start + size) for start in starts)

    @property
    def _connection(self) -> sqlite3.Connection:
        thread = threading.get_ident()
        if thread not in self._connections:
            connection = connect(self._file, self._wait, self._mode)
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
            code = getattr(error, "sqlite_errorcode", 0)
            cause = CAUSES.get(code) or CAUSES.get(code & 0xFF)
            if cause is None:
                raise
            kind = Busy if code & 0xFF == sqlite3.SQLITE_BUSY else AuditError
            raise kind(f"{self.path}: {cause}.") from error

    def _format(self) -> int:
        """0 for an empty file."""
        application, version, tables = self.rows(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )[0]
        if (tables or application or version) and application != APPLICATION_ID:
            raise AuditError(f"{self.path}: {CAUSES[sqlite3.SQLITE_NOTADB]}.")
        if version > FORMAT_VERSION:
            raise AuditError(f"{self.path} was written by a newer cot-audit. Upgrade to open it.")
        return int(version)

    def _bring_up_to_date(self, create: bool) -> None:
        version = self._format()
        if version == FORMAT_VERSION:
            return
        # SQLite takes a file of one byte for an empty one.
        if not version and self.location.stat().st_size == 1:
            raise AuditError(f"{self.path}: {CAUSES[sqlite3.SQLITE_NOTADB]}.")
        if not version and not create:
            raise AuditError(f"{self.path} is empty. ", *WAY_IN)
        if version == 1:
            raise AuditError(f"{self.path} is from before cot-audit's first release.")
        if version and self.read_only:
            self._upgrade_a_copy()
        else:
            self._upgrade()

    def _upgrade(self) -> None:
        with self.write():
            version = self._format()
            if version == FORMAT_VERSION:  # another process was first
                return
            if version:
                from cot_audit_store.migrations import migrate  # which imports this file

                migrate(self, version)
            else:
                self.run_script(TABLES + VIEWS)
            self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")

    def _upgrade_a_copy(self) -> None:
        self._scratch = TemporaryDirectory()
        copy = Path(self._scratch.name, "audit.db")
        with self._explained(), closing(sqlite3.connect(copy)) as target:
            self._connection.backup(target)
        self.close()
        self._file = copy
        self._upgrade()
        self.close()
        self._mode = "ro"  # what was written to the copy would be lost
