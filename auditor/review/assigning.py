"""Handing out cases, so that two people get the same one only by plan."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from operator import index
from typing import TYPE_CHECKING

from auditor.estimates.consensus import consensus_of, current
from cot_audit_store import assignments, judges, labels, rollouts
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import QUEUES, Assignment, Label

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


def _has_read(log: list[Label], annotator: str) -> bool:
    latest = current(log).get(annotator)
    return latest is not None and latest.verdict is not None


def _still_wanted(assignment: Assignment, log: list[Label]) -> bool:
    found = consensus_of(log)
    if assignment.queue == "conflicts":
        return found is not None and found.in_conflict and not _has_ruled(log, assignment.annotator)
    if found is None:
        return True
    settled = found.certain or found.sound + found.flawed > 1
    return (
        assignment.reason in REREADINGS and not settled and not _has_read(log, assignment.annotator)
    )


def _has_ruled(log: list[Label], annotator: str) -> bool:
    return _has_read(log, annotator) and current(log)[annotator].adjudicated


def _on_other_screens(db: Database, order: Order) -> set[int]:
    """These stay theirs however long they stand idle: a second label would replace the first."""
    left = assignments.open_for(db, order.annotator)
    return {one.rollout for one in left if one.screen not in (0, order.screen)}


def _claim(db: Database, order: Order, wanted: list[Assignment], count: int) -> list[int]:
    """Holds the first `count` that no colleague took while they were being chosen."""
    if not wanted:
        return []
    with db.write():
        numbers = [assignment.rollout for assignment in wanted]
        taken = {s.rollout for s in assignments.held(db) if s.annotator != order.annotator}
        taken |= assignments.packed(db) | _on_other_screens(db, order)
        logs, correct = labels.logs_of(db, numbers), rollouts.correct_among(db, numbers)
        won = [
            replace(assignment, screen=order.screen)
            for assignment in wanted
            if assignment.rollout in correct - taken
            and _still_wanted(assignment, logs[assignment.rollout])
        ][:count]
        assignments.hold(db, won, HOLD_SECONDS)
    return [assignment.rollout for assignment in won]


def _plan(
    db: Database, snapshot: "Snapshot", order: Order, count: int, skipped: Collection[int]
) -> list[Assignment]:
    from auditor.planning.queues import Pick, Request, model_picks, random_picks

    logs = labels.all_logs(db)
    held = [assignment.rollout for assignment in assignments.held(db)]
    if order.queue == "conflicts":
        conflicts = [
            number
            for number in sorted(logs.keys() - {*held, *skipped})
            if _still_wanted(Assignment(number, order.annotator, "conflicts", "", {}), logs[number])
        ]
        picks = [Pick(place, "conflict") for place in snapshot.positions(conflicts).values()]
    else:
        read = [number for number, log in logs.items() if _has_read(log, order.annotator)]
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
    left = assignments.open_for(db, order.annotator)
    mine = [s for s in left if s.queue == order.queue and s.rollout not in skipped]
    return _claim(db, order, mine, count)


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
        if not wanted:
            break
        served += _claim(db, order, wanted, count - len(served))
        lost |= {assignment.rollout for assignment in wanted}
    return served


def serve_at_once(db: Database, order: Order, skipped: Collection[int] = ()) -> list[int]:
    """One case without reading the whole file: one left open, or else a uniformly random one."""
    judges.named(db, order.judge)
    resumed = _resume(db, order, 1, skipped)
    if resumed or order.queue not in ("auto", "random") or not (last := db.last_id("rollouts")):
        return resumed
    rng = random.Random(f"{db.setting('seed')}/{db.last_id('servings')}")
    drawn = [rng.randint(1, last) for _ in range(PROBES)]
    correct = rollouts.correct_among(db, drawn)
    drawn = [number for number in dict.fromkeys(drawn) if number in correct][:PROBES_TRIED]
    tallies = judges.tallies_on(db, drawn)
    wanted = [
        Assignment(number, order.annotator, order.queue, "random", tallies.get(number, {}))
        for number in drawn
        if number not in skipped
    ]
    return _claim(db, order, wanted, 1)
