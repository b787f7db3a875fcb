"""What people made of a case: each label, with its step, its kind and its note."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from auditor.review.browsing import Listed
from auditor.tui.phrases import line
from auditor.tui.rollout_text import labels_in_full, verdict_cell


class People(VerticalScroll):
    DEFAULT_CSS = """
    People { scrollbar-size-vertical: 1; }
    People > Static { min-height: 100%; }
    """

    def __init__(self) -> None:
        super().__init__(id="people", classes="pane")
        self._labels = Static()

    def compose(self) -> ComposeResult:
        yield self._labels

    def show(self, row: Listed) -> None:
        self.border_title = line("People: ") + verdict_cell(row)
        self._update(labels_in_full(row))

    def clear(self) -> None:
        self.border_title = None
        self._update(Content())

    def _update(self, text: Content) -> None:
        """Laying the screen out takes as long as painting it, so do that only to scroll."""
        width, height = self.size
        fits = width > 0 and text.get_height({}, width) <= height
        self._labels.update(text, layout=self.show_vertical_scrollbar or not fits)
        self.scroll_y = 0
