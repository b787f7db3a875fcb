"""Large files that need not be read again, as when a folder is imported after each checkpoint."""

from collections import Counter
from dataclasses import replace

from auditor.rows.importing.matching import Match
from auditor.rows.importing.sources import Source
from cot_audit_store import cache
from cot_audit_store.digests import short_id
from cot_audit_store.imports import Import
from cot_audit_store.records import Curve

SMALLEST = 1_000_000  # bytes


class LastReading:
    """Of one source with the same options. A correction or a removal since then voids it."""

    def __init__(self, job: Import, source: Source) -> None:
        options = replace(source.harness.options, on_progress=None, confirm=None)
        self._job, self._source = job, source
        self._name = f"read {short_id(source.name, repr(options))}"
        self._stamp = [source.digest, job.db.last_id("corrections")]
        self._rollouts: Counter[Curve] = Counter()
        self._may_skip = source.on_disk and source.harness.file.path.stat().st_size >= SMALLEST
        self._may_skip &= not (options.problems or options.update)

    def rollouts(self) -> dict[Curve, int]:
        """How many the source gave each curve. Empty if it must be read."""
        kept = cache.get(self._job.db, self._name, self._stamp) if self._may_skip else None
        found = {Curve(*curve): count for curve, _, count in kept or ()}
        has_same_tasks = all(self._job.tasks.get(Curve(*one[0])) == one[1] for one in kept or ())
        return found if has_same_tasks else {}

    def see(self, matches: list[Match]) -> None:
        """What a label or an export's row adds depends on what else the audit has by then.

        So does the option that an index for a gold stands for.
        """
        if self._may_skip:
            self._rollouts.update(match.rollout.curve for match in matches)
            rows = (match.entry.row for match in matches)
            self._may_skip = not any(
                row.labels
                or row.has_verdict_cell
                or row.exported
                or row.only_attaches
                or "source_gold" in row.extra
                for row in rows
            )

    def keep(self) -> None:
        if self._may_skip and not self._source.harness.reads_neighbours:
            kept = [(one, self._job.tasks[one], n) for one, n in self._rollouts.items()]
            self._job.on_publish.append(lambda db: cache.put(db, self._name, self._stamp, kept))
