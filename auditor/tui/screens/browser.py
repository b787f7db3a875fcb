"""Every rollout, with filters and search."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import BindingType
from textual.containers import Grid
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input, Select
from textual.worker import get_current_worker

from auditor.review import browsing
from auditor.review.browsing import LABEL_FILTERS, VOTE_FILTERS, Filter, Listed, Listing
from auditor.review.lead import Lead
from auditor.review.session import ReviewSession
from auditor.tui import rollout_text
from auditor.tui.keys import key
from auditor.tui.phrases import line, one_line
from auditor.tui.requests import OpenCase, OpenPair
from auditor.tui.widgets.bars import Bar, Keys
from auditor.tui.widgets.preview import Preview
from auditor.tui.widgets.rollout_list import Column, RolloutList
from cot_audit_store.errors import AuditError
from cot_audit_store.search import ANSWERS

BLIND = "Runs, votes and others' labels are hidden. v shows them on your own cases."
BLIND_LEAD = "Runs, votes and others' labels are hidden until you press v or open a case."
SEEN = "What shows here counts as seen: your next labels on it will not be blind."
FILTERED = "These and your own cases now count as seen. Those queued for you are left out."
COLUMNS = [
    Column("answer", rollout_text.answer_cell),
    Column("length", rollout_text.length_cell, is_optional=True),
    Column("run", rollout_text.run_cell, most=0.18),
    Column("votes", rollout_text.votes_cell),
    Column("labels", rollout_text.labels_cell, most=0.18),
    Column("id", rollout_text.problem_id_cell, is_optional=True),
]


def _choice(name: str, values: Iterable[str]) -> Select[str]:
    options = [(Text(one_line(value)), value) for value in values]
    return Select(options, prompt=f"{name}: any", id=name, compact=True)


class BrowserScreen(Screen[Listed | None]):
    """It keeps its filters and its place for the next visit.

    For a session, it is dismissed with the row to label. A lead is shown the whole case instead.
    """

    AUTO_FOCUS = "#rollouts"
    CSS = """
    BrowserScreen {
        #filters { grid-size: 4; grid-gutter: 0 1; height: 2; padding: 0 1; }
        #text { column-span: 2; }
        #rollouts { height: 1fr; padding: 0; }
        #statement { height: 25%; max-height: 10; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "Open the rollout", "Open"),
        key("slash", "go_to('text')", "Search the CoTs", "Search"),
        key("f", "go_to('run')", "Go to the filters; tab moves on", "Filters"),
        key("v", "votes", "Show or hide the runs, the votes and others' labels", "Votes"),
        key("p", "pair", "Set it beside another rollout of its problem", "Side by side"),
        key("escape,b", "leave", "Go back", "Back"),
    ]

    @dataclass
    class Searched(Message):
        listing: Listing
        numbers: list[int]
        is_last: bool = False
        error: AuditError | None = None

    def __init__(self, person: ReviewSession | Lead) -> None:
        super().__init__()
        self.person = person
        self.bar = Bar(classes="title")
        self.table = RolloutList(COLUMNS, self._follow_cursor, id="rollouts")
        self.problem = Preview(numbered=False, id="statement", classes="pane")
        self.hint = Bar()
        self._runs = browsing.runs(person.db)
        self._annotators = browsing.annotators(person.db, person.annotator)
        self._listing: Listing | None = None  # None between two visits
        self._numbers = array("q")  # of the rollouts that have been found
        self._shows_votes = False

    def compose(self) -> ComposeResult:
        yield self.bar
        with Grid(id="filters"):
            yield _choice("run", self._runs)
            yield _choice("answer", ANSWERS)
            yield _choice("votes", VOTE_FILTERS)
            yield _choice("label", LABEL_FILTERS)
            yield _choice("annotator", self._annotators)
            yield Input(placeholder="problem id or text", id="problem-text", compact=True)
            yield Input(placeholder="text in the CoT, or an id", id="text", compact=True)
        yield self.table
        yield self.problem
        yield self.hint
        yield Keys()

    def on_screen_resume(self) -> None:
        if self._listing:  # it was only covered, but a label may have been given
            self.table.reload()
        else:
            self._search(self.table.cursor)

    def dismiss(self, result: Listed | None = None) -> AwaitComplete:
        self.workers.cancel_node(self)
        self._listing = None
        self._shows_votes = False  # or the next visit would show them unasked
        self.table.show(lambda places: [], 0)
        return super().dismiss(result)

    # Searching

    def on_select_changed(self) -> None:
        self._search()
        self.table.focus()

    def on_input_submitted(self) -> None:
        self._search()
        self.table.focus()

    def _new_listing(self) -> Listing:
        chosen = {str(select.id): select.selection for select in self.query(Select)}
        problem = self.query_one("#problem-text", Input).value.strip()
        text = self.query_one("#text", Input).value.strip()
        wanted = Filter(problem=problem, text=text, own_votes=self._shows_votes, **chosen)
        listing = self.person.browse(wanted)
        if self._shows_votes and isinstance(self.person, Lead):
            return replace(listing, show_judge=True)
        return listing

    def _search(self, cursor: int = 0) -> None:
        listing = self._new_listing()
        numbers = array("q")

        def rows(places: range) -> list[Listed | None]:
            wanted = numbers[places.start : places.stop].tolist()
            by_number = listing.rows(wanted)
            return [by_number.get(number) for number in wanted]

        self._listing = listing
        self._numbers = numbers
        self.table.cursor = cursor
        self.table.show(rows, 0)
        self._show_hint(listing)
        self._say("searching…")
        self._search_in_thread(listing)

    @work(thread=True, exclusive=True)
    def _search_in_thread(self, listing: Listing) -> None:
        """Go through the whole file, so that the count is exact. Only rows in view are read."""
        try:
            for numbers in listing.matches():
                if get_current_worker().is_cancelled:
                    return
                if numbers:
                    self.post_message(self.Searched(listing, numbers))
        except AuditError as error:
            self.post_message(self.Searched(listing, [], error=error))
        else:
            self.post_message(self.Searched(listing, [], is_last=True))

    def on_browser_screen_searched(self, searched: Searched) -> None:
        if searched.listing is not self._listing:
            return
        self._numbers.extend(searched.numbers)
        count = len(self._numbers)
        self.table.grow_to(count)
        if searched.error:
            self._say(searched.error)
        elif searched.is_last:
            self._say(f"{count:,} found")
            self.table.move_to(self.table.cursor)  # the list may be shorter than on the last visit
        else:
            self._say(f"{count:,} so far, searching…")

    def on_rollout_list_failed(self, failed: RolloutList.Failed) -> None:
        self.notify(one_line(failed.error), severity="warning", timeout=1, markup=False)

    def _say(self, status: object) -> None:
        parts = [line("Browser", "bold"), line(" · "), line(status)]
        listing = self._listing
        if listing and listing.judge and (listing.show_judge or listing.wanted.is_on_votes):
            parts.append(line(f" · votes of {listing.judge}"))
        self.bar.say(*parts)

    def _show_hint(self, listing: Listing) -> None:
        if listing.wanted.is_telling and listing.hidden and not listing.show_judge:
            self.hint.say(line(FILTERED, "$text-warning"))
        elif listing.wanted.is_telling or listing.wanted.own_votes or listing.show_judge:
            self.hint.say(line(SEEN, "$text-warning"))
        else:
            self.hint.say(line(BLIND_LEAD if isinstance(self.person, Lead) else BLIND, "dim"))

    def _follow_cursor(self) -> None:
        row = self.table.row
        problem = row.rollout.problem if row else ""
        if self.problem.text != problem:
            self.problem.show(problem)
        problem_id = row.rollout.problem_id if row else None
        self.problem.border_title = line(f"Problem {problem_id or ''}".strip())
        self.table.border_subtitle = f"row {self.table.cursor + 1:,}" if row else None

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A filter that has the focus needs enter and escape for itself."""
        if action == "open":
            return not isinstance(self.focused, Input) and not self._is_in_menu
        if action == "leave":
            return not any(select.expanded for select in self.query(Select))
        return True

    @property
    def _is_in_menu(self) -> bool:
        return any(select.has_focus_within for select in self.query(Select))

    def action_go_to(self, name: str) -> None:
        self.set_focus(self.get_widget_by_id(name))  # `app.focus` sees only the default screen

    def action_votes(self) -> None:
        self._shows_votes = not self._shows_votes
        self._search(self.table.cursor)

    def action_leave(self) -> None:
        self.dismiss()

    def on_rollout_list_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        row = self.table.row
        if row is None or self._listing is None:
            return
        if isinstance(self.person, Lead):
            self.post_message(OpenCase(row.rollout.id, self._listing))
        else:
            self.dismiss(row)

    def action_pair(self) -> None:
        row = self.table.row
        if row and self._listing:  # the filter has no say in what is shown of other rollouts
            self.post_message(OpenPair(row.rollout.id, replace(self._listing, wanted=Filter())))
