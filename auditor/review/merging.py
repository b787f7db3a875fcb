"""Taking labels back from packs, and from copies of the audit."""

import json
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cot_audit_store import assignments, corrections, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Label


def _find_packed(db: Database, ids: Collection[str]) -> dict[str, int]:
    """A packed id holds a fingerprint, and the number at which it is likely to be."""
    by_print = {name.rpartition("-")[2]: name for name in ids}
    likely = [int(part) for name in ids for part in name.split("-")[1:2] if part.isdecimal()]
    found: dict[str, int] = {}
    # The numbers differ in an audit that was exported and imported again.
    for numbers in (likely, range(1, db.last_id("rollouts") + 1)):
        for number, name, digest in rollouts.identities(db, numbers):
            if packed_id := by_print.get(short_id(name, digest)):
                found[packed_id] = number
        if len(found) == len(ids):
            break
    return found


class _Returned:
    """What another file has to give, under this audit's rollout numbers."""

    def __init__(self, db: Database, other: Database) -> None:
        self.db, self.rubrics = db, labels.rubrics(other)
        self.packed_for: dict[str, str] | None = json.loads(other.setting("pack") or "null")
        logs, reports = labels.all_logs(other), corrections.listed(other)
        seen = labels.all_vote_views(other)
        worked_on = {*logs, *(report.rollout for report in reports)}
        cases = range(1, other.last_id("rollouts") + 1 if self.packed_for else 0)
        home = self._home(other, {*worked_on, *cases, *(n for n, _, _ in seen)}, worked_on)
        self.cases = [home[number] for number in cases if number in home]
        self.labels = [(home[n], self._at_home(home[n], e)) for n, log in logs.items() for e in log]
        self.reports = [report._replace(rollout=home[report.rollout]) for report in reports]
        self.seen = [(home[number], who, at) for number, who, at in seen if number in home]

    def _home(self, other: Database, numbers: set[int], needed: set[int]) -> dict[int, int]:
        theirs = list(rollouts.identities(other, sorted(numbers)))
        if self.packed_for:
            found = _find_packed(self.db, [name for _, name, _ in theirs])
        else:
            same = rollouts.existing(self.db, [name for _, name, _ in theirs])
            ours = rollouts.by_ids(self.db, list(same))
            found = {
                name: ours[name].number
                for _, name, digest in theirs
                if name in ours and ours[name].digest == digest
            }
        for number, name, _ in theirs:
            if name not in found and (number in needed or not found):
                raise AuditError(
                    f"{other.path} is not from this audit: there is no rollout {name!r} here."
                    " If its run was removed, import that again first."
                )
        return {number: found[name] for number, name, _ in theirs if name in found}

    def _at_home(self, rollout: int, label: Label) -> Label:
        seen = labels.vote_view(self.db, rollout, label.annotator)
        label = replace(label, saw_votes=label.saw_votes or bool(seen and seen < label.at))
        if self.packed_for is None:
            return label
        assignment = assignments.find(self.db, rollout, self.packed_for["annotator"])
        reason, saw = (
            (assignment.reason, assignment.queue_saw or None) if assignment else (None, None)
        )
        queue = self.packed_for["queue"]
        return replace(label, queue=queue, reason=reason, queue_saw=saw, adjudicated=False)

    def store(self) -> int:
        for version, text in self.rubrics.items():
            labels.save_rubric(self.db, version, text)
        corrections.log(self.db, self.reports)  # for someone here to act on; they change no answer
        labels.add_vote_views(self.db, self.seen)
        if self.packed_for:
            assignments.renew(self.db, self.cases, self.packed_for["annotator"], 0)
        return labels.append(self.db, self.labels)


def _read(db: Database, path: Path) -> _Returned:
    if not path.is_file() or not path.stat().st_size:
        raise AuditError(f"{path} is not a pack: it is missing or empty.")
    with closing(Database(path, create=False)) as other:
        return _Returned(db, other)


def merge(db: Database, paths: list[Path]) -> int:
    """Returns the number of log entries that were new.

    A pack's unread cases go back to the queues; labels given to them later still merge.
    """
    if db.setting("pack"):
        raise AuditError(f"{db.path} is itself a pack. --db names the audit that it came from.")
    returned = [_read(db, path) for path in paths]
    with db.write():
        return sum(one.store() for one in returned)
