"""One screen's work: the open case, the cases after it, and the last one labelled."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

from auditor.estimates.consensus import standing_labels
from auditor.review import recording, second_look
from auditor.review.assigning import OVERLAP, Order, resume, serve, serve_at_once
from auditor.review.cases import Case, Reveal, cases_of
from auditor.text.steps import step_at, step_spans
from cot_audit_judge.rubrics import Rubric, current_rubric
from cot_audit_judge.tasks import DEFAULT_TASK, Task, task_named
from cot_audit_store import assignments, corrections, judges, labels, locks, rollouts, totals
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError, Busy
from cot_audit_store.records import PICKED, SECOND_LOOK, Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot
    from auditor.review.browsing import Filter, Listed
    from cot_audit_judge.arithmetic import Claim

BATCH, LOW_WATER = 10, 5
RENEW_SECONDS = 300
FEWEST_FOR_OFFER = 5
# The longest waits for a locked file, so that the screen stays alive and can be left.
SCREEN_WAITS, PLANNER_WAITS = 0.5, 5


@dataclass
class Draft:
    """How far the person has got with a case, and what goes with their verdict."""

    step: int = 1
    error_step: int | None = None
    error_quote: str | None = None
    error_kind: str | None = None
    note: str | None = None
    saw_arithmetic: bool = False


@dataclass
class ReadBefore:
    """The steps of the open case that the person has met in other CoTs of its problem."""

    steps: set[int] = field(default_factory=set)
    faulted: set[int] = field(default_factory=set)  # they marked it as wrong there
    in_doubt: bool = False  # some come from a CoT that they did not pass, and named no step of


@dataclass
class Saved:
    case: Case
    label: Label
    just_now: bool = False


def _steps_of(case: Case) -> list[str]:
    spans = step_spans(case.response, case.steps, case.task)
    return [case.response[start:end].strip() for start, end in spans]


class ReviewSession:
    """Everything that the screens read from the file, and write to it."""

    def __init__(
        self,
        db: Database,
        snapshot: Callable[[], "Snapshot"],
        analysis: Callable[[str | None, bool], "Analysis"],
        annotator: str | None = None,
        queue: str = "auto",
        judge: str | None = None,
        show_judge: bool = False,
        trust_labels: bool = False,
        overlap: float = OVERLAP,
    ) -> None:
        self._db, self._snapshot, self._analysis = db, snapshot, analysis
        self.annotator, self.show_judge = recording.one_spelling(db, annotator), show_judge
        chosen = judges.named(db, judge)
        self.order = Order(
            self.annotator, queue, chosen.name if chosen else None, trust_labels, overlap
        )
        self.case: Case | None = None
        self.by_hand = False  # the person opened it, not the queue
        self.is_second_look = self.rubric_changed = False
        self._rubric = current_rubric(db)
        self._rubrics_seen: dict[str, Rubric] = {}  # by task
        self.draft, self._kept = Draft(), Draft()
        self.earlier: Label | None = None  # this person's label on the open case
        self.last: Saved | None = None
        self.labelled = 0
        self.to_go = 0  # of the unanimous cases that the person agreed to read
        self._ahead: deque[Case] = deque()
        self._steps: dict[int, list[str]] = {}  # of the CoTs read in the open case's problem
        self._judge, self._hides_arithmetic = chosen, db.setting("hide_arithmetic")
        self._met: set[str] = set()  # since planning began, and so maybe in its result
        self._planner = ThreadPoolExecutor(1)
        self._planned: Future[list[Case]] | None = None
        self._opened, self._renewed = time.monotonic(), time.time()
        self.is_pack = bool(db.setting("packed_for"))
        self.read_only, self._seat = db.read_only, None
        self.fetched = False  # the queue has answered, if only that it is empty
        if not self.read_only:
            screen, self._seat = next(
                self._free_seats(itertools.chain(self._screens_with_cases(), itertools.count(1)))
            )
            self.order = replace(self.order, screen=screen)
        self._look_back()
        db.wait_at_most(SCREEN_WAITS, PLANNER_WAITS)
        with suppress(Busy):  # the screen opens, and tries again
            self.advance()

    # Screens under one name have different numbers. A lock, which a crash frees, holds each.

    def _screens_with_cases(self) -> list[int]:
        return sorted({one.screen for one in assignments.open_for(self._db, self.annotator)} - {0})

    def _free_seats(self, screens: Iterable[int]) -> Iterator[tuple[int, locks.Seat]]:
        for screen in screens:
            if seat := locks.seat(self._db, f"{short_id(self.annotator)}-{screen}"):
                yield screen, seat

    def _free_abandoned_cases(self) -> None:
        for screen, seat in self._free_seats(self._screens_with_cases()):
            with closing(seat):
                assignments.release(self._db, self.annotator, screen)

    def stay(self) -> None:
        """The person is still here. Without this, their cases go back to the queue."""
        idle = time.time() - self._renewed  # the wall clock, which runs on through a suspend
        if idle < RENEW_SECONDS:
            return
        self._renewed, screen = time.time(), self.order.screen
        with suppress(AuditError):
            if idle > HOLD_SECONDS - RENEW_SECONDS:  # colleagues may have taken them by now
                self._collect(wait=True)
                self._ahead.clear()
            assignments.extend(self._db, self.annotator, screen)
            if self.case and not self.by_hand:  # even if its reservation has lapsed
                assignments.renew(self._db, self._number, self.annotator, screen)

    def close(self) -> None:
        self._planner.shutdown(cancel_futures=True)
        self.count_again()
        with suppress(AuditError):
            self.keep_draft()
        if self._seat:
            with closing(self._seat), suppress(AuditError):  # reservations also lapse by themselves
                assignments.release(self._db, self.annotator, self.order.screen)

    # The queue

    @property
    def unread(self) -> set[str]:
        """The cases whose votes no screen may give away."""
        self._collect(wait=False)
        return {case.id for case in [self.case, *self._ahead] if case}

    @property
    def coming(self) -> Case | None:
        self._collect(wait=False)
        return self._ahead[0] if self._ahead else None

    def plan_ahead(self) -> None:
        """Chooses the next cases in a thread, well before they are needed."""
        self._collect(wait=False)
        # Until the unanimous cases are read, no others may come between them.
        count = min(BATCH, self.to_go - len(self.unread)) if self.to_go else BATCH
        is_low = len(self._ahead) <= LOW_WATER and count > 0
        if self._planned is None and is_low and not self.read_only:
            self._met = self.unread
            self._planned = self._planner.submit(self._plan, count, set(self._met))

    def _plan(self, count: int, skip: set[str]) -> list[Case]:
        skipped = {rollouts.number_of(self._db, rollout_id) for rollout_id in skip}
        if not (served := serve(self._db, self._snapshot, self.order, count, skipped)):
            self._free_abandoned_cases()
            served = resume(self._db, self.order, count, skipped)
        return cases_of(self._db, served)

    def _collect(self, wait: bool) -> None:
        if self._planned is None or not (wait or self._planned.done()):
            return
        planned, self._planned = self._planned, None
        if wait or not isinstance(planned.exception(), AuditError):
            cases = [*self._ahead, *(one for one in planned.result() if one.id not in self._met)]
            # A problem's cases come together, so that the person solves it once.
            problems = [one.problem for one in [None if self._ahead else self.case, *cases] if one]
            self._ahead = deque(sorted(cases, key=lambda case: problems.index(case.problem)))

    def _next(self) -> Case | None:
        self._collect(wait=False)
        if self._ahead:
            return self._ahead.popleft()
        # While the planner is busy, a random case is as valid and keeps nobody waiting.
        if not self.to_go and (quick := cases_of(self._db, serve_at_once(self._db, self.order))):
            return quick[0]
        self._collect(wait=True)
        if not self._ahead:
            self.plan_ahead()
            self._collect(wait=True)
        return self._ahead.popleft() if self._ahead else None

    def advance(self) -> None:
        self.case, self.by_hand, self.draft = None, False, Draft()
        self.fetched, self.to_go = False, self.to_go and self.unanimous_wanted()
        self._show(None if self.read_only else self._next())
        self.fetched = True

    def unanimous_wanted(self) -> int:
        """How many more cases would turn the ranges that disputed ones give into estimates."""
        if self.read_only or not (self.to_go or self.order.queue == "disagreements"):
            return 0
        from auditor.planning.queues import unanimous_wanted

        analysis = self._analysis(self.order.judge, self.order.trust_labels)
        disputed, is_original = analysis.snapshot.disputed, analysis.population.copies > 0
        left = int((is_original & ~disputed & ~analysis.labels.read).sum())
        return min(left, unanimous_wanted(analysis.readings, disputed))

    def switch_queue(self, queue: str) -> None:
        """Gives back the cases that are held. `advance` then shows the first of the new queue."""
        self._collect(wait=True)
        self.keep_draft()
        to_go = self.unanimous_wanted() if queue == "auto" else 0
        assignments.release(self._db, self.annotator, self.order.screen)
        self._ahead.clear()
        self.to_go, self.order = to_go, replace(self.order, queue=queue)

    def second_looks(self, *, asked: bool = False) -> int:
        """After only a few labels, an offer would tell what the judge said of them."""
        if self.read_only or (self.labelled < FEWEST_FOR_OFFER and not asked):
            return 0
        return len(second_look.second_looks(self._db, self.annotator, self.order.judge))

    def _show(self, case: Case | None, starting_from: Label | None = None) -> None:
        earlier, draft, is_second_look, rubric = None, Draft(), False, self._rubric
        if case is not None:
            number = rollouts.number_of(self._db, case.id)
            earlier = recording.own_label(self._db, case.id, self.annotator)
            given = assignments.in_force(self._db, number, self.annotator)
            is_second_look = bool(given and given.reading == SECOND_LOOK)
            draft = Draft(**assignments.draft(self._db, number, self.annotator) or {})
            is_ruling = bool(given and given.queue == "conflicts")
            # A ruling starts afresh: the notes of the person's own reading may argue against it.
            own = earlier if earlier and (earlier.adjudicated or not is_ruling) else None
            if draft == Draft() and (one := starting_from or own):
                at = one.error_step
                draft = Draft(at or 1, at, one.error_quote, one.error_kind, one.note)
            rubric = current_rubric(self._db, case.task)
            self._met.add(case.id)
            seen = self._rubrics_seen.setdefault(case.task, rubric)
            self.rubric_changed, self._rubrics_seen[case.task] = seen != rubric, rubric
        self.case, self.earlier, self._opened = case, earlier, time.monotonic()
        self.draft, self.is_second_look, self._rubric = draft, is_second_look, rubric
        # The details of a label that was undone are now nowhere but in this draft.
        self._kept = Draft() if starting_from else replace(draft)

    def open(self, rollout_id: str, undone: Label | None = None) -> None:
        """Sets a case from the queue aside, to come back to it next."""
        case, before, from_queue = self._case(rollout_id), self.case, not self.by_hand
        if undone is None:
            copy = recording.labelled_copy(self._db, rollout_id, self.annotator)
            (case,) = cases_of(self._db, [copy])
        self.keep_draft()
        self._show(case, undone)
        if before and before.id != case.id and from_queue:
            self._ahead.appendleft(before)
        self.by_hand = undone is None or undone.queue == PICKED or self.earlier is not None

    def _case(self, rollout_id: str) -> Case:
        return cases_of(self._db, [rollouts.number_of(self._db, rollout_id)])[0]

    # The open case

    @property
    def _number(self) -> int:
        assert self.case is not None
        return rollouts.number_of(self._db, self.case.id)

    @property
    def task(self) -> Task:
        case = self.case or (self.last.case if self.last else None)
        return task_named(case.task if case else DEFAULT_TASK)

    def keep_draft(self) -> None:
        """So that the person comes back to it, after a quit or a crash."""
        draft = replace(self.draft, saw_arithmetic=self._kept.saw_arithmetic)  # worth no write
        if self.case and draft != self._kept and not self.read_only:
            assignments.set_draft(self._db, self._number, self.annotator, asdict(self.draft))
            self._kept = replace(self.draft)

    def claims(self, case: Case) -> dict[int, list["Claim"]]:
        """By step, the equalities that can be computed.

        They would give away the arithmetic judge's vote.
        """
        from cot_audit_judge.arithmetic import claims, is_arithmetic

        found: dict[int, list[Claim]] = {}
        spans = step_spans(case.response, case.steps, case.task)
        if not self._hides_arithmetic and not (self._judge and is_arithmetic(self._judge)):
            for claim in claims(case.response, case.problem):
                found.setdefault(step_at(spans, claim.start), []).append(claim)
        return found

    def read_before(self) -> ReadBefore:
        """Nothing for a case that is read again, which is there to be read afresh."""
        assert self.case is not None
        found, number = ReadBefore(), self._number
        if any(one.annotator == self.annotator for one in self.labels_on(self.case)):
            return found
        numbers = assignments.read_in_problem(self._db, number, self.annotator)
        new = [other for other in numbers if other not in self._steps]
        self._steps = {other: self._steps[other] for other in numbers if other not in new}
        self._steps |= dict(zip(new, map(_steps_of, cases_of(self._db, new)), strict=True))
        passed, doubted, faulted = set[str](), set[str](), set[str]()
        for other, log in labels.logs_of(self._db, numbers).items():
            for label in (one for one in standing_labels(log) if one.annotator == self.annotator):
                steps, at = self._steps[other], label.error_step
                if label.verdict == "sound" or not at:
                    (passed if label.verdict == "sound" else doubted).update(steps)
                else:  # people stop reading at the first error
                    passed.update(steps[: at - 1])
                    faulted.update(steps[at - 1 : at])
        for step, text in enumerate(_steps_of(self.case) if numbers else (), 1):
            if text in faulted:
                found.faulted.add(step)
            elif text in passed or text in doubted:
                found.steps.add(step)
                found.in_doubt |= text not in passed
        return found

    def labels_on(self, case: Case) -> list[Label]:
        return recording.labels_on(self._db, case.id)

    def save(self, verdict: str) -> None:
        """Raises, with the case still open, if the label cannot be written."""
        assert self.case is not None
        details = asdict(self.draft)
        if verdict == "sound":
            details |= dict.fromkeys(["error_step", "error_quote", "error_kind"])
        given = {"verdict": verdict, "seconds": round(time.monotonic() - self._opened, 2)} | details
        cot = self.case.problem, self.case.response
        ahead = deque(one for one in self._ahead if (one.problem, one.response) != cot)
        with self._db.write():
            shown, self.earlier = (
                self.earlier,
                recording.own_label(self._db, self.case.id, self.annotator),
            )
            if self.earlier and self.earlier != shown:
                raise AuditError(
                    f"Another screen has just labelled this case as {self.annotator}."
                    " To replace that label, press the key again."
                )
            assignments.set_draft(self._db, self._number, self.annotator, None)
            if ahead:  # the newest draft says which case to come back to
                coming = rollouts.number_of(self._db, ahead[0].id)
                kept = assignments.draft(self._db, coming, self.annotator) or asdict(Draft())
                assignments.set_draft(self._db, coming, self.annotator, kept)
            label = recording.record(
                self._db, self.case.id, self.annotator, given, self.order.screen, self._rubric
            )
        self.last, self._kept = Saved(self.case, label, just_now=True), replace(self.draft)
        self._ahead = ahead
        self.labelled += self.earlier is None and not label.reading

    def undo(self) -> bool:
        self._look_back()
        undone = self.last
        if undone is None or recording.undo(self._db, self.annotator, self.order.screen) is None:
            return False
        self._look_back()
        self.open(undone.case.id, undone.label)
        return True

    def _look_back(self) -> None:
        last = recording.last_labelled(self._db, self.annotator, self.order.screen)
        self.last = Saved(cases_of(self._db, [last[0]])[0], last[1]) if last else None
        self.labelled = recording.labelled_by(self._db, self.annotator)

    def count_again(self) -> bool:
        """Another screen may label under this name. Says whether the count has changed."""
        before = self.labelled
        with suppress(AuditError):
            self.labelled = recording.labelled_by(self._db, self.annotator)
        return self.labelled != before

    def reveal(self, case: Case) -> Reveal:
        return recording.reveal(self._db, case.id, self.annotator)

    def problem_note(self) -> str:
        return corrections.problem_note(self._db, self._number, self.annotator)

    def set_problem_note(self, text: str) -> None:
        corrections.set_problem_note(self._db, self._number, self.annotator, text)

    def report_answer(self, note: str | None, gold: str | None, correct: bool | None) -> int:
        """A correction may change golds, and take cases out of the queue."""
        from auditor.review.correcting import report_answer

        assert self.case is not None
        changed = report_answer(self._db, self.case.id, self.annotator, note, gold, correct)
        self._collect(wait=True)
        ahead = (self._case(case.id) for case in self._ahead)
        self._ahead = deque(case for case in ahead if case.correct)
        self.case = self._case(self.case.id)
        if not self.case.correct and not self.by_hand:
            self.advance()
        return changed

    # The file as a whole

    def rubric(self) -> Rubric:
        """That under which the open case was shown, even if another has been set since."""
        return self._rubric

    def has_correct_answer(self) -> bool:
        return totals.read(self._db)["correct"] > 0

    def runs(self) -> list[str]:
        curves = rollouts.curves(self._db, self._db.setting("published"))
        return list(dict.fromkeys(curve.run for curve in curves.values()))

    def annotators(self) -> list[str]:
        return sorted({*labels.annotators(self._db), self.annotator})

    def theme(self) -> str:
        return labels.theme(self._db, self.annotator)

    def set_theme(self, theme: str) -> None:
        with suppress(AuditError):
            labels.set_theme(self._db, self.annotator, theme)

    def browse(self, wanted: "Filter") -> Iterator[list["Listed"]]:
        from auditor.review.browsing import browse

        hidden = self.unread
        return browse(self._db, wanted, self.annotator, self.order.judge, self.show_judge, hidden)

    def version(self) -> tuple[int, int]:
        """Changes whenever a figure may have."""
        return self._db.version()

    def blind_analysis(self) -> "Analysis":
        """It owes nothing to the votes on the open case, or on the last one labelled."""
        analysis = self._analysis(self.order.judge, self.order.trust_labels)
        cases = (self.case, self.last.case if self.last else None)
        hidden = [rollouts.number_of(self._db, case.id) for case in cases if case]
        return replace(analysis, snapshot=analysis.snapshot.without_votes_on(hidden))
