"""Large files that need not be read again, as when a folder is imported after each checkpoint."""

from collections import Counter
from dataclasses import replace

from auditor.rows.importing.matching import Match
from auditor.rows.importing.rows import Row
from auditor.rows.importing.sources import Source
from cot_audit_store import cache
from cot_audit_store.digests import short_id
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve

SMALLEST = 1_000_000  # bytes


class LastReading:
    """What a source gave when it was last read with the same options.

    It is void once the source has changed, an answer has been corrected, or a run removed.
    """

    def __init__(self, job: Import, source: Source) -> None:
        options = replace(source.harness.options, on_progress=None, confirm=None)
        self._job = job
        self._source = source
        self._name = f"read {short_id(source.name, repr(options))}"
        self._stamp = [source.digest, job.db.last_id("corrections")]
        self._rollouts: Counter[Curve] = Counter()
        is_large = source.on_disk and source.harness.file.path.stat().st_size >= SMALLEST
        self._may_skip = is_large and not (options.problems or options.update or options.is_watched)

    def rollouts(self) -> dict[Curve, int]:
        """Returns how many rollouts the source gave each curve, or nothing if it must be read."""
        if not self._may_skip:
            return {}
        counts = {}
        for fields, task, count in cache.get(self._job.db, self._name, self._stamp) or ():
            curve = Curve(*fields)
            if self._job.tasks.get(curve) != task:
                return {}
            counts[curve] = count
        return counts

    def see(self, matches: list[Match]) -> None:
        if self._may_skip:
            self._rollouts.update(match.rollout.curve for match in matches)
            self._may_skip = not any(_depends_on_the_audit(match.entry.row) for match in matches)

    def keep(self) -> None:
        """Remembers this reading for the next import, if that may rely on it."""
        if self._may_skip and not self._source.harness.reads_neighbours:
            tasks = self._job.tasks
            kept = [(curve, tasks[curve], count) for curve, count in self._rollouts.items()]
            self._job.on_publish.append(lambda db: cache.put(db, self._name, self._stamp, kept))


def _depends_on_the_audit(row: Row) -> bool:
    """Says whether the row could add something else once the audit has changed.

    That holds for labels, for an export's rows, and for a gold that is an index of an option.
    """
    if row.labels or row.has_verdict_cell or row.only_attaches:
        return True
    return row.exported or "source_gold" in row.extra
