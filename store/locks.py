"""Jobs of which only one may run on a file at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from filelock import FileLock, Timeout

from store.database import Database
from store.errors import AuditError

Lock = AbstractContextManager[None]


@contextmanager
def exclusive(db: Database, job: str, if_busy: str) -> Iterator[None]:
    """The system drops the lock when its process dies, so a killed job blocks nobody."""
    path = db.path.resolve()
    lock = FileLock(path.with_name(f".{path.name}.{job}.lock"), timeout=0, mode=0o666)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except Timeout:
            raise AuditError(if_busy) from None
        except OSError as error:
            raise AuditError(f"Cannot write beside {db.path}: {error.strerror}.") from error
        yield
