"""Handing out cases, so that two people get the same one only by plan."""

import random
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import index
from typing import TYPE_CHECKING

from auditor.review import chosen_runs, second_look
from cot_audit_store import assignments, judges, labels, rollouts, runs
from cot_audit_store.assignments import HOLD_SECONDS
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError, Option
from cot_audit_store.records import QUEUES, REPEAT, Assignment, Label

if TYPE_CHECKING:
    from auditor.estimates.analysis import Analysis
    from auditor.estimates.snapshot import Snapshot
    from auditor.planning.queues import Request

REREADINGS = ("second reading", "overlap")  # reasons to read what a colleague has read
OVERLAP = 0.2
RANDOM_TRIES = 400  # rollouts drawn in search of one that nobody has read
QUICK_TO_PLAN = 50_000  # rollouts


@dataclass(frozen=True)
class Order:
    """Who asks for cases, and how those are to be chosen."""

    annotator: str
    queue: str = "auto"
    judge: str | None = None
    trust_labels: bool = False
    overlap: float = OVERLAP  # the share of cases that a colleague also reads
    screen: int = 0  # tells apart the screens under one name; 0 is a program
    runs: Sequence[str] = ()  # the only ones to serve, each as NAME or NAME@CHECKPOINT
    is_for_pack: bool = False  # its reader is not told the runs

    def __post_init__(self) -> None:
        if self.queue not in QUEUES:
            raise AuditError(f"There is no queue {self.queue!r}. Choose from {', '.join(QUEUES)}.")
        if not 0 <= self.overlap <= 1:
            raise AuditError(Option("overlap"), f" is a share between 0 and 1, not {self.overlap}.")


def _labels_by(annotator: str, log: list[Label]) -> list[Label]:
    return [label for label in Consensus(log).standing if label.annotator == annotator]


# Reserving cases


def _still_wanted(assignment: Assignment, log: list[Label]) -> bool:
    """Say whether the reason for an assignment still holds, given the labels on its CoT."""
    consensus = Consensus(log)
    own_labels = _labels_by(assignment.annotator, log)
    if assignment.queue == "conflicts":
        has_ruled = any(label.role == "adjudication" for label in own_labels)
        return consensus.in_conflict and not has_ruled
    if assignment.queue == second_look.QUEUE:
        return second_look.is_open(log, assignment.annotator)
    if assignment.reason == REPEAT:
        is_only_label = len(own_labels) == 1 and consensus.standing == own_labels
        return is_only_label and not own_labels[0].reading
    if not consensus.is_labelled:
        return True
    if assignment.reason not in REREADINGS or own_labels:
        return False
    verdicts = consensus.count("sound") + consensus.count("flawed")
    return consensus.truth is None and verdicts <= 1


def _cots_taken(
    db: Database, order: Order, wanted: list[Assignment], skipped: Collection[int]
) -> set[int]:
    """Return the digests of the CoTs that are skipped, or reserved other than by `wanted`."""
    unfinished = assignments.open_for(db, order.annotator)
    resumed = [assignment for assignment in unfinished if assignment in wanted]
    numbers = set(skipped)
    for assignment in assignments.held(db):
        if assignment not in resumed:
            numbers.add(assignment.rollout)
    # Another screen keeps its cases however long it stands idle: they are under this name.
    for assignment in unfinished:
        if assignment.screen not in (0, order.screen):
            numbers.add(assignment.rollout)
    return set(rollouts.digests(db, list(numbers)).values())


def _claim(
    db: Database, order: Order, wanted: list[Assignment], count: int, skipped: Collection[int]
) -> list[int]:
    """Reserve the first `count` of `wanted` that are still free, and return their rollouts.

    While they were being chosen, somebody may have taken one, or labelled a duplicate of it.
    """
    if not wanted:
        return []
    numbers = [assignment.rollout for assignment in wanted]
    tells_run = bool(order.runs) and not order.is_for_pack
    claimed: list[Assignment] = []
    with db.write():
        taken = _cots_taken(db, order, wanted, skipped)
        cots = rollouts.digests(db, numbers)
        correct = rollouts.correct_among(db, numbers)
        logs = labels.shared_logs(db, numbers)
        for assignment in wanted:
            if len(claimed) >= count:
                break
            number = assignment.rollout
            is_free = number in correct and cots[number] not in taken
            if is_free and _still_wanted(assignment, logs[number]):
                saw_run = assignment.saw_run or tells_run
                claimed.append(replace(assignment, screen=order.screen, saw_run=saw_run))
                taken.add(cots[number])
        assignments.hold(db, claimed, HOLD_SECONDS)
    return [assignment.rollout for assignment in claimed]


# Choosing cases. The planner knows a rollout by its position in the snapshot, not by its number.


def _positions(analysis: "Analysis", numbers: Iterable[int]) -> list[int]:
    return list(analysis.snapshot.positions(numbers).values())


def _positions_of_originals(analysis: "Analysis", numbers: Iterable[int]) -> list[int]:
    """Return, for each rollout, the position of the one that stands for all copies of its CoT."""
    originals: list[int] = analysis.population.original[_positions(analysis, numbers)].tolist()
    return originals


def _repeatable(db: Database, analysis: "Analysis", annotator: str) -> list[int]:
    """Return the positions that a lone annotator read long ago, and was told nothing about."""
    from auditor.planning.queues import REPEAT_AFTER

    if analysis.trust_labels:
        return []
    standing = {position: cot.standing for position, cot in analysis.labelled.by_cot.items()}
    from_queues: list[tuple[int, Label]] = []
    for position, labels_there in standing.items():
        from_queues += [(position, label) for label in labels_there if label.origin == "queue"]
    if any(label.annotator != annotator for _, label in from_queues):
        return []

    seen = [number for number, viewer, _ in labels.all_vote_views(db) if viewer == annotator]
    told = set(_positions_of_originals(analysis, seen))
    from_queues.sort(key=lambda pair: pair[1].at)
    return [
        position
        for position, label in from_queues[:-REPEAT_AFTER]
        if len(standing[position]) == 1 and position not in told and not label.saw_votes
    ]


def _request(
    db: Database, analysis: "Analysis", order: Order, count: int, skipped: Collection[int]
) -> "Request":
    """Tell the planner what is reserved, and what this person has read or must not be given."""
    from auditor.estimates.training import training_runs
    from auditor.planning.queues import Request
    from auditor.planning.value import Aim

    snapshot = analysis.snapshot
    annotator = order.annotator
    held = assignments.held(db)
    in_hand = [assignment for assignment in held if assignment.annotator == annotator]
    passed_over = _positions_of_originals(analysis, skipped)
    passed_over += snapshot.replaced  # nobody's hours should go to an unreported curve
    read = analysis.labelled.read_by(annotator)
    repeatable = set(_repeatable(db, analysis, annotator)).difference(passed_over)
    aims = [Aim(snapshot.compared_by(claim), claim.k) for claim in snapshot.claims]
    # Claims say what the labels are for, unless the user has asked for certain runs.
    is_aimed = any(aim.pairs for aim in aims) and not order.runs
    watched = training_runs(analysis) if order.queue == "auto" and not is_aimed else []
    return Request(
        count=count,
        judge=snapshot.column_of(analysis.judge),
        reader=analysis.readers.index(annotator) if annotator in analysis.readers else None,
        served=assignments.count(db, order.queue),
        held=_positions(analysis, (assignment.rollout for assignment in held)),
        closed=passed_over + read,
        repeatable=sorted(repeatable),
        overlap=order.overlap,
        in_hand=_positions(analysis, (assignment.rollout for assignment in in_hand)),
        among=snapshot.in_runs(order.runs) if order.runs else None,
        aims=aims,
        watched=[run.watched for run in watched],
    )


def _plan(
    db: Database, snapshot: "Snapshot", order: Order, count: int, skipped: Collection[int]
) -> list[Assignment]:
    """Ask the planner for `count` cases. They are not yet reserved."""
    from auditor.estimates.analysis import Analysis
    from auditor.planning.queues import model_picks, random_picks

    judge = judges.named(db, order.judge)
    analysis = Analysis(snapshot, labels.all_logs(db), judge, order.trust_labels)
    request = _request(db, analysis, order, count, skipped)
    readings = analysis.readings
    if order.queue == "random":
        picks = random_picks(snapshot.population, readings, request)
    else:
        picks = model_picks(order.queue, analysis.design, readings, snapshot.disputed, request)

    planned = []
    for position, reason, probability in picks:
        number = int(snapshot.numbers[position])
        votes = snapshot.votes_seen(position)
        planned.append(Assignment(number, order.annotator, order.queue, reason, votes, probability))
    return planned


def _within_runs(
    db: Database, snapshot: Callable[[], "Snapshot"], order: Order, wanted: list[Assignment]
) -> list[Assignment]:
    """Keep a queue's choices to the runs that were asked for, and mark them as so chosen."""
    if not chosen_runs.leaves_out_some(db, order.runs):
        return wanted
    moved = chosen_runs.moved_within(snapshot(), order.runs, wanted)
    return [replace(assignment, in_chosen_runs=True) for assignment in moved]


def second_looks(
    db: Database, snapshot: Callable[[], "Snapshot"], order: Order
) -> list[Assignment]:
    """Return the second looks that this order may be served."""
    every = second_look.second_looks(db, order.annotator, order.judge)
    return _within_runs(db, snapshot, order, every)


def _conflicts(db: Database, annotator: str) -> list[Assignment]:
    """Return an assignment for each rollout that this person could adjudicate."""
    template = Assignment(0, annotator, "conflicts", "conflict", {})
    logs = labels.shared_logs(db, list(labels.all_logs(db)))
    numbers = sorted(number for number, log in logs.items() if _still_wanted(template, log))
    votes = judges.tallies_on(db, numbers)
    return [replace(template, rollout=number, queue_saw=votes[number]) for number in numbers]


def conflicts(db: Database, snapshot: Callable[[], "Snapshot"], order: Order) -> list[Assignment]:
    """Return the conflicts that this order may be served."""
    return _within_runs(db, snapshot, order, _conflicts(db, order.annotator))


def _disputed_among(db: Database, numbers: list[int]) -> list[int]:
    import numpy as np

    from auditor.stats.rules import disputed

    tallies = judges.tallies_on(db, numbers)
    return [
        number
        for number in numbers
        if tallies[number] and disputed(np.array(list(tallies[number].values())))
    ]


def _draw_unread(db: Database, order: Order, last_number: int) -> Assignment | None:
    """Draw a case that nobody has read. For the disagreements queue, it is a disputed one."""
    rng = random.Random(f"{db.setting('seed')}/{db.last_id('assignments')}")
    drawn = [rng.randint(1, last_number) for _ in range(RANDOM_TRIES)]
    if order.queue == "disagreements":
        drawn = _disputed_among(db, drawn)
    unread = assignments.first_unread(db, drawn, runs.curve_numbers(db, order.runs))
    if unread is None:
        return None
    number, probability = unread
    votes = judges.tallies_on(db, [number])[number]
    if order.queue == "disagreements":
        assignment = Assignment(number, order.annotator, order.queue, "disputed", votes)
    else:
        assignment = Assignment(number, order.annotator, order.queue, "random", votes, probability)
    return replace(assignment, in_chosen_runs=chosen_runs.leaves_out_some(db, order.runs))


# Serving cases


def resume(db: Database, order: Order, count: int, skipped: Collection[int]) -> list[int]:
    """Reserve again the cases that this person was given before and left unlabelled."""
    unfinished = assignments.open_for(db, order.annotator)
    of_this_queue = [assignment for assignment in unfinished if assignment.queue == order.queue]
    wanted = chosen_runs.only_within(db, order.runs, of_this_queue)
    return _claim(db, order, wanted, count, skipped)


def serve(
    db: Database,
    snapshot: Callable[[], "Snapshot"],
    order: Order,
    count: int,
    skipped: Collection[int] = (),
) -> list[int]:
    """Reserve up to `count` cases, unfinished ones first, and return their rollouts' numbers."""
    judges.named(db, order.judge)  # raises if there is no such judge
    if index(count) < 0:
        raise AuditError(f"The number of cases is 0 or more, not {count}.")
    served = resume(db, order, count, skipped)

    def claim(wanted: list[Assignment]) -> None:
        served.extend(_claim(db, order, wanted, count - len(served), [*skipped, *served]))

    if order.queue == "conflicts":
        claim(conflicts(db, snapshot, order))
        return served
    if order.queue == second_look.QUEUE:
        claim(second_looks(db, snapshot, order))
        return served

    # A colleague may take a planned case before we claim it. Then we plan again without it.
    tried: set[int] = set()
    while len(served) < count:
        planned = _plan(db, snapshot(), order, count - len(served), {*skipped, *served, *tried})
        if not planned:
            break
        claim(_within_runs(db, snapshot, order, planned))
        tried.update(assignment.rollout for assignment in planned)
    return served


def serve_at_once(db: Database, order: Order) -> list[int]:
    """Reserve at most one case without fitting the model: an unfinished one, or a random one."""
    resumed = resume(db, order, count=1, skipped=())
    if resumed:
        return resumed
    last_number = db.last_id("rollouts")
    if order.queue == "disagreements":
        may_draw = last_number > QUICK_TO_PLAN  # in a smaller file, the plan is worth the wait
    else:
        may_draw = order.queue in ("auto", "random") and last_number > 0
    if not may_draw:
        return []
    drawn = _draw_unread(db, order, last_number)
    if drawn is None:
        return []
    return _claim(db, order, [drawn], count=1, skipped=())
