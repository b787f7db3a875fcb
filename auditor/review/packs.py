"""Sending cases to someone on another machine, and taking their labels back.

A pack is a small audit file, or a sheet. Votes, runs, ids and reasons stay at home.
"""

import random
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO

from auditor.files import replacing
from auditor.review import second_look
from auditor.review.assigning import Order, serve
from auditor.review.recording import chosen_as
from cot_audit_judge.rubrics import current_rubric, set_rubric
from cot_audit_store import assignments, corrections, judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import REPEAT, Assignment, Label, Rollout, timestamp

if TYPE_CHECKING:
    from auditor.estimates.snapshot import Snapshots

PACK_SECONDS = 14 * 24 * 3600
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


def _packed_id(rollout: Rollout) -> str:
    return f"case-{rollout.number}-{short_id(rollout.id, rollout.digest)}"


def _packed_row(rollout: Rollout) -> dict[str, Any]:
    return {
        "id": _packed_id(rollout),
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
    if path.exists():
        raise AuditError(f"{path} exists, and may hold someone's labels. Choose another name.")
    if path.suffix.lower() in SHEET_SUFFIXES[1:]:
        raise AuditError("For a spreadsheet, end the pack's name in .csv.")
    if order.queue in ("conflicts", second_look.QUEUE):
        raise AuditError(f"The {order.queue} queue shows labels or votes, which no pack holds.")
    with replacing(path) as file:
        numbers = _choose(db, snapshots, order, count)
        if not numbers:
            raise AuditError(f"The {order.queue} queue has no case for {order.annotator}.")
        write = _write_sheet if path.suffix.lower() == ".csv" else _write_audit
        write(db, file, order, rollouts.by_numbers(db, numbers))
    # Only once there is a pack.
    assignments.send_pack(db, numbers, order.annotator, order.queue, PACK_SECONDS)
    return len(numbers)


def _choose(db: Database, snapshots: "Snapshots", order: Order, count: int) -> list[int]:
    """A share of the cases are a colleague's: first those out in packs, then those already read."""
    held = assignments.held(db)
    shared = _in_other_packs(db, order, held, count)
    rest = max(0.0, order.overlap * count - len(shared)) / max(1, count - len(shared))
    own_order, on_screens = replace(order, overlap=rest), {one.rollout for one in held}
    numbers = serve(db, snapshots.current, own_order, count - len(shared), on_screens)
    with db.write():
        assignments.hold(db, shared, assignments.HOLD_SECONDS)
    for one in shared:  # so that the reader cannot tell them from the others
        numbers.insert(random.Random(one.rollout).randint(0, len(numbers)), one.rollout)
    return numbers


def _in_other_packs(
    db: Database, order: Order, held: list[Assignment], count: int
) -> list[Assignment]:
    from auditor.planning.queues import AGREEMENT_KNOWN, LATER_OVERLAP

    holders, away = Counter(one.rollout for one in held), assignments.packed(db)
    theirs = [one for one in held if one.rollout in away and one.annotator != order.annotator]
    logs = labels.shared_logs(db, list(away))
    free = [one for one in theirs if holders[one.rollout] == 1 and not logs[one.rollout]]
    if not free:
        return []
    read_twice = sum(
        len({one.annotator for one in log}) > 1 for log in labels.all_logs(db).values()
    )
    share = order.overlap if read_twice < AGREEMENT_KNOWN else min(order.overlap, LATER_OVERLAP)
    rng = random.Random(f"{db.setting('seed')}/{db.last_id('assignments')}")
    # Either label may come back first, so both say which queue drew the case, and how likely.
    return [
        replace(one, annotator=order.annotator, reason="overlap")
        for one in rng.sample(free, max(0, min(round(share * count), len(free))))
    ]


def _write_audit(db: Database, file: BinaryIO, order: Order, cases: list[Rollout]) -> None:
    from auditor.importing.importer import import_rows
    from cot_audit_judge.arithmetic import is_arithmetic

    with TemporaryDirectory() as folder:
        with closing(Database(Path(folder) / "pack.db")) as packed:
            import_rows(packed, map(_packed_row, cases), "pack")
            if db.setting("rubric"):
                set_rubric(packed, current_rubric(db).text)
            if (judge := judges.named(db, order.judge)) and is_arithmetic(judge):
                packed.set("hide_arithmetic", 1)
            packed.set("packed_for", order.annotator)
            packed.set("packed_queue", order.queue)
            in_order = [
                Assignment(n, order.annotator, "auto", "packed", {})
                for n in range(1, len(cases) + 1)
            ]
            assignments.hold(packed, in_order, 0)
        file.write(packed.path.read_bytes())


def _write_sheet(db: Database, file: BinaryIO, order: Order, cases: list[Rollout]) -> None:
    from auditor.review.sheets import Case, write_sheet

    rows = []
    for rollout in cases:
        rubric = current_rubric(db, rollout.task)
        labels.save_rubric(db, rubric.version, rubric.text)
        case = Case(_packed_id(rollout), order.queue, rubric.version, order.annotator)
        rows.append((case, rollout, rubric))
    write_sheet(file, rows)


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


def _at_home(
    db: Database, rollout: int, log: list[Label], packed_for: str | None, queue: str
) -> Iterator[Label]:
    """Adds what only this file knows: who saw the votes, and why the case was chosen."""
    uids = {label.uid for label in log}
    merged = (one for one in labels.logs_of(db, [rollout])[rollout] if one.uid in uids)
    # Since an earlier merge, the person may have been given the case again for another reason.
    origin = next(merged, None) or assignments.find(db, rollout, packed_for or "")
    for label in log:
        seen = labels.vote_view(db, rollout, label.annotator)
        at_home = replace(label, saw_votes=label.saw_votes or bool(seen and seen < label.at))
        if packed_for:
            chosen_by = origin.queue if origin and origin.reason == "overlap" else queue
            at_home = replace(chosen_as(at_home, origin), queue=chosen_by, adjudicated=False)
            if at_home.reason == REPEAT and origin and origin.annotator != label.annotator:
                at_home = replace(at_home, reason="second reading")
        yield at_home


class _Returned:
    """What another file has to give, under this audit's rollout numbers."""

    def __init__(self, db: Database, other: Database) -> None:
        self.db, self.rubrics = db, labels.rubrics(other)
        self.packed_for, queue = other.setting("packed_for"), other.setting("packed_queue")
        logs, reports = labels.all_logs(other), corrections.listed(other)
        seen = labels.all_vote_views(other)
        worked_on = {*logs, *(report.rollout for report in reports)}
        cases = range(1, other.last_id("rollouts") + 1 if self.packed_for else 0)
        home = self._home(other, {*worked_on, *cases, *(n for n, _, _ in seen)}, worked_on)
        self.cases = [home[number] for number in cases if number in home]
        self.labels = [
            (home[n], e)
            for n, log in logs.items()
            for e in _at_home(db, home[n], log, self.packed_for, queue)
        ]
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

    def store(self) -> int:
        for version, text in self.rubrics.items():
            labels.save_rubric(self.db, version, text)
        corrections.log(self.db, self.reports)  # for someone here to act on; they change no answer
        labels.add_vote_views(self.db, self.seen)
        if self.packed_for:
            assignments.take_back(self.db, self.cases, self.packed_for)
        return labels.append(self.db, self.labels)


def _described(label: Label) -> str:
    details = [label.error_step and f"step {label.error_step}", label.error_kind, label.note]
    said = ", ".join(str(detail) for detail in details if detail)
    return f"{label.verdict} ({said})" if said else str(label.verdict)


class _ReturnedSheet:
    def __init__(self, db: Database, path: Path, say: Callable[[str], None]) -> None:
        from auditor.review.sheets import read_sheet

        self._path, self._say = path, say
        self.db, self._read, self._digest = db, list(read_sheet(path)), short_id(path.read_bytes())
        self._home = _find_packed(db, {case.id for case, _ in self._read})
        lost = [case.id for case, label in self._read if label and case.id not in self._home]
        if lost or not self._home:
            raise AuditError(
                f"{path} is not from this audit: there is no rollout for {min(lost, default='it')}"
                " here. If its run was removed, import that again first."
            )

    def store(self) -> int:
        from auditor.importing.verdicts.listed import content_of

        added = 0
        for case, label in self._read:
            if (number := self._home.get(case.id)) is None:
                continue
            assignments.take_back(self.db, [number], case.packed_for)
            if label is None:
                continue
            # A cell is new if this pack last said otherwise. The same bytes give the same uid.
            prefix = f"{short_id(*case, label.annotator)}-"
            log = labels.logs_of(self.db, [number])[number]
            earlier = [one for one in log if one.uid.startswith(prefix)]
            if earlier and content_of(earlier[-1]) == content_of(label):
                continue
            label = replace(
                label, uid=prefix + short_id(self._digest, content_of(label)), at=timestamp()
            )
            *_, label = _at_home(self.db, number, [*earlier, label], case.packed_for, case.queue)
            is_new = labels.append(self.db, [(number, label)])
            added += is_new
            if is_new and earlier:  # a sheet has no dates, so it may be the older copy
                self._say(
                    f"{self._path} changes {label.annotator}'s label on {case.id} from"
                    f" {_described(earlier[-1])} to {_described(label)}. If that was an older"
                    " copy, change any cell of the newer one and merge it again."
                )
        return added


def _read(db: Database, path: Path, say: Callable[[str], None]) -> _Returned | _ReturnedSheet:
    if not path.is_file() or not path.stat().st_size:
        raise AuditError(f"{path} is not a pack: it is missing or empty.")
    if path.suffix.lower() in SHEET_SUFFIXES:
        with path.open("rb") as file:
            if file.read(6) != b"SQLite":  # a pack could have any name before there were sheets
                return _ReturnedSheet(db, path, say)
    with closing(Database(path, create=False, read_only=True)) as other:
        return _Returned(db, other)


def merge(db: Database, paths: list[Path], say: Callable[[str], None]) -> int:
    """Returns the number of log entries that were new.

    A pack's unread cases go back to the queues; labels given to them later still merge.
    """
    if db.setting("packed_for"):
        raise AuditError(f"{db.path} is itself a pack. --db names the audit that it came from.")
    returned = [_read(db, path, say) for path in paths]
    with db.write():
        return sum(one.store() for one in returned)
