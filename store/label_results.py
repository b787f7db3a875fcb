"""What `Consensus` makes of each entry of the label log, kept for the views and the status.

Whatever adds, publishes or removes entries calls this in the same transaction.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cot_audit_store.consensus import Consensus, merged
from cot_audit_store.database import EACH, PUBLISHED, Database
from cot_audit_store.records import Label, Verdict

PAGE = 5000


class Result(NamedTuple):
    """A row of `label_results`."""

    label_id: int
    is_last: bool  # of its person's reading of its rollout
    counts: bool
    verdict: Verdict | None  # of its rollout
    cot_verdict: Verdict | None  # of a rollout with this CoT and no entry of its own
    in_conflict: bool


def _of_one_cot(logs: Sequence[list[Label]]) -> Iterator[Result]:
    """Takes the log of each rollout. An entry's `uid` is its row number here."""
    shared = Consensus(merged(logs))
    deciding = {label.uid for label in shared.deciding}
    cot_verdict = shared.verdict
    in_conflict = shared.in_conflict
    for log in logs:
        own = shared if len(logs) == 1 else Consensus(log)
        last = {label.uid for label in own.last_entries}
        taken_as_true = {label.uid for label in own.deciding if label.is_taken_as_true}
        verdict = own.truth or cot_verdict
        for label in log:
            counts = label.uid in deciding or label.uid in taken_as_true
            is_last = label.uid in last
            yield Result(int(label.uid), is_last, counts, verdict, cot_verdict, in_conflict)


def _logs_by_cot(rows: Iterable[Sequence[Any]]) -> Iterator[list[list[Label]]]:
    logs: dict[int, dict[int, list[Label]]] = defaultdict(lambda: defaultdict(list))
    for cot, rollout, number, annotator, verdict, at, queue, reason, adjudicated in rows:
        label = Label(str(number), annotator, verdict, at, queue, reason, adjudicated=adjudicated)
        logs[cot][rollout].append(label)
    return (list(by_rollout.values()) for by_rollout in logs.values())


def work_out(db: Database, cots: Collection[int], import_id: int = 0) -> list[Result]:
    """The results on the CoTs with these digests, once the import `import_id` is published."""
    sql = (
        "SELECT digest, rollout_id, id, annotator, verdict, at, queue, reason, adjudicated"
        f" FROM labels WHERE digest IN {EACH} AND (import_id <= {PUBLISHED} OR import_id = ?)"
        " ORDER BY rollout_id, at, id"
    )
    digests = list(cots)
    results: list[Result] = []
    for start in range(0, len(digests), PAGE):
        rows = db.rows(sql, json.dumps(digests[start : start + PAGE]), import_id)
        for logs in _logs_by_cot(rows):
            results += _of_one_cot(logs)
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
