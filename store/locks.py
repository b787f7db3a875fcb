"""Jobs of which only one may run on a file at a time.

A lock is an open transaction on an empty SQLite file. So it works wherever the audit does, between
users too, and the system frees it when its process dies.
"""

import glob
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from cot_audit_store.database import Database, connect
from cot_audit_store.errors import AuditError, Busy, Part

Seat = sqlite3.Connection
Lock = AbstractContextManager[None]


def _path(audit: Path, job: str) -> Path:
    return audit.with_name(f".{audit.name}.{job}.lock")


def _take(path: Path, wait: float) -> sqlite3.Connection:
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o666)  # it stays empty, and the next job may be a colleague's
    lock = connect(path, wait)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN IMMEDIATE")
    except BaseException:
        lock.close()
        raise
    return lock


def _take_if_free(db: Database, path: Path, wait: float) -> sqlite3.Connection | None:
    try:
        return _take(path, wait)
    except OSError as error:
        raise AuditError(f"Cannot write beside {db.path}: {error.strerror}.") from error
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return None
        raise AuditError(f"Cannot lock {path}: {error}. Delete it if no job runs.") from error


@contextmanager
def _holding(db: Database, paths: set[Path], *if_busy: Part, wait: float = 0) -> Iterator[None]:
    with ExitStack() as stack:
        for path in paths:
            if (lock := _take_if_free(db, path, wait)) is None:
                raise Busy(*if_busy)
            stack.callback(lock.close)
        yield


def seat(db: Database, name: str) -> Seat | None:
    """A review screen's lock, which keeps no job waiting. None if it is taken; closing frees it."""
    return _take_if_free(db, _path(db.location, name).with_suffix(".seat"), 0)


@contextmanager
def turn(db: Database, name: str, wait: float) -> Iterator[None]:
    """Waits for another process that is doing the same work. It goes on if it gets no turn."""
    lock = None
    with suppress(AuditError):
        lock = _take_if_free(db, _path(db.location, name).with_suffix(".turn"), wait)
    try:
        yield
    finally:
        if lock:
            lock.close()


def no_screens(db: Database, if_busy: str) -> Lock:
    return _holding(db, _existing(db, ".seat"), if_busy)


def exclusive(db: Database, job: str, *if_busy: Part, wait: float = 0) -> Lock:
    return _holding(db, {_path(db.location, job)}, *if_busy, wait=wait)


def _existing(db: Database, suffix: str) -> set[Path]:
    pattern = _path(Path(glob.escape(db.location.name)), "*").with_suffix(suffix).name
    return set(db.location.parent.glob(pattern))


def files(db: Database) -> set[Path]:
    return {_path(db.location, "import"), *_existing(db, ".lock")}


def all_but_import(db: Database, if_busy: str) -> Lock:
    """For an import, which has its own lock already, to keep out the other jobs and the screens."""
    others = _existing(db, ".lock") - {_path(db.location, "import")}
    return _holding(db, others | _existing(db, ".seat"), if_busy)


def all_jobs(db: Database, if_busy: str) -> Lock:
    return _holding(db, files(db), if_busy)
