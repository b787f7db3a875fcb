"""Recording what a person has seen, so that no later label of theirs passes for blind.

A count, a curve or a list can give a vote away without showing it: the person knows their own
verdicts, and sees where each one lands. So whatever sets labels against votes counts as a view of
the votes on every case that the person has labelled. Labels that they gave before stay blind.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from cot_audit_store import judges, labels, rollouts, search
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.records import Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis

# A total over fewer unread CoTs than this says too much about each of them.
FEWEST_IN_A_CROWD = 5


def _readers(log: list[Label]) -> set[str]:
    return {label.annotator for label in Consensus(log).standing}


def own_cases(db: Database, annotator: str) -> list[int]:
    """Return the rollouts on whose CoT a label of this person stands, wherever they gave it."""
    numbers = search.with_entry_by(db, annotator)
    logs = labels.shared_logs(db, numbers)
    return [number for number in numbers if annotator in _readers(logs[number])]


def unseen(db: Database, numbers: Iterable[int], annotator: str) -> list[int]:
    """Return those rollouts that have a vote or a colleague's label which this person never saw."""
    cots = rollouts.digests(db, list(numbers))
    seen = search.cots_seen_by(db, annotator)
    not_viewed = [number for number, cot in cots.items() if cot not in seen]
    tallies = judges.tallies_on(db, not_viewed)
    logs = labels.shared_logs(db, not_viewed)
    return [
        number for number in not_viewed if tallies[number] or _readers(logs[number]) - {annotator}
    ]


def record_view(db: Database, numbers: Iterable[int], annotator: str) -> None:
    """Call this before showing anything, and show nothing if it raises."""
    if db.read_only:
        return
    newly_seen = unseen(db, numbers, annotator)
    if newly_seen:
        labels.record_vote_view(db, newly_seen, annotator)


def few_unread(analysis: "Analysis") -> list[int]:
    """Return the rollouts that nobody has read, on each curve that has only a few such CoTs."""
    import numpy as np

    population = analysis.population
    unread = np.flatnonzero(~analysis.labels.read)
    cots = len(population.original)
    on_curves = np.unique(
        population.curve[unread].astype(np.int64) * cots + population.original[unread]
    )
    curve, original = np.divmod(on_curves, max(cots, 1))
    is_among_few = np.bincount(curve)[curve] < FEWEST_IN_A_CROWD
    numbers: list[int] = analysis.snapshot.numbers[np.unique(original[is_among_few])].tolist()
    return numbers


def record_figures(db: Database, analysis: "Analysis", annotator: str) -> None:
    """Record what the curves, rates and counts of this analysis are about to give away."""
    numbers = analysis.snapshot.numbers
    own = [int(numbers[position]) for position in analysis.labelled.read_by(annotator)]
    record_view(db, own + few_unread(analysis), annotator)
