"""Keeping current what takes a fit: the status, the dashboard's panes, the alarms, TensorBoard."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from auditor.boards.board import Board, Viewpoint, current, stamp_of
from auditor.boards.fitting import Fitting
from auditor.watching.news import WatchSummary
from auditor.watching.options import WatchOptions
from auditor.watching.tensorboard import write_curves
from cot_audit_store import judges, totals
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy
from cot_audit_store.records import Curve

SHORTEST_REST = 3  # seconds between fits, or twice a fit's time. A new step cuts that short


def _subject(alarm: dict[str, Any]) -> str:
    return f"{Curve(alarm['run'], alarm['benchmark'], None)} for the judge {alarm['judge']}"


class Figures:
    def __init__(
        self, db: Database, options: WatchOptions, tell: Callable[[WatchSummary], None]
    ) -> None:
        self._db = db
        self._options = options
        self._tell = tell
        self._fitting = Fitting(db)
        self._fitted_to: object = None
        self._published = 0
        self._rests_until = 0.0
        self.alarms: list[dict[str, Any]] = []  # those that stand

    async def close(self) -> None:
        await self._fitting.stop()

    async def refresh(self) -> None:
        """Fits anew if the file has changed, by a step, a vote or anybody's label."""
        db = self._db
        primary = judges.named(db, None)
        viewpoint = Viewpoint(primary.name if primary else None, trust_labels=False, annotator=None)
        state = (viewpoint, stamp_of(db, viewpoint))
        published = db.setting("published")
        is_resting = published == self._published and time.monotonic() < self._rests_until
        if state == self._fitted_to or is_resting or not totals.read(db).total():
            return
        started = time.monotonic()
        try:
            self._show(current(db, viewpoint) or await self._fitting.board(viewpoint))
        except Busy:
            return
        except AuditError as error:
            if stamp_of(db, viewpoint) != state[1]:  # such as a removal, in the middle of the fit
                return
            failure = f"The figures are not up to date. {error.with_flags()}"
            self._tell(WatchSummary(failures=[failure]))
        self._fitted_to = state
        self._published = published
        now = time.monotonic()
        self._rests_until = now + max(SHORTEST_REST, 2 * (now - started))

    def _show(self, board: Board) -> None:
        standing = set(map(_subject, self.alarms))
        self.alarms = board.alarms
        raised = [row for row in self.alarms if _subject(row) not in standing]
        for ended in sorted(standing.difference(map(_subject, self.alarms))):
            self._options.say(f"The alarm on {ended} has ended.")
        if raised:
            self._tell(WatchSummary(alarms=raised))
        if self._options.tensorboard is not None:
            write_curves(Path(self._options.tensorboard), board.training)
