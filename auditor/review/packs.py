"""Sending cases to someone on another machine, and taking their labels back.

A pack is a small audit file. It holds no votes, runs, ids or reasons: those stay at home.
"""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from auditor.files import replacing
from auditor.review.assigning import Order, serve
from auditor.review.recording import chosen_as
from cot_audit_judge.rubrics import current_rubric, set_rubric
from cot_audit_store import assignments, corrections, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import REPEAT, Assignment, Label, Rollout

if TYPE_CHECKING:
    from auditor.estimates.snapshot import Snapshots

PACK_SECONDS = 14 * 24 * 3600


def _packed_row(rollout: Rollout) -> dict[str, Any]:
    return {
        "id": f"case-{rollout.number}-{short_id(rollout.id, rollout.digest)}",
        "run": "pack",
        "benchmark": rollout.task,  # a benchmark has one task, and the real one's name stays hidden
        "task": rollout.task,
        "reference": rollout.reference,
        "problem": rollout.problem,
        "gold": rollout.gold,
        "response": rollout.response,
        "steps": rollout.steps,
        "extracted_answer": rollout.answer,
        "answer_check": "correct",
        "correct": True,
        "partial_export": True,
    }


def pack(db: Database, snapshots: "Snapshots", path: Path, order: Order, count: int) -> int:
    """Returns the number of cases. They stay reserved for two weeks."""
    from auditor.importing.importer import import_rows

    if path.exists():
        raise AuditError(f"{path} exists, and may hold someone's labels. Choose another name.")
    if order.queue == "conflicts":
        raise AuditError("Adjudication needs colleagues' labels, which a pack does not hold.")
    with replacing(path) as file, TemporaryDirectory() as folder:
        on_screens = {assignment.rollout for assignment in assignments.held(db)}
        numbers = serve(db, snapshots.current, order, count, on_screens)
        if not numbers:
            raise AuditError(f"The {order.queue} queue has no case for {order.annotator}.")
        with closing(Database(Path(folder) / "pack.db")) as packed:
            import_rows(packed, map(_packed_row, rollouts.by_numbers(db, numbers)), "pack")
            if db.setting("rubric"):
                set_rubric(packed, current_rubric(db).text)
            packed.set("packed_for", order.annotator)
            packed.set("packed_queue", order.queue)
            in_order = [
                Assignment(n, order.annotator, "auto", "packed", {})
                for n in range(1, len(numbers) + 1)
            ]
            assignments.hold(packed, in_order, 0)
        file.write(packed.path.read_bytes())
    # Only once there is a pack.
    assignments.send_pack(db, numbers, order.annotator, order.queue, PACK_SECONDS)
    return len(numbers)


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
        self.packed_for, self.queue = other.setting("packed_for"), other.setting("packed_queue")
        logs, reports = labels.all_logs(other), corrections.listed(other)
        seen = labels.all_vote_views(other)
        worked_on = {*logs, *(report.rollout for report in reports)}
        cases = range(1, other.last_id("rollouts") + 1 if self.packed_for else 0)
        home = self._home(other, {*worked_on, *cases, *(n for n, _, _ in seen)}, worked_on)
        self.cases = [home[number] for number in cases if number in home]
        self.labels = [(home[n], e) for n, log in logs.items() for e in self._at_home(home[n], log)]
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

    def _at_home(self, rollout: int, log: list[Label]) -> Iterator[Label]:
        """Adds what only this file knows: who saw the votes, and why the case was chosen."""
        uids = {label.uid for label in log}
        merged = (one for one in labels.logs_of(self.db, [rollout])[rollout] if one.uid in uids)
        # Since an earlier merge, the person may have been given the case again for another reason.
        origin = next(merged, None) or assignments.find(self.db, rollout, self.packed_for or "")
        for label in log:
            seen = labels.vote_view(self.db, rollout, label.annotator)
            at_home = replace(label, saw_votes=label.saw_votes or bool(seen and seen < label.at))
            if self.packed_for:
                at_home = replace(chosen_as(at_home, origin), queue=self.queue, adjudicated=False)
                if at_home.reason == REPEAT and origin and origin.annotator != label.annotator:
                    at_home = replace(at_home, reason="second reading")
            yield at_home

    def store(self) -> int:
        for version, text in self.rubrics.items():
            labels.save_rubric(self.db, version, text)
        corrections.log(self.db, self.reports)  # for someone here to act on; they change no answer
        labels.add_vote_views(self.db, self.seen)
        if self.packed_for:
            assignments.take_back(self.db, self.cases, self.packed_for)
        return labels.append(self.db, self.labels)


def _read(db: Database, path: Path) -> _Returned:
    if not path.is_file() or not path.stat().st_size:
        raise AuditError(f"{path} is not a pack: it is missing or empty.")
    with closing(Database(path, create=False, read_only=True)) as other:
        return _Returned(db, other)


def merge(db: Database, paths: list[Path]) -> int:
    """Returns the number of log entries that were new.

    A pack's unread cases go back to the queues; labels given to them later still merge.
    """
    if db.setting("packed_for"):
        raise AuditError(f"{db.path} is itself a pack. --db names the audit that it came from.")
    returned = [_read(db, path) for path in paths]
    with db.write():
        return sum(one.store() for one in returned)
