"""The app: its look, its help, and its command palette."""

import gc
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from auditor.tui.screens.dialogs import Page
from auditor.tui.screens.reading import ReadingScreen
from auditor.tui.screens.review import ReviewScreen
from auditor.tui.sitting import Sitting
from auditor.tui.widgets.reader import Reader
from store.errors import AuditError

ABOUT_MATHS = """
Tab moves between panes, the mouse scrolls and selects steps, and ctrl+p lists commands and \
themes. Maths is converted only where its meaning is certain: binom(n, k), √(2), boxed(7). \
A verdict is on disk before the next case shows."""


class ReviewApp(App[None]):
    TITLE = "cot-audit"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting = sitting

    def get_default_screen(self) -> Screen[None]:
        return ReviewScreen(self.sitting)

    def on_mount(self) -> None:
        theme = self.sitting.audit.theme(self.sitting.annotator)
        if theme in self.available_themes:
            self.theme = theme
        self.watch(self, "theme", self._remember_theme, init=False)

    def _remember_theme(self, theme: str) -> None:
        with suppress(AuditError):
            self.sitting.audit.set_theme(theme, self.sitting.annotator)

    def action_help(self) -> None:
        declared = [
            *ReviewScreen.BINDINGS,
            *ReadingScreen.BINDINGS,
            *Reader.BINDINGS,
            *self.BINDINGS,
        ]
        lines = []
        for binding in declared:
            assert isinstance(binding, Binding)
            keys = " ".join(self.get_key_display(one) for one in Binding.make_bindings([binding]))
            lines.append(f"{keys:<12}{binding.description}")
        self.push_screen(Page("Keys", "\n".join([*lines, ABOUT_MATHS])))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        actions = {
            active.binding.action: active
            for active in screen.active_bindings.values()
            if active.node is screen
        }
        for action, active in actions.items():
            if not action.startswith(("app.", "screen.")):
                key = f"Key: {self.get_key_display(active.binding)}".replace("[", "\\[")
                yield SystemCommand(
                    active.binding.description, key, partial(screen.run_action, action)
                )
        yield from super().get_system_commands(screen)


def prepare_process() -> None:
    """Keeps the planner's thread, and collecting start-up's objects, from delaying a key."""
    sys.setswitchinterval(0.0002)
    gc.freeze()


def run_review(sitting: Sitting) -> int:
    """Returns the exit status."""
    app = ReviewApp(sitting)
    prepare_process()
    try:
        app.run()
    finally:
        sitting.close()
    return app.return_code or 0
