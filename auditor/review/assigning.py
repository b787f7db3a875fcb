"""Handing out cases, so that two people get the same one only by plan."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from operator import index
from typing import TYPE_CHECKING

from auditor.estimates.consensus import consensus_of, standing_labels
from auditor.review import second_look
from cot_audit_store import assignments, judges, labels, rollouts
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import QUEUES, REPEAT, Assignment, Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot

REREADINGS = ("second reading", "overlap")
OVERLAP = 0.2
RANDOM_TRIES = 400
QUICK_TO_PLAN = 50_000  # rollouts


@dataclass(frozen=True)
class Order:
    annotator: str
    queue: str = "auto"
    judge: str | None = None
    trust_labels: bool = False
    overlap: float = OVERLAP  # the share of cases that a colleague also reads
    screen: int = 0  # tells apart the screens under one name; 0 is a program

    def __post_init__(self) -> None:
        if self.queue not in QUEUES:
            raise AuditError(f"There is no queue {self.queue!r}. Choose from {', '.join(QUEUES)}.")
        if not 0 <= self.overlap <= 1:
            raise AuditError(Option("overlap"), f" is a share between 0 and 1, not {self.overlap}.")


def _own(log: list[Label], annotator: str) -> list[Label]:
    return [label for label in standing_labels(log) if label.annotator == annotator]


def _still_wanted(assignment: Assignment, log: list[Label]) -> bool:
    found, own = consensus_of(log), _own(log, assignment.annotator)
    if assignment.queue == "conflicts":
        return bool(found and found.in_conflict) and not any(label.adjudicated for label in own)
    if assignment.queue == second_look.QUEUE:
        return second_look.is_open(log, assignment.annotator)
    if assignment.reason == REPEAT:
        return len(own) == 1 and not own[0].reading and standing_labels(log) == own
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
        resumed = [one for one in left if one in wanted]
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
    from auditor.planning.queues import Request, model_picks, random_picks

    judge, name = judges.named(db, order.judge), order.annotator
    analysis = Analysis(snapshot, labels.all_logs(db), judge, order.trust_labels)
    held = assignments.held(db)
    passed = analysis.population.original[list(snapshot.positions(skipped).values())].tolist()
    passed += snapshot.replaced  # nobody's hours should go to a curve that is not reported
    request = Request(
        count,
        snapshot.column_of(judge),
        analysis.readers.index(name) if name in analysis.readers else None,
        assignments.count(db, order.queue),
        list(snapshot.positions(one.rollout for one in held).values()),
        [*passed, *(at for at, log in analysis.shared_logs.items() if _own(log, name))],
        sorted(set(_repeatable(db, analysis, name)).difference(passed)),
        order.overlap,
        list(snapshot.positions(one.rollout for one in held if one.annotator == name).values()),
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
        for at, why, chance in picks
    ]


def _conflicts(db: Database, annotator: str) -> list[Assignment]:
    asked = Assignment(0, annotator, "conflicts", "conflict", {})
    logs = labels.shared_logs(db, list(labels.all_logs(db)))
    numbers = sorted(number for number, log in logs.items() if _still_wanted(asked, log))
    votes = judges.tallies_on(db, numbers)
    return [replace(asked, rollout=number, queue_saw=votes[number]) for number in numbers]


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
    if order.queue in ("conflicts", second_look.QUEUE):  # which the labels alone decide
        wanted = (
            _conflicts(db, order.annotator)
            if order.queue == "conflicts"
            else second_look.second_looks(db, order.annotator, order.judge)
        )
        return served + _claim(db, order, wanted, count - len(served), [*skipped, *served])
    while len(served) < count:
        wanted = _plan(db, snapshot(), order, count - len(served), {*skipped, *served, *lost})
        if not wanted:
            break
        served += _claim(db, order, wanted, count - len(served), [*skipped, *served])
        lost |= {assignment.rollout for assignment in wanted}
    return served


def serve_at_once(db: Database, order: Order) -> list[int]:
    """One case without fitting the model: one left open, or else a random one."""
    resumed, last = resume(db, order, 1, ()), db.last_id("rollouts")
    is_slow = order.queue == "disagreements" and last > QUICK_TO_PLAN
    if resumed or not last or not (is_slow or order.queue in ("auto", "random")):
        return resumed
    rng = random.Random(f"{db.setting('seed')}/{db.last_id('assignments')}")
    drawn = [rng.randint(1, last) for _ in range(RANDOM_TRIES)]
    if is_slow:
        import numpy as np

        from auditor.stats.rules import disputed

        tallies = judges.tallies_on(db, drawn)
        drawn = [n for n in drawn if tallies[n] and disputed(np.array([*tallies[n].values()]))]
    if (found := assignments.first_unread(db, drawn)) is None:
        return []
    number, (reason, chance) = found[0], ("disputed", None) if is_slow else ("random", found[1])
    votes = judges.tallies_on(db, [number])[number]
    case = Assignment(number, order.annotator, order.queue, reason, votes, chance)
    return _claim(db, order, [case], 1, ())
