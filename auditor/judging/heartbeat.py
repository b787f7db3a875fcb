"""Tells other processes how far a run of the judge has come, every few seconds."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sized
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from auditor.judging.options import Progress
from cot_audit_store import heartbeats
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.heartbeats import Heartbeat

BEATS_IN_RATE = 60  # so that the rate forgets the time in which a model was loading
LONGEST_WAIT = 0.5  # seconds for the file. A beat that is left out does no harm


class _Heart(threading.Thread):
    """A thread, so that it beats while a model loads or every request hangs."""

    def __init__(
        self, path: Path, judge: str, progress: Progress, failures: Sized, may_stop_early: bool
    ) -> None:
        super().__init__(daemon=True)
        self.ended = threading.Event()
        self._path = path
        self._judge = judge
        self._progress = progress
        self._failures = failures
        self._may_stop_early = may_stop_early
        self._recent = deque([(time.monotonic(), 0)], maxlen=BEATS_IN_RATE)

    def _beat(self, has_ended: bool) -> None:
        now = time.monotonic()
        done = self._progress.done
        then, done_then = self._recent[0]
        if not done:
            self._recent.clear()
        self._recent.append((now, done))
        beat = Heartbeat(
            judge=self._judge,
            at=time.time(),
            done=done,
            total=self._progress.total,
            is_upper_bound=self._may_stop_early,
            rate=(done - done_then) / (now - then) if now > then else 0,
            failures=len(self._failures),
            has_ended=has_ended,
        )
        with (
            suppress(AuditError),
            closing(Database(self._path, create=False, wait=LONGEST_WAIT)) as db,
        ):
            heartbeats.put(db, beat)

    def run(self) -> None:
        while not self.ended.wait(heartbeats.EVERY):
            self._beat(has_ended=False)
        self._beat(has_ended=True)


@contextmanager
def beating(
    db: Database, judge: str, progress: Progress, failures: Sized, may_stop_early: bool
) -> Iterator[None]:
    heart = _Heart(db.location, judge, progress, failures, may_stop_early)
    heart.start()
    try:
        yield
    finally:
        heart.ended.set()
        heart.join()
