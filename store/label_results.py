"""What `Consensus` makes of each entry of the label log, kept for the views and the status.

Whatever adds, publishes or removes entries calls this in the same transaction.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from cot_audit_store.consensus import Consensus, merged
from cot_audit_store.database import EACH, PUBLISHED, Database
from cot_audit_store.records import Label, LabelVerdict, Verdict

PAGE = 5000


class Result(NamedTuple):
    """A row of `label_results`."""

    label_id: int
    is_last: bool  # of its person's reading of its rollout
    counts: bool
    verdict: Verdict | None  # of its rollout
    cot_verdict: Verdict | None  # of a rollout with this CoT and no entry of its own
    in_conflict: bool


class _Entry(NamedTuple):
    """The columns of an entry that the rule reads."""

    number: int
    rollout: int
    annotator: str
    at: str
    verdict: LabelVerdict | None
    queue: str
    reason: str | None
    adjudicated: bool

    def as_label(self) -> Label:
        """Its `uid` is its row number."""
        said = (self.verdict, self.at, self.queue, self.reason)
        return Label(str(self.number), self.annotator, *said, adjudicated=self.adjudicated)


def _of_one_cot(entries: Iterable[_Entry]) -> Iterator[Result]:
    logs = defaultdict(list)
    for entry in entries:
        logs[entry.rollout].append(entry.as_label())
    shared = Consensus(merged(logs.values()))
    deciding = {label.uid for label in shared.deciding}
    cot_verdict = shared.verdict
    in_conflict = shared.in_conflict
    for log in logs.values():
        own = shared if len(logs) == 1 else Consensus(log)
        last = {label.uid for label in own.last_entries}
        taken_as_true = {label.uid for label in own.deciding if label.is_taken_as_true}
        verdict = own.truth or cot_verdict
        for label in log:
            counts = label.uid in deciding or label.uid in taken_as_true
            is_last = label.uid in last
            yield Result(int(label.uid), is_last, counts, verdict, cot_verdict, in_conflict)


@lru_cache
def _of_lone_entry(
    verdict: LabelVerdict | None, queue: str, reason: str | None, adjudicated: bool
) -> Result:
    """Most CoTs have one entry, and large imports repeat a few kinds of those."""
    (result,) = _of_one_cot([_Entry(0, 0, "", "", verdict, queue, reason, adjudicated)])
    return result


def work_out(db: Database, cots: Collection[int], import_id: int = 0) -> list[Result]:
    """The results on the CoTs with these digests, once the import `import_id` is published."""
    sql = (
        "SELECT digest, id, rollout_id, annotator, at, verdict, queue, reason, adjudicated"
        f" FROM labels WHERE digest IN {EACH} AND (import_id <= {PUBLISHED} OR import_id = ?)"
        " ORDER BY digest, rollout_id, at, id"
    )
    digests = list(cots)
    results: list[Result] = []
    for start in range(0, len(digests), PAGE):
        rows = db.rows(sql, json.dumps(digests[start : start + PAGE]), import_id)
        for _, of_cot in groupby(rows, key=itemgetter(0)):
            entries = [_Entry._make(row[1:]) for row in of_cot]
            if len(entries) > 1:
                results += _of_one_cot(entries)
                continue
            (lone,) = entries
            result = _of_lone_entry(lone.verdict, lone.queue, lone.reason, lone.adjudicated)
            results.append(Result(lone.number, *result[1:]))
    return results


def put(db: Database, results: Iterable[Result]) -> None:
    db.run_many("INSERT OR REPLACE INTO label_results VALUES (?, ?, ?, ?, ?, ?)", results)


def refresh(db: Database, cots: Collection[int]) -> None:
    put(db, work_out(db, cots))


def cots_labelled_after(db: Database, label_id: int) -> set[int]:
    return {digest for (digest,) in db.rows("SELECT digest FROM labels WHERE id > ?", label_id)}


def conflicts(db: Database) -> int:
    """The number of CoTs in conflict, of those that are labelled on a correct rollout."""
    count: int = db.value(
        "SELECT count(DISTINCT l.digest) FROM label_results x"
        " CROSS JOIN labels l ON l.id = x.label_id CROSS JOIN rollouts r ON r.id = l.rollout_id"
        " WHERE x.in_conflict AND r.correct"
    )
    return count
