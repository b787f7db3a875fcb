"""Handing out cases, so that two people get the same one only by plan."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from operator import index
from typing import TYPE_CHECKING

from auditor.estimates.consensus import consensus_of, standing_labels
from cot_audit_store import assignments, judges, labels, rollouts
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import QUEUES, REPEAT, Assignment, Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot

REREADINGS = ("second reading", "overlap")
RANDOM_TRIES = 400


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


def _repeatable(db: Database, analysis: "Analysis", annotator: str) -> list[int]:
    """What a lone annotator read long ago, and has been told nothing about since."""
    from auditor.planning.queues import REPEAT_AFTER

    standing = {at: standing_labels(log) for at, log in analysis.shared_logs.items()}
    read = [(at, one) for at, found in standing.items() for one in found if one.queue in QUEUES]
    if analysis.trust_labels or any(label.annotator != annotator for _, label in read):
        return []
    seen = (number for number, who, _ in labels.all_vote_views(db) if who == annotator)
    told = set(analysis.population.original[list(analysis.snapshot.positions(seen).values())])
    early = sorted(read, key=lambda one: one[1].at)[:-REPEAT_AFTER]
    return [
        at
        for at, label in early
        if len(standing[at]) == 1 and at not in told and not label.saw_votes
    ]


def _plan(
    db: Database, snapshot: "Snapshot", order: Order, count: int, skipped: Collection[int]
) -> list[Assignment]:
    from auditor.estimates.analysis import Analysis
    from auditor.planning.queues import Pick, Request, model_picks, random_picks

    judge, name = judges.named(db, order.judge), order.annotator
    analysis = Analysis(snapshot, labels.all_logs(db), judge, order.trust_labels)
    logs, original = analysis.shared_logs, analysis.population.original
    held = list(snapshot.positions(one.rollout for one in assignments.held(db)).values())
    passed = set(original[list(snapshot.positions(skipped).values())].tolist())
    if order.queue == "conflicts":
        asked, taken = Assignment(0, name, "conflicts", "", {}), passed.union(original[held])
        open_ = (at for at, log in logs.items() if at not in taken and _still_wanted(asked, log))
        picks = [Pick(at, "conflict") for at in open_]
    else:
        request = Request(
            count,
            snapshot.column_of(judge),
            analysis.readers.index(name) if name in analysis.readers else None,
            assignments.count(db, order.queue),
            held,
            [*passed, *(at for at, log in logs.items() if _own(log, name))],
            [at for at in _repeatable(db, analysis, name) if at not in passed],
        )
        if order.queue == "random":
            picks = random_picks(snapshot.population, analysis.readings, request)
        else:
            design, readings = analysis.design, analysis.readings
            picks = model_picks(order.queue, design, readings, snapshot.disputed, request)
    return [
        Assignment(
            int(snapshot.numbers[at]), name, order.queue, why, snapshot.votes_seen(at), chance
        )
        for at, why, chance in picks[:count]
    ]


def resume(db: Database, order: Order, count: int, skipped: Collection[int]) -> list[int]:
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
    served, lost = resume(db, order, count, skipped), set[int]()
    while len(served) < count:
        wanted = _plan(db, snapshot(), order, count - len(served), {*skipped, *served, *lost})
        if not wanted:
            break
        served += _claim(db, order, wanted, count - len(served), [*skipped, *served])
        lost |= {assignment.rollout for assignment in wanted}
    return served


def serve_at_once(db: Database, order: Order) -> list[int]:
    """One case without fitting the model: one left open, or else a uniformly random one."""
    resumed = resume(db, order, 1, ())
    if resumed or order.queue not in ("auto", "random") or not (last := db.last_id("rollouts")):
        return resumed
    rng = random.Random(f"{db.setting('seed')}/{db.last_id('assignments')}")
    found = assignments.first_unread(db, [rng.randint(1, last) for _ in range(RANDOM_TRIES)])
    if found is None:
        return []
    number, probability = found
    votes = judges.tallies_on(db, [number]).get(number, {})
    drawn = Assignment(number, order.annotator, order.queue, "random", votes, probability)
    return _claim(db, order, [drawn], 1, ())
