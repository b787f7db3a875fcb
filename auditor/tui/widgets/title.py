"""The review screen's title: who is labelling, in which queue, and how far they have come."""

from contextlib import suppress

from textual import work
from textual.message import Message
from textual.worker import get_current_worker

from auditor.review.progress import BATCH, Progress
from auditor.review.session import ReviewSession
from auditor.tui.phrases import line
from auditor.tui.progress import fresh_status, outlook_of, wordings
from auditor.tui.widgets.bars import Bar
from cot_audit_store.errors import AuditError

LOOK_SECONDS = 3  # between two looks at whether a batch of labels is full


class Title(Bar):
    class Changed(Message):
        """There is something new to say of the progress."""

    def __init__(self, session: ReviewSession) -> None:
        super().__init__(classes="title")
        self.session = session
        self.progress = Progress(session.db, session.order)
        self._is_small = False
        self._is_fitting = False
        self._has_failed = False

    @property
    def _has_intervals(self) -> bool:
        return self.session.upcoming.serves and not self.session.is_pack

    def on_mount(self) -> None:
        if self._has_intervals:
            with suppress(AuditError):  # the timer tries again
                self.progress.load()
            self.set_interval(LOOK_SECONDS, self.look)

    def show(self, is_small: bool) -> None:
        """On a small screen, the title shares the footer's row, and has only the progress."""
        self._is_small = is_small
        session = self.session
        queue = session.order.queue
        states = self._states()
        if is_small and queue != "auto":
            states = [*(f"{queue} queue · {state}" for state in states), *states]
        self.set_corner(*map(line, states))
        if is_small:
            self.say()
            return
        parts = [session.annotator]
        if queue != "auto":
            parts.append(f"{queue} queue")
        if not session.is_pack:
            parts.append(f"{session.labelled:,} labelled")
        self.say(line("cot-audit", "bold"), *(line(f" · {part}") for part in parts))

    def _states(self) -> list[str]:
        """Return the progress in words, from the fullest way to put it to the shortest."""
        session = self.session
        left = session.upcoming.to_go or session.cases_left
        if session.is_pack:
            return [f"{session.labelled:,} of {session.pack_size:,} labelled"]
        if left and session.case:  # colleagues may have taken the rest
            return [f"{left:,} to go"]
        if not self._has_intervals:
            return []
        if self._has_failed:
            return ["`cot-audit status` has the interval"]
        if self.progress.outlook:
            return wordings(self.progress.outlook, self.progress.first_width)
        if self._is_fitting:
            return ["working out the interval…"]
        return [f"a first interval after {BATCH} labels"]

    def look(self) -> None:
        if self.screen.is_current and not any(worker.node is self for worker in self.workers):
            self._refresh_progress()

    @work(thread=True)
    def _refresh_progress(self) -> None:
        session = self.session
        worker = get_current_worker()
        with suppress(AuditError):  # the timer tries again
            if not self.progress.is_due():
                return
            self._is_fitting = True
            self.post_message(self.Changed())
            status = fresh_status(session.db.location, session.order, lambda: worker.is_cancelled)
            self._is_fitting = False
            self._has_failed = status is None
            if status is None:
                self.progress.skip_batch()
            else:
                self.progress.take(outlook_of(status), status["counts"]["labels"]["labels"])
            self.post_message(self.Changed())

    def on_title_changed(self) -> None:
        self.show(self._is_small)
