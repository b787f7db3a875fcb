"""The cases behind a number, as a lead sees them: people's labels beside the judge's reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from auditor.review import blindness, recording
from auditor.review.browsing import Listed, Listing
from auditor.review.cases import Case, Reveal, cases_of
from auditor.text.faults import faulted_steps
from auditor.text.steps import step_spans
from cot_audit_store import assignments, rollouts, search
from cot_audit_store.database import Database
from cot_audit_store.records import Judge, Vote


@dataclass(frozen=True)
class Reason:
    """The vote that a preview shows."""

    judge: Judge
    vote: Vote
    faulted: list[int]  # the steps that it finds fault with


@dataclass(frozen=True)
class Opened:
    """A case with everything that is known of it."""

    case: Case
    row: Listed
    reveal: Reveal
    reason: Reason | None

    @property
    def faulted_step(self) -> int | None:
        """The step that a person faults, or else the first that the judge does."""
        if self.row.error_step:
            return self.row.error_step
        if self.reason and self.reason.faulted:
            return self.reason.faulted[0]
        return None


def most_telling(votes: Sequence[Vote], verdict: str | None) -> Vote | None:
    """Choose a vote that disagrees with people's `verdict`, and among those one that says why.

    Where people have no verdict, an objection says more than a pass.
    """
    wanted = "sound" if verdict == "flawed" else "flawed"

    def worth(vote: Vote) -> tuple[bool, bool, bool]:
        return vote.verdict == wanted, vote.verdict is not None, bool(vote.text)

    return max(votes, key=worth, default=None)


def open_case(listing: Listing, rollout_id: str) -> Opened:
    """Return all that is known of a case, once it is recorded as seen."""
    db = listing.db
    number = rollouts.number_of(db, rollout_id)
    row = listing.row(number)
    (case,) = cases_of(db, [number])
    step_spans(case.response, case.steps, case.task)  # which are cached, and would delay a frame
    reveal = recording.reveal(db, rollout_id, listing.annotator)

    voters = {judge.name: judge for judge in listing.voters}
    vote = most_telling([vote for vote in reveal.votes if vote.judge in voters], row.verdict)
    if vote is None:
        return Opened(case, row, reveal, None)
    judge = voters[vote.judge]
    faulted = faulted_steps(case.response, case.steps, judge, vote, case.task)
    return Opened(case, row, reveal, Reason(judge, vote, faulted))


def undo_on(db: Database, rollout_id: str, annotator: str) -> bool:
    """Take back the person's last label if it is on this CoT, and say whether it was."""
    with db.write():
        last = recording.last_labelled(db, annotator)
        if last is None:
            return False
        number = rollouts.number_of(db, rollout_id)
        cots = rollouts.digests(db, [number, last.rollout])
        if cots[number] != cots.get(last.rollout):
            return False
        recording.undo(db, annotator)
    return True


@dataclass
class CaseList:
    """Nothing is read until it is asked for, and whatever is returned has been recorded as seen."""

    ids: Sequence[str]
    listing: Listing  # one that hides nothing
    in_progress: str | None = None  # the case that is open on the person's review screen
    _is_recorded: bool = field(default=False, init=False)

    def rows(self, places: range) -> list[Listed | None]:
        """Return the rows at these places. A rollout that has since been removed has None."""
        self._record_list()
        ids = [self.ids[place] for place in places]
        numbers = search.numbers_of(self.listing.db, ids)
        rows = self.listing.rows(list(numbers.values()))
        by_id = {row.rollout.id: row for row in rows.values()}
        return [by_id.get(rollout_id) for rollout_id in ids]

    def open(self, place: int) -> Opened:
        self._record_list()
        return open_case(self.listing, self.ids[place])

    def _record_list(self) -> None:
        """Record what the list as a whole gives away, whichever of its rows are looked at.

        The person can tell which of the cases that they know are in it, and which are not.
        """
        if self._is_recorded:
            return
        db = self.listing.db
        annotator = self.listing.annotator
        told = blindness.own_cases(db, annotator)
        if self.in_progress:
            told += search.numbers_of(db, [self.in_progress]).values()
        reserved = [assignment.rollout for assignment in assignments.open_for(db, annotator)]
        listed = set(self.ids)
        told += [number for number, name in rollouts.ids_of(db, reserved).items() if name in listed]
        blindness.record_view(db, told, annotator)
        self._is_recorded = True
