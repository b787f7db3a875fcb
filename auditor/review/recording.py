"""Writing to the label log: who is labelling, their verdicts, edits and undo."""

import getpass
import uuid
from dataclasses import replace
from typing import Any

from auditor.estimates.consensus import standing_labels
from auditor.review import blindness
from auditor.review.cases import Reveal
from auditor.rows.format import fields as kinds
from auditor.rows.format.fields import FieldError, Fields
from auditor.text.steps import step_spans
from cot_audit_judge.rubrics import Rubric, current_rubric
from cot_audit_store import assignments, judges, labels, rollouts, search
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import (
    IMPORTED,
    PICKED,
    Assignment,
    Label,
    Rollout,
    just_after,
    timestamp,
)


def annotator_name(db: Database, given: str | None) -> str:
    """The name given, or that of the person whom a pack is for, or the login name."""
    packed_for = db.setting("packed_for")
    if given is None or (packed_for and str(given).strip().casefold() == packed_for.casefold()):
        given = packed_for
    try:
        name = (getpass.getuser() if given is None else str(given)).strip()
    except (KeyError, OSError):  # a container whose user has no name
        name = ""
    if not name:
        raise AuditError("The annotator needs a name. Give one with ", Option("annotator"), ".")
    return name


def one_spelling(db: Database, given: str | None) -> str:
    """Under two names, a person would be their own second reader."""
    name = annotator_name(db, given)
    alike = [other for other in labels.annotators(db) if other.casefold() == name.casefold()]
    if alike and name not in alike:
        raise AuditError(
            f"This file has labels by {alike[0]!r}. Give that name to ",
            Option("annotator"),
            f" or, for another person, one that differs from it more than {name!r} does.",
        )
    return name


def _own_log(db: Database, rollout: int, annotator: str) -> list[Label]:
    return [one for one in labels.logs_of(db, [rollout])[rollout] if one.annotator == annotator]


def labels_on(db: Database, rollout_id: str) -> list[Label]:
    """Those that stand, on this rollout or on another with the same CoT."""
    rollout = rollouts.number_of(db, rollout_id)
    return standing_labels(labels.shared_logs(db, [rollout])[rollout])


def own_label(db: Database, rollout_id: str, annotator: str) -> Label | None:
    """What this person's next label would replace. A further reading replaces nothing."""
    own = [label for label in labels_on(db, rollout_id) if label.annotator == annotator]
    assignment = assignments.in_force(db, rollouts.number_of(db, rollout_id), annotator)
    if assignment and assignment.reading:
        own = [label for label in own if label.reading == assignment.reading]
    return max(own, key=lambda label: label.at, default=None)


def labelled_copy(db: Database, rollout_id: str, annotator: str) -> int:
    """The rollout with this CoT that has the person's label, so that a change replaces it."""
    own = own_label(db, rollout_id, annotator)
    if own is None:
        return rollouts.number_of(db, rollout_id)
    return search.with_entry(db, own.uid)


def call_to_adjudicate(db: Database, rollout: int, annotator: str) -> Assignment:
    votes = judges.tallies_on(db, [rollout])[rollout]
    return Assignment(rollout, annotator, "conflicts", "conflict", votes)


def chosen_as(label: Label, origin: Assignment | Label | None) -> Label:
    """The label, with how its case came to be read."""
    if origin is None:
        return replace(label, reason=None, queue_saw=None, probability=None)
    return replace(
        label,
        queue=origin.queue,
        reason=origin.reason,
        queue_saw=origin.queue_saw or None,
        probability=origin.probability,
        adjudicated=origin.queue == "conflicts",
    )


def _append(db: Database, rollout: int, label: Label, screen: int) -> Label:
    """Dates the entry after this person's last one on the rollout, whatever the clock says."""
    log, at = _own_log(db, rollout, label.annotator), timestamp()
    if log and at <= log[-1].at:
        at = just_after(log[-1].at)
    seen = bool(labels.vote_view(db, rollout, label.annotator)) or any(e.saw_votes for e in log)
    if not label.adjudicated and not label.undo:
        # An adjudicator is shown colleagues' labels, so a reading after that is not independent.
        seen = seen or assignments.was_called_to_adjudicate(db, rollout, label.annotator)
    label = replace(label, uid=uuid.uuid4().hex, at=at, saw_votes=seen)
    labels.append(db, [(rollout, label)], screen=screen)
    return label


def _checked(rollout: Rollout, annotator: str, given: dict[str, Any]) -> Label:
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
            error_quote=values.optional("error_quote", kinds.text),
            saw_arithmetic=bool(given.get("saw_arithmetic")),
            note=values.optional("note", kinds.text) or None,
            seconds=values.optional("seconds", kinds.duration),
        )
    except FieldError as error:
        raise AuditError("The label's ", *error.parts, ".") from None
    steps = (
        len(step_spans(rollout.response, rollout.steps, rollout.task)) if label.error_step else 0
    )
    if label.error_step and label.error_step > steps:
        raise AuditError(f"The label's error_step is {label.error_step}, of {steps} steps.")
    return label


def _origin(db: Database, rollout: int, annotator: str) -> Assignment | Label | None:
    """How the case came to be read. A change to an adjudication is an adjudication."""
    own = [entry for entry in _own_log(db, rollout, annotator) if entry.queue != IMPORTED]
    earlier = sorted(standing_labels(own), key=lambda label: label.at) or own
    latest = earlier[-1] if earlier else None
    assignment = assignments.in_force(db, rollout, annotator)
    if assignment is None:
        return latest
    if latest and latest.verdict and latest.adjudicated and not assignment.reading:
        return latest
    return assignment


def record(
    db: Database,
    rollout_id: str,
    annotator: str,
    given: dict[str, Any],
    screen: int = 0,
    rubric: Rubric | None = None,
    *,
    adjudicates: bool = False,
) -> Label:
    """With `adjudicates`, the label is an adjudication even if no queue asked for one."""
    with db.write():
        number = rollouts.number_of(db, rollout_id)
        (rollout,) = rollouts.by_numbers(db, [number])
        rubric = rubric or current_rubric(db, rollout.task)
        labels.save_rubric(db, rubric.version, rubric.text)
        label = replace(_checked(rollout, annotator, given), rubric=rubric.version)
        origin = _origin(db, number, annotator)
        if adjudicates and (origin is None or origin.queue != "conflicts"):
            origin = call_to_adjudicate(db, number, annotator)
        return _append(db, number, chosen_as(label, origin), screen)


def amend(db: Database, changed: Label, seconds: float, screen: int = 0) -> Label:
    """Enters a label again with other details. It keeps its verdict, its origin and its rubric."""
    with db.write():
        rollout = search.with_entry(db, changed.uid)
        return _append(db, rollout, replace(changed, undo=False, seconds=seconds), screen)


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
    return len({n for n, label, _ in _not_undone(db, annotator) if not label.reading})


def _put_duplicate_first(db: Database, rollout: int, undone: Label, screen: int) -> None:
    """A restored label has a new date, but must not outrank a later one on an identical CoT.

    That one is entered again and the entry undone, which dates it anew and changes nothing else.
    """
    stack = [e for e in _not_undone(db, undone.annotator) if e[1].reading == undone.reading]
    cots = rollouts.digests(db, [rollout, *(entry[0] for entry in stack)])
    same = [entry for entry in stack if cots.get(entry[0]) == cots[rollout]]
    if same and same[-1][0] != rollout:
        other, label, _ = same[-1]
        standing = standing_labels(labels.shared_logs(db, [other])[other])
        in_place = any(
            one in standing
            for one in _own_log(db, other, label.annotator)
            if one.reading == label.reading
        )
        for is_undo in () if in_place else (False, True):
            _append(db, other, replace(label, undo=is_undo, seconds=None), screen)


def undo(db: Database, annotator: str, screen: int = 0) -> int | None:
    """Restores what stood before this person's last label. Returns the rollout."""
    with db.write():
        last = last_labelled(db, annotator, screen)
        if last is None:
            return None
        rollout, label = last
        before: list[Label] = []
        for entry in _own_log(db, rollout, annotator):
            before = before[:-1] if entry.undo else [*before, entry]
        before = [e for e in before if e.uid != label.uid and e.reading == label.reading]
        nothing = replace(
            label, verdict=None, error_step=None, error_quote=None, error_kind=None, note=None
        )
        restored = replace(before[-1] if before else nothing, undo=True, seconds=None)
        _append(db, rollout, restored, screen)
        _put_duplicate_first(db, rollout, label, screen)
        if label.adjudicated or not before:  # the case is open again
            assignments.renew(db, rollout, annotator, screen)
        return rollout


def reveal(db: Database, rollout_id: str, annotator: str) -> Reveal:
    """The vote view is on disk before anything is returned."""
    rollout = rollouts.number_of(db, rollout_id)
    voters = {judge.name: judge for judge in judges.listed(db)}
    votes = [vote for vote in judges.votes_on(db, [rollout])[rollout] if vote.judge in voters]
    standing = labels_on(db, rollout_id)
    blindness.record_view(db, [rollout], annotator)
    (stored,) = rollouts.by_numbers(db, [rollout])
    assignment = assignments.find(db, rollout, annotator)
    return Reveal(
        stored.curve,
        stored.correct,
        assignment.reason if assignment else None,
        [voters[name] for name in dict.fromkeys(vote.judge for vote in votes)],
        votes,
        standing,
    )
