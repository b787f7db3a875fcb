"""Writing to the label log: who is labelling, their verdicts, edits and undo."""

import getpass
import uuid
from dataclasses import replace
from typing import Any, NamedTuple

from auditor.review import blindness
from auditor.review.cases import Reveal
from auditor.rows.format import fields as kinds
from auditor.rows.format.fields import FieldError, Fields
from auditor.text.steps import step_spans
from cot_audit_judge.rubrics import Rubric, current_rubric
from cot_audit_store import assignments, judges, labels, rollouts, search
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import (
    PICKED,
    Assignment,
    Label,
    Rollout,
    just_after,
    timestamp,
)


class Entry(NamedTuple):
    """An entry of the log, with its rollout and the screen that made it. Screen 0 is a program."""

    rollout: int
    label: Label
    screen: int


# Who is labelling


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container whose user has no name
        return ""


def annotator_name(db: Database, given: str | None) -> str:
    """Return the name given, or that of the person whom a pack is for, or the login name."""
    packed_for = db.setting("packed_for")
    if given is None:
        name = _login_name() if packed_for is None else packed_for
    elif packed_for and str(given).strip().casefold() == packed_for.casefold():
        name = packed_for
    else:
        name = given
    name = str(name).strip()
    if not name:
        raise AuditError("The annotator needs a name. Give one with ", Option("annotator"), ".")
    return name


def one_spelling(db: Database, given: str | None) -> str:
    """Return the annotator's name, unless it differs only in case from one that has labels.

    Under two names, a person would be their own second reader.
    """
    name = annotator_name(db, given)
    alike = [other for other in labels.annotators(db) if other.casefold() == name.casefold()]
    if alike and name not in alike:
        raise AuditError(
            f"This file has labels by {alike[0]!r}. Give that name to ",
            Option("annotator"),
            f" or, for another person, one that differs from it more than {name!r} does.",
        )
    return name


# What they have labelled


def _own_log(db: Database, rollout: int, annotator: str) -> list[Label]:
    """Return this person's entries on this very rollout, and none from its duplicates."""
    log = labels.logs_of(db, [rollout])[rollout]
    return [label for label in log if label.annotator == annotator]


def _standing_on_cot(db: Database, rollout: int) -> list[Label]:
    return Consensus(labels.shared_logs(db, [rollout])[rollout]).standing


def labels_on(db: Database, rollout_id: str) -> list[Label]:
    """Return the labels that stand on this rollout, or on another with the same CoT."""
    return _standing_on_cot(db, rollouts.number_of(db, rollout_id))


def ruling_on(db: Database, rollout_id: str) -> Label | None:
    """Return the adjudication that settles this CoT, if there is one."""
    rulings = [
        label
        for label in labels_on(db, rollout_id)
        if label.role == "adjudication" and label.verdict != "unsure"
    ]
    return max(rulings, key=lambda label: label.at, default=None)


def own_label(db: Database, rollout_id: str, annotator: str) -> Label | None:
    """Return the label that this person's next one would replace.

    If they have been given the case for a further reading, that replaces only a label of its kind.
    """
    rollout = rollouts.number_of(db, rollout_id)
    replaceable = [label for label in _standing_on_cot(db, rollout) if label.annotator == annotator]
    assignment = assignments.in_force(db, rollout, annotator)
    if assignment and assignment.reading:
        replaceable = [label for label in replaceable if label.reading == assignment.reading]
    return max(replaceable, key=lambda label: label.at, default=None)


def labelled_copy(db: Database, rollout_id: str, annotator: str) -> int:
    """Find the rollout with this CoT that has the person's label, so that a change replaces it."""
    label = own_label(db, rollout_id, annotator)
    if label is None:
        return rollouts.number_of(db, rollout_id)
    return search.with_entry(db, label.uid)


# Adding a label


def call_to_adjudicate(db: Database, rollout: int, annotator: str) -> Assignment:
    votes = judges.tallies_on(db, [rollout])[rollout]
    return Assignment(rollout, annotator, "conflicts", "conflict", votes)


def chosen_as(label: Label, choice: Assignment | Label | None) -> Label:
    """Return the label with how its case was chosen, copied from an assignment or a label."""
    if choice is None:
        return replace(label, reason=None, queue_saw=None, probability=None)
    return replace(
        label,
        queue=choice.queue,
        reason=choice.reason,
        queue_saw=choice.queue_saw or None,
        probability=choice.probability,
        in_chosen_runs=choice.in_chosen_runs,
        saw_run=choice.saw_run,
        adjudicated=choice.queue == "conflicts",
    )


def _append(db: Database, rollout: int, label: Label, screen: int) -> Label:
    """Give the entry its uid, its date and what its author had seen, and add it to the log."""
    own_log = _own_log(db, rollout, label.annotator)
    at = timestamp()
    if own_log and at <= own_log[-1].at:  # it must come last, whatever the clock says
        at = just_after(own_log[-1].at)
    saw_votes = _has_seen_votes(db, rollout, label, own_log)
    saw_run = any(entry.saw_run for entry in [*own_log, label])
    label = replace(label, uid=uuid.uuid4().hex, at=at, saw_votes=saw_votes, saw_run=saw_run)
    labels.append(db, [(rollout, label)], screen=screen)
    return label


def _has_seen_votes(db: Database, rollout: int, label: Label, own_log: list[Label]) -> bool:
    """Say whether the author of a new entry has seen anything that ends their blindness."""
    if labels.vote_view(db, rollout, label.annotator):
        return True
    if any(earlier.saw_votes for earlier in own_log):
        return True
    if label.role == "adjudication" or label.undo:
        return False
    # An adjudicator is shown colleagues' labels, so a reading after that is not independent.
    return assignments.was_called_to_adjudicate(db, rollout, label.annotator)


def _checked(rollout: Rollout, annotator: str, given: dict[str, Any]) -> Label:
    """Make a label from what the person gave, or raise if it cannot be one."""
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
    if label.error_step:
        steps = len(step_spans(rollout.response, rollout.steps, rollout.task))
        if label.error_step > steps:
            raise AuditError(f"The label's error_step is {label.error_step}, of {steps} steps.")
    return label


def _latest_given_here(db: Database, rollout: int, annotator: str) -> Label | None:
    """Return the person's newest label that stands, or else their last entry. None is imported."""
    entries = [label for label in _own_log(db, rollout, annotator) if not label.is_imported]
    standing = sorted(Consensus(entries).standing, key=lambda label: label.at)
    if standing:
        return standing[-1]
    return entries[-1] if entries else None


def _how_chosen(db: Database, rollout: int, annotator: str) -> Assignment | Label | None:
    """Return the assignment or the earlier label that says how the case came to be read."""
    latest = _latest_given_here(db, rollout, annotator)
    assignment = assignments.in_force(db, rollout, annotator)
    if assignment is None:
        return latest
    if latest and latest.verdict and latest.role == "adjudication" and not assignment.reading:
        return latest  # a change to an adjudication is an adjudication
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
    """Add a label to the log. With `adjudicates`, it is an adjudication though no queue asked."""
    with db.write():
        number = rollouts.number_of(db, rollout_id)
        (rollout,) = rollouts.by_numbers(db, [number])
        rubric = rubric or current_rubric(db, rollout.task)
        labels.save_rubric(db, rubric.version, rubric.text)
        label = replace(_checked(rollout, annotator, given), rubric=rubric.version)
        choice = _how_chosen(db, number, annotator)
        if adjudicates and (choice is None or choice.queue != "conflicts"):
            choice = call_to_adjudicate(db, number, annotator)
        return _append(db, number, chosen_as(label, choice), screen)


def amend(db: Database, changed: Label, seconds: float, screen: int = 0) -> Label:
    """Enter a label again with other details. It keeps its verdict, its origin and its rubric."""
    with db.write():
        rollout = search.with_entry(db, changed.uid)
        return _append(db, rollout, replace(changed, undo=False, seconds=seconds), screen)


# Undoing a label


def _not_undone(db: Database, annotator: str) -> list[Entry]:
    """Return the entries that this person made in this file and has not undone, oldest first."""
    stack: list[Entry] = []
    for rollout, label, screen in labels.made_here(db, annotator):
        if not label.undo:
            stack.append(Entry(rollout, label, screen))
            continue
        for place in reversed(range(len(stack))):
            if stack[place].rollout == rollout:  # an undo takes back its rollout's last entry
                del stack[place]
                break
    return stack


def recently_labelled(db: Database, annotator: str, screen: int = 0) -> list[Entry]:
    """Return the person's newest entry on each rollout, from the one that an undo would take back.

    A screen leaves alone any rollout whose latest entry was made by another screen.
    """
    newest: dict[int, Entry] = {}
    for entry in reversed(_not_undone(db, annotator)):
        newest.setdefault(entry.rollout, entry)
    return [entry for entry in newest.values() if not screen or entry.screen in (0, screen)]


def last_labelled(db: Database, annotator: str, screen: int = 0) -> Entry | None:
    return next(iter(recently_labelled(db, annotator, screen)), None)


def labelled_by(db: Database, annotator: str) -> int:
    """Count the rollouts that the person has labelled here. Further readings add none."""
    return len({entry.rollout for entry in _not_undone(db, annotator) if not entry.label.reading})


def _entry_before(db: Database, rollout: int, undone: Label) -> Label | None:
    """Return the entry of the same person and reading that an undo of `undone` restores."""
    stack: list[Label] = []
    for label in _own_log(db, rollout, undone.annotator):
        if not label.undo:
            stack.append(label)
        elif stack:
            stack.pop()
    for label in reversed(stack):
        if label.uid != undone.uid and label.reading == undone.reading:
            return label
    return None


def _withdrawn(label: Label) -> Label:
    """Return an entry that leaves the label's reading without a verdict."""
    return replace(
        label, verdict=None, error_step=None, error_quote=None, error_kind=None, note=None
    )


def _latest_on_cot(db: Database, rollout: int, annotator: str, reading: str) -> Entry | None:
    """Return the person's latest entry of that reading, on any rollout with this one's CoT."""
    entries = [entry for entry in _not_undone(db, annotator) if entry.label.reading == reading]
    cots = rollouts.digests(db, [rollout, *(entry.rollout for entry in entries)])
    for entry in reversed(entries):
        if cots.get(entry.rollout) == cots[rollout]:
            return entry
    return None


def _keep_duplicate_newest(db: Database, rollout: int, undone: Label, screen: int) -> None:
    """Keep a restored label, which has a new date, from outranking a later one on a duplicate.

    The later one is entered again and that entry undone. This dates it anew, and changes no more.
    """
    later = _latest_on_cot(db, rollout, undone.annotator, undone.reading)
    if later is None or later.rollout == rollout:
        return
    standing = _standing_on_cot(db, later.rollout)
    for label in _own_log(db, later.rollout, later.label.annotator):
        if label.reading == later.label.reading and label in standing:
            return  # it is the newest already
    _append(db, later.rollout, replace(later.label, undo=False, seconds=None), screen)
    _append(db, later.rollout, replace(later.label, undo=True, seconds=None), screen)


def undo(db: Database, annotator: str, screen: int = 0) -> int | None:
    """Restore what stood before this person's last label, and return its rollout's number."""
    with db.write():
        last = last_labelled(db, annotator, screen)
        if last is None:
            return None
        before = _entry_before(db, last.rollout, last.label)
        restored = before or _withdrawn(last.label)
        _append(db, last.rollout, replace(restored, undo=True, seconds=None), screen)
        _keep_duplicate_newest(db, last.rollout, last.label, screen)
        if before is None or last.label.role == "adjudication":  # the case is open again
            assignments.renew(db, last.rollout, annotator, screen)
        return last.rollout


# Seeing the votes


def reveal(db: Database, rollout_id: str, annotator: str) -> Reveal:
    """Return what was hidden about a case, after recording that the person has seen it."""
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
