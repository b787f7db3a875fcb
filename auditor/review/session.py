"""One screen's work: the open case, and the last one labelled."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from auditor.review import blindness, evidence, recording, second_look
from auditor.review.assigning import OVERLAP, Order
from auditor.review.cases import Case, Reveal, cases_of
from auditor.review.upcoming import Upcoming
from cot_audit_judge.rubrics import Rubric, current_rubric
from cot_audit_judge.tasks import DEFAULT_TASK, Task, task_named
from cot_audit_store import assignments, corrections, judges, labels, rollouts, totals
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy
from cot_audit_store.records import PICKED, SECOND_LOOK, Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot
    from auditor.review.browsing import Filter, Listed

FEWEST_FOR_OFFER = 5
RULING = "ruling"  # the reading that an adjudication's draft belongs to
# The longest waits for a locked file, so that the screen stays alive and can be left.
SCREEN_WAITS, CHORE_WAITS, PLANNER_WAITS = 0.5, 0.01, 5


class Details(NamedTuple):
    """What a label says beside its verdict."""

    error_step: int | None = None
    error_quote: str | None = None
    error_kind: str | None = None
    note: str | None = None

    @classmethod
    def of(cls, source: "Draft | Label") -> "Details":
        return cls(source.error_step, source.error_quote, source.error_kind, source.note)

    def fitting(self, verdict: str | None) -> "Details":
        """A sound CoT has no wrong step, and no kind of error."""
        return Details(note=self.note) if verdict == "sound" else self


@dataclass
class Draft:
    """How far the person has got with a case, and what goes with their verdict."""

    step: int = 1
    error_step: int | None = None
    error_quote: str | None = None
    error_kind: str | None = None
    note: str | None = None
    saw_arithmetic: bool = False
    seconds: float = 0  # spent on it before it was last opened
    reading: str = ""  # which reading of the case this is; the first has no name
    folded: bool = False
    seen: list[int] = field(default_factory=list)  # the steps that were wholly on the screen

    def cleared(self) -> "Draft":
        """What is still worth knowing after the verdict."""
        return Draft(reading=self.reading, folded=self.folded, seen=self.seen)

    def with_details(self, details: Details) -> "Draft":
        return replace(self, **details._asdict())


@dataclass
class Saved:
    case: Case
    label: Label
    just_now: bool = False


def _label_to_change(earlier: Label | None, is_adjudication: bool) -> Label | None:
    """An adjudication starts afresh: the notes of the person's own reading may argue against it."""
    if earlier and is_adjudication and not earlier.adjudicated:
        return None
    return earlier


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
        db.wait_at_most(SCREEN_WAITS, PLANNER_WAITS)
        self._db = db
        self._snapshot = snapshot
        self._analysis = analysis
        self.annotator, self.show_judge = recording.one_spelling(db, annotator), show_judge
        chosen = judges.named(db, judge)
        order = Order(self.annotator, queue, chosen.name if chosen else None, trust_labels, overlap)
        self.case: Case | None = None
        self.by_hand = False  # the queue does not hold it, so the person may leave it
        self.brought_by: Literal["queue", "choice", "undo"] = "queue"
        self.is_adjudication = False
        self.is_second_look = self.rubric_changed = False
        self.looks_left = 0
        self._has_filtered = False  # by votes or labels, in the browser
        self._details_found = Details()  # as they were when the case was opened
        self._rubric = current_rubric(db)
        self._rubrics_seen: dict[str, Rubric] = {}  # by task
        self.draft, self._kept = Draft(), Draft()
        self.earlier: Label | None = None  # this person's label on the open case
        self.last: Saved | None = None
        self.labelled = 0
        self._judge, self._hides_arithmetic = chosen, db.setting("hide_arithmetic")
        self._opened = time.monotonic()
        self.is_pack, self.read_only = bool(db.setting("packed_for")), db.read_only
        self.fetched = False  # the queue has answered, if only that it is empty
        self.upcoming = Upcoming(db, snapshot, order)
        self._look_back()
        with suppress(Busy):  # the screen opens, and tries again
            self._count_looks()
            self.advance()

    @property
    def order(self) -> Order:
        return self.upcoming.order

    def stay(self) -> None:
        """The person is still here."""
        self.upcoming.renew(with_open_case=not self.by_hand)

    @contextmanager
    def chore(self) -> Iterator[None]:
        """For what a timer will try again. It must not keep a key waiting for a locked file."""
        self._db.wait_at_most(CHORE_WAITS, PLANNER_WAITS)
        try:
            yield
        finally:
            self._db.wait_at_most(SCREEN_WAITS, PLANNER_WAITS)

    def close(self) -> None:
        self.upcoming.close()
        self.count_again()
        with suppress(AuditError):
            self.keep_draft()

    # The queue

    def advance(self) -> None:
        upcoming = self.upcoming
        self.case, self.by_hand, self.draft, self.fetched = None, False, Draft(), False
        self.earlier = None
        self.brought_by = "queue"
        upcoming.opened(None)
        upcoming.to_go = upcoming.to_go and self.unanimous_wanted()
        if not self.read_only and not upcoming.first:
            with self._db.write():  # or the screen would stand still while the planner waits
                pass
        self._show(None if self.read_only else upcoming.take())
        self.fetched = True

    def unanimous_wanted(self) -> int:
        """How many more cases would turn the ranges that disputed ones give into estimates."""
        if self.read_only or not (self.upcoming.to_go or self.order.queue == "disagreements"):
            return 0
        from auditor.planning.queues import unanimous_wanted

        analysis = self._analysis(self.order.judge, self.order.trust_labels)
        disputed, is_original = analysis.snapshot.disputed, analysis.population.copies > 0
        left = int((is_original & ~disputed & ~analysis.labels.read).sum())
        return min(left, unanimous_wanted(analysis.readings, disputed))

    def switch_queue(self, queue: str) -> None:
        """Gives back the cases that are held. `advance` then shows the first of the new queue."""
        self.keep_draft()
        self.upcoming.switch(queue, self.unanimous_wanted() if queue == "auto" else 0)
        self._count_looks()

    def _count_looks(self) -> None:
        is_looking = self.order.queue == second_look.QUEUE
        self.looks_left = self.second_looks() if is_looking else 0

    def second_looks(self) -> int:
        """How many are to be had. To ask counts as seeing the votes on one's own cases."""
        if self.read_only:
            return 0
        return len(second_look.second_looks(self._db, self.annotator, self.order.judge))

    def offers_second_look(self) -> bool:
        if self.read_only or self.labelled < FEWEST_FOR_OFFER:
            return False
        return second_look.is_worth_offering(self._db, self.annotator, self.order.judge)

    def _draft_for(self, number: int, reading: str, label: Label | None) -> Draft:
        """The person's draft. If that has no details, it takes those of the label."""
        draft = Draft(**assignments.draft(self._db, number, self.annotator) or {})
        if draft.reading != reading:  # a repeat would not be blind with the first one's notes
            draft = replace(draft.cleared(), reading=reading)
        if label and not any(Details.of(draft)):
            draft = draft.with_details(Details.of(label))
            if draft.step == 1:
                draft.step = label.error_step or 1
        return draft

    def _show(
        self, case: Case | None, undone: Label | None = None, to_adjudicate: bool = False
    ) -> None:
        earlier = None
        draft = Draft()
        reading = ""
        rubric = self._rubric
        if case is not None:
            number = rollouts.number_of(self._db, case.id)
            earlier = recording.own_label(self._db, case.id, self.annotator)
            given = assignments.in_force(self._db, number, self.annotator)
            was_called = given is not None and given.queue == "conflicts"
            has_ruled = any(label.adjudicated for label in (earlier, undone) if label)
            if to_adjudicate or was_called or has_ruled:
                reading = RULING
            elif given:
                reading = given.reading
            changed = _label_to_change(earlier, reading == RULING)
            draft = self._draft_for(number, reading, changed or undone)
            rubric = current_rubric(self._db, case.task)
            seen = self._rubrics_seen.setdefault(case.task, rubric)
            self.rubric_changed = seen != rubric
            self._rubrics_seen[case.task] = rubric
        self.upcoming.opened(case)
        self.case = case
        self.earlier = earlier
        self.draft = draft
        self.is_second_look = reading == SECOND_LOOK
        self.is_adjudication = reading == RULING
        self._rubric = rubric
        self._opened = time.monotonic()
        self._details_found = Details.of(draft)
        # The details of a label that was undone are now nowhere but in this draft.
        self._kept = draft.cleared() if undone else replace(draft)

    def open(self, rollout_id: str, *, to_adjudicate: bool = False) -> None:
        """Shows a case that the person chose, or its duplicate that has their label."""
        copy = recording.labelled_copy(self._db, rollout_id, self.annotator)
        (case,) = cases_of(self._db, [copy])
        is_open = self.case is not None and self.case.id == case.id
        if not is_open or to_adjudicate:
            self._interrupt(case, to_adjudicate=to_adjudicate)
        if not is_open:
            self.by_hand = True
        self.brought_by = "choice"

    def _interrupt(
        self, case: Case, undone: Label | None = None, to_adjudicate: bool = False
    ) -> None:
        """Sets a case from the queue aside, to come back to it next."""
        before = self.case
        self.keep_draft()
        self._show(case, undone, to_adjudicate)
        if before and before.id != case.id and not self.by_hand:
            self.upcoming.cases.appendleft(before)

    def _case(self, rollout_id: str) -> Case:
        return cases_of(self._db, [rollouts.number_of(self._db, rollout_id)])[0]

    # The open case

    @property
    def _number(self) -> int:
        assert self.case is not None
        return rollouts.number_of(self._db, self.case.id)

    @property
    def _seconds(self) -> float:
        return round(self.draft.seconds + time.monotonic() - self._opened, 2)

    @property
    def task(self) -> Task:
        case = self.case or (self.last.case if self.last else None)
        return task_named(case.task if case else DEFAULT_TASK)

    @property
    def edited(self) -> Label | None:
        """The saved label that the draft's details belong to."""
        return _label_to_change(self.earlier, self.is_adjudication)

    @property
    def is_in_label(self) -> bool:
        """The details on the screen are those of a saved label."""
        return self.edited is not None and Details.of(self.draft) == Details.of(self.edited)

    def _write_draft(self) -> None:
        draft = replace(self.draft, seconds=self._seconds)
        if self.is_in_label:  # a copy would go stale if the label changed
            draft = draft.with_details(Details())
        assignments.set_draft(self._db, self._number, self.annotator, asdict(draft))

    def keep_draft(self) -> None:
        """So that the person comes back to it, after a quit or a crash."""
        draft = replace(self.draft, saw_arithmetic=self._kept.saw_arithmetic)  # worth no write
        if self.case and draft != self._kept and not self.read_only:
            self._write_draft()
            self._kept = replace(self.draft)

    def claims(self, case: Case) -> evidence.Claims:
        return {} if self._hides_arithmetic else evidence.computed(case, self._judge)

    def read_before(self) -> evidence.ReadBefore:
        """Nothing for a case that is read again, which is there to be read afresh."""
        assert self.case is not None
        if any(one.annotator == self.annotator for one in self.labels_on(self.case)):
            return evidence.ReadBefore()
        return evidence.read_before(self._db, self.case, self._number, self.annotator)

    def labels_on(self, case: Case) -> list[Label]:
        return recording.labels_on(self._db, case.id)

    def _refuse_if_labelled_meanwhile(self) -> None:
        assert self.case is not None
        shown = self.earlier
        self.earlier = recording.own_label(self._db, self.case.id, self.annotator)
        if self.earlier and self.earlier != shown:
            raise AuditError(
                f"Another screen has just labelled this case as {self.annotator}."
                " To replace that label, press the key again."
            )

    def save(self, verdict: str) -> None:
        """Raises, with the case still open, if the label cannot be written."""
        assert self.case is not None
        draft = self.draft.with_details(Details.of(self.draft).fitting(verdict))
        given = asdict(draft) | {"verdict": verdict, "seconds": self._seconds}
        cot = self.case.problem, self.case.response
        ahead = deque(case for case in self.upcoming.cases if (case.problem, case.response) != cot)
        with self._db.write():
            self._refuse_if_labelled_meanwhile()
            assignments.set_draft(self._db, self._number, self.annotator, asdict(draft.cleared()))
            if ahead:  # the newest draft says which case to come back to
                coming = rollouts.number_of(self._db, ahead[0].id)
                kept = assignments.draft(self._db, coming, self.annotator) or {}
                kept["folded"] = draft.folded
                assignments.set_draft(self._db, coming, self.annotator, kept)
            if self.by_hand and self._has_filtered:
                # The person may have picked it because a list left it out.
                blindness.record_view(self._db, [self._number], self.annotator)
            label = recording.record(
                self._db,
                self.case.id,
                self.annotator,
                given,
                self.order.screen,
                self._rubric,
                adjudicates=self.is_adjudication,
            )
        self.last = Saved(self.case, label, just_now=True)
        self._kept = replace(self.draft)
        self.upcoming.cases = ahead
        is_new_label = self.earlier is None
        if is_new_label and not label.reading:
            self.labelled += 1
        if is_new_label and self.is_second_look:
            self.looks_left = max(0, self.looks_left - 1)

    def _amended(self) -> Label | None:
        """The saved label with what the person has changed since opening it, if anything."""
        details = Details.of(self.draft)
        label = self.edited
        if label is None or details == self._details_found:
            return None
        details = details.fitting(label.verdict)
        if details == Details.of(label).fitting(label.verdict):
            return None
        return replace(label, **details._asdict())

    def save_details(self) -> bool:
        """Puts a changed step, kind or note into the saved label. Says whether there was any."""
        if self.case is None or self._amended() is None:
            return False
        with self._db.write():
            self._refuse_if_labelled_meanwhile()
            changed = self._amended()
            if changed is None:
                return False
            label = recording.amend(self._db, changed, self._seconds, self.order.screen)
            assignments.set_draft(
                self._db, self._number, self.annotator, asdict(self.draft.cleared())
            )
        self.earlier = label
        self.last = Saved(self.case, label, just_now=True)
        self.draft.seconds = 0
        self._opened = time.monotonic()
        self._details_found = Details.of(self.draft)
        # A step or a kind that a sound label cannot hold goes back into the draft.
        self._kept = self.draft.cleared()
        return True

    def undo(self) -> bool:
        self._look_back()
        undone = self.last
        if undone is None or recording.undo(self._db, self.annotator, self.order.screen) is None:
            return False
        self._look_back()
        self._interrupt(self._case(undone.case.id), undone.label)
        was_chosen = undone.label.queue == PICKED or undone.label.adjudicated
        is_from_queue = undone.label.adjudicated and self.order.queue == "conflicts"
        self.by_hand = (was_chosen or self.earlier is not None) and not is_from_queue
        self.brought_by = "undo"
        self._count_looks()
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

    def may_see_votes(self) -> bool:
        """On the open case: the person has given their verdict, or nothing is left to hide."""
        if self.show_judge or self.read_only or self.is_second_look or self.earlier:
            return True
        return labels.vote_view(self._db, self._number, self.annotator) is not None

    def problem_note(self) -> str:
        return corrections.problem_note(self._db, self._number, self.annotator)

    def set_problem_note(self, text: str) -> None:
        corrections.set_problem_note(self._db, self._number, self.annotator, text)

    def report_answer(self, note: str | None, gold: str | None, correct: bool | None) -> int:
        """A correction may change golds, and take cases out of the queue."""
        from auditor.review.correcting import report_answer

        assert self.case is not None
        changed = report_answer(self._db, self.case.id, self.annotator, note, gold, correct)
        self.upcoming.collect(wait=True)
        ahead = (self._case(case.id) for case in self.upcoming.cases)
        self.upcoming.cases = deque(case for case in ahead if case.correct)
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

        hidden = self.upcoming.unread
        if self.case and self.by_hand and self.case not in self.upcoming.cases:
            hidden.discard(self.case.id)  # it stays in the list that it was opened from
        self._has_filtered |= wanted.is_telling
        return browse(
            self._db,
            wanted,
            self.annotator,
            self.order.judge,
            self.show_judge,
            hidden,
            self._snapshot,
        )

    def version(self) -> tuple[int, int]:
        """Changes whenever a figure may have."""
        return self._db.version()

    def analysis_to_show(self) -> "Analysis":
        """What its figures give away is on disk as seen when this returns."""
        analysis = self._analysis(self.order.judge, self.order.trust_labels)
        blindness.record_figures(self._db, analysis, self.annotator)
        return analysis
