"""The rows above the tabs' pages: the tabs, the state of the figures, and any running judge."""

from collections.abc import Iterator, Sequence
from math import floor

from textual import events
from textual.content import Content
from textual.widget import Widget

from auditor.report.panes import Tab
from auditor.text.wording import plural
from auditor.tui.dashboard.feed import Judged, News
from auditor.tui.phrases import line
from cot_audit_store.heartbeats import Heartbeat

CHOSEN_TAB = "bold $block-cursor-foreground on $block-cursor-background"
METER = 12  # columns
SHORTEST_NAME = 16
SECONDS_IN = {"days": 86_400, "hours": 3_600, "min": 60}


class TabBar(Widget):
    DEFAULT_CSS = "TabBar { height: 1; background: $panel; text-wrap: nowrap; }"
    ALLOW_SELECT = False

    def __init__(self, tabs: Sequence[Tab]) -> None:
        super().__init__()
        self._tabs = tabs
        self._chosen = tabs[0]
        self._state: list[Content] = []

    def choose(self, tab: Tab) -> None:
        self._chosen = tab
        self.refresh()

    def say(self, state: list[Content]) -> None:
        """The first parts are left out if there is no room for all."""
        if [part.plain for part in state] != [part.plain for part in self._state]:
            self._state = state
            self.refresh()

    def render(self) -> Content:
        tabs = Content.assemble(
            *(line(f" {tab} ", CHOSEN_TAB if tab == self._chosen else "") for tab in self._tabs)
        )
        room = self.size.width - tabs.cell_length - 1
        for first in range(len(self._state)):
            state = Content(" · ").join(self._state[first:])
            if state.cell_length < room:
                return tabs + Content(" " * (room - state.cell_length)) + state
        return tabs

    async def on_click(self, click: events.Click) -> None:
        end = 0
        for tab in self._tabs:
            end += len(tab) + 2
            if click.x < end:
                await self.run_action(f"screen.tab({tab!r})")
                return


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{floor(100 * share)}%"


def state_of(news: News, is_lead: bool, has_failed: bool) -> list[Content]:
    board = news.board
    parts = []
    if news.step is not None:
        parts.append(line(f"step {news.step:,}"))
    judged = news.judged.get(news.viewpoint.judge or "")
    if judged and judged.share < 1:
        parts.append(line(f"{_percent(judged.share)} judged", "$text-warning"))
    if is_lead or board.stamp:
        parts.append(line(plural(board.labels, "label") + ("" if is_lead else " counted")))
    if news.wants_fit and (board.stamp or not has_failed):
        parts.append(line("out of date" if board.stamp else "fitting…", "bold $text-warning"))
    return parts


def _duration(seconds: float) -> str:
    for unit, length in SECONDS_IN.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _rate(votes_a_second: float) -> str:
    if votes_a_second >= 10:
        return f"{votes_a_second:,.0f} votes/s"
    return f"{60 * votes_a_second:,.0f} votes/min"


def _on_run(beat: Heartbeat, judged: Judged, width: int) -> Content:
    facts = [line(f"{_percent(judged.share)} judged", "bold")]
    if beat.is_alive and beat.seconds_left is not None:
        facts.append(line(_rate(beat.rate)))
        at_most = "≤ " if beat.is_upper_bound else ""
        facts.append(line(f"{at_most}{_duration(beat.seconds_left)} left"))
    elif beat.is_alive:
        facts.append(line("waiting for votes"))
    facts.append(line(f"{beat.failures:,} failed", "bold $text-error" if beat.failures else ""))
    if judged.without_verdict:
        facts.append(line(f"{judged.without_verdict:,} with no verdict", "$text-warning"))
    text = Content(" · ").join(facts)
    doing = line(" running: " if beat.is_alive else " stopped: ")
    room = width - text.cell_length - doing.cell_length
    name = line(beat.judge, "bold").truncate(max(room, SHORTEST_NAME), ellipsis=True)
    if room - name.cell_length <= METER:
        return name + doing + text
    filled = floor(METER * judged.share)
    meter = line("━" * filled, "$text-primary") + line("─" * (METER - filled), "$foreground 30%")
    return name + doing + meter + " " + text


def judging_lines(news: News, width: int) -> Iterator[Content]:
    """A run that is over is shown only if it has left something undone."""
    for beat in news.heartbeats:
        judged = news.judged.get(beat.judge, Judged(0, 0))
        was_cut_short = not beat.has_ended and judged.share < 1
        if beat.is_alive or beat.failures or was_cut_short:
            yield _on_run(beat, judged, width)
