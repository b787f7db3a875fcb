"""The dashboard's screen: its keys, and keeping its figures up as labels and votes arrive."""

import asyncio
import time
from dataclasses import replace
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.screen import Screen
from textual.widgets import Static

from auditor.boards.batches import BATCH
from auditor.boards.fitting import Fitting
from auditor.report.panes import TABS, OtherJudge, Prose, Span, Tab
from auditor.tui.dashboard.feed import Feed, News
from auditor.tui.dashboard.header import TabBar, judging_lines, state_of
from auditor.tui.dashboard.page import TabPage
from auditor.tui.dashboard.sheet import Sheet
from auditor.tui.keys import key, under
from auditor.tui.palette import QUEUE_TITLES
from auditor.tui.phrases import line, one_line
from auditor.tui.requests import OpenCases, StartQueue
from auditor.tui.widgets.bars import Keys
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy

__all__ = ["TABS", "DashboardScreen"]

POLL_SECONDS = 1
# While the file keeps changing, the fitter rests between fits: this long, or twice a fit's time.
SHORTEST_REST = 3
MOST_NOTICES = 3  # rows
PAGE_ROWS = 10
END = 10**9  # more rows than any page has
ANNOTATORS_TABS: tuple[Tab, ...] = ("Overview", "Curves")
FOR_THE_LEAD = ("open", "queue", "choose_queue", "next_judge", "notes")
BLIND = (
    f"Labels count here in batches of {BATCH}, so that no figure tells of a single case."
    " Your labels so far stay blind. If you change one now, the change is not."
)

ACTING = [
    key("enter", "open", "Open the cases behind the chosen number", "Open"),
    key("r", "queue('auto')", QUEUE_TITLES["auto"], "Review"),
    key("a", "queue('conflicts')", QUEUE_TITLES["conflicts"], "Adjudicate"),
    key("s", "choose_queue", "Start another queue"),
    key("j", "next_judge", "Show the next judge, or the panel", "Judge"),
    key("c", "next_plot", "Show the next chart"),
    key("n", "notes", "Read the warnings, findings and notes in full", "Notes"),
    key("b", "app.browse", "Browse all rollouts"),
    key("R", "app.rubric", "Read the rubric: what counts as a flaw"),
    key("escape,d", "back", "Go back to your case", "Back"),
]
MOVING = [
    key("tab", "next_tab(1)", "Next tab. The digits go straight to one"),
    key("shift+tab", "next_tab(-1)", "Previous tab"),
    *(key(str(place), f"tab({tab!r})", "") for place, tab in enumerate(TABS, 1)),
    key("right", "along(1)", "Next number"),
    key("left", "along(-1)", "Previous number"),
    key("down", "down(1)", "The number below"),
    key("up", "down(-1)", "The number above"),
    key("pagedown", f"down({PAGE_ROWS})", "Further down"),
    key("pageup", f"down({-PAGE_ROWS})", "Further up"),
    key("end", f"down({END})", "The last row"),
    key("home", f"down({-END})", "The first row"),
]


class DashboardScreen(Screen[None]):
    """The lead sees everything. Anyone else sees only estimates, and can open no case."""

    DEFAULT_CSS = """
    DashboardScreen {
        overflow: hidden;
        & > #notices { padding: 0 1; background: $surface; display: none; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [*under("Dashboard", ACTING), *under("Move", MOVING)]

    def __init__(
        self,
        db: Database,
        person: str,
        judge: str | None = None,
        trust_labels: bool = False,
        is_lead: bool = False,
    ) -> None:
        super().__init__()
        self.judge = judge
        self.is_lead = is_lead
        self.news: News | None = None  # what is on the screen
        self.pages = {tab: TabPage(tab) for tab in (TABS if is_lead else ANNOTATORS_TABS)}
        self.page = self.pages["Overview"]
        self.fitting = Fitting(db)
        self._feed = Feed(db, person, trust_labels, is_lead)
        self._tab_bar = TabBar(list(self.pages))
        self._notices = Static(id="notices")
        self._notice_rows: list[Content] = []
        self._keys_shown: list[Binding] = []
        self._looking = asyncio.Lock()
        self._is_fitting = False
        self._rests_until = 0.0
        self._failed_on: object = None  # the viewpoint and the stamp, which are not tried again
        self._fit_fault = ""

    def compose(self) -> ComposeResult:
        yield self._tab_bar
        yield self._notices
        for page in self.pages.values():
            page.display = page is self.page
            yield page
        yield Keys()

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll_if_idle)
        self.app.theme_changed_signal.subscribe(self, self._recolour)

    def _recolour(self, _: object) -> None:
        for page in self.pages.values():
            page.draw_plots()

    def on_screen_resume(self) -> None:
        self.poll()

    async def on_unmount(self) -> None:
        self.workers.cancel_node(self)
        await self.fitting.stop()

    # Keeping up with the file

    def poll(self) -> None:
        """Looks at the file now, and fits anew if it has changed."""
        self._rests_until = 0
        self._look()

    def _poll_if_idle(self) -> None:
        if not self._looking.locked():
            self._look()

    @work
    async def _look(self) -> None:
        """Behind another screen it does nothing, since to look is to be recorded as having seen."""
        async with self._looking:
            if not self.is_active:
                return
            try:
                news = await asyncio.to_thread(self._feed.news, self.judge)
            except AuditError as error:
                self._show_notices([line(error, "$text-warning")])
                return
            if self.news and news.step != self.news.step:
                self._rests_until = 0  # a new step is worth a fit at once
            self._show(news)
            has_failed = self._failed_on == (news.viewpoint, news.stamp)
            is_resting = time.monotonic() < self._rests_until
            if news.wants_fit and not (self._is_fitting or has_failed or is_resting):
                self._is_fitting = True
                self._fit(news)

    @work
    async def _fit(self, news: News) -> None:
        started = time.monotonic()
        try:
            self._feed.fitted[news.viewpoint] = await self.fitting.board(news.viewpoint)
        except Busy:
            pass  # it is tried again after the rest
        except AuditError as error:
            self._failed_on = (news.viewpoint, news.stamp)
            self._fit_fault = f"The figures cannot be worked out. {one_line(error)}"
        now = time.monotonic()
        is_still_shown = self.news is not None and self.news.viewpoint == news.viewpoint
        if is_still_shown:
            self._rests_until = now + max(SHORTEST_REST, 2 * (now - started))
        self._is_fitting = False
        self._look()

    def _show(self, news: News) -> None:
        before = self.news
        self.news = news
        has_failed = self._failed_on == (news.viewpoint, news.stamp)
        if before is None or before.board is not news.board:
            self._show_panes(news)
        self.call_after_refresh(self._update_keys)
        self._tab_bar.say(state_of(news, self.is_lead, has_failed))
        notices = list(judging_lines(news, self.size.width - 2))
        if has_failed:
            notices.append(line(self._fit_fault, "$text-error"))
        self._show_notices(notices)

    def _show_panes(self, news: News) -> None:
        panes = list(news.board.panes)
        is_fitted = news.board.stamp is not None or not news.can_fit
        if news.can_fit and not self.is_lead:
            panes.append(Prose(tab="Overview", lines=[[Span(BLIND, tone="quiet")]]))
        for tab, page in self.pages.items():
            page.show([pane for pane in panes if pane.tab == tab], is_fitted)

    def _show_notices(self, notices: list[Content]) -> None:
        width = max(self.size.width - 2, 1)
        rows = [row for notice in notices for row in notice.wrap(width)][:MOST_NOTICES]
        if rows != self._notice_rows:
            self._notice_rows = rows
            self._notices.display = bool(rows)
            self._notices.styles.height = len(rows)
            self._notices.update(Content("\n").join(rows), layout=False)
        self._lay_out()

    def _lay_out(self) -> None:
        bars = 2 + len(self._notice_rows)
        self.page.lay_out(Size(self.size.width, max(self.size.height - bars, 0)))

    def on_resize(self) -> None:
        self._lay_out()

    # Keys

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """The key that adjudicates shows the number of conflicts."""
        bindings = super().active_bindings
        if "a" in bindings and self.news:
            active = bindings["a"]
            counted = replace(active.binding, description=f"Adjudicate {self.news.conflicts:,}")
            bindings["a"] = active._replace(binding=counted)
        return bindings

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        news = self.news
        if action in FOR_THE_LEAD and not self.is_lead:
            return False
        if action == "back":
            return self.app.screen_stack[0] is not self
        if action == "tab":
            return parameters[0] in self.pages
        if action == "next_plot":
            return self.page.has_more_plots
        if action == "next_judge":
            return news is not None and any(name != news.viewpoint.judge for name in news.judges)
        if action == "notes":
            return news is not None and bool(news.board.notes)
        if action == "queue" and parameters == ("conflicts",):
            return news is not None and news.conflicts > 0
        return True

    def _update_keys(self) -> None:
        """The footer is slow to rebuild, so that is done only if it would differ."""
        shown = [active.binding for active in self.active_bindings.values() if active.binding.show]
        if shown != self._keys_shown:
            self._keys_shown = shown
            self.refresh_bindings()

    def show_tab(self, title: str) -> None:
        page = next((page for tab, page in self.pages.items() if tab == title), self.page)
        if page is self.page:
            return
        self.page.display = False
        self.page = page
        page.display = True
        self._lay_out()
        self._tab_bar.choose(page.tab)

    def action_tab(self, title: str) -> None:
        self.show_tab(title)

    def action_next_tab(self, steps: int) -> None:
        tabs = list(self.pages)
        self.show_tab(tabs[(tabs.index(self.page.tab) + steps) % len(tabs)])

    def action_along(self, steps: int) -> None:
        self.page.move_along(steps)

    def action_down(self, steps: int) -> None:
        self.page.move_down(steps)

    def action_next_plot(self) -> None:
        self.page.next_plot()

    def on_sheet_clicked(self, click: Sheet.Clicked) -> None:
        """A click chooses a number, and a click on the chosen one opens it."""
        if click.target == self.page.cursor:
            self.action_open()
        elif click.target in self.page.targets:
            self.page.choose(click.target)

    def action_open(self) -> None:
        cursor = self.page.cursor
        if not self.is_lead or cursor is None or self.news is None:
            return
        opens = cursor.opens
        if isinstance(opens, OtherJudge):
            self._switch_to(opens.name)
        elif opens.ids:
            judge = opens.judge or self.news.viewpoint.judge
            self.post_message(OpenCases(opens.title, opens.ids, judge))
        else:
            self.notify("No labelled case stands behind this number.", timeout=2)

    def _switch_to(self, judge: str) -> None:
        """The file's primary judge stays as it is."""
        self.judge = judge
        self.poll()

    def action_next_judge(self) -> None:
        assert self.news is not None
        names = self.news.judges
        shown = self.judge or self.news.viewpoint.judge
        place = names.index(shown) if shown in names else -1
        self._switch_to(names[(place + 1) % len(names)])

    def action_queue(self, queue: str | None) -> None:
        if queue:
            self.post_message(StartQueue(queue))

    async def action_choose_queue(self) -> None:
        from auditor.tui.dashboard.queues import ChooseQueue

        await self.app.push_screen(ChooseQueue(), self.action_queue)

    async def action_notes(self) -> None:
        from auditor.tui.screens import dialogs

        assert self.news is not None
        await self.app.push_screen(dialogs.Page("Notes", self.news.board.notes))

    def action_back(self) -> None:
        self.dismiss()
