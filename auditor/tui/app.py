"""The app: which keys count, its help, and its command palette."""

import asyncio
import gc
import signal
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen

from auditor.review.session import ReviewSession
from auditor.tui.keys import Repeats, key_lines
from auditor.tui.reader.widget import Reader
from auditor.tui.screens import case, review
from auditor.tui.screens.dialogs import Page
from auditor.tui.screens.reading import ReadingScreen
from cot_audit_store.errors import AuditError

COLLECT_SECONDS = 60
HELP: dict[str, Sequence[BindingType]] = {
    "Decide. Each label is on disk before the next case shows": review.DECIDING,
    "Before the verdict, if you like": case.DETAILS,
    "Read. Tab moves between panes, and the mouse works too": [
        *Reader.BINDINGS,
        *ReadingScreen.BINDINGS,
    ],
    "Elsewhere": review.ELSEWHERE,
}


class ReviewApp(App[None]):
    TITLE = "cot-audit"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (28, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "Help"),
        Binding("ctrl+p", "command_palette", "Commands and themes", show=False, priority=True),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self._repeats = Repeats()

    def get_default_screen(self) -> Screen[None]:
        self.review = review.ReviewScreen(self.session)
        return self.review

    def on_mount(self) -> None:
        with suppress(AuditError):
            theme = self.session.theme()
            if theme in self.available_themes:
                self.theme = theme
        self.watch(self, "theme", self.session.set_theme, init=False)
        self.set_interval(COLLECT_SECONDS, self._collect_garbage)

    def _collect_garbage(self) -> None:
        """By the clock, since painting would set it off on a key."""
        gc.collect()

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        self.session.stay()
        may_be_held = self._repeats.may_be_held(event)
        writes = self.screen is self.review and event.key in review.WRITING_KEYS
        if writes and self._repeats.last_was_held:
            self.review.take_back_held_verdict()
            return
        if writes and not self.review.admits(event, may_be_held):
            return
        with self.review.telling("The file cannot be read"):
            await super().on_event(event)

    async def action_quit(self) -> None:
        if self.review.may_quit():
            self.exit()

    async def action_help(self) -> None:
        lines = []
        for heading, bindings in HELP.items():
            lines += ["", heading, *key_lines(self, bindings)]
        lines += key_lines(self, self.BINDINGS)
        await self.push_screen(Page("Keys", "\n".join(lines[1:])))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        by_action = {}
        for active in screen.active_bindings.values():
            if active.node is screen:
                by_action[active.binding.action] = active.binding
        for action, binding in by_action.items():
            if not action.startswith(("app.", "screen.", "error_kind(")):
                hint = Content(f"Key: {self.get_key_display(binding)}").markup
                title = binding.tooltip or binding.description
                yield SystemCommand(title, hint, partial(screen.run_action, action))
        yield from super().get_system_commands(screen)


def run_review(session: ReviewSession) -> int:
    """Returns the exit status."""
    app = ReviewApp(session)
    if hasattr(signal, "SIGHUP"):  # if it is ignored, Textual spins on a closed terminal for ever
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.setswitchinterval(0.0002)  # or the planner's thread delays a key
    gc.set_threshold(700, 10, 1_000_000)  # a full collection outlasts a frame: see `on_mount`
    try:
        asyncio.run(app.run_async())  # `run` would leave workers reading a file that we then close
    finally:
        session.close()
    return app.return_code or 0
