"""Keeping a uniform sample of each curve's problems, so that a long run stays small."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nsmallest

from auditor.rows.importing.id_assigner import Entry
from cot_audit_store import rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import digest
from cot_audit_store.records import Curve


def _lot(problem_key: int) -> int:
    """A problem draws the same lot at every step, so a benchmark keeps the same problems."""
    return digest("kept", problem_key)


class ProblemSample:
    """The problems of one source that are kept, each with all its rollouts."""

    def __init__(self, entries: Sequence[Entry], size: int) -> None:
        problems = defaultdict[Curve, set[int]](set)
        for entry in entries:
            if entry.rollout:
                problems[entry.rollout.curve].add(entry.rollout.problem_key)
        self._kept = {curve: set(nsmallest(size, keys, _lot)) for curve, keys in problems.items()}

    def of(self, batch: Sequence[Entry], db: Database) -> list[Entry]:
        """Rollouts that an earlier import stored stay too, or they would seem to be replaced."""
        outside = {
            entry.rollout.id
            for entry in batch
            if entry.rollout and entry.rollout.problem_key not in self._kept[entry.rollout.curve]
        }
        left_out = outside - rollouts.by_ids(db, list(outside)).keys()
        return [entry for entry in batch if not (entry.rollout and entry.rollout.id in left_out)]
