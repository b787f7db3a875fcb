"""The open case as a person reads it: its texts, the evidence beside them, and their marks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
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
from auditor.text.outline import Turn, sentences
from auditor.text.wording import plural
from auditor.tui.keys import key
from auditor.tui.phrases import gold_text, label_text, line, one_line, verdict_text
from auditor.tui.reader.painter import Annotations
from auditor.tui.reader.widget import Reader
from auditor.tui.screens.dialogs import Ask, Page
from auditor.tui.screens.reading import ReadingScreen
from auditor.tui.widgets.bars import Bar, DraftBar, Keys, LastBar
from cot_audit_store.errors import AuditError, Busy

LONG_STEP = 200  # characters
HELD = "Another program holds the file for now."
ADJUDICATION = "You are adjudicating. Your verdict settles it, and is taken as true."

DETAILS = [
    key("e", "error_step", "Mark the first wrong step; again for a sentence in it"),
    key("x", "error_kind", "Choose the next kind of error. 1 to 9 choose one directly"),
    key("c", "note", "Write a note on this case"),
    key("f", "reference", "Show the whole problem, and its reference solution"),
    key("full_stop", "next_new", "Read on, skipping the dim steps: you have read them before"),
    key("p", "problem_note", "Write a private note on the problem"),
]
KINDS = [key(str(n), f"error_kind({n})", f"Kind of error {n}") for n in range(1, 10)]


class CaseScreen(ReadingScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [*DETAILS, *KINDS]

    @dataclass
    class Checked(Message):
        id: str
        claims: Claims

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.problem = Reader(numbered=False, id="problem", classes="pane")
        self.title_bar, self.draft_bar, self.last_bar = Bar(classes="title"), DraftBar(), LastBar()
        self.reference = Reader(numbered=False, id="reference", classes="pane")
        self.reference.border_title = "Reference solution"
        self.aside = Static(id="aside")
        self._claims: Claims = {}
        self._checked: dict[str, Claims | None] = {}  # by case
        self._read_before = ReadBefore()
        self._kinds: Sequence[str] = ()
        self._aside_lines: list[Content] = []
        self._had_case, self._is_same_problem = True, False
        self.aside.display = self.votes.display = False
        self._draft, self.cot.keeps_folded = session.draft, session.draft.folded

    def compose(self) -> ComposeResult:
        yield self.title_bar
        with Container(id="desk"):
            with Vertical(id="context"):
                yield self.problem
                yield self.reference
                yield self.aside
            yield self.cot
        yield self.votes
        yield self.draft_bar
        yield self.last_bar
        yield Keys()

    def on_mount(self) -> None:
        self.watch(self.problem, "show_vertical_scrollbar", self._title_problem, init=False)
        self.watch(self.cot, "wants_room", self._place_problem, init=False)
        self.set_interval(2, self._keep_draft_if_free)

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
            cause = HELD if isinstance(error, Busy) else one_line(error)
            self.warn(cause, title, "error")
            self.last_bar.say(line(f"{title}: {cause}", "bold reverse"))

    def warn(self, text: str, title: str = "", severity: SeverityLevel = "warning") -> None:
        self.app.clear_notifications()
        self.notify(text, title=title, severity=severity, markup=False)

    def update_draft(self) -> None:
        """Puts into it where the person is, and what they have seen."""
        if self.session.case is not None and self.session.draft is self._draft:
            draft, cot = self._draft, self.cot
            draft.step, draft.folded = cot.step, cot.keeps_folded
            draft.seen = sorted(cot.seen.union(draft.seen))

    def keep_draft(self) -> bool:
        self.update_draft()
        with suppress(AuditError):  # it is tried again, and the verdict does not depend on it
            self.session.keep_draft()
            return True
        return False

    def on_unmount(self) -> None:
        self.update_draft()

    def _keep_draft_if_free(self) -> None:
        with self.session.chore():
            self.keep_draft()

    def show_desk(self) -> None:
        """Shows the open case, or clears the last one away."""
        case = self.session.case
        self.just_searched, self.cot.numbered = False, case is not None
        self.votes.suspects, self.votes.step_scores = [], {}
        if self._had_case != (case is not None):
            self._had_case = case is not None
            self.refresh_bindings()
        self._claims, self._read_before = {}, ReadBefore()
        if case is None:
            self.votes.display = False
            self.reference.remove_class("-given")
        else:
            self._show_texts(case)
        self._place_problem()
        self.show_draft()
        self.show_position()
        with suppress(Busy):
            self._show_aside()

    @property
    def is_small(self) -> bool:
        return self.has_class("-short", "-narrow")

    def on_resize(self) -> None:
        self.call_after_refresh(self._place_problem)  # once the screen has its classes

    def _place_problem(self) -> None:
        """On a small screen, the problem gives way to a CoT that needs its rows."""
        has_case = self.session.case is not None
        is_away = has_case and self.cot.wants_room and self.is_small
        if is_away and self.problem.has_focus:
            self.cot.focus()
        self.problem.display = has_case and not is_away
        if has_case:
            name, rest = self.cot_title
            if is_away:
                said = (
                    "Same problem (f shows it)" if self._is_same_problem else "f shows the problem"
                )
                name = line(said) + self._gold()
            self.cot.border_title = name + rest

    def _fits_below_problem(self) -> bool:
        """Goes by the sizes of the last case, so it is for one of the same problem."""
        lent = 0 if self.problem.display else self.problem.outer_size.height
        return self.cot.fits(max(0, self.cot.size.height - lent))

    def _gold(self) -> Content:
        gold = line(" · ") + line(f"gold: {gold_text(self.case.gold)}", "b")
        return gold if self.session.task.has_gold else line("")

    def _title_problem(self) -> None:
        if (case := self.session.case) is not None:
            shows = ["the rest"] * self.problem.show_vertical_scrollbar
            shows += ["the reference"] * bool(case.reference)
            hint = line(f" · f shows {' and '.join(shows)}" * bool(shows), "dim")
            self.problem.border_title = line("Problem") + self._gold() + hint

    def _show_texts(self, case: Case) -> None:
        self._is_same_problem = self.problem.text == case.problem
        if not self._is_same_problem:
            self.problem.show(case.problem)
        session = self.session
        has_gold, earlier, remark = session.task.has_gold, session.earlier, line("")
        self._title_problem()
        if not case.correct:
            answer = f"answer {case.answer or 'not found'}, " * has_gold
            remark += line(f" · {answer}not counted as correct")
        if earlier:
            remark += line(" · your label: ") + verdict_text(earlier.verdict)
        if session.is_second_look:
            remark += line(" · second look")
        self.show_cot(case, remark)
        wants_room = self._is_same_problem and not self._fits_below_problem()
        self.reference.set_class(bool(case.reference), "-given")
        if self.reference.text != (case.reference or ""):
            self.reference.show(case.reference or "")
        self._draft, self._kinds = session.draft, session.rubric().error_kinds
        with suppress(Busy):  # the case can be read without
            self._read_before = session.read_before()
        if session.rubric_changed:
            self.warn("The rubric has changed. Press R to read it.")
        step = session.draft.step
        if session.show_judge or session.is_second_look:
            with self.telling("The votes cannot be shown"):
                self.votes.set_class(session.is_second_look, "-objections")
                self.votes.show(case, session.reveal(case), session.order.judge)
                if session.is_second_look and step == 1 and self.votes.suspects:
                    step = self.votes.suspects[0]
        elif self.votes.display:
            self.votes.display = False
        if step not in (1, self.cot.step):
            self.cot.read_on_from(min(step, self.cot.step_count))
        self.cot.wants_room = wants_room
        self.problem.set_class(self.votes.display, "-above-votes")
        self._take_claims()
        self.set_timer(0.1, self._check_ahead)  # after the frame, which the thread would delay

    def _check_ahead(self) -> None:
        """Checks the calculations of this case and the next, in a thread."""
        cases = [case for case in (self.session.case, self.session.upcoming.first) if case]
        self._checked = {case.id: self._checked.get(case.id) for case in cases}
        if unchecked := [case for case in cases if self._checked[case.id] is None]:
            self._check(unchecked)

    @work(thread=True, exclusive=True)
    def _check(self, cases: list[Case]) -> None:
        for case in cases:
            if not get_current_worker().is_cancelled:
                keys_of(case)  # which are cached, and would delay the frame of a long one
                self.post_message(self.Checked(case.id, self.session.claims(case)))

    def on_case_screen_checked(self, checked: Checked) -> None:
        self._checked[checked.id] = checked.claims
        if self.session.case and checked.id == self.case.id and checked.claims:
            self._take_claims()
            self.mark_steps()
            self.show_position()

    def _take_claims(self) -> None:
        self._claims = self._checked.get(self.case.id) or {}
        self.session.draft.saw_arithmetic |= bool(self._claims)

    def annotations(self) -> Annotations:
        found, spans, draft = super().annotations(), self.cot.spans, self.session.draft
        before, passages = self._read_before, {}
        marks = dict.fromkeys(before.doubted, "?") | dict.fromkeys(before.faulted, "!")
        for step, claims in self._claims.items():
            holds = all(claim.holds for claim in claims)
            if step not in before.faulted and not (holds and step in marks):
                marks[step] = "☑" if holds else "☒"
            start = spans[step - 1][0]
            passages[step] = [
                (claim.start - start, claim.end - start, "true" if claim.holds else "false")
                for claim in claims
            ]
        if draft.error_quote and (step := draft.error_step or 0) in range(1, len(spans) + 1):
            at = self.cot.text[slice(*spans[step - 1])].find(draft.error_quote)
            quote = [(at, at + len(draft.error_quote), "quote")] * (at >= 0)
            passages[step] = passages.get(step, []) + quote
        return Annotations(marks | {**found.marks}, found.scores, before.steps, passages)

    def position(self) -> list[str]:
        before, step = self._read_before, self.cot.step
        false = [claim for claim in self._claims.get(step, ()) if not claim.holds]
        said = [f"☒ {claim.reason}" for claim in false[:1]]
        if step in before.faulted:
            said.append("! you faulted this step before")
        if dim := sum(map(self.cot.has_row, before.steps)):
            said.append(f"{plural(dim, 'step')} read before (. skips)")
        if any(map(self.cot.has_row, before.doubted)):
            said.append("? in a CoT you did not pass")
        return said + super().position()

    def turns(self) -> list[Turn]:
        claims = ((step, claim) for step, claims in self._claims.items() for claim in claims)
        false = [
            Turn(at, "false", self.cot.text[c.start : c.end]) for at, c in claims if not c.holds
        ]
        return sorted(super().turns() + false)

    def action_next_new(self) -> None:
        if not self.cot.skip(self._read_before.steps):
            self.remark("Nothing new is left below")

    async def action_reference(self) -> None:
        case, parts = self.case, {}
        if self.problem.show_vertical_scrollbar or not self.problem.display:
            parts["Problem"] = case.problem
        if case.reference:
            parts["Reference solution"] = case.reference
        if parts:
            text = "\n\n## Reference solution\n".join(parts.values())
            await self.app.push_screen(Page(next(iter(parts)), text))
        else:
            self.remark("This problem came with no reference solution")

    def _show_aside(self) -> None:
        session, lines = self.session, []
        if session.case and (note := session.problem_note()):
            lines.append(line(f"Your note: {note}", "italic"))
        if session.case and session.is_adjudication:
            lines.append(line(ADJUDICATION, "bold"))
            lines += map(label_text, session.labels_on(self.case))
        if lines != self._aside_lines:
            self._aside_lines, self.aside.display = lines, bool(lines)
            self.aside.update(Content("\n").join(lines))

    def show_draft(self) -> None:
        self.draft_bar.show(self.session.draft, self.session.edited)
        self.error_step = self.session.draft.error_step
        self.mark_steps()

    def action_error_step(self) -> None:
        """Marks the step, then each sentence of a long one from the first in sight, then none."""
        draft, cot = self.session.draft, self.cot
        if not cot.step_count:
            return
        step, (start, end) = cot.step, cot.spans[cot.step - 1]
        self.just_searched = False
        if cot.folded:
            cot.go_to_step(step)  # so that the marked step is one in sight
        if draft.error_step != step:
            draft.error_step, draft.error_quote = step, None
        else:
            spans = list(sentences(cot.text, (start, end))) if end - start > LONG_STEP else []
            quotes = [cot.text[a:b] for a, b in spans if b > cot.top and len(spans) > 1]
            following = dict(pairwise([None, *dict.fromkeys(quotes), None]))
            draft.error_quote = following.get(draft.error_quote, following.get(None))
            draft.error_step = step if draft.error_quote else None
        self.show_draft()
        kinds = "  ".join(f"{number} {kind}" for number, kind in enumerate(self._kinds[:9], 1))
        self.last_bar.say(line(kinds, "dim"))

    def action_error_kind(self, number: int = 0) -> None:
        """The kind of that number, or else the next."""
        draft, kinds = self.session.draft, self._kinds
        if not number:
            draft.error_kind = dict(pairwise([None, *kinds])).get(draft.error_kind)
        elif number <= len(kinds):
            draft.error_kind = None if draft.error_kind == kinds[number - 1] else kinds[number - 1]
        self.show_draft()

    async def action_note(self) -> None:
        draft, before = self.session.draft, self.session.draft.note or ""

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
