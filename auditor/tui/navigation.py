"""The ways between the screens. Each screen is imported when it is first needed.

A lead's dashboard and their review screen are each at the bottom of a stack of their own, so that
they can go from one to the other and find both as they left them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from textual.app import App
from textual.screen import Screen

from auditor.review.lead import Lead
from auditor.review.session import ReviewSession
from auditor.tui.phrases import one_line
from auditor.tui.requests import StartQueue
from cot_audit_store.errors import AuditError

if TYPE_CHECKING:
    from auditor.tui.screens.review import ReviewScreen

HOME = "home"  # the stack on which the app starts
QUEUE = "queue"  # the stack of a lead's review screen
READ_ONLY = "You may read this file, but not write to it or to its folder, so you cannot label."


class NavigatingApp(App[None]):
    """Starts on the review screen for an annotator's session, and on the dashboard for a lead."""

    DEFAULT_MODE = HOME

    def __init__(self, person: ReviewSession | Lead) -> None:
        super().__init__()
        self.person = person
        self.db = person.db
        self.lead = person if isinstance(person, Lead) else None
        self.labelling: list[ReviewScreen] = []  # the screens that may hold unsaved work
        self._review: ReviewScreen | None = None
        if self.lead:
            self.add_mode(HOME, self._new_dashboard)
            self.add_mode(QUEUE, self._new_review_screen)
        else:
            self.add_mode(HOME, self._new_review_screen)

    @property
    def session(self) -> ReviewSession:
        session = self.person.session if isinstance(self.person, Lead) else self.person
        assert session is not None
        return session

    @property
    def review(self) -> "ReviewScreen":
        assert self._review is not None
        return self._review

    def _new_review_screen(self) -> Screen[None]:
        from auditor.tui.screens.review import ReviewScreen

        self._review = ReviewScreen(self.session)
        self.labelling.append(self._review)
        return self._review

    def _new_dashboard(self) -> Screen[None]:
        from auditor.tui.screens.dashboard import DashboardScreen

        if self.lead:
            self.lead.start_reviewing("auto")
        return DashboardScreen(self.session)

    @contextmanager
    def telling(self, title: str) -> Iterator[None]:
        """Show a fault of the file, and leave the screens as they were."""
        try:
            yield
        except AuditError as error:
            self.warn(one_line(error), title)

    def warn(self, text: str, title: str = "") -> None:
        self.clear_notifications()
        self.notify(text, title=title, severity="warning", markup=False)

    def _put_work_away(self) -> bool:
        """Save what has been changed on the screens in use. Say whether they may be left."""
        in_use = [screen for screen in self.labelling if screen in self.screen_stack]
        return all(screen.put_away() for screen in in_use)

    async def _close_upper_screens(self) -> None:
        while len(self.screen_stack) > 1:
            await self.screen.dismiss()

    # The dashboard

    async def on_open_dashboard(self) -> None:
        """Return a lead to where they were. An annotator gets a view that opens no cases."""
        if not self._put_work_away():
            return
        if self.lead:
            await self.switch_mode(HOME)
        else:
            await self._close_upper_screens()
            await self.push_screen(self._new_dashboard())

    async def on_go_back(self) -> None:
        if self.lead:
            await self.on_open_dashboard()

    async def action_dashboard(self) -> None:
        await self.on_open_dashboard()

    # The queues

    async def on_start_queue(self, request: StartQueue) -> None:
        await self.action_queue(request.queue)

    async def action_queue(self, queue: str) -> None:
        if self.db.read_only:
            self.warn(READ_ONLY)
            return
        if not self._put_work_away():
            return
        with self.telling("The queue cannot be started"):
            if self.lead and not self.lead.session:
                self.lead.start_reviewing(queue)
                await self.switch_mode(QUEUE)
                return
            if self.lead:
                await self.switch_mode(QUEUE)
            await self._close_upper_screens()
            self.review.start_queue(queue)

    # The browser and the rubric

    async def action_browse(self) -> None:
        await self._close_upper_screens()
        await self.review.action_browse()

    async def action_rubric(self) -> None:
        await self.review.action_rubric()
