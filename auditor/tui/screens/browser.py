"""Every rollout, with filters and search. Choosing one opens it for labelling."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.screen import Screen
from textual.widgets import DataTable, Footer, Input, Select
from textual.worker import get_current_worker

from auditor.labelling.browsing import LABEL_FILTERS, SHOWN_TOGETHER, VOTE_FILTERS, Filter, Listed
from auditor.labelling.cases import Case
from auditor.text.maths import readable
from auditor.tui.phrases import GLYPHS, line, tally_text
from auditor.tui.sitting import Sitting
from auditor.tui.widgets.bars import Bar
from store.errors import AuditError
from store.search import ANSWERS

HIDDEN = "·····"


def _choice(name: str, values: Iterable[str], prefix: str = "") -> Select[str]:
    options = [(Text(line(prefix + value).plain), value) for value in values]
    return Select(options, prompt=f"{name}: any", id=name, compact=True)


def _cells(one: Listed) -> list[Text]:
    found, is_open = one.rollout, one.tally is not None
    cells = [
        {True: "correct", False: "wrong", None: "timed out"}[found.correct],
        found.curve._replace(benchmark=None) if is_open else HIDDEN,
        tally_text(one.tally) if one.tally is not None else HIDDEN,
        " ".join(f"{GLYPHS[label.verdict]} {label.annotator}" for label in one.labels),
        readable(found.problem),
    ]
    return [Text(line(cell).plain, no_wrap=True) for cell in cells]


class BrowserScreen(Screen[Case | None]):
    AUTO_FOCUS = "DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,b", "dismiss", "Back"),
        Binding("slash", "app.focus('text')", "Search"),
        Binding("f", "app.focus('run')", "Filters (then tab)"),
    ]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting, self.bar = sitting, Bar(classes="title")
        self.table: DataTable[Text] = DataTable(cursor_type="row", zebra_stripes=True)
        self._pages: Iterator[list[Listed]] | None = None  # None while a page is being fetched
        self._wanted = Filter()

    def compose(self) -> ComposeResult:
        audit = self.sitting.audit
        yield self.bar
        with Grid(id="filters"):
            yield _choice("run", audit.runs())
            yield _choice("answer", ANSWERS, "answer ")
            yield _choice("votes", VOTE_FILTERS)
            yield _choice("label", LABEL_FILTERS)
            yield _choice("annotator", audit.annotators())
            yield Input(placeholder="problem id or text", id="problem-text", compact=True)
            yield Input(placeholder="text in the CoT, or an id", id="text", compact=True)
        yield self.table
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.table.add_columns("answer", "run", "votes", "labels", "problem")
        self._search()

    def on_select_changed(self) -> None:
        self._search()

    def on_input_submitted(self) -> None:
        self._search()
        self.table.focus()

    def _search(self) -> None:
        sitting = self.sitting
        chosen = {str(select.id): select.selection for select in self.query(Select)}
        problem, text = (box.value.strip() for box in self.query(Input))
        self._wanted = Filter(problem=problem, text=text, **chosen)
        self.table.clear()
        hidden = sitting.unread
        self._more(
            sitting.audit.browse(
                self._wanted, sitting.annotator, sitting.judge_name, sitting.show_judge, hidden
            )
        )

    def _more(self, pages: Iterator[list[Listed]]) -> None:
        self._pages = None
        self.bar.say(line("Browser", "bold"), line(" · searching…"))
        self._fetch(pages, self._wanted)

    @work(thread=True, exclusive=True)
    def _fetch(self, pages: Iterator[list[Listed]], wanted: Filter) -> None:
        worker, rows = get_current_worker(), list[Listed]()
        try:
            while len(rows) < SHOWN_TOGETHER and (page := next(pages, None)) is not None:
                rows += page
                if worker.is_cancelled:
                    return
        except AuditError as error:
            self.notify(line(error).plain, severity="error", markup=False)
        self.app.call_from_thread(self._add, rows, pages, wanted)

    def _add(self, rows: list[Listed], pages: Iterator[list[Listed]], wanted: Filter) -> None:
        if wanted is not self._wanted or not self.is_attached:
            return
        for one in rows:
            self.table.add_row(*_cells(one), key=one.rollout.id)
        self._pages = pages if len(rows) >= SHOWN_TOGETHER else None
        count = f" · {self.table.row_count:,}{'+' if self._pages else ''} rollouts"
        seen = (
            "these votes now count as seen"
            if wanted.is_telling
            else f"{HIDDEN} is hidden until your verdict"
        )
        self.bar.say(line("Browser", "bold"), line(count), line(f" · {seen}", "dim"))

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        if self._pages and event.cursor_row > self.table.row_count - SHOWN_TOGETHER // 2:
            self._more(self._pages)

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        self.dismiss(self.sitting.audit.case(str(event.row_key.value)))
