"""The curves, the rates and the confusion matrix, kept up as labels and votes arrive."""

from dataclasses import dataclass
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Grid, VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from auditor.report.build import dashboard
from auditor.report.lookup import by_curve, pooled
from auditor.report.types import Dashboard
from auditor.report.write.tables import confusion_of, rates_of
from auditor.report.write.terminal import grid
from auditor.review.session import ReviewSession
from auditor.tui.keys import key
from auditor.tui.phrases import line
from auditor.tui.widgets.bars import Bar, Keys
from auditor.tui.widgets.chart import LEGEND, Chart
from cot_audit_store.errors import AuditError

POLL_SECONDS = 2
MOST_CHARTS = 24
SEEN = "Your labels so far stay blind. If you change one now, the change is not."


class DashboardScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [key("escape,d", "dismiss", "Back", "Back")]

    @dataclass
    class Estimated(Message):
        version: object
        figures: Dashboard

    @dataclass
    class Failed(Message):
        error: AuditError

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session, self.bar = session, Bar(classes="title")
        self._version: object = None

    def compose(self) -> ComposeResult:
        yield self.bar
        with VerticalScroll():
            yield Bar(LEGEND)
            yield Bar(line(SEEN, "dim"))
            yield Grid(id="charts")
            with Grid(id="tables"):
                yield Static(id="rates", classes="pane")
                yield Static(id="confusion", classes="pane")
        yield Keys()

    def on_mount(self) -> None:
        self._say("estimating…")
        self.query_one("#tables").display = False
        self.query_one("#rates").border_title = "The judge's errors, in percent"
        self.query_one("#confusion").border_title = "Confusion matrix of the majority"
        self.call_after_refresh(self.poll)
        self.set_interval(POLL_SECONDS, self.poll)

    def _say(self, text: object) -> None:
        self.bar.say(line("Dashboard", "bold"), line(f" · {text}"))

    def poll(self) -> None:
        if not any(worker.node is self for worker in self.workers):
            self._estimate(self._version)

    @work(thread=True)
    def _estimate(self, shown: object) -> None:
        try:
            if (version := self.session.version()) != shown:
                figures = dashboard(self.session.analysis_to_show())
                self.post_message(self.Estimated(version, figures))
        except AuditError as error:
            self.post_message(self.Failed(error))

    def on_dashboard_screen_failed(self, failed: Failed) -> None:
        self._version = None
        self._say(failed.error.with_flags())

    async def on_dashboard_screen_estimated(self, estimated: Estimated) -> None:
        self._version, figures = estimated.version, estimated.figures
        curves, rates = list(by_curve(figures["curves"]).items()), figures["rates"]
        more = f" · first {MOST_CHARTS} of {len(curves)} curves" * (len(curves) > MOST_CHARTS)
        self._say(f"judge {figures['judge'] or 'none'} · {figures['labelled']:,} labelled{more}")
        if not curves and not rates:
            self._say("nothing to estimate: a pack or a filtered export has no curves")
        self.query_one("#tables").display = bool(rates)
        if rates:
            self.query_one("#rates", Static).update(grid(rates_of(rates)))
            self.query_one("#confusion", Static).update(grid(confusion_of(pooled(rates))))
        charts = self.query_one("#charts")
        async with charts.batch():
            await charts.remove_children()
            await charts.mount_all(Chart(str(name), rows) for name, rows in curves[:MOST_CHARTS])
