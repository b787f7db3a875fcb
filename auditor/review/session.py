"""One screen's work: the way from case to case, and the last one labelled."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from auditor.review import blindness, evidence, recording, second_look
from auditor.review.assigning import OVERLAP, Order, conflicts, second_looks
from auditor.review.cases import Case, Reveal, cases_of
from auditor.review.draft import Draft
from auditor.review.open_case import OpenCase
from auditor.review.tour import Tour
from auditor.review.upcoming import Upcoming
from cot_audit_judge.rubrics import Rubric, current_rubric
from cot_audit_judge.tasks import DEFAULT_TASK, Task, task_named
from cot_audit_store import assignments, corrections, judges, labels, rollouts, totals
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Busy
from cot_audit_store.records import Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot
    from auditor.review.browsing import Filter, Listing

FEWEST_FOR_OFFER = 5  # labels, before a second look is offered
MOST_RECENT = 8  # labels on show. Far fewer than come between a case and its repeat
# The longest waits for a locked file, in seconds, so that the screen stays alive and can be left.
SCREEN_WAITS = 0.5
CHORE_WAITS = 0.01
PLANNER_WAITS = 5


@dataclass
class Saved:
    """A label of the person's, and its case."""

    case: Case
    label: Label


def _has_same_cot(case: Case, other: Case) -> bool:
    return case.problem == other.problem and case.response == other.response


class ReviewSession:
    """Everything that the screens read from the file, and write to it.

    `Upcoming` holds the cases that are still to come, and `OpenCase` the one being read.
    """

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
        run: Sequence[str] = (),
        with_queue: bool = True,
        tour: Tour | None = None,
    ) -> None:
        """Without a queue, the session reserves nothing, and has only cases that are opened."""
        db.wait_at_most(SCREEN_WAITS, PLANNER_WAITS)
        self.db = db
        self._snapshot = snapshot
        self._analysis = analysis

        # What stays the same throughout
        self.annotator = recording.one_spelling(db, annotator)
        self.show_judge = show_judge
        self.tour = tour
        self.read_only = db.read_only
        self.is_pack = bool(db.setting("packed_for"))
        self._judge = judges.named(db, judge)
        self._hides_arithmetic = db.setting("hide_arithmetic")

        # The open case, and how it came to be open
        self._open: OpenCase | None = None
        self.by_hand = False  # the queue does not hold it, so the person may leave it
        self.brought_by: Literal["queue", "choice", "undo"] = "queue"
        self.fetched = False  # the queue has answered, if only that it is empty
        self._rubric = current_rubric(db)
        self.rubric_changed = False  # since the last case of the same task

        # What the person has done so far
        self.recent: list[Saved] = []  # the newest first
        self.labelled = 0
        self.cases_left = 0  # in a queue that has an end: second looks or conflicts
        self.pack_size = 0
        self._rubrics_seen: dict[str, Rubric] = {}  # by task
        self.has_seen_lists = False  # that were chosen by votes or labels

        judge_name = self._judge.name if self._judge else None
        order = Order(self.annotator, queue, judge_name, trust_labels, overlap, runs=run)
        self.upcoming = Upcoming(db, snapshot, order, serves=with_queue and not db.read_only)
        self.look_back()
        if tour and queue == "auto" and not labels.labelled(db):
            with suppress(AuditError):  # their run may have been removed
                self.upcoming.cases.extend(map(self._load_case, tour.first_cases))
        with suppress(Busy):  # the screen opens, and tries again
            self._count_cases_left()
            self.advance()

    @property
    def order(self) -> Order:
        return self.upcoming.order

    @property
    def last(self) -> Saved | None:
        return self.recent[0] if self.recent else None

    def stay(self) -> None:
        """Keep the person's cases reserved, since they are still here."""
        self.upcoming.renew(with_open_case=not self.by_hand)

    def stop_clock(self) -> None:
        """Count no more time for the open case, since the person has gone to another screen."""
        if self._open:
            self._open.stop_clock()

    def start_clock(self) -> None:
        if self._open:
            self._open.start_clock()

    @contextmanager
    def chore(self) -> Iterator[None]:
        """Hardly wait for a locked file. This is for work that a timer will try again."""
        self.db.wait_at_most(CHORE_WAITS, PLANNER_WAITS)
        try:
            yield
        finally:
            self.db.wait_at_most(SCREEN_WAITS, PLANNER_WAITS)

    def close(self) -> None:
        self.upcoming.close()
        self.count_again()
        with suppress(AuditError):
            self.keep_draft()

    # The queue

    def advance(self) -> None:
        """Open the queue's next case. If this raises, no case is open and `fetched` is false."""
        self._set_open(None)
        self.by_hand = False
        self.brought_by = "queue"
        self.fetched = False
        if self.upcoming.to_go:
            self.upcoming.to_go = self.unanimous_wanted()
        case = self._take_next()
        while case and self._is_settled_conflict(case):
            self._count_cases_left()
            case = self._take_next()
        if case is not None:
            self._show(case)
        self.fetched = True

    def _is_settled_conflict(self, case: Case) -> bool:
        """A conflict may have been adjudicated elsewhere while it waited in this queue."""
        return self.order.queue == "conflicts" and bool(recording.ruling_on(self.db, case.id))

    @property
    def has_queue_case(self) -> bool:
        """Whether the open case is the queue's, and still wants a verdict."""
        if self.case is None or self.by_hand:
            return False
        return not self._is_settled_conflict(self.case)

    def _take_next(self) -> Case | None:
        if not self.upcoming.serves:
            return None
        if not self.upcoming.first:
            # Fail soon if the file is locked, or the screen would freeze while the planner waits.
            with self.db.write():
                pass
        return self.upcoming.take()

    def unanimous_wanted(self) -> int:
        """Count the further cases that would turn the ranges from disputed ones into estimates."""
        if self.read_only:
            return 0
        if not self.upcoming.to_go and self.order.queue != "disagreements":
            return 0
        from auditor.planning.queues import unanimous_wanted

        analysis = self._analysis(self.order.judge, self.order.trust_labels)
        disputed = analysis.snapshot.disputed
        is_wanted = analysis.snapshot.in_runs(self.order.runs) & ~disputed & ~analysis.labels.read
        left = len(set(analysis.population.original[is_wanted].tolist()))
        return min(left, unanimous_wanted(analysis.readings, disputed))

    def switch_queue(self, queue: str) -> None:
        """Give back the reserved cases. `advance` then shows the first of the new queue."""
        self.keep_draft()
        to_go = self.unanimous_wanted() if queue == "auto" else 0
        self.upcoming.switch(queue, to_go)
        self._count_cases_left()

    def _count_cases_left(self) -> None:
        if self.order.queue == second_look.QUEUE:
            self.cases_left = self.second_looks()
        elif self.order.queue == "conflicts":
            numbers = [case.rollout for case in conflicts(self.db, self._snapshot, self.order)]
            self.cases_left = len(set(rollouts.digests(self.db, numbers).values()))
        else:
            self.cases_left = 0

    def second_looks(self) -> int:
        """Count the second looks to be had. This counts as seeing the votes on one's own cases."""
        if self.read_only:
            return 0
        return len(second_looks(self.db, self._snapshot, self.order))

    def offers_second_look(self) -> bool:
        if self.read_only or self.labelled < FEWEST_FOR_OFFER:
            return False
        return second_look.is_worth_offering(self.db, self.annotator, self.order.judge)

    # Opening a case

    def open(self, rollout_id: str, *, to_adjudicate: bool = False) -> None:
        """Show a case that the person chose, or its duplicate that has their label."""
        copy = recording.labelled_copy(self.db, rollout_id, self.annotator)
        (case,) = cases_of(self.db, [copy])
        was_open = self.case is not None and self.case.id == case.id
        if not was_open or to_adjudicate:
            self._interrupt(case, to_adjudicate=to_adjudicate)
        if not was_open:
            self.by_hand = True
        self.brought_by = "choice"

    def _interrupt(
        self, case: Case, *, undone: Label | None = None, to_adjudicate: bool = False
    ) -> None:
        """Show `case` out of turn. If the open case is the queue's, it will come next."""
        interrupted = self.case
        self.keep_draft()
        self._show(case, undone=undone, to_adjudicate=to_adjudicate)
        if interrupted and interrupted.id != case.id and not self.by_hand:
            self.upcoming.cases.appendleft(interrupted)

    def _show(
        self, case: Case, *, undone: Label | None = None, to_adjudicate: bool = False
    ) -> None:
        """Make `case` the open one. If the file cannot be read, nothing changes."""
        opened = OpenCase(self.db, self.annotator, case, undone=undone, to_adjudicate=to_adjudicate)
        rubric = current_rubric(self.db, case.task)
        self.rubric_changed = self._rubrics_seen.get(case.task, rubric) != rubric
        self._rubrics_seen[case.task] = rubric
        self._rubric = rubric
        self._set_open(opened)

    def _set_open(self, opened: OpenCase | None) -> None:
        self._open = opened
        self.upcoming.opened(self.case)

    def _load_case(self, rollout_id: str) -> Case:
        return cases_of(self.db, [rollouts.number_of(self.db, rollout_id)])[0]

    # The open case. The properties may also be read while there is none.

    @property
    def case(self) -> Case | None:
        return self._open.case if self._open else None

    @property
    def draft(self) -> Draft:
        return self._open.draft if self._open else Draft()

    @property
    def earlier(self) -> Label | None:
        """This person's label on the open case."""
        return self._open.earlier if self._open else None

    @property
    def edited(self) -> Label | None:
        """The saved label that the draft's details belong to."""
        return self._open.edited if self._open else None

    @property
    def is_in_label(self) -> bool:
        """Whether the details on the screen are those of a saved label."""
        return self._open is not None and self._open.is_in_label

    @property
    def is_second_look(self) -> bool:
        return self._open is not None and self._open.is_second_look

    @property
    def is_adjudication(self) -> bool:
        return self._open is not None and self._open.is_adjudication

    @property
    def task(self) -> Task:
        """The task of the open case, or else of the last one."""
        if self.case:
            return task_named(self.case.task)
        if self.last:
            return task_named(self.last.case.task)
        return task_named(DEFAULT_TASK)

    def _must_be_open(self) -> OpenCase:
        assert self._open is not None
        return self._open

    def keep_draft(self) -> None:
        if self._open and not self.read_only:
            self._open.keep_draft()

    def claims(self, case: Case) -> evidence.Claims:
        if self._hides_arithmetic:
            return {}
        return evidence.computed(case, self._judge)

    def read_before(self) -> evidence.ReadBefore:
        """Find the steps that the person knows. A case that they read again is read afresh."""
        opened = self._must_be_open()
        if any(label.annotator == self.annotator for label in self.labels_on(opened.case)):
            return evidence.ReadBefore()
        return evidence.read_before(self.db, opened.case, opened.number, self.annotator)

    def labels_on(self, case: Case) -> list[Label]:
        return recording.labels_on(self.db, case.id)

    def reveal(self, case: Case) -> Reveal:
        return recording.reveal(self.db, case.id, self.annotator)

    def may_see_votes(self) -> bool:
        """Say whether the open case has the person's verdict, or nothing left to hide."""
        if self.show_judge or self.read_only or self.is_second_look or self.earlier:
            return True
        return labels.vote_view(self.db, self._must_be_open().number, self.annotator) is not None

    def problem_note(self) -> str:
        return corrections.problem_note(self.db, self._must_be_open().number, self.annotator)

    def set_problem_note(self, text: str) -> None:
        corrections.set_problem_note(self.db, self._must_be_open().number, self.annotator, text)

    def report_answer(self, note: str | None, gold: str | None, correct: bool | None) -> int:
        """Report the open case's answer check. Cases that are then wrong leave the queue."""
        from auditor.review.correcting import report_answer

        opened = self._must_be_open()
        changed = report_answer(self.db, opened.case.id, self.annotator, note, gold, correct)
        self.upcoming.collect(wait=True)
        reloaded = [self._load_case(case.id) for case in self.upcoming.cases]
        self.upcoming.cases = deque(case for case in reloaded if case.correct)
        opened.case = self._load_case(opened.case.id)
        self.look_back()  # a pack may now have a case less
        if not opened.case.correct and not self.by_hand:
            self.advance()
        return changed

    # Labels

    def save(self, verdict: str) -> None:
        """Label the open case. If the label cannot be written, this raises and it stays open."""
        opened = self._must_be_open()
        fields = opened.label_fields(verdict)
        # The label also holds for any duplicate that is waiting.
        ahead = deque(case for case in self.upcoming.cases if not _has_same_cot(case, opened.case))
        with self.db.write():
            opened.refuse_if_labelled_meanwhile()
            opened.refuse_if_settled_meanwhile()
            opened.clear_stored_draft()
            if ahead:
                self._start_draft_of(ahead[0], opened.draft.folded)
            if self.by_hand and self.has_seen_lists:
                # The person may have picked it because a list left it out.
                blindness.record_view(self.db, [opened.number], self.annotator)
            label = recording.record(
                self.db,
                opened.case.id,
                self.annotator,
                fields,
                self.order.screen,
                self._rubric,
                adjudicates=opened.is_adjudication,
            )

        opened.mark_draft_kept()
        self._remember(Saved(opened.case, label))
        self.upcoming.cases = ahead
        is_new_label = opened.earlier is None
        if is_new_label and not label.reading:
            self.labelled += 1
        if opened.edited is None and opened.queue == self.order.queue:
            self.cases_left = max(0, self.cases_left - 1)

    def _remember(self, saved: Saved) -> None:
        others = [other for other in self.recent if other.case.id != saved.case.id]
        self.recent = [saved, *others][:MOST_RECENT]

    def _start_draft_of(self, next_case: Case, folded: bool) -> None:
        """Write the next case's draft, because a new screen resumes at the newest draft."""
        number = rollouts.number_of(self.db, next_case.id)
        draft = assignments.draft(self.db, number, self.annotator) or {}
        draft["folded"] = folded
        assignments.set_draft(self.db, number, self.annotator, draft)

    def save_details(self) -> bool:
        """Put a changed step, kind or note into the saved label, and say whether there was any."""
        if self._open is None:
            return False
        label = self._open.save_details(self.order.screen)
        if label is None:
            return False
        self._remember(Saved(self._open.case, label))
        return True

    def undo(self) -> bool:
        """Take back the last label and open its case again. Say whether there was one."""
        self.look_back()
        undone = self.last
        if undone is None:
            return False
        if recording.undo(self.db, self.annotator, self.order.screen) is None:
            return False
        self.look_back()
        self._interrupt(self._load_case(undone.case.id), undone=undone.label)
        self.by_hand = not self._is_back_in_queue(undone.label)
        self.brought_by = "undo"
        self._count_cases_left()
        return True

    def _is_back_in_queue(self, undone: Label) -> bool:
        """Say whether the queue wants a verdict on the open case, now that a label is undone."""
        if undone.role == "adjudication":
            return self.order.queue == "conflicts"
        return undone.origin != "picked" and self.earlier is None

    def look_back(self) -> None:
        """Read from the file which labels are the person's last, and how many they have given."""
        entries = recording.recently_labelled(self.db, self.annotator, self.order.screen)
        entries = entries[:MOST_RECENT]
        cases = cases_of(self.db, [entry.rollout for entry in entries])
        self.recent = [Saved(case, entry.label) for case, entry in zip(cases, entries, strict=True)]
        self.pack_size = totals.read(self.db)["correct"] if self.is_pack else 0
        self.labelled = recording.labelled_by(self.db, self.annotator)

    def count_again(self) -> bool:
        """Count the labels anew, as another screen may add some. Say whether the count changed."""
        before = self.labelled
        with suppress(AuditError):
            self.labelled = recording.labelled_by(self.db, self.annotator)
        return self.labelled != before

    # The file as a whole

    def rubric(self) -> Rubric:
        """Return the rubric that the open case was shown under, even if it has since changed."""
        return self._rubric

    def has_correct_answer(self) -> bool:
        return totals.read(self.db)["correct"] > 0

    def browse(self, wanted: "Filter") -> "Listing":
        from auditor.review.browsing import Listing

        hidden = self.upcoming.unread
        if self.case and self.by_hand and self.case not in self.upcoming.cases:
            hidden.discard(self.case.id)  # it stays in the list that it was opened from
        if wanted.is_telling:
            self.has_seen_lists = True
        return Listing(
            self.db,
            wanted,
            self.annotator,
            self.order.judge,
            self.show_judge,
            hidden,
            self._snapshot,
        )

    def analysis_to_show(self) -> "Analysis":
        """Return the analysis, after recording as seen what its figures give away."""
        analysis = self._analysis(self.order.judge, self.order.trust_labels)
        blindness.record_figures(self.db, analysis, self.annotator)
        return analysis
