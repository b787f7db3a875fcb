"""A case with everything that was hidden: its votes, its run and colleagues' labels."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import Static

from auditor.review.assigning import Order
from auditor.review.cases import Case, Reveal
from auditor.tui.keys import key
from auditor.tui.phrases import label_text, line
from auditor.tui.reader.widget import Reader
from auditor.tui.screens.reading import ReadingScreen
from auditor.tui.widgets.bars import Bar, Keys
from auditor.tui.widgets.votes import has_thinking


class VotesScreen(ReadingScreen[bool]):
    """Dismissed with True if the person wants to change their label."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("i", "next_issue", "Go to the next step that the judge faults", "Next ◆"),
        key("T", "thinking", "Show or hide the judge's thinking", "Judge's thinking"),
        key("E", "dismiss(True)", "Edit your label", "Edit label"),
        key("enter", "go_on", "Go on", "Go on"),
        key("escape,v", "dismiss(False)", "Back", "Back"),
    ]

    def __init__(
        self, case: Case, reveal: Reveal, order: Order, is_open: bool, lesson: Content | None = None
    ) -> None:
        """`is_open` is False if another case has followed this one on the screen below.

        In the demo, a `lesson` says what the votes come to.
        """
        super().__init__()
        self.lesson = lesson
        self.heading = "Votes" if is_open else "Votes on your last case"
        self.case = case
        self.reveal = reveal
        self.order = order

    def compose(self) -> ComposeResult:
        yield Bar(classes="title")
        if self.lesson:
            yield Static(self.lesson, id="lesson")
        yield Static(Content("  ").join(map(label_text, self.reveal.labels)), id="labels")
        yield Reader(numbered=False, id="problem", classes="pane")
        yield self.votes
        if not self.reveal.votes:
            yield Bar(line("No judge has voted on this case.", "dim"))
        yield self.cot
        yield Keys()

    def on_mount(self) -> None:
        case = self.case
        reveal = self.reveal
        why = f" · chosen as {reveal.reason}" if reveal.reason else ""
        self.query_one(".title", Bar).say(
            line(self.heading, "bold"), line(f" · {reveal.curve} · {case.id}{why}")
        )
        self.query_one("#labels").display = bool(reveal.labels)
        self.query_one("#problem", Reader).show(case.problem)
        self.query_one("#problem").border_title = "Problem"
        self.show_cot(case)
        own_labels = [label for label in reveal.labels if label.annotator == self.order.annotator]
        self.error_step = own_labels[0].error_step if own_labels else None
        self.votes.show(case, reveal, self.order.judge)
        self.show_position()
        if self.votes.suspects:
            self.call_after_refresh(self.cot.go_to_step, self.votes.suspects[0])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "thinking":
            return any(map(has_thinking, self.reveal.votes))
        if action == "go_on":
            return self.lesson is not None
        return super().check_action(action, parameters)

    def on_votes_chosen(self) -> None:
        """Leave to the CoT the rows that the reasons do not need."""
        self.votes.styles.max_height = self.votes.rows_needed
        self.refresh_bindings()

    def on_resize(self) -> None:
        self.call_after_refresh(self.votes.show_reasons)

    def action_go_on(self) -> None:
        self.dismiss(False)

    def action_thinking(self) -> None:
        self.votes.thinking = not self.votes.thinking
        self.votes.show_reasons()
