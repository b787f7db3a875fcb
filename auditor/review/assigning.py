"""Handing out cases, so that two people get the same one only by plan."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from operator import index
from typing import TYPE_CHECKING

from auditor.estimates.consensus import consensus_of
from auditor.review.cases import standing_labels
from cot_audit_store import assignments, judges, labels, rollouts
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import QUEUES, REPEAT, Assignment, Label

if TYPE_CHECKING:
    from auditor.estimates.snapshot import Snapshot

REREADINGS = ("second reading", "overlap")
PROBES, PROBES_TRIED = 400, 20


@dataclass(frozen=True)
class Order:
    annotator: str
    queue: str = "auto"
    judge: str | None = None
    trust_labels: bool = False
    screen: int = 0  # tells apart the screens under one name; 0 is a program

    def __post_init__(self) -> None:
        if self.queue not in QUEUES:
            raise AuditError(f"There is no queue {self.queue!r}. Choose from {', '.join(QUEUES)}.")


def _own(log: list[Label], annotator: str) -> list[Label]:
    return [label for label in standing_labels(log) if label.annotator == annotator]


def _still_wanted(assignment: Assignment, log: list[Label]) -> bool:
    found, own = consensus_of(log), _own(log, assignment.annotator)
    if assignment.queue == "conflicts":
        return bool(found and found.in_conflict) and not any(label.adjudicated for label in own)
    if assignment.reason == REPEAT:
        return len(own) == 1 and own[0].reason != REPEAT and standing_labels(log) == own
    if found is None:
        return True
    settled = found.certain or found.sound + found.flawed > 1
    return assignment.reason in REREADINGS and not settled and not own


def _claim(
    db: Database, order: Order, wanted: list[Assignment], count: int, skipped: Collection[int]
) -> list[int]:
    """Holds the first `count` that nobody took, or read a duplicate of, while they were chosen."""
    if not wanted:
        return []
    with db.write():
        left = assignments.open_for(db, order.annotator)
        # Another screen keeps its cases however long it stands idle: they are under this name.
        elsewhere = {one.rollout for one in left if one.screen not in (0, order.screen)}
        resumed = [one for one in left if one.queue == order.queue] if wanted[0] in left else []
        held = {one.rollout for one in assignments.held(db) if one not in resumed}
        taken = set(rollouts.digests(db, [*held, *elsewhere, *skipped]).values())
        numbers = [assignment.rollout for assignment in wanted]
        cots, correct = rollouts.digests(db, numbers), rollouts.correct_among(db, numbers)
        logs, won = labels.shared_logs(db, numbers), list[Assignment]()
        for one in wanted:
            is_free = len(won) < count and one.rollout in correct and cots[one.rollout] not in taken
            if is_free and _still_wanted(one, logs[one.rollout]):
                won.append(replace(one, screen=order.screen))
                taken.add(cots[one.rollout])
        assignments.hold(db, won, HOLD_SECONDS)
    return [assignment.rollout for assignment in won]


def _plan(
    db: Database, snapshot: "Snapshot", order: Order, count: int, skipped: Collection[int]
) -> list[Assignment]:
    from auditor.planning.queues import Pick, Request, model_picks, random_picks

    logs = labels.all_logs(db)
    held = [assignment.rollout for assignment in assignments.held(db)]
    if order.queue == "conflicts":
        logs = labels.shared_logs(db, list(logs))
        conflicts = [
            number
            for number in sorted(logs.keys() - {*held, *skipped})
            if _still_wanted(Assignment(number, order.annotator, "conflicts", "", {}), logs[number])
        ]
        picks = [Pick(place, "conflict") for place in snapshot.positions(conflicts).values()]
    else:
        read = [number for number, log in logs.items() if _own(log, order.annotator)]
        request = Request(
            count,
            snapshot.column_of(judges.named(db, order.judge)),
            order.trust_labels,
            assignments.count(db, order.queue),
            list(snapshot.positions(held).values()),
            list(snapshot.positions([*read, *skipped]).values()),
        )
        readings = snapshot.readings(logs, trust_labels=order.trust_labels)
        if order.queue == "random":
            picks = random_picks(snapshot.population, readings, request)
        else:
            design = snapshot.design(snapshot.follows_labels(readings, logs))
            picks = model_picks(order.queue, snapshot.population, design, readings, request)
    return [
        Assignment(
            int(snapshot.numbers[at]), order.annotator, order.queue, why, snapshot.votes_seen(at)
        )
        for at, why in picks[:count]
    ]


def _resume(db: Database, order: Order, count: int, skipped: Collection[int]) -> list[int]:
    """The cases that this person was given before and left unlabelled."""
    left = [one for one in assignments.open_for(db, order.annotator) if one.queue == order.queue]
    return _claim(db, order, left, count, skipped)


def serve(
    db: Database,
    snapshot: Callable[[], "Snapshot"],
    order: Order,
    count: int,
    skipped: Collection[int] = (),
) -> list[int]:
    judges.named(db, order.judge)
    if index(count) < 0:
        raise AuditError(f"The number of cases is 0 or more, not {count}.")
    served, lost = _resume(db, order, count, skipped), set[int]()
    while len(served) < count:
        wanted = _plan(db, snapshot(), order, count - len(served), {*skipped, *served, *lost})
        wanted = [one for one in wanted if one.rollout not in lost]
        if not wanted:
            break
        served += _claim(db, order, wanted, count - len(served), [*skipped, *served])
        lost |= {assignment.rollout for assignment in wanted}
    return served


def serve_at_once(db: Database, order: Order, skipped: Collection[int] = ()) -> list[int]:
    """One case without reading the whole file: one left open, or else a uniformly random one."""
    judges.named(db, order.judge)
    resumed = _resume(db, order, 1, skipped)
    if resumed or order.queue not in ("auto", "random") or not (last := db.last_id("rollouts")):
        return resumed
    rng = random.Random(f"{db.setting('seed')}/{db.last_id('assignments')}")
    drawn = [rng.randint(1, last) for _ in range(PROBES)]
    correct = rollouts.correct_among(db, drawn)
    drawn = [number for number in dict.fromkeys(drawn) if number in correct][:PROBES_TRIED]
    tallies = judges.tallies_on(db, drawn)
    wanted = [
        Assignment(number, order.annotator, order.queue, "random", tallies.get(number, {}))
        for number in drawn
    ]
    return _claim(db, order, wanted, 1, skipped)
