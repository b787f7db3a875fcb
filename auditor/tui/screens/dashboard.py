"""The curves, the rates and the confusion matrix, kept up as labels and votes arrive."""

from itertools import groupby
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Static

from auditor.report.reading import curve_of, pooled
from auditor.report.terminal import confusion_table, rate_table
from auditor.tui.phrases import line
from auditor.tui.sitting import Sitting
from auditor.tui.widgets.bars import Bar
from auditor.tui.widgets.chart import LEGEND, Chart
from store.errors import AuditError

POLL_SECONDS = 2
MOST_CHARTS = 24


class DashboardScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,d", "dismiss", "Back")]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting, self.bar = sitting, Bar(classes="title")
        self.figures: dict[str, Any] | None = None
        self._version: object = None
        self._busy = False

    def compose(self) -> ComposeResult:
        yield self.bar
        with VerticalScroll():
            yield Bar(LEGEND)
            if self.sitting.case:
                yield Bar(
                    line(
                        "The open case counts as not judged here; the report has its votes.", "dim"
                    )
                )
            yield Grid(id="charts")
            yield Grid(
                Static(id="rates", classes="pane"),
                Static(id="confusion", classes="pane"),
                id="tables",
            )
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.bar.say(line("Dashboard", "bold"), line(" · estimating…"))
        self.query_one("#rates").border_title = "The judge's errors, in percent"
        self.query_one("#confusion").border_title = "Confusion matrix of the majority"
        self._poll()
        self.set_interval(POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        if not self._busy:
            self._busy = True
            self._estimate([self.sitting.case.id] if self.sitting.case else [])

    @work(thread=True)
    def _estimate(self, hidden: list[str]) -> None:
        sitting = self.sitting
        try:
            if (version := sitting.audit.version()) != self._version:
                figures = sitting.audit.dashboard(sitting.judge_name, sitting.trust_labels, hidden)
                self._version = version
                self.call_later(self._show, figures)
        except AuditError as error:
            self.notify(line(error).plain, severity="error", markup=False)
        self._busy = False

    async def _show(self, figures: dict[str, Any]) -> None:
        if not self.is_attached:
            return
        curves = [(str(curve), list(rows)) for curve, rows in groupby(figures["curves"], curve_of)]
        more = (
            f" · first {MOST_CHARTS} of {len(curves)} curves" if len(curves) > MOST_CHARTS else ""
        )
        title = f" · judge {figures['judge'] or 'none'} · {figures['labelled']:,} labelled{more}"
        self.bar.say(line("Dashboard", "bold"), line(title))
        self.query_one("#tables").display = bool(figures["rates"])
        if figures["rates"]:
            self.query_one("#rates", Static).update(rate_table(figures["rates"]))
            self.query_one("#confusion", Static).update(confusion_table(pooled(figures["rates"])))
        charts = self.query_one("#charts")
        async with charts.batch():
            await charts.remove_children()
            await charts.mount_all(Chart(*curve) for curve in curves[:MOST_CHARTS])
        self.figures = figures
