"""The other rollouts of a problem, to be set beside one of them."""

from collections.abc import Collection
from typing import NamedTuple

from auditor.review import blindness
from auditor.review.browsing import Listed, Listing, consensus_on
from auditor.review.cases import Case, cases_of
from auditor.stats.terms import MAJORITY
from cot_audit_store import rollouts, search


class Side(NamedTuple):
    case: Case
    row: Listed  # what the person may see of its run, its votes and its labels


class Siblings:
    """The listing decides what the person may see of each, and records it."""

    def __init__(self, listing: Listing, rollout_id: str) -> None:
        self._listing = listing
        self._db = listing.db
        number = rollouts.number_of(self._db, rollout_id)
        everyone = search.of_same_problem(self._db, number)
        self._own = next(sibling for sibling in everyone if sibling.number == number)

        # A CoT is shown once. Its copy in another run is preferred, so that it can be found there.
        by_cot = {}
        for sibling in sorted(everyone, key=self._is_in_other_curve):
            by_cot[sibling.digest] = sibling
        del by_cot[self._own.digest]
        self.others = sorted(by_cot.values(), key=self._rank)
        self.first = self._side(number)

    def _is_in_other_curve(self, sibling: search.Sibling) -> bool:
        return sibling.curve_number != self._own.curve_number

    def _rank(self, sibling: search.Sibling) -> tuple[bool, int]:
        """Correct ones come first. The order of the file would tell an annotator of the runs."""
        place = sibling.number if self._listing.show_judge else sibling.digest
        return not sibling.correct, place

    def _side(self, number: int) -> Side:
        row = self._listing.row(number)
        (case,) = cases_of(self._db, [number])
        return Side(case, row)

    def other(self, place: int) -> Side:
        return self._side(self.others[place].number)

    def of_other_curves(self) -> list[int]:
        """Return the places of those from another run or checkpoint."""
        return [place for place, other in enumerate(self.others) if self._is_in_other_curve(other)]

    def sound(self) -> list[int]:
        """Return the places of those that people call sound or, if none, that the judge accepts.

        Which ones are passed over tells of their votes, so they all count as seen.
        """
        numbers = [other.number for other in self.others if other.correct]
        blindness.record_view(self._db, numbers, self._listing.annotator)
        consensus = consensus_on(self._db, numbers)
        passed = [number for number in numbers if consensus[number].verdict == "sound"]
        if passed:
            return self._places_of(set(passed))
        unread = [number for number in numbers if not consensus[number].is_labelled]
        return self._places_of(self._accepted(unread))

    def _accepted(self, numbers: list[int]) -> set[int]:
        import numpy as np

        from auditor.stats.rules import ACCEPT, decide

        tallies = self._listing.tallies(numbers)
        return {
            number
            for number, tally in tallies.items()
            if decide(MAJORITY, np.array(tally)) == ACCEPT
        }

    def _places_of(self, numbers: Collection[int]) -> list[int]:
        return [place for place, other in enumerate(self.others) if other.number in numbers]
