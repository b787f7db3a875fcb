"""The curves, the rates and the confusion matrix, kept up as labels and votes arrive."""

from dataclasses import dataclass
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Grid, VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from auditor.report.blocks import Pane, Plot, Table
from auditor.report.build import dashboard_panes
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


def _pane(table: Table) -> Static:
    pane = Static(grid(table), classes="pane")
    pane.border_title = line(table.title)
    return pane


class DashboardScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [key("escape,d", "dismiss", "Back", "Back")]

    @dataclass
    class Estimated(Message):
        version: object
        judge: str
        labelled: int
        panes: list[Pane]

    @dataclass
    class Failed(Message):
        error: AuditError

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.bar = Bar(classes="title")
        self._version: object = None

    def compose(self) -> ComposeResult:
        yield self.bar
        with VerticalScroll():
            yield Bar(LEGEND)
            yield Bar(line(SEEN, "dim"))
            yield Grid(id="charts")
            yield Grid(id="tables")
        yield Keys()

    def on_mount(self) -> None:
        self._say("estimating…")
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
            version = self.session.version()
            if version == shown:
                return
            analysis = self.session.analysis_to_show()
            judge = analysis.judge.title if analysis.judge else "none"
            labelled = len(analysis.readings.rollout)
            self.post_message(self.Estimated(version, judge, labelled, dashboard_panes(analysis)))
        except AuditError as error:
            self.post_message(self.Failed(error))

    def on_dashboard_screen_failed(self, failed: Failed) -> None:
        self._version = None
        self._say(failed.error.with_flags())

    async def on_dashboard_screen_estimated(self, estimated: Estimated) -> None:
        self._version = estimated.version
        plots = [pane for pane in estimated.panes if isinstance(pane, Plot)]
        tables = [pane for pane in estimated.panes if isinstance(pane, Table)]
        title = f"judge {estimated.judge} · {estimated.labelled:,} labelled"
        if len(plots) > MOST_CHARTS:
            title += f" · first {MOST_CHARTS} of {len(plots)} curves"
        if not estimated.panes:
            title = "nothing to estimate: a pack or a filtered export has no curves"
        self._say(title)
        await self._fill("#tables", [_pane(table) for table in tables])
        await self._fill("#charts", [Chart(plot) for plot in plots[:MOST_CHARTS]])

    async def _fill(self, selector: str, widgets: list[Widget]) -> None:
        container = self.query_one(selector)
        async with container.batch():
            await container.remove_children()
            await container.mount_all(widgets)
