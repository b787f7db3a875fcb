"""Every rollout, with filters and search. Choosing one opens it for labelling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Grid
from textual.message import Message
from textual.screen import Screen
from textual.widgets import DataTable, Input, Select
from textual.worker import get_current_worker

from auditor.review.browsing import LABEL_FILTERS, SHOWN_TOGETHER, VOTE_FILTERS, Filter, Listed
from auditor.review.session import ReviewSession
from auditor.text.maths import readable
from auditor.tui.keys import key
from auditor.tui.phrases import GLYPHS, line, one_line, tally_text
from auditor.tui.widgets.bars import Bar, Keys
from cot_audit_store.errors import AuditError
from cot_audit_store.search import ANSWERS

HIDDEN = "·····"
BLIND = f"{HIDDEN} is hidden. Press v to see it on the cases that you have labelled."
SEEN = "What shows here counts as seen: your next labels on it will not be blind."
FILTERED = "These and your own cases now count as seen. Those queued for you are left out."

Pages = Iterator[list[Listed]]


def _choice(name: str, values: Iterable[str]) -> Select[str]:
    options = [(Text(one_line(value)), value) for value in values]
    return Select(options, prompt=f"{name}: any", id=name, compact=True)


_readable = lru_cache(maxsize=1024)(readable)


def _cells(row: Listed) -> list[Text]:
    rollout = row.rollout
    if row.tally is None:
        run = HIDDEN
        votes = HIDDEN
    else:
        run = str(rollout.curve._replace(benchmark=None))
        votes = tally_text(row.tally)
    labels = " ".join(f"{GLYPHS[label.verdict]} {label.annotator}" for label in row.labels)
    if not labels and row.is_coming:
        labels = HIDDEN
    answer = {True: "correct", False: "wrong", None: "timed out"}[rollout.correct]
    cells = [answer, f"{rollout.characters:>7,}", run, votes, labels, _readable(rollout.problem)]
    return [Text(one_line(cell), no_wrap=True) for cell in cells]


def _column_widths(runs: list[str], annotators: list[str]) -> dict[str, int]:
    """Fix the widths beforehand. Left to itself, the table draws new rows at the old widths."""
    longest_run = max(map(cell_len, runs), default=0)
    longest_name = max(map(cell_len, annotators), default=0)
    one_label = longest_name + len("✓ ")
    every_label = (one_label + 1) * len(annotators)
    widest_labels = max(24, one_label)
    return {
        "answer": 9,
        " length": 7,
        "run": min(longest_run + 6, 48),  # with room for a checkpoint
        "votes": 9,
        "labels": min(max(len("labels"), every_label), widest_labels),
        "problem": 160,
    }


class BrowserScreen(Screen[Listed | None]):
    """Dismissed with the chosen row. It keeps its filters and its place for the next visit."""

    AUTO_FOCUS = "DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "go_to('text')", "Search the CoTs", "Search"),
        key("f", "go_to('run')", "Go to the filters; tab moves on", "Filters (then tab)"),
        key("v", "votes", "Show or hide the votes on the cases that you have labelled", "Votes"),
        ("escape,b", "dismiss", "Back"),
    ]

    @dataclass
    class Fetched(Message):
        pages: Pages
        rows: list[Listed]
        state: str  # "searching", "paused", "ended", or what went wrong

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.bar = Bar(classes="title")
        self.table: DataTable[Text] = DataTable(cursor_type="row", zebra_stripes=True)
        self.hint = Bar()
        self._runs = session.runs()
        self._annotators = session.annotators()
        self._widths = _column_widths(self._runs, self._annotators)
        self._pages: Pages = iter(())
        self._listed: list[Listed] = []  # the table's rows
        self._paused = False
        self._own_votes = False
        self._return_to = 0  # a row that is still to be fetched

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
        yield self.hint
        yield Keys()

    def action_go_to(self, name: str) -> None:
        self.set_focus(self.get_widget_by_id(name))  # `app.focus` sees only the default screen

    def action_votes(self) -> None:
        self._own_votes = not self._own_votes
        self._search(self.table.cursor_row)

    def on_screen_resume(self) -> None:
        self._search(self.table.cursor_row)

    def on_select_changed(self) -> None:
        self._search()

    def on_input_submitted(self) -> None:
        self._search()
        self.table.focus()

    def _search(self, row: int = 0) -> None:
        chosen = {str(select.id): select.selection for select in self.query(Select)}
        problem = self.query_one("#problem-text", Input).value.strip()
        text = self.query_one("#text", Input).value.strip()
        wanted = Filter(problem=problem, text=text, own_votes=self._own_votes, **chosen)
        if wanted.is_telling and not self.session.show_judge:
            self.hint.say(line(FILTERED, "$text-warning"))
        elif wanted.own_votes or self.session.show_judge:
            self.hint.say(line(SEEN, "$text-warning"))
        else:
            self.hint.say(line(BLIND, "dim"))
        self._listed = []
        self.table.clear(columns=True)
        for name, width in self._widths.items():
            self.table.add_column(name, width=width)
        self._return_to = row
        self._pages = self.session.browse(wanted)
        self._show_state("searching")
        self._fetch(self._pages, row + SHOWN_TOGETHER // 2)

    def _show_state(self, state: str) -> None:
        self._paused = state == "paused"
        count = self.table.row_count
        if state == "searching":
            status = f"{count:,} so far, searching…"
        elif state == "paused":
            status = f"{count:,}+ rollouts · enter opens one"
        elif state == "ended" and count:
            status = f"{count:,} found · enter opens one"
        elif state == "ended":
            status = "0 found"
        else:
            status = state
        self.bar.say(line("Browser", "bold"), line(f" · {status}"))

    @work(thread=True, exclusive=True)
    def _fetch(self, pages: Pages, count: int) -> None:
        """Fetch pages until they hold `count` rows, or end."""
        worker = get_current_worker()
        state = "ended"
        try:
            for rows in pages:
                if worker.is_cancelled:
                    return
                if rows:
                    self.post_message(self.Fetched(pages, rows, "searching"))
                count -= len(rows)
                if count <= 0:
                    state = "paused"
                    break
        except AuditError as error:
            state = error.with_flags()
        self.post_message(self.Fetched(pages, [], state))

    def on_browser_screen_fetched(self, fetched: Fetched) -> None:
        if fetched.pages is not self._pages:
            return
        self._listed += fetched.rows
        for row in fetched.rows:
            self.table.add_row(*_cells(row), key=row.rollout.id)
        self._show_state(fetched.state)
        if self._return_to and fetched.state != "searching":
            self.table.move_cursor(row=self._return_to)
            self._return_to = 0

    def on_screen_suspend(self) -> None:
        self.workers.cancel_node(self)  # rows fetched now would count as seen, and never be
        self._own_votes = False  # or the next visit would show them unasked

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        if self._paused and event.cursor_row >= self.table.row_count - SHOWN_TOGETHER // 4:
            self._show_state("searching")
            self._fetch(self._pages, SHOWN_TOGETHER)

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        chosen = [row for row in self._listed if row.rollout.id == event.row_key.value]
        if chosen and self.is_active:  # a second enter would close the screen below
            self.dismiss(chosen[0])
