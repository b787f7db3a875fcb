"""The open case as a person reads it: its texts, the evidence beside them, and their marks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.widgets import Static
from textual.worker import get_current_worker

from auditor.review.cases import Case
from auditor.review.evidence import Claims, ReadBefore, keys_of
from auditor.review.session import ReviewSession
from auditor.text.outline import Waypoint, sentences
from auditor.text.wording import listing, plural
from auditor.tui import marks
from auditor.tui.keys import key, under
from auditor.tui.phrases import gold_text, label_text, line, one_line, verdict_text
from auditor.tui.reader.highlighting import Colour
from auditor.tui.reader.painter import Annotations
from auditor.tui.reader.widget import Reader
from auditor.tui.screens.dialogs import Ask, Page
from auditor.tui.screens.reading import ReadingScreen, waypoints_of
from auditor.tui.widgets.bars import DraftBar, Keys, LastBar
from auditor.tui.widgets.side import DockedOutline, RecentLabels
from auditor.tui.widgets.title import Title
from cot_audit_store.errors import AuditError, Busy

LONG_STEP = 200  # characters; in a longer step, a single sentence can be marked
MOST_KINDS = 9  # one for each digit key
DRAFT_SECONDS = 2  # between two writes of the draft
AFTER_FRAME = 0.1  # seconds from a new case's frame to the work that was put off
ADJUDICATION = "You are adjudicating. Your verdict settles it, and is taken as true."

DETAILS = [
    key("e", "error_step", "Mark the first wrong step; again for a sentence in it"),
    key("x", "error_kind", "Choose the next kind of error. 1 to 9 choose one directly"),
    key("c", "note", "Write a note on this case"),
    key("f", "reference", "Show the whole problem, and its reference solution"),
    key("full_stop", "next_new", "Read on, skipping the dim steps: you have read them before"),
    key("p", "problem_note", "Write a private note on the problem"),
]
KINDS = [key(str(n), f"error_kind({n})", "") for n in range(1, MOST_KINDS + 1)]


def _following(current: str | None, choices: Sequence[str]) -> str | None:
    """Return the choice after `current`. The first follows None, and None follows the last."""
    return dict(pairwise([None, *choices])).get(current)


class CaseScreen(ReadingScreen[None]):
    """Shows the session's open case, and keeps the person's draft of its label."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *under("Before the verdict, if you like", DETAILS),
        *KINDS,
    ]

    @dataclass
    class Checked(Message):
        """The calculations of a case have been checked, and its outline is made."""

        case_id: str
        claims: Claims
        waypoints: list[Waypoint] | None  # if the screen is wide enough to show them

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session

        self.title_bar = Title(session)
        self.context = Vertical(id="context")
        self.problem = Reader(numbered=False, id="problem", classes="pane")
        self.reference = Reader(numbered=False, id="reference", classes="pane")
        self.reference.border_title = "Reference solution"
        self.aside = Static(id="aside")
        self.aside.display = False
        self.outline = DockedOutline()
        self.recent = RecentLabels()
        self.cot.keeps_folded = session.draft.folded
        self.votes.display = False
        self.draft_bar = DraftBar()
        self.last_bar = LastBar()

        self._draft = session.draft  # that of the case on the screen
        self._claims: Claims = {}
        self._checked: dict[str, CaseScreen.Checked | None] = {}  # by case; None until it is done
        self._read_before = ReadBefore()
        self._kinds: Sequence[str] = ()
        self._aside_lines: list[Content] = []
        self._had_case = True
        self._is_same_problem = False

    def compose(self) -> ComposeResult:
        yield self.title_bar
        with Container(id="desk"):
            with self.context:
                yield self.problem
                yield self.reference
                yield self.aside
                yield self.outline
                yield self.recent
            yield self.cot
        yield self.votes
        yield self.draft_bar
        yield self.last_bar
        yield Keys()

    def on_mount(self) -> None:
        self.watch(self.problem, "show_vertical_scrollbar", self._title_problem, init=False)
        self.watch(self.cot, "wants_room", self._place_problem, init=False)
        self.set_interval(DRAFT_SECONDS, self._keep_draft_if_free)

    @property
    def case(self) -> Case:
        assert self.session.case is not None
        return self.session.case

    @contextmanager
    def telling(self, title: str) -> Iterator[None]:
        """Shows a fault of the file, and leaves the screen as it was."""
        try:
            yield
        except AuditError as error:
            cause = one_line(error)
            self.warn(cause, title, "error")
            self.last_bar.say(line(f"{title}: {cause}", "bold reverse"))

    def warn(self, text: str, title: str = "", severity: SeverityLevel = "warning") -> None:
        self.app.clear_notifications()
        self.notify(text, title=title, severity=severity, markup=False)

    def update_draft(self) -> None:
        """Put into the draft where the person is, and what they have seen."""
        draft = self._draft
        if self.session.case is None or self.session.draft is not draft:
            return
        draft.step = self.cot.step
        draft.folded = self.cot.keeps_folded
        draft.seen = sorted(self.cot.seen.union(draft.seen))

    def keep_draft(self) -> bool:
        """Write the draft to the file, and say whether that worked."""
        self.update_draft()
        with suppress(AuditError):  # it is tried again, and the verdict does not depend on it
            self.session.keep_draft()
            return True
        return False

    def on_screen_suspend(self) -> None:
        if not self.app.screen.is_modal:  # a dialog is part of the work on the case
            self.session.stop_clock()

    def on_screen_resume(self) -> None:
        self.session.start_clock()

    def on_unmount(self) -> None:
        self.update_draft()

    def _keep_draft_if_free(self) -> None:
        with self.session.chore():
            self.keep_draft()

    def show_desk(self) -> None:
        """Show the open case, or clear the last one away."""
        case = self.session.case
        has_case = case is not None
        self.just_searched = False
        self.cot.numbered = has_case
        self.cot.set_class(not has_case, "-notice")
        self.votes.suspects = []
        self.votes.step_scores = {}
        self._claims = {}
        self._read_before = ReadBefore()
        if self._had_case != has_case:
            self._had_case = has_case
            self.refresh_bindings()

        self.context.set_class(case is None, "-empty")
        if case is None:
            self.votes.display = False
            self.reference.remove_class("-given")
        else:
            self._show_case_on_desk(case)
        self._place_problem()
        self.show_draft()
        self.call_after_refresh(self.set_timer, AFTER_FRAME, self._catch_up)
        with suppress(Busy):
            self._show_aside()

    def _catch_up(self) -> None:
        """Do what was put off so that the case would show at once."""
        self._show_side()
        self._check_ahead()

    def _show_side(self) -> None:
        """Fill the panes that only a wide screen has. A CoT that fits needs no outline."""
        if not self.has_class("-wide"):
            return
        self.recent.show(self.session.recent)
        case = self.session.case
        is_long = case is not None and not self.cot.fits(self.cot.size.height)
        is_checked = case is not None and self._checked.get(case.id) is not None
        outline = self.waypoints() if is_long and is_checked else []
        self.outline.show(outline)
        self.outline.follow(self.cot.step)
        if is_checked or not is_long:  # until then, the panes stay where they are
            self.context.set_class(len(outline) > 1, "-outlined")

    def on_reader_moved(self) -> None:
        self.outline.follow(self.cot.step)

    def on_docked_outline_chosen(self, chosen: DockedOutline.Chosen) -> None:
        # For a moment, the outline is still the last case's.
        if chosen.waypoint in self.waypoints():
            self._go_to_waypoint(chosen.waypoint)

    @property
    def is_small(self) -> bool:
        return self.has_class("-short", "-narrow")

    def on_resize(self) -> None:
        self.call_after_refresh(self._place_problem)  # once the screen has its classes
        self.call_after_refresh(self._title_problem)
        self.call_after_refresh(self._show_side)

    def _place_problem(self) -> None:
        """On a small screen, hide the problem if the CoT needs its rows."""
        if self.session.case is None:
            self.problem.display = False
            return
        hides_problem = self.cot.wants_room and self.is_small
        if hides_problem and self.problem.has_focus:
            self.cot.focus()
        self.problem.display = not hides_problem

        name, remarks = self.cot_title
        if hides_problem and self._is_same_problem:
            name = line("Same problem (f shows it)") + self._gold()
        elif hides_problem:
            name = line("f shows the problem") + self._gold()
        self.cot.border_title = name + remarks

    def _fits_below_problem(self) -> bool:
        """Say whether the CoT fits, by the sizes of the last case, which had the same problem."""
        height = self.cot.size.height
        if not self.problem.display:
            height -= self.problem.outer_size.height
        return self.cot.fits(max(0, height))

    def _gold(self) -> Content:
        if not self.session.task.has_gold or not self.case.gold:
            return line("")
        return line(" · ") + line(f"gold: {gold_text(self.case.gold)}", "b")

    def _title_problem(self) -> None:
        if self.session.case is None:
            return
        out_of_sight = []
        if self.problem.show_vertical_scrollbar:
            out_of_sight.append("the rest")
        if self.case.reference and not self.has_class("-wide"):
            out_of_sight.append("the reference")
        title = line("Problem") + self._gold()
        if out_of_sight:
            title += line(f" · f shows {' and '.join(out_of_sight)}", "dim")
        self.problem.border_title = title

    def _show_case_on_desk(self, case: Case) -> None:
        session = self.session
        self._show_problem(case)
        self.show_cot(case, self._remarks_on(case))
        wants_room = self._is_same_problem and not self._fits_below_problem()
        self._show_reference(case.reference or "")

        self._draft = session.draft
        self._kinds = session.rubric().error_kinds
        with suppress(Busy):  # the case can be read without these marks
            self._read_before = session.read_before()
        if session.rubric_changed:
            self.warn("The rubric has changed. Press R to read it.")

        self._show_votes_if_due(case)
        self._go_to_starting_step()
        self.cot.wants_room = wants_room
        self.problem.set_class(self.votes.display, "-above-votes")
        self._take_checked()

    def _show_problem(self, case: Case) -> None:
        self._is_same_problem = self.problem.text == case.problem
        if not self._is_same_problem:
            self.problem.show(case.problem)
        self._title_problem()

    def _show_reference(self, reference: str) -> None:
        self.reference.set_class(bool(reference), "-given")
        if self.reference.text != reference:
            self.reference.show(reference)

    def _remarks_on(self, case: Case) -> Content:
        """Return what the CoT's title says about this case, if anything is unusual."""
        session = self.session
        remarks = line("")
        if not case.correct and session.task.has_gold:
            remarks += line(f" · answer {case.answer or 'not found'}, not counted as correct")
        elif not case.correct:
            remarks += line(" · not counted as correct")
        if session.earlier:
            remarks += line(" · your label: ") + verdict_text(session.earlier.verdict)
        if session.is_second_look:
            remarks += line(" · second look")
        return remarks

    def _show_votes_if_due(self, case: Case) -> None:
        session = self.session
        if session.show_judge or session.is_second_look:
            with self.telling("The votes cannot be shown"):
                self.votes.set_class(session.is_second_look, "-objections")
                self.votes.show(case, session.reveal(case), session.order.judge)
        elif self.votes.display:
            self.votes.display = False

    def _go_to_starting_step(self) -> None:
        """Go to where the person left off. A new second look starts at the judge's objection."""
        step = self.session.draft.step
        if step == 1 and self.session.is_second_look and self.votes.suspects:
            step = self.votes.suspects[0]
        if step not in (1, self.cot.step):
            self.cot.read_on_from(min(step, self.cot.step_count))

    def _check_ahead(self) -> None:
        """Check the calculations of this case and the next, in a thread."""
        cases = [case for case in (self.session.case, self.session.upcoming.first) if case]
        unchecked = [case for case in cases if case.id not in self._checked]  # nor under way
        self._checked = {case.id: self._checked.get(case.id) for case in cases}
        if unchecked:
            self._check(unchecked, with_outline=self.has_class("-wide"))

    @work(thread=True)
    def _check(self, cases: list[Case], with_outline: bool) -> None:
        for case in cases:
            if case.id in self._checked and not get_current_worker().is_cancelled:
                keys_of(case)  # which are cached, and would delay the frame of a long one
                outline = waypoints_of(case) if with_outline else None
                self.post_message(self.Checked(case.id, self.session.claims(case), outline))

    def on_case_screen_checked(self, checked: Checked) -> None:
        self._checked[checked.case_id] = checked
        if self.session.case and checked.case_id == self.case.id:
            self._take_checked()
            self._show_side()
            if checked.claims:
                self.mark_steps()

    def _take_checked(self) -> None:
        checked = self._checked.get(self.case.id)
        if checked is None:
            return
        self._claims = checked.claims
        self._waypoints = checked.waypoints
        if self._claims:
            self.session.draft.saw_arithmetic = True

    def annotations(self) -> Annotations:
        inherited = super().annotations()
        return Annotations(
            marks={**self._evidence_marks(), **inherited.marks},
            scores=inherited.scores,
            dimmed=self._read_before.steps,
            passages=self._passages(),
        )

    def _evidence_marks(self) -> dict[int, str]:
        """Mark each step with the gravest thing known of it. Later marks replace earlier ones."""
        signs = dict.fromkeys(self._claims, marks.TRUE.sign)
        signs.update(dict.fromkeys(self._read_before.doubted, marks.DOUBTED.sign))
        signs.update(dict.fromkeys(self._false_steps(), marks.FALSE.sign))
        signs.update(dict.fromkeys(self._read_before.faulted, marks.FAULTED.sign))
        return signs

    def _false_steps(self) -> list[int]:
        by_step = sorted(self._claims.items())
        return [step for step, claims in by_step if not all(claim.holds for claim in claims)]

    def _passages(self) -> dict[int, list[Colour]]:
        """Return, by step, the checked calculations and the sentence that the person marked."""
        passages: dict[int, list[Colour]] = {}
        for step, claims in self._claims.items():
            step_start, _ = self.cot.spans[step - 1]
            passages[step] = []
            for claim in claims:
                part = "true" if claim.holds else "false"
                passages[step].append((claim.start - step_start, claim.end - step_start, part))

        quote = self.session.draft.error_quote
        error_step = self.session.draft.error_step
        if quote and error_step and 1 <= error_step <= len(self.cot.spans):
            step_start, step_end = self.cot.spans[error_step - 1]
            start = self.cot.text[step_start:step_end].find(quote)
            if start >= 0:
                passages.setdefault(error_step, []).append((start, start + len(quote), "quote"))
        return passages

    def position(self) -> list[Content]:
        before = self._read_before
        remarks = []
        alarm = self._on_false_sums()
        if alarm:
            remarks.append(line(f"{marks.FALSE.sign} {alarm}", "bold $text-error"))
        if self.cot.step in before.faulted:
            remarks.append(line("! you faulted this step before"))
        dimmed = sum(map(self.cot.has_row, before.steps))
        if dimmed:
            remarks.append(line(f"{plural(dimmed, 'step')} read before (. skips)"))
        return remarks + super().position()

    def _on_false_sums(self) -> str | None:
        """Say what is false in the cursor's step, or else where the false sums are."""
        for claim in self._claims.get(self.cot.step, ()):
            if not claim.holds:
                return claim.reason
        steps = self._false_steps()
        if len(steps) > 1:
            return f"false sums in steps {listing(steps)}"
        return f"false sum in step {steps[0]}" if steps else None

    def unexplained_signs(self) -> set[str]:
        signs = super().unexplained_signs() - {marks.FALSE.sign}
        if self.cot.step in self._read_before.faulted:
            signs.discard(marks.FAULTED.sign)
        if not any(map(self.cot.has_row, self._read_before.doubted)):
            signs.discard(marks.DOUBTED.sign)
        return signs

    def waypoints(self) -> list[Waypoint]:
        waypoints = list(super().waypoints())
        for step, claims in self._claims.items():
            for claim in claims:
                if not claim.holds:
                    waypoints.append(
                        Waypoint(step, "false", self.cot.text[claim.start : claim.end])
                    )
        return sorted(waypoints, key=attrgetter("step"))

    def action_next_new(self) -> None:
        if not self.cot.skip(self._read_before.steps):
            self.remark("Nothing new is left below")

    async def action_reference(self) -> None:
        case = self.case
        is_problem_cut = self.problem.show_vertical_scrollbar or not self.problem.display
        if is_problem_cut and case.reference:
            page = Page("Problem", f"{case.problem}\n\n## Reference solution\n{case.reference}")
        elif is_problem_cut:
            page = Page("Problem", case.problem)
        elif case.reference:
            page = Page("Reference solution", case.reference)
        else:
            self.remark("This problem came with no reference solution")
            return
        await self.app.push_screen(page)

    def _show_aside(self) -> None:
        lines = self._aside_of_case()
        if lines != self._aside_lines:
            self._aside_lines = lines
            self.aside.display = bool(lines)
            self.aside.update(Content("\n").join(lines))

    def _aside_of_case(self) -> list[Content]:
        """Return the person's note on the problem, and the labels that an adjudication settles."""
        if self.session.case is None:
            return []
        lines = []
        note = self.session.problem_note()
        if note:
            lines.append(line(f"Your note: {note}", "italic"))
        if self.session.is_adjudication:
            lines.append(line(ADJUDICATION, "bold"))
            lines.extend(label_text(label) for label in self.session.labels_on(self.case))
        return lines

    def show_draft(self) -> None:
        session = self.session
        may_label = session.case is not None and not session.read_only
        self.draft_bar.show(session.draft, session.edited, may_label)
        self.error_step = self.session.draft.error_step
        self.mark_steps()

    def action_error_step(self) -> None:
        """Mark the step. Further presses mark each sentence of a long step, and then nothing."""
        if not self.cot.step_count:
            return
        draft = self.session.draft
        step = self.cot.step
        self.just_searched = False
        if self.cot.folded:
            self.cot.go_to_step(step)  # so that the marked step is in sight

        if draft.error_step != step:
            draft.error_step = step
            draft.error_quote = None
        else:
            quotes = self._quotable_sentences(step)
            marked = draft.error_quote if draft.error_quote in quotes else None
            draft.error_quote = _following(marked, quotes)
            if draft.error_quote:
                start = self.cot.text.index(draft.error_quote, self.cot.spans[step - 1][0])
                self.cot.unfold((start, start + len(draft.error_quote)))
            else:
                draft.error_step = None
        self.show_draft()
        if draft.error_step is None:
            self.last_bar.say(line("No step is marked now. Press e to mark this one again."))
            return

        kinds = enumerate(self._kinds[:MOST_KINDS], start=1)
        self.last_bar.say(line("  ".join(f"{number} {kind}" for number, kind in kinds), "dim"))

    def _quotable_sentences(self, step: int) -> list[str]:
        """Return the distinct sentences of a long step, starting at the first one in sight."""
        step_start, step_end = self.cot.spans[step - 1]
        if step_end - step_start <= LONG_STEP:
            return []
        spans = list(sentences(self.cot.text, (step_start, step_end)))
        if len(spans) < 2:
            return []
        quotes = [self.cot.text[start:end] for start, end in spans if end > self.cot.top]
        return list(dict.fromkeys(quotes))

    def action_error_kind(self, number: int | None = None) -> None:
        """Choose the kind with that number, or else the next. Choosing a kind again clears it."""
        draft = self.session.draft
        if number is None:
            draft.error_kind = _following(draft.error_kind, self._kinds)
        elif number <= len(self._kinds):
            kind = self._kinds[number - 1]
            draft.error_kind = None if draft.error_kind == kind else kind
        self.show_draft()

    async def action_note(self) -> None:
        draft = self.session.draft
        before = draft.note or ""

        def typed(note: str) -> None:  # so that a crash loses none of it
            draft.note = note.strip() or None

        def keep(note: str | None) -> None:
            typed(before if note is None else note)
            self.show_draft()
            self.keep_draft()

        question = (
            "A note for your label" if self.session.edited else "A note, saved with your verdict"
        )
        await self.app.push_screen(Ask(question, before, typed), keep)

    async def action_problem_note(self) -> None:
        def keep(note: str | None) -> None:
            if note is not None:
                with self.telling("NOT SAVED"):
                    self.session.set_problem_note(note)
                    self._show_aside()

        note = self.session.problem_note()
        await self.app.push_screen(
            Ask("A note to yourself, shown on every case of this problem", note), keep
        )
