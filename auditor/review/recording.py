"""Writing to the label log: verdicts, edits and undo."""

import uuid
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from auditor.estimates.consensus import current
from auditor.review.cases import Reveal
from auditor.review.rubric import current_rubric
from auditor.rowformat import fields as kinds
from auditor.rowformat.fields import FieldError, Fields
from auditor.text.steps import step_spans
from cot_audit_store import assignments, judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import IMPORTED, PICKED, Label, timestamp


def own_log(db: Database, rollout: int, annotator: str) -> list[Label]:
    return [
        label for label in labels.logs_of(db, [rollout])[rollout] if label.annotator == annotator
    ]


def _append(db: Database, rollout: int, label: Label, screen: int) -> Label:
    """Dates the entry after this person's last one on the rollout, whatever the clock says."""
    log, at = own_log(db, rollout, label.annotator), timestamp()
    if log and at <= log[-1].at:
        at = timestamp(datetime.fromisoformat(log[-1].at) + timedelta(microseconds=1))
    seen = bool(labels.vote_view(db, rollout, label.annotator)) or any(e.saw_votes for e in log)
    label = replace(label, uid=uuid.uuid4().hex, at=at, saw_votes=seen)
    labels.append(db, [(rollout, label)], screen=screen)
    return label


def _checked(db: Database, rollout: int, annotator: str, given: dict[str, Any]) -> Label:
    values = Fields(given)
    try:
        label = Label(
            uid="",
            annotator=annotator,
            verdict=values.required("verdict", kinds.label_verdict),
            at="",
            queue=PICKED,
            error_step=values.optional("error_step", kinds.step),
            error_kind=values.optional("error_kind", kinds.scalar),
            note=values.optional("note", kinds.text) or None,
            seconds=values.optional("seconds", kinds.duration),
        )
    except FieldError as error:
        raise AuditError(f"The label's {error}.") from None
    if label.error_step:
        (stored,) = rollouts.by_numbers(db, [rollout])
        if label.error_step > (steps := len(step_spans(stored.response, stored.steps))):
            raise AuditError(f"The label's error_step is {label.error_step}, of {steps} steps.")
    return label


def record(
    db: Database, rollout_id: str, annotator: str, given: dict[str, Any], screen: int = 0
) -> Label:
    with db.write():
        rollout = rollouts.number_of(db, rollout_id)
        rubric = current_rubric(db)
        labels.save_rubric(db, *rubric)
        label = replace(_checked(db, rollout, annotator, given), rubric=rubric.version)
        earlier = [entry for entry in own_log(db, rollout, annotator) if entry.queue != IMPORTED]
        if origin := assignments.find(db, rollout, annotator) or (earlier[-1] if earlier else None):
            label = replace(
                label,
                queue=origin.queue,
                reason=origin.reason,
                queue_saw=origin.queue_saw or None,
                adjudicated=origin.queue == "conflicts",
            )
        return _append(db, rollout, label, screen)


def _not_undone(db: Database, annotator: str) -> list[tuple[int, Label, int]]:
    """This person's entries, each with its rollout and its screen, in the order made."""
    stack: list[tuple[int, Label, int]] = []
    for entry in labels.made_here(db, annotator):
        if not entry[1].undo:
            stack.append(entry)
        elif undone := [place for place, earlier in enumerate(stack) if earlier[0] == entry[0]]:
            del stack[undone[-1]]
    return stack


def last_labelled(db: Database, annotator: str, screen: int = 0) -> tuple[int, Label] | None:
    """The rollout and the label that an undo would take back. A screen leaves another's alone."""
    of_others = set()
    for rollout, label, made_on in reversed(_not_undone(db, annotator)):
        if screen and made_on not in (0, screen):
            of_others.add(rollout)
        elif rollout not in of_others:
            return rollout, label
    return None


def labelled_by(db: Database, annotator: str) -> int:
    return len({entry[0] for entry in _not_undone(db, annotator)})


def undo(db: Database, annotator: str, screen: int = 0) -> int | None:
    """Restores what stood before this person's last label. Returns the rollout."""
    with db.write():
        last = last_labelled(db, annotator, screen)
        if last is None:
            return None
        rollout, label = last
        before: list[Label] = []
        for entry in own_log(db, rollout, annotator):
            before = before[:-1] if entry.undo else [*before, entry]
        before = [entry for entry in before if entry.uid != label.uid]
        nothing = replace(label, verdict=None, error_step=None, error_kind=None, note=None)
        restored = replace(before[-1] if before else nothing, undo=True, seconds=None)
        _append(db, rollout, restored, screen)
        if label.adjudicated or not before:  # the case is open again
            assignments.renew(db, [rollout], annotator, assignments.HOLD_SECONDS, screen)
        return rollout


def reveal(db: Database, rollout_id: str, annotator: str) -> Reveal:
    """The vote view is on disk before anything is returned."""
    rollout = rollouts.number_of(db, rollout_id)
    voters = {judge.name: judge for judge in judges.voting(db)}
    votes = [vote for vote in judges.votes_on(db, [rollout])[rollout] if vote.judge in voters]
    found = labels_on(db, rollout_id)
    is_telling = votes or any(label.annotator != annotator for label in found)
    if is_telling and not labels.vote_view(db, rollout, annotator):
        labels.record_vote_view(db, [rollout], annotator)
    (stored,) = rollouts.by_numbers(db, [rollout])
    assignment = assignments.find(db, rollout, annotator)
    return Reveal(
        stored.curve,
        stored.correct,
        assignment.reason if assignment else None,
        [voters[name] for name in dict.fromkeys(vote.judge for vote in votes)],
        votes,
        found,
    )


def labels_on(db: Database, rollout_id: str) -> list[Label]:
    rollout = rollouts.number_of(db, rollout_id)
    return [
        label for label in current(labels.logs_of(db, [rollout])[rollout]).values() if label.verdict
    ]
