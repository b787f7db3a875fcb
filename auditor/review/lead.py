"""The person who runs an audit from the dashboard. They hold no case until they start a queue."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from auditor.review import recording
from auditor.review.browsing import Filter, Listing
from auditor.review.case_lists import CaseList
from auditor.review.cases import Case
from auditor.review.draft import Details
from auditor.review.session import PLANNER_WAITS, SCREEN_WAITS, ReviewSession
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError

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
        self.judge_shown = judge  # on the dashboard, where it may also be the panel
        self.trust_labels = trust_labels
        self.session: ReviewSession | None = None  # from when they first start a queue
        self._has_seen_lists = False

    @classmethod
    def of(cls, session: ReviewSession) -> "Lead":
        """Let the person of a session lead as well, as a newcomer to the demo does."""
        order = session.order
        lead = cls(
            session.db,
            session._snapshot,
            session._analysis,
            session.annotator,
            order.judge,
            order.trust_labels,
        )
        lead.session = session
        return lead

    def _new_session(self, **options: Any) -> ReviewSession:
        return ReviewSession(self.db, self._snapshot, self._analysis, self.annotator, **options)

    def start_reviewing(self, queue: str) -> None:
        self.session = self._new_session(
            queue=queue, judge=self.judge, trust_labels=self.trust_labels
        )
        self.session.has_seen_lists = self._has_seen_lists

    def session_on(self, rollout_id: str, judge: str | None, to_adjudicate: bool) -> ReviewSession:
        """Make a session for one case, with its votes in view. It reserves nothing."""
        session = self._new_session(judge=judge, show_judge=True, with_queue=False)
        try:
            session.open(rollout_id, to_adjudicate=to_adjudicate)
        except AuditError:
            session.close()
            raise
        return session

    def has_unsaved_marks_on(self, case: Case) -> bool:
        """Say whether their review screen has this CoT open, with a step, a kind or a note."""
        session = self.session
        if session is None or session.case is None or session.is_in_label:
            return False
        is_same_cot = (session.case.problem, session.case.response) == (case.problem, case.response)
        return is_same_cot and any(Details.of(session.draft))

    # Lists

    def _note_telling_list(self) -> None:
        """From now on, a case that they pick by hand may be one that a list left out."""
        self._has_seen_lists = True
        if self.session:
            self.session.has_seen_lists = True

    def case_list(self, ids: Sequence[str], judge: str | None) -> CaseList:
        self._note_telling_list()
        listing = Listing(self.db, Filter(), self.annotator, judge or self.judge, show_judge=True)
        in_progress = self.session.case if self.session else None
        return CaseList(ids, listing, in_progress.id if in_progress else None)

    def browse(self, wanted: Filter) -> Listing:
        if wanted.is_telling:
            self._note_telling_list()
        if self.session:  # which keeps the cases that it is about to serve out of sight
            listing = self.session.browse(wanted)
        else:
            listing = Listing(self.db, wanted, self.annotator, None, False, (), self._snapshot)
        return replace(listing, judge=self.judge_shown, trust_labels=self.trust_labels)

    def close(self) -> None:
        if self.session:
            self.session.close()
