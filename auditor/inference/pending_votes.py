"""The votes that a judge still owes, in the order to cast them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np

from auditor.estimates.snapshot import Snapshot, Snapshots
from auditor.inference.definition import JudgeOptions
from auditor.inference.judge_prompt import judge_prompt, row_fields, row_values
from auditor.planning.judging import JudgingPlan, round_size
from auditor.stats.arrays import Integers
from cot_audit_judge.engines.base import Request
from cot_audit_judge.probes import CLEAN
from cot_audit_judge.voting import REDRAWS, VoteRequest
from cot_audit_store import columns, judges, labels, rollouts
from cot_audit_store.database import Database
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge, Vote

PAGE = 16
BATCH_ROUND = 500  # rollouts, at least, in a round of batch files toward a precision
LONGEST_MEASURED = 32
REMEMBERED_VOTES = 1024

Work = tuple[str, int, int]  # the judge, the text and the slot


class Task(NamedTuple):
    rollout: int
    rollout_id: str
    digest: int
    vote_request: VoteRequest
    vote: Vote | None  # what the slot holds so far

    @property
    def key(self) -> Work:
        """Equal for identical work."""
        return self.vote_request.judge.name, self.digest, self.vote_request.slot


def copy_of(vote: Vote, judge: Judge) -> Vote:
    """For an identical CoT: the same vote, at no cost."""
    return replace(vote, judge=judge.name, tokens=0)


@dataclass
class PendingVotes:
    db: Database
    snapshots: Snapshots
    judge: Judge
    options: JudgeOptions

    def __post_init__(self) -> None:
        self._snapshot = snapshot = self.snapshots.current()
        self._digests, self._characters = columns.texts(self.db, snapshot.rollouts.number)
        numbers = self._labelled() if self.judge.labelled_only else snapshot.numbers
        every = snapshot.rollouts.number  # wrong answers may have been judged too
        cast = self._tallies(every)
        unfinished = (cast[:, 0] + cast[:, 1] < self.judge.votes) | (cast[:, 2] > 0)
        self.begun = every[cast.any(axis=1) & unfinished]
        stored = {judge.name: judge.votes for judge in judges.listed(self.db)}
        # Figures count the votes that a rollout lacks as missing, so a larger -n waits.
        self.recorded = replace(self.judge, votes=stored.get(self.judge.name) or self.judge.votes)
        if (limit := self.options.get("limit")) is not None:
            owing = (
                number for number, _ in groupby(task.rollout for task in self.tasks_for(self.begun))
            )
            self.begun = np.array(list(islice(owing, limit)), np.int64)
        self.untouched = numbers[~cast[self._places(numbers)].any(axis=1)]
        self.wrong = self._wrong_answers()
        self._unasked = self.untouched  # rollouts imported since wait for the next run
        self._finished: dict[Work, Vote] = {}
        self._last_plan: JudgingPlan | None = None
        precision = self.options.get("precision")
        if precision is not None and not 0 < precision < 0.5:
            raise AuditError(f"--precision is a half-width, such as 0.01, not {precision}.")

    def check_prompt(self, numbers: Integers) -> None:
        """Meets a rollout that cannot fill the prompt before anything is paid for."""
        for start in range(0, len(numbers) if row_fields(self.judge) else 0, PAGE):
            for rollout in rollouts.by_numbers(self.db, numbers[start : start + PAGE].tolist()):
                row_values(self.judge, rollout)

    def raise_votes(self) -> None:
        """A larger -n becomes the judge's own once every rollout that it has judged has as many."""
        if self.judge.votes > self.recorded.votes:
            cast = columns.votes(self.db, self.db.setting("published"))
            counts = np.bincount(cast.rollout[cast.judge == self.judge.number])
            if counts.any() and counts[counts > 0].min() >= self.judge.votes:
                judges.save(self.db, self.judge)

    def _tallies(self, numbers: Integers) -> Integers:
        column = self._snapshot.column_of(self.judge)
        if column is None:
            return np.zeros((len(numbers), 3), np.int64)
        return np.asarray(self._snapshot.tallies(numbers)[:, column])

    def _labelled(self) -> Integers:
        return np.array(list(self._snapshot.positions(sorted(labels.all_logs(self.db)))), np.int64)

    def _wrong_answers(self) -> Integers:
        """A random sample of each curve's, which a larger one contains."""
        table, wanted = self._snapshot.rollouts, self.options.get("wrong") or 0
        order = self._snapshot.population.rng("wrong answers").permutation(
            len(table.number) if wanted else 0
        )
        order = order[table.state[order] == columns.WRONG]
        chosen = [
            order[table.curve[order] == curve][:wanted] for curve in np.unique(table.curve[order])
        ]
        return table.number.take(np.concatenate([order[:0], *chosen]))

    def _places(self, numbers: Sequence[int] | Integers) -> Integers:
        return np.searchsorted(self._snapshot.rollouts.number, numbers)

    @cached_property
    def _duplicates(self) -> dict[int, list[int]]:
        """For each text that occurs more than once, its rollouts."""
        distinct, counts = np.unique(self._digests, return_counts=True)
        repeated = np.isin(self._digests, distinct[counts > 1])
        duplicates = defaultdict(list)
        for digest, number in zip(
            self._digests[repeated], self._snapshot.rollouts.number[repeated], strict=True
        ):
            duplicates[int(digest)].append(int(number))
        return dict(duplicates)

    def duplicates_of(self, digest: int) -> list[int]:
        """None, where the rows' own fields can make their prompts differ."""
        return [] if self.judge.settings.get("fields") else self._duplicates.get(digest, [])

    def first_of_each_text(self, numbers: Integers) -> Integers:
        return np.sort(np.unique(self._digests[self._places(numbers)], return_index=True)[1])

    def tasks_for(self, numbers: Iterable[int], judge: Judge | None = None) -> Iterator[Task]:
        """The unfinished slots of these rollouts. Texts are read a page at a time."""
        judge, numbers = judge or self.judge, list(map(int, numbers))
        redraws = self.options.get("redraws")
        for start in range(0, len(numbers), PAGE):
            page = numbers[start : start + PAGE]
            stored = judges.votes_on(self.db, page)
            for rollout in rollouts.by_numbers(self.db, page):
                if (prompt := judge_prompt(judge, rollout)) is None:
                    continue
                slots = {
                    vote.slot: vote for vote in stored[rollout.number] if vote.judge == judge.name
                }
                for slot in sorted({*range(judge.votes), *slots}):
                    vote_request = VoteRequest(
                        judge, prompt, slot, REDRAWS if redraws is None else redraws
                    )
                    if vote_request.next_request(slots.get(slot)):
                        yield Task(
                            rollout.number,
                            rollout.id,
                            rollout.digest,
                            vote_request,
                            slots.get(slot),
                        )

    def finished_duplicate(self, task: Task) -> Vote | None:
        """A copy of a stored vote that did this very work. A clean probe's is the judge's own."""
        if task.key in self._finished:  # a search for each of many duplicates would be quadratic
            return self._finished[task.key]
        judge, duplicates = task.vote_request.judge, self.duplicates_of(task.digest)
        lookups = [(judge.name, duplicates)]
        if judge.probe == CLEAN:
            lookups.append((self.judge.name, duplicates or [task.rollout]))
        for name, numbers in lookups:
            vote = (
                judges.vote_among(self.db, name, task.vote_request.slot, numbers)
                if numbers
                else None
            )
            if vote and not task.vote_request.next_request(vote):
                if len(self._finished) >= REMEMBERED_VOTES:
                    self._finished.clear()
                return self._finished.setdefault(task.key, copy_of(vote, judge))
        return None

    @property
    def expected(self) -> int:
        """At most this many rollouts are still to be started."""
        limit, untouched = self.options.get("limit"), len(self.untouched)
        return untouched if limit is None else min(limit - len(self.begun), untouched)

    def _plan(self, snapshot: Snapshot) -> JudgingPlan:
        if not self._last_plan or self._last_plan.population is not snapshot.population:
            self._last_plan = None  # frees its draws before the next are made
            column, precision = snapshot.column_of(self.judge), self.options.get("precision")
            self._last_plan = JudgingPlan(snapshot.population, column, precision)
        return self._last_plan

    def first_tasks(self) -> Iterator[Task]:
        """What was left half done, and the sample of wrong answers."""
        return self.tasks_for(dict.fromkeys([*self.begun, *self.wrong]))

    def planned_tasks(self) -> Iterator[Task]:
        """Planned as it is read, from the votes saved by then. May be called again."""
        while (room := self.expected - len(self.untouched) + len(self._unasked)) > 0:
            snapshot = self.snapshots.current()
            if (plan := self._plan(snapshot)).is_precise:
                return
            asked = ~np.isin(snapshot.numbers, self._unasked)
            started = np.isin(snapshot.numbers, self.untouched) & asked | ~plan.unjudged
            count = round_size(int(started.sum()), bool(plan.precision))
            chosen = snapshot.numbers[plan.next_rollouts(min(count, room), asked)]
            if not len(chosen):
                return
            self._unasked = self._unasked[~np.isin(self._unasked, chosen)]
            yield from self.tasks_for(chosen)

    def _planned_at_once(self, one_round: bool) -> Iterator[Task]:
        snapshot = self._snapshot
        plan = self._plan(snapshot)
        count = 0 if plan.is_precise else self.expected
        if one_round and plan.precision:
            count = min(count, max(BATCH_ROUND, int((~plan.unjudged).sum()) // 3))
        chosen = plan.next_rollouts(count, ~np.isin(snapshot.numbers, self.untouched))
        return self.tasks_for(snapshot.numbers[chosen])

    def distinct_work(self, *, one_round: bool) -> Iterator[tuple[Task, Request | Vote | None]]:
        """For work whose results will not be seen on the way. Each task comes with its request,
        or with a duplicate's finished vote, or with None where a duplicate's request will serve it.
        """
        requested: set[Work] = set()
        for task in chain(self.first_tasks(), self._planned_at_once(one_round)):
            if task.key in requested:
                yield task, None
            elif vote := self.finished_duplicate(task):
                yield task, vote
            else:
                if self.duplicates_of(task.digest):
                    requested.add(task.key)
                yield task, task.vote_request.next_request(task.vote)

    def conclude(self) -> float | None:
        """Given a precision: the widest half-width. If that will do, `status` is told."""
        self.raise_votes()
        if not self.options.get("precision"):
            return None
        plan = self._plan(self.snapshots.current())
        if plan.is_precise:
            judges.mark_precise(self.db, self.judge.name)
        return plan.widest

    def longest(self, numbers: Integers) -> Iterator[Request]:
        """First requests on the longest of these CoTs."""
        order = np.argsort(-self._characters[self._places(numbers)])[:LONGEST_MEASURED]
        for rollout in rollouts.by_numbers(self.db, numbers[order].tolist()):
            vote_request = VoteRequest(self.judge, judge_prompt(self.judge, rollout) or "", 0)
            yield Request(vote_request.prompt, vote_request.sampling)
