"""The case that a person has before them: their draft, their earlier label, and their time."""

import time
from dataclasses import asdict, replace
from typing import Any

from auditor.review import recording, second_look
from auditor.review.cases import Case
from auditor.review.draft import Details, Draft
from cot_audit_store import assignments, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import SECOND_LOOK, Label

RULING = "ruling"  # the reading that an adjudication's draft belongs to


class OpenCase:
    """One visit of a person to a case. Opening it reads the file, and writes nothing."""

    def __init__(
        self,
        db: Database,
        annotator: str,
        case: Case,
        *,
        undone: Label | None = None,
        to_adjudicate: bool = False,
    ) -> None:
        """If an undo has brought the case back, `undone` is the label that it took away."""
        self._db = db
        self._annotator = annotator
        self.case = case
        self.earlier = recording.own_label(db, case.id, annotator)  # the person's label on it
        self._shown_ruling = recording.ruling_on(db, case.id)
        self._reading = self._which_reading(undone, to_adjudicate)
        self.draft = self._starting_draft(self.edited or undone)
        self.opened_at = time.monotonic()  # moved on by the time spent on other screens
        self._left_at: float | None = None  # for another screen
        self._details_at_opening = Details.of(self.draft)
        # The draft needs no write while it equals this. The details of a label that was undone
        # are now nowhere else, so they do need one.
        self._kept = self.draft.cleared() if undone else replace(self.draft)

    def _which_reading(self, undone: Label | None, to_adjudicate: bool) -> str:
        assignment = assignments.in_force(self._db, self.number, self._annotator)
        was_called = assignment is not None and assignment.queue == "conflicts"
        has_ruled = any(label.role == "adjudication" for label in (self.earlier, undone) if label)
        if to_adjudicate or was_called or has_ruled:
            return RULING
        return assignment.reading if assignment else ""

    def _starting_draft(self, label: Label | None) -> Draft:
        """Return the person's stored draft. If that has no details, it takes those of `label`."""
        stored = assignments.draft(self._db, self.number, self._annotator) or {}
        draft = Draft(**stored)
        if draft.reading != self._reading:  # a repeat would not be blind with the first's notes
            draft = replace(draft.cleared(), reading=self._reading)
        if label and not any(Details.of(draft)):
            draft = draft.with_details(Details.of(label))
            if draft.step == 1:
                draft.step = label.error_step or 1
        return draft

    @property
    def number(self) -> int:
        """The rollout's number. It is looked up each time, as its run may have been removed."""
        return rollouts.number_of(self._db, self.case.id)

    @property
    def is_second_look(self) -> bool:
        return self._reading == SECOND_LOOK

    @property
    def is_adjudication(self) -> bool:
        return self._reading == RULING

    @property
    def queue(self) -> str | None:
        """The queue that serves this kind of reading, if only one does."""
        return {SECOND_LOOK: second_look.QUEUE, RULING: "conflicts"}.get(self._reading)

    @property
    def seconds(self) -> float:
        """The time spent on the case, with that of earlier visits which gave no label."""
        return round(self.draft.seconds + self._clock() - self.opened_at, 2)

    def _clock(self) -> float:
        return self._left_at or time.monotonic()

    def stop_clock(self) -> None:
        self._left_at = self._clock()

    def start_clock(self) -> None:
        if self._left_at is not None:
            self.opened_at += time.monotonic() - self._left_at
            self._left_at = None

    @property
    def edited(self) -> Label | None:
        """The saved label that the draft's details belong to.

        An adjudication starts afresh: the notes of the person's own reading may argue against it.
        """
        if self.earlier and self.is_adjudication and self.earlier.role != "adjudication":
            return None
        return self.earlier

    @property
    def is_in_label(self) -> bool:
        """Whether the draft's details are those of a saved label."""
        return self.edited is not None and Details.of(self.draft) == Details.of(self.edited)

    # The draft

    def keep_draft(self) -> None:
        """Write the draft if it has changed, so that it outlasts a quit or a crash."""
        # That the person saw the checked calculations is not worth a write of its own.
        if replace(self.draft, saw_arithmetic=self._kept.saw_arithmetic) == self._kept:
            return
        draft = replace(self.draft, seconds=self.seconds)
        if self.is_in_label:  # a copy of the label's details would go stale if it changed
            draft = draft.with_details(Details())
        self._write_draft(draft)
        self.mark_draft_kept()

    def mark_draft_kept(self) -> None:
        """Take the draft as it is now to need no write."""
        self._kept = replace(self.draft)

    def clear_stored_draft(self) -> None:
        """Leave in the file only what is still worth knowing once there is a label."""
        self._write_draft(self.draft.cleared())

    def _write_draft(self, draft: Draft) -> None:
        assignments.set_draft(self._db, self.number, self._annotator, asdict(draft))

    # The label

    def label_fields(self, verdict: str) -> dict[str, Any]:
        """Return what `recording.record` needs to make a label with this verdict."""
        details = Details.of(self.draft).fitting(verdict)
        return {
            **details._asdict(),
            "verdict": verdict,
            "seconds": self.seconds,
            "saw_arithmetic": self.draft.saw_arithmetic,
        }

    def refuse_if_labelled_meanwhile(self) -> None:
        """Raise if the person's label has changed since it was shown. A second try will pass."""
        shown = self.earlier
        self.earlier = recording.own_label(self._db, self.case.id, self._annotator)
        if self.earlier and self.earlier != shown:
            raise AuditError(
                f"Another screen has just labelled this case as {self._annotator}."
                " To replace that label, press the key again."
            )

    def refuse_if_settled_meanwhile(self) -> None:
        """Raise if an adjudication would replace one that was not shown. A second try will pass."""
        shown = self._shown_ruling
        ruling = recording.ruling_on(self._db, self.case.id)
        self._shown_ruling = ruling
        if self.is_adjudication and ruling and ruling != shown and ruling != self.earlier:
            raise AuditError(
                f"{ruling.annotator} has just adjudicated this case as {ruling.verdict}."
                " To overrule that, press the key again."
            )

    def save_details(self, screen: int) -> Label | None:
        """Put a changed step, kind or note into the saved label. Return None if none changed."""
        if self._amended() is None:
            return None
        with self._db.write():
            self.refuse_if_labelled_meanwhile()
            amended = self._amended()  # again, as another screen may have undone the label
            if amended is None:
                return None
            label = recording.amend(self._db, amended, self.seconds, screen)
            self.clear_stored_draft()

        self.earlier = label
        self.draft.seconds = 0
        self.opened_at = self._clock()
        self._details_at_opening = Details.of(self.draft)
        # A step or a kind that a sound label cannot hold goes back into the stored draft.
        self._kept = self.draft.cleared()
        return label

    def _amended(self) -> Label | None:
        """Return the saved label with what the person has changed since opening it, if anything."""
        details = Details.of(self.draft)
        label = self.edited
        if label is None or details == self._details_at_opening:
            return None
        details = details.fitting(label.verdict)
        if details == Details.of(label).fitting(label.verdict):
            return None
        return replace(label, **details._asdict())
