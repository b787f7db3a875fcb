"""One case as a lead reads it: the CoT, people's labels, and every judge's reasons."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Grid

from auditor.review.browsing import Listing
from auditor.review.case_lists import open_case, undo_on
from auditor.tui import rollout_text
from auditor.tui.keys import key, under
from auditor.tui.phrases import line, one_line
from auditor.tui.reader.widget import Reader
from auditor.tui.requests import LabelCase, OpenPair
from auditor.tui.screens.dialogs import Page
from auditor.tui.screens.reading import ReadingScreen
from auditor.tui.widgets.bars import Bar, Keys
from auditor.tui.widgets.people import People
from auditor.tui.widgets.votes import has_thinking
from cot_audit_store.errors import AuditError

KEYS = [
    key("a", "label(True)", "Adjudicate: give a verdict that is taken as true", "Adjudicate"),
    key("E", "label(False)", "Give or change your own label", "Own label"),
    key("u", "undo", "Undo the label that you just gave here", "Undo"),
    key("p", "pair", "Set it beside another rollout of its problem", "Side by side"),
    key("f", "problem", "Show the whole problem, and its reference solution"),
    key("T", "thinking", "Show or hide the judge's thinking"),
    key("escape", "dismiss", "Go back", "Back"),
]


class WholeCaseScreen(ReadingScreen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    CSS = """
    WholeCaseScreen {
        #panes { height: 1fr; grid-size: 2; grid-columns: 1fr 1fr; grid-rows: 5 1fr; }
        #panes > .pane { width: 1fr; height: 1fr; max-height: 100%; }
        #cot { column-span: 2; }
        Votes { height: 35%; }
        &.-wide {
            #panes { grid-columns: 1fr 2fr; grid-rows: 1fr 1fr; }
            #cot { column-span: 1; row-span: 2; }
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [*under("This case", KEYS)]

    def __init__(self, rollout_id: str, listing: Listing) -> None:
        """This reads the case, and records that its votes were seen."""
        super().__init__()
        self.listing = replace(listing, show_judge=True)
        self.opened = open_case(self.listing, rollout_id)
        self.bar = Bar(classes="title")
        self.problem = Reader(numbered=False, id="problem", classes="pane")
        self.people = People()
        self.panes = Grid(self.problem, self.people, self.cot, id="panes")
        self._labels_given = 0  # here, and not undone

    def compose(self) -> ComposeResult:
        yield self.bar
        yield self.panes
        yield self.votes
        yield Keys()

    def on_mount(self) -> None:
        opened = self.opened
        case = opened.case
        self.bar.say(line(opened.reveal.curve, "bold"), line(f" · {case.id}"))
        self.problem.show(case.problem)
        self.problem.border_title = rollout_text.problem_title(case)
        self.show_cot(case, "" if case.correct else " · its answer is not counted as correct")
        has_objection = opened.reason is not None and opened.reason.vote.verdict == "flawed"
        self.votes.set_class(has_objection, "-objections")
        self.votes.show(case, opened.reveal, self._judge)
        self._show_labels()
        if opened.faulted_step:
            self.call_after_refresh(self.cot.go_to_step, opened.faulted_step)

    def on_resize(self) -> None:
        self.call_after_refresh(self._arrange)  # once the screen has its classes

    def _arrange(self) -> None:
        """A grid fills row by row, so the CoT comes second if it is to have the right side."""
        if self.has_class("-wide"):
            self.panes.move_child(self.cot, before=self.people)
        else:
            self.panes.move_child(self.cot, after=self.people)

    @property
    def _judge(self) -> str | None:
        return self.opened.reason.judge.name if self.opened.reason else None

    def _show_labels(self) -> None:
        self.people.show(self.opened.row)
        self.error_step = self.opened.row.error_step
        self.mark_steps()

    def _read_again(self) -> None:
        try:
            self.opened = open_case(self.listing, self.opened.case.id)
        except AuditError as error:
            self._tell(error, "The labels cannot be read")
        self._show_labels()
        self.refresh_bindings()

    def _tell(self, error: AuditError, title: str) -> None:
        self.notify(one_line(error), title=title, severity="error", markup=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "label" and self.listing.db.read_only:
            return False
        if action == "label":  # a wrong answer counts in no figure, so there is nothing to settle
            return bool(self.opened.case.correct) or parameters == (False,)
        if action == "thinking":
            return any(map(has_thinking, self.opened.reveal.votes))
        if action == "undo":
            return self._labels_given > 0
        return bool(super().check_action(action, parameters))

    def action_label(self, to_adjudicate: bool) -> None:
        case = self.opened.case
        request = LabelCase(case, self.cot.step, self._judge, to_adjudicate, self._labelling_ended)
        self.post_message(request)

    def _labelling_ended(self, has_labelled: bool) -> None:
        if has_labelled:
            self._labels_given += 1
            self.notify("Saved. u undoes it.", timeout=3)
        self._read_again()

    def action_undo(self) -> None:
        listing = self.listing
        try:
            is_undone = undo_on(listing.db, self.opened.case.id, listing.annotator)
        except AuditError as error:
            self._tell(error, "NOT UNDONE")
            return
        self._labels_given -= 1
        self.app.clear_notifications()
        self.notify("Undone." if is_undone else "Your last label is on another case.", timeout=2)
        self._read_again()

    def action_pair(self) -> None:
        self.post_message(OpenPair(self.opened.case.id, self.listing))

    async def action_problem(self) -> None:
        await self.app.push_screen(Page("Problem", rollout_text.whole_problem(self.opened.case)))

    def action_thinking(self) -> None:
        self.votes.thinking = not self.votes.thinking
        self.votes.show_reasons()
