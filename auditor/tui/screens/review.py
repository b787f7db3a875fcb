"""The screen where cases are read and labelled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar, SupportsFloat

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.events import Key
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.widgets import Static
from textual.worker import get_current_worker

from auditor.review.cases import Case
from auditor.review.session import ReadBefore, ReviewSession
from auditor.text.outline import Turn, sentences
from auditor.text.wording import plural
from auditor.tui.keys import key
from auditor.tui.phrases import gold_text, label_text, line, one_line, verdict_text
from auditor.tui.reader.painter import Annotations
from auditor.tui.reader.widget import Reader
from auditor.tui.screens.dialogs import AnswerReport, Ask, Page, ReportAnswer
from auditor.tui.screens.reading import ReadingScreen
from auditor.tui.screens.votes import VotesScreen
from auditor.tui.widgets.bars import Bar, DraftBar, Keys, LastBar
from cot_audit_store.errors import AuditError, Busy

if TYPE_CHECKING:
    from cot_audit_judge.arithmetic import Claim

LONG_STEP = 200  # characters

DECIDING = [
    key("y", "verdict('sound')", "Sound: each step that the answer rests on holds", "Sound"),
    key("n", "verdict('flawed')", "Flawed: it rests on a wrong or unsupported step", "Flawed"),
    key("s", "verdict('unsure')", "Unsure: you cannot tell in reasonable time", "Unsure"),
    key("u", "undo", "Undo your last label"),
    key("E", "edit", "Edit your last label"),
    key("v", "votes", "See the judge's votes on the case that you last labelled"),
    key("R", "rubric", "Read the rubric: what counts as a flaw"),
]
DETAILS = [
    key("e", "error_step", "Mark the first wrong step; again for a sentence in it"),
    key("x", "error_kind", "Choose the next kind of error. 1 to 9 choose one directly"),
    key("c", "note", "Write a note on this case"),
    key("f", "reference", "Show the problem's reference solution"),
    key("full_stop", "next_new", "Skip the dim steps, which you have read in another CoT"),
    key("p", "problem_note", "Write a private note on the problem"),
    key("exclamation_mark", "report_answer", "Report a wrong gold or answer check"),
]
ELSEWHERE = [
    key("b", "browse", "Browse all rollouts"),
    key("escape", "leave", "Leave a case that you opened yourself"),
    key("L", "queue('second-look')", "Take a second look at some cases, with the judge's reasons"),
    key("a", "queue('auto')", "Go on with the auto queue"),
    key("d", "dashboard", "Dashboard of the curves and the judge's errors"),
]
KINDS = [key(str(n), f"error_kind({n})", f"Kind of error {n}") for n in range(1, 10)]
ON_A_CASE = {"verdict", *(binding.action for binding in DETAILS)}
WRITING_KEYS = {b.key for b in DECIDING if b.action.startswith(("verdict", "undo"))}

NOTHING_LEFT = """The {queue} queue has no case for you now. Your labels are saved.{send}

Press q to quit, u to undo, b to browse, or d for the dashboard. This screen looks again every \
few seconds, in case a judge or a colleague is still at work."""
NOT_FETCHED = """The next case could not be fetched. Another program may be holding the file. \
This screen tries again every few seconds."""
LOCKED = "Not saved yet: {verdict}. Waiting for a program that holds the file · esc gives up"
UNDO_REPORT = """To take back a report, press b, filter by "answer: reported", open the case and \
press ! again. To undo your last label, press u again."""
READ_ONLY = """You may read this file, but not write to it or to its folder, so you cannot label.

Press b to browse the rollouts, d for the dashboard, or q to quit."""
NONE_CORRECT = """No rollout in this file has a correct answer, so there is no case to review.

Press b to browse the rollouts and check their golds, or q to quit."""
DISPUTED_READ = """No disputed case is left for you. Disputed cases alone give only wide ranges, \
since they say nothing of the cases on which all the votes agree.

Press a to read {cases} of those, which turns the ranges into estimates. Press q to quit."""


def _rounded(value: SupportsFloat) -> str:
    with suppress(OverflowError):
        return f"{float(value):.12g}"
    return "huge"


class ReviewScreen(ReadingScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [*DECIDING, *DETAILS, *KINDS, *ELSEWHERE]

    @dataclass
    class Checked(Message):
        id: str
        claims: dict[int, list["Claim"]]

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.problem = Reader(numbered=False, id="problem", classes="pane")
        self.title_bar, self.draft_bar, self.last_bar = Bar(classes="title"), DraftBar(), LastBar()
        self.reference = Reader(numbered=False, id="reference", classes="pane")
        self.reference.border_title = "Reference solution"
        self.aside = Static(id="aside")
        self._claims: dict[int, list[Claim]] = {}  # by step
        self._checked: dict[str, dict[int, list[Claim]] | None] = {}  # by case
        self._read_before = ReadBefore()
        self._kinds: Sequence[str] = ()
        self._aside_lines: list[Content] = []
        self._warned_of: object = None
        self._just_reported = False
        self._unsaved: str | None = None  # a verdict that waits for the file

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
        self.aside.display = self.votes.display = False
        with self.telling("The file cannot be read"):
            self.show_case()
        self.set_interval(5, self._look_again)
        self.set_interval(1, self._save_again)
        self.set_interval(2, self._keep_draft)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        session = self.session
        if action in ("trace", "outline", "turn", "go_to_step", "reference"):
            return session.case is not None
        if session.read_only:
            return action not in ON_A_CASE | {"undo", "edit", "queue"}
        if action == "queue":  # a slip of the finger must not end another queue
            may_leave = session.case is None or session.order.queue == "second-look"
            return parameters != (session.order.queue,) and (may_leave or parameters != ("auto",))
        return session.case is not None or action not in ON_A_CASE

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
            self._warn(one_line(error), title, "error")
            self.last_bar.say(line(f"{title}: {error}", "bold reverse"))

    def _warn(self, text: str, title: str = "", severity: SeverityLevel = "warning") -> None:
        self.app.clear_notifications()
        self.notify(text, title=title, severity=severity, markup=False)

    def admits(self, press: Key, may_be_held: bool) -> bool:
        """Keeps a held key, or one pressed before the case was painted, from labelling it."""
        painted_at = self.cot.painted_at
        was_seen = painted_at is not None and painted_at < press.time
        if not may_be_held and (was_seen or press.key == "u"):
            return True
        if self._warned_of != (warning := (press.key, painted_at)):
            self._warned_of = warning
            self._warn(f"Ignored {press.key}: it was held, or came too soon. Press it again.")
        return False

    def may_quit(self) -> bool:
        """Not at the first asking, while a verdict or a note would be lost."""
        lost = "verdict" if self._unsaved else None
        if not lost and not self._keep_draft() and self.session.draft.note:
            lost = "note"
        if not lost or lost == self._warned_of:
            return True
        self._warned_of = lost
        self._warn(f"Your {lost} is not saved yet. Press q again to quit without it.")
        return False

    def _keep_draft(self) -> bool:
        with suppress(AuditError):  # it is tried again, and the verdict does not depend on it
            self.session.keep_draft()
            return True
        return False

    def show_case(self) -> None:
        session, case = self.session, self.session.case
        self.just_searched, self.cot.numbered = False, case is not None
        self.votes.suspects, self.votes.step_scores, self._unsaved = [], {}, None
        self._just_reported = False
        self._show_title()
        self.last_bar.show(session.last, session.task.question)
        if self.problem.display != (case is not None):
            self.problem.display = case is not None
            self.refresh_bindings()
        self._claims, self._read_before = {}, ReadBefore()
        if case is None:
            self.votes.display = False
            self.reference.remove_class("-given")
            self.cot.border_title, text = self._why_no_case()
            self.cot.show(text)
        else:
            self._show_texts(case)
        self._show_aside()
        self._show_draft()
        self.show_position()
        self.call_after_refresh(session.plan_ahead)

    def _show_title(self) -> None:
        session = self.session
        queue, labelled = session.order.queue, session.labelled
        title = f" · {session.annotator} · {queue} queue · {labelled:,} labelled"
        title += f" · {session.to_go} to go" * bool(session.to_go)
        self.title_bar.say(
            line("cot-audit", "bold"), line(title), line("   b browse · d dashboard", "dim")
        )

    def _why_no_case(self) -> tuple[str, str]:
        queue = self.session.order.queue
        if self.session.read_only:
            return "Read-only", READ_ONLY
        if not self.session.fetched:
            return "Waiting", NOT_FETCHED
        if not self.session.has_correct_answer():
            return "Done", NONE_CORRECT
        if wanted := self.session.unanimous_wanted():
            return "One more step", DISPUTED_READ.format(cases=wanted)
        other = "\n\nPress a to go on with the auto queue." * (queue != "auto")
        send = " Quit, and send this file back." * self.session.is_pack
        if again := self.session.second_looks():
            other += (
                f"\n\nFlaws are easy to miss. Press L for a second look at {again} of your cases."
            )
        return "Done", NOTHING_LEFT.format(queue=queue, send=send) + other

    def _show_texts(self, case: Case) -> None:
        if self.problem.text != case.problem:
            self.problem.show(case.problem)
        session = self.session
        has_gold, earlier, remark = session.task.has_gold, session.earlier, line("")
        gold = line(" · ") + line(f"gold: {gold_text(case.gold)}", "b") if has_gold else ""
        hint = line(" · f reference" * bool(case.reference), "dim")
        self.problem.border_title = line("Problem") + gold + hint
        if not case.correct:
            answer = f"answer {case.answer or 'not found'}, " * has_gold
            remark += line(f" · {answer}not counted as correct")
        if earlier:
            remark += line(" · your label: ") + verdict_text(earlier.verdict)
        if session.is_second_look:
            remark += line(" · second look")
        self.show_cot(case, remark)
        self.reference.set_class(bool(case.reference), "-given")
        if self.reference.text != (case.reference or ""):
            self.reference.show(case.reference or "")
        self._read_before, self._kinds = session.read_before(), session.rubric().error_kinds
        if session.rubric_changed:
            self._warn("The rubric has changed. Press R to read it.")
        step = session.draft.step
        if session.show_judge or session.is_second_look:
            with self.telling("The votes cannot be shown"):
                self.votes.show(case, session.reveal(case), session.order.judge)
                if session.is_second_look and step == 1 and self.votes.suspects:
                    step = self.votes.suspects[0]
        elif self.votes.display:
            self.votes.display = False
        if step > 1:
            self.cot.read_on_from(min(step, self.cot.step_count))
        self._take_claims()
        self.set_timer(
            0.1, self._check_ahead
        )  # once the frame is out, which the thread would delay

    def _check_ahead(self) -> None:
        """Computes the equalities of this case and the next, in a thread."""
        cases = [case for case in (self.session.case, self.session.coming) if case]
        self._checked = {case.id: self._checked.get(case.id) for case in cases}
        if unchecked := [case for case in cases if self._checked[case.id] is None]:
            self._check(unchecked)

    @work(thread=True, exclusive=True)
    def _check(self, cases: list[Case]) -> None:
        for case in cases:
            if not get_current_worker().is_cancelled:
                self.post_message(self.Checked(case.id, self.session.claims(case)))

    def on_review_screen_checked(self, checked: Checked) -> None:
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
        marks, passages = dict.fromkeys(self._read_before.faulted, "!"), {}
        for step, claims in self._claims.items():
            marks.setdefault(step, "☑" if all(claim.holds for claim in claims) else "☒")
            start = spans[step - 1][0]
            passages[step] = [
                (claim.start - start, claim.end - start, "true" if claim.holds else "false")
                for claim in claims
            ]
        if draft.error_quote and (step := draft.error_step or 0) in range(1, len(spans) + 1):
            at = self.cot.text[slice(*spans[step - 1])].find(draft.error_quote)
            quote = [(at, at + len(draft.error_quote), "quote")] * (at >= 0)
            passages[step] = passages.get(step, []) + quote
        return Annotations(marks | {**found.marks}, found.scores, self._read_before.steps, passages)

    def position(self) -> list[str]:
        before, step = self._read_before, self.cot.step
        false = [claim for claim in self._claims.get(step, ()) if not claim.holds]
        said = [
            f"☒ left {_rounded(claim.left)}, right {_rounded(claim.right)}" for claim in false[:1]
        ]
        if step in before.faulted:
            said.append("! you faulted this step before")
        elif before.steps and not said:
            doubt = ", some in a CoT that you did not pass" * before.in_doubt
            said.append(f"{len(before.steps)} read before{doubt} (. skips)")
        return said + super().position()

    def turns(self) -> list[Turn]:
        claims = ((step, claim) for step, claims in self._claims.items() for claim in claims)
        false = [
            Turn(at, "false", self.cot.text[c.start : c.end]) for at, c in claims if not c.holds
        ]
        return sorted(super().turns() + false)

    def on_reader_moved(self) -> None:
        self.session.draft.step = self.cot.step

    def action_next_new(self) -> None:
        """Past the next stretch of steps that were read before."""
        read, steps = self._read_before.steps, range(self.cot.step, self.cot.step_count + 1)
        if step := next((b for a, b in pairwise(steps) if a in read and b not in read), None):
            self.cot.read_on_from(step)
        else:
            self.notify("There is nothing to skip to.", timeout=2)

    async def action_reference(self) -> None:
        if self.case.reference:
            await self.app.push_screen(Page("Reference solution", self.case.reference))
        else:
            self.notify("This problem came with no reference solution.", timeout=2)

    def _show_aside(self) -> None:
        session, lines = self.session, []
        if session.case and (note := session.problem_note()):
            lines.append(line(f"Your note: {note}", "italic"))
        if session.case and session.order.queue == "conflicts" and not self.session.by_hand:
            lines.append(
                line("These differ. Your verdict settles it, and is taken as true.", "bold")
            )
            lines += map(label_text, session.labels_on(self.case))
        if lines != self._aside_lines:
            self._aside_lines, self.aside.display = lines, bool(lines)
            self.aside.update(Content("\n").join(lines))

    def _show_draft(self) -> None:
        self.draft_bar.show(self.session.draft)
        self.error_step = self.session.draft.error_step
        self.mark_steps()

    def _advance(self) -> None:
        with self.telling("No next case"):
            try:
                self.session.advance()
            finally:
                self.show_case()

    def _look_again(self) -> None:
        if self.session.count_again():
            self._show_title()
        if self.session.case is None and self.is_current:
            self.session.plan_ahead()
            if self.session.unread or not self.session.fetched:
                self._advance()

    def action_verdict(self, verdict: str) -> None:
        if verdict == "flawed" and self.just_searched:  # the habit of less and vim
            self.just_searched = False
            self._warn("] goes to the next match. To call this case flawed, press n again.")
            return
        self._unsaved = None
        with self.telling("NOT SAVED"):
            was_last = self.session.to_go == 1
            try:
                self.session.save(verdict)
            except Busy:
                self._unsaved = verdict
                self.last_bar.say(line(LOCKED.format(verdict=verdict), "bold reverse"))
                return
            self.app.clear_notifications()
            self._advance()
            if was_last and not self.session.to_go:
                self.notify("The report now has estimates. More labels will narrow them.")

    def _save_again(self) -> None:
        if self._unsaved and self.is_current:
            self.action_verdict(self._unsaved)

    def _give_up_saving(self) -> bool:
        """Says whether a verdict was waiting."""
        verdict, self._unsaved = self._unsaved, None
        if verdict:
            self.last_bar.say(line("Not saved. This case still needs a verdict."))
        return bool(verdict)

    def action_undo(self) -> None:
        if self._give_up_saving():
            return
        if self._just_reported:
            self._just_reported = False
            self._warn(UNDO_REPORT)
            return
        with self.telling("NOT UNDONE"):
            if not self.session.undo():
                self.notify("There is no label to undo.", timeout=2)
                return
            self.show_case()
            self.last_bar.say(line("Undone. This is that case again."))

    def open_by_hand(self, rollout_id: str | None) -> None:
        if rollout_id is not None and (self.session.case is None or rollout_id != self.case.id):
            with self.telling("The case cannot be opened"):
                self.session.open(rollout_id)
                self.show_case()
                hint = "Give a verdict, or press esc to go back to the queue."
                self.last_bar.say(line("v votes · esc back" if self.session.read_only else hint))

    def action_queue(self, queue: str) -> None:
        with self.telling("The queue cannot be changed"):
            if queue != "auto" and not self.session.second_looks(asked=True):
                self.notify("None of your cases needs a second look.", timeout=2)
                return
            self.session.switch_queue(queue)
            self._advance()

    def action_edit(self) -> None:
        if self.session.last is None:
            self.notify("There is no label to edit.", timeout=2)
        else:
            self.open_by_hand(self.session.last.case.id)

    def action_leave(self) -> None:
        if not self._give_up_saving() and self.session.by_hand:
            self._advance()

    async def action_votes(self) -> None:
        session, case = self.session, self.session.last.case if self.session.last else None
        is_open = session.show_judge or session.read_only or session.is_second_look
        if session.case and (is_open or (session.by_hand and session.earlier)):
            case = session.case
        if case is None:
            self.notify("The votes stay hidden until your verdict.", timeout=3)
            return
        with self.telling("The votes cannot be shown"):
            reveal = session.reveal(case)
            await self.app.push_screen(
                VotesScreen(case, reveal, session.order),
                lambda edit: self.open_by_hand(case.id if edit else None),
            )

    async def action_rubric(self) -> None:
        rubric = self.session.rubric()
        await self.app.push_screen(Page(f"Rubric, version {rubric.version}", rubric.text))

    def action_error_step(self) -> None:
        """Marks the step, then each sentence of a long one from the first in sight, then none."""
        draft, cot = self.session.draft, self.cot
        if not cot.step_count:
            return
        step, (start, end) = cot.step, cot.spans[cot.step - 1]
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
        self._show_draft()
        kinds = "  ".join(f"{number} {kind}" for number, kind in enumerate(self._kinds[:9], 1))
        self.last_bar.say(line(kinds, "dim"))

    def action_error_kind(self, number: int = 0) -> None:
        """The kind of that number, or else the next."""
        draft, kinds = self.session.draft, self._kinds
        if not number:
            draft.error_kind = dict(pairwise([None, *kinds])).get(draft.error_kind)
        elif number <= len(kinds):
            draft.error_kind = None if draft.error_kind == kinds[number - 1] else kinds[number - 1]
        self._show_draft()

    async def action_note(self) -> None:
        draft, before = self.session.draft, self.session.draft.note or ""

        def typed(note: str) -> None:  # so that a crash loses none of it
            draft.note = note.strip() or None

        def keep(note: str | None) -> None:
            typed(before if note is None else note)
            self._show_draft()
            self._keep_draft()

        await self.app.push_screen(Ask("A note, saved with your verdict", before, typed), keep)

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

    async def action_report_answer(self) -> None:
        def send(report: AnswerReport | None) -> None:
            if report is None:
                return
            with self.telling("NOT SAVED"):
                changed = self.session.report_answer(**vars(report))
                self.show_case()
                self._just_reported = True
                self.last_bar.say(line(f"Reported. It changed {plural(changed, 'answer check')}."))

        await self.app.push_screen(ReportAnswer(self.case), send)

    async def action_browse(self) -> None:
        from auditor.tui.screens.browser import BrowserScreen

        if not self.app.is_screen_installed("browser"):
            self.app.install_screen(BrowserScreen(self.session), "browser")
        await self.app.push_screen("browser", self.open_by_hand)

    async def action_dashboard(self) -> None:
        from auditor.tui.screens.dashboard import DashboardScreen

        await self.app.push_screen(DashboardScreen(self.session))
