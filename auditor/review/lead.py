"""The person who runs an audit from the dashboard. They hold no case until they start a queue."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from auditor.review import recording
from auditor.review.session import PLANNER_WAITS, SCREEN_WAITS, ReviewSession
from cot_audit_store.database import Database

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot


class Lead:
    def __init__(
        self,
        db: Database,
        snapshot: Callable[[], "Snapshot"],
        analysis: Callable[[str | None, bool], "Analysis"],
        annotator: str | None = None,
        judge: str | None = None,
        trust_labels: bool = False,
    ) -> None:
        db.wait_at_most(SCREEN_WAITS, PLANNER_WAITS)
        self.db = db
        self._snapshot = snapshot
        self._analysis = analysis
        self.annotator = recording.one_spelling(db, annotator)
        self.judge = judge
        self.trust_labels = trust_labels
        self.session: ReviewSession | None = None  # from when they first start a queue

    def start_reviewing(self, queue: str) -> ReviewSession:
        self.session = ReviewSession(
            self.db,
            self._snapshot,
            self._analysis,
            self.annotator,
            queue,
            self.judge,
            trust_labels=self.trust_labels,
        )
        return self.session

    def close(self) -> None:
        if self.session:
            self.session.close()
