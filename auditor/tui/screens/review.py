"""The screen where cases are read and labelled."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widgets import Footer, Static

from auditor.labelling.cases import Case
from auditor.labelling.rubric import ERROR_KINDS
from auditor.tui.phrases import gold_text, label_text, line, suspect_steps, verdict_text
from auditor.tui.screens.dialogs import AnswerReport, Ask, Page, ReportAnswer
from auditor.tui.screens.reading import ReadingScreen
from auditor.tui.screens.votes import VotesScreen
from auditor.tui.sitting import Sitting
from auditor.tui.widgets.bars import Bar, DraftBar, LastBar
from auditor.tui.widgets.reader import Reader
from auditor.tui.widgets.votes import Votes
from store.errors import AuditError

ON_A_CASE = {"verdict", "error_step", "error_kind", "note", "problem_note", "report_answer"}
NOTHING_LEFT = """The {queue} queue has no case for you now.

Press d for the dashboard, b to browse, u to undo, or q to quit. This screen looks again every \
few seconds, in case a judge or a colleague is still at work."""
OTHER_QUEUE = "\n\nDisagreements alone cannot give the error rates: go on with `--queue auto`."


class ReviewScreen(ReadingScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "verdict('sound')", "Sound"),
        Binding("n", "verdict('flawed')", "Flawed"),
        Binding("s", "verdict('unsure')", "Unsure"),
        Binding("u", "undo", "Undo"),
        Binding("v", "votes", "Votes"),
        Binding("R", "rubric", "Rubric"),
        Binding("E", "edit", "Edit the last label", show=False),
        Binding("escape", "leave", "Leave a case that you opened yourself", show=False),
        Binding("e", "error_step", "Mark this step as the first wrong one", show=False),
        Binding("x", "error_kind", "Choose the kind of error", show=False),
        Binding("c", "note", "Write a note on this case", show=False),
        Binding("p", "problem_note", "Write a private note on the problem", show=False),
        Binding("exclamation_mark", "report_answer", "Report a wrong gold or answer", show=False),
        Binding("b", "browse", "Browse all rollouts", show=False),
        Binding("d", "dashboard", "Dashboard", show=False),
    ]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting, self.audit = sitting, sitting.audit
        self.problem = Reader(numbered=False, id="problem", classes="pane")
        self.title_bar, self.draft_bar, self.last_bar = Bar(classes="title"), DraftBar(), LastBar()
        self.aside, self.votes = Static(id="aside"), Votes()
        self._aside_lines: list[Content] = []

    def compose(self) -> ComposeResult:
        yield self.title_bar
        with Container(id="desk"):
            with Vertical(id="context"):
                yield self.problem
                yield self.aside
            yield self.cot
        if self.sitting.show_judge:
            yield self.votes
        yield self.draft_bar
        yield self.last_bar
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.problem.border_title, self.aside.display = "Problem", False
        self.show_case()
        self.set_interval(5, self._look_again)

    def on_key(self) -> None:
        self.sitting.stay()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.sitting.case is not None or action not in ON_A_CASE

    @property
    def case(self) -> Case:
        assert self.sitting.case is not None
        return self.sitting.case

    @contextmanager
    def told(self, title: str) -> Iterator[None]:
        """Shows a fault of the file, and leaves the screen as it was."""
        try:
            yield
        except AuditError as error:
            self.notify(line(error).plain, title=title, severity="error", timeout=15, markup=False)
            self.last_bar.say(line(f"{title}: {error}", "bold reverse"))

    def show_case(self) -> None:
        sitting, case = self.sitting, self.sitting.case
        self.suspects = []
        title = f" · {sitting.annotator} · {sitting.queue} queue · {sitting.labelled:,} labelled"
        self.title_bar.say(
            line("cot-audit", "bold"), line(title), line("   b browse · d dashboard", "dim")
        )
        self.last_bar.show(sitting.last, sitting.judge)
        if self.problem.display != (case is not None):
            self.problem.display = self.votes.display = self.draft_bar.display = case is not None
            self.refresh_bindings()
        if case is None:
            self.cot.border_title = "Done"
            self.cot.show(
                NOTHING_LEFT.format(queue=sitting.queue)
                + OTHER_QUEUE * (sitting.queue == "disagreements")
            )
        else:
            self._show_texts(case)
        self._show_aside()
        self._show_draft()
        self.show_position()
        self.call_after_refresh(sitting.plan_ahead)

    def _show_texts(self, case: Case) -> None:
        if self.problem.text != case.problem:
            self.problem.show(case.problem)
        self.problem.border_subtitle = line(f"Gold: {gold_text(case.gold)}", "bold")
        title, earlier = line("Chain of thought"), self.sitting.earlier
        if not case.correct:
            title += line(f" · answer {case.answer or 'not found'}, not counted as correct")
        self.cot.border_title = title + (
            line(" · your label: ") + verdict_text(earlier.verdict) if earlier else ""
        )
        self.cot.show(case.response, case.steps)
        if self.sitting.show_judge:
            with self.told("The votes cannot be shown"):
                self.votes.display = False
                reveal = self.audit.reveal(case.id, self.sitting.annotator)
                self.votes.display, self.suspects = bool(reveal.votes), suspect_steps(case, reveal)
                self.votes.show(case, reveal)

    def _show_aside(self) -> None:
        sitting, lines = self.sitting, []
        if sitting.case and (note := self.audit.problem_note(self.case.id, sitting.annotator)):
            lines.append(line(f"Your note: {note}", "italic"))
        if sitting.case and sitting.queue == "conflicts" and not self.sitting.by_hand:
            lines += map(label_text, self.audit.labels_on(self.case.id))
        if lines != self._aside_lines:
            self._aside_lines, self.aside.display = lines, bool(lines)
            self.aside.update(Content("\n").join(lines))

    def _show_draft(self) -> None:
        self.draft_bar.show(self.sitting.draft)
        self.mark_steps(self.sitting.draft.error_step)

    def _advance(self) -> None:
        with self.told("No next case"):
            try:
                self.sitting.advance()
            finally:
                self.show_case()

    def _look_again(self) -> None:
        if self.sitting.case is None and self.is_current:
            self.sitting.plan_ahead()
            if self.sitting.unread:
                self._advance()

    def action_verdict(self, verdict: str) -> None:
        with self.told("NOT SAVED"):
            self.sitting.save(verdict)
            self._advance()

    def action_undo(self) -> None:
        with self.told("NOT UNDONE"):
            if not self.sitting.undo():
                self.notify("There is no label to undo.", timeout=2)
                return
            self.show_case()
            self.last_bar.say(line("Undone. This is that case again."))

    def open_by_hand(self, case: Case | None) -> None:
        if case and (self.sitting.case is None or case.id != self.case.id):
            self.sitting.open(case)
            self.show_case()
            self.last_bar.say(line("Give a verdict, or press esc to go back to the queue."))

    def action_edit(self) -> None:
        self.open_by_hand(self.sitting.last.case if self.sitting.last else None)

    def action_leave(self) -> None:
        if self.sitting.by_hand:
            self._advance()

    def action_votes(self) -> None:
        sitting, case = self.sitting, self.sitting.last.case if self.sitting.last else None
        if sitting.case and (sitting.show_judge or (self.sitting.by_hand and sitting.earlier)):
            case = sitting.case
        if case is None:
            self.notify("The votes stay hidden until your verdict.", timeout=3)
            return
        with self.told("The votes cannot be shown"):
            screen = VotesScreen(
                case, self.audit.reveal(case.id, sitting.annotator), sitting.annotator
            )
            self.app.push_screen(screen, lambda edit: self.open_by_hand(case if edit else None))

    def action_rubric(self) -> None:
        rubric = self.audit.rubric()
        self.app.push_screen(Page(f"Rubric, version {rubric.version}", rubric.text))

    def action_error_step(self) -> None:
        draft, step = self.sitting.draft, self.cot.step
        if self.cot.step_count:
            self.cot.go_to_step(step)  # unfolds, so that the marked step is one in sight
            draft.error_step = None if draft.error_step == step else step
        self._show_draft()

    def action_error_kind(self) -> None:
        kinds, draft = [None, *ERROR_KINDS, None], self.sitting.draft
        draft.error_kind = kinds[
            kinds.index(draft.error_kind) + 1 if draft.error_kind in kinds else 0
        ]
        self._show_draft()

    def action_note(self) -> None:
        def keep(note: str | None) -> None:
            if note is not None:
                self.sitting.draft.note = note or None
                self._show_draft()

        self.app.push_screen(
            Ask("A note, saved with your verdict", self.sitting.draft.note or ""), keep
        )

    def action_problem_note(self) -> None:
        def keep(note: str | None) -> None:
            if note is not None:
                with self.told("NOT SAVED"):
                    self.audit.set_problem_note(self.case.id, note, self.sitting.annotator)
                self._show_aside()

        note = self.audit.problem_note(self.case.id, self.sitting.annotator)
        self.app.push_screen(
            Ask("A note to yourself, shown on every case of this problem", note), keep
        )

    def action_report_answer(self) -> None:
        def send(report: AnswerReport | None) -> None:
            if report is None:
                return
            with self.told("NOT SAVED"):
                changed = self.audit.report_answer(
                    self.case.id, self.sitting.annotator, **vars(report)
                )
                self.sitting.reload()
                self.show_case()
                self.last_bar.say(line(f"Reported. Answers now counted otherwise: {changed:,}."))

        self.app.push_screen(ReportAnswer(self.case), send)

    def action_browse(self) -> None:
        from auditor.tui.screens.browser import BrowserScreen

        self.app.push_screen(BrowserScreen(self.sitting), self.open_by_hand)

    def action_dashboard(self) -> None:
        from auditor.tui.screens.dashboard import DashboardScreen

        self.app.push_screen(DashboardScreen(self.sitting))
