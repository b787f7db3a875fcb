"""Casting a judge's votes on an engine and storing them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from auditor.estimates.snapshot import Snapshots
from auditor.inference.definition import JudgeOptions, define, stored_definition
from auditor.inference.pending_votes import PendingVotes, Task, Work, copy_of
from auditor.inference.progress import Progress
from auditor.options import check_keywords
from cot_audit_judge.engines.base import Engine
from cot_audit_judge.engines.opening import Launcher, launching
from cot_audit_judge.runner import Runner
from cot_audit_store import judges, locks
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge, Vote

Cast = tuple[Task, Vote]


@dataclass
class JudgingSummary:
    judge: str
    votes: int  # stored by this run
    tokens: int
    outcomes: dict[str, int]  # of those votes: sound, flawed, or why there is no verdict
    failures: list[str]  # requests that got no reply; the next run tries them again
    half_width: float | None = None  # the widest point of the curves, if a precision was asked
    passed_over: int = 0  # results in batch files that fit no vote still owed


class JudgeRun:
    """Gets votes, stores them, and keeps count."""

    def __init__(self, pending: PendingVotes, total: int = 0) -> None:
        self.pending, self.progress = pending, Progress(total)
        self.failures: list[str] = []
        self._under_way: dict[Work, asyncio.Task[Vote]] = {}

    async def run(self, engine: Engine, tasks: Iterator[Task]) -> None:
        jobs = (partial(self._cast, engine, task) for task in tasks)
        await Runner(self.save, self.count, self.failures).run(jobs, engine.capacity)

    async def _cast(self, engine: Engine, task: Task) -> Cast:
        if task.key in self._under_way:
            return task, copy_of(await self._under_way[task.key], task.vote_request.judge)
        if vote := self.pending.finished_duplicate(task):
            return task, vote
        judge_run = task.vote_request.cast(engine, task.vote, self.failures.append)
        if not self.pending.duplicates_of(task.digest):
            return task, await judge_run
        self._under_way[task.key] = asyncio.create_task(judge_run)
        return task, await self._under_way[task.key]

    def save(self, cast: list[Cast]) -> None:
        if not cast:
            return
        # A probed judge is saved too, but is asked for no more votes of its own than before.
        asked, recorded = self.pending.judge, self.pending.recorded
        voters = [replace(asked, votes=0)]
        voters += [
            recorded if task.vote_request.judge is asked else task.vote_request.judge
            for task, _ in cast
        ]
        db = self.pending.db
        with db.write():
            for judge in {judge.name: judge for judge in voters}.values():
                judges.save(db, judge)
            judges.put_votes(db, [(task.rollout, vote) for task, vote in cast])

    def count(self, saved: list[Cast]) -> None:
        for task, vote in saved:
            self._under_way.pop(task.key, None)
            self.progress.outcomes[vote.outcome or str(vote.verdict)] += 1
            before = (task.vote.tokens or 0) if task.vote else 0
            self.progress.tokens += max(0, (vote.tokens or 0) - before)
        self.progress.done += len(saved)
        self.pending.options.get("on_progress", id)(self.progress)

    def summary(self) -> JudgingSummary:
        name, so_far = self.pending.judge.name, self.progress
        outcomes = dict(so_far.outcomes)
        return JudgingSummary(name, so_far.done, so_far.tokens, outcomes, self.failures)


def sole_writer(db: Database, judge: Judge) -> locks.Lock:
    busy = f"{judge.name} is already judging this file. To go faster, give one run more --server."
    return locks.exclusive(db, f"judge-{short_id(judge.name)[-8:]}", busy)


@asynccontextmanager
async def prepared(
    db: Database, snapshots: Snapshots, options: JudgeOptions, *, batch: bool = False
) -> AsyncIterator[tuple[Launcher, PendingVotes]]:
    check_keywords(options, JudgeOptions)
    if not snapshots.current().curves:
        raise AuditError("There is no rollout to judge. Run `cot-audit import FILE` first.")
    if not len(snapshots.current().numbers) and not options.get("wrong"):
        raise AuditError("No rollout has a correct answer, so none needs judging. Check the golds.")
    stored = stored_definition(db, options.get("name"))
    async with launching(options, stored.model if stored else None) as launcher:
        judge = define(db, launcher.model, options, not (batch or launcher.engine))
        with sole_writer(db, judge):
            yield launcher, PendingVotes(db, snapshots, judge, options)


async def cast_votes(db: Database, snapshots: Snapshots, options: JudgeOptions) -> JudgingSummary:
    async with prepared(db, snapshots, options) as (launcher, pending):
        every = np.concatenate([pending.begun, pending.wrong, pending.untouched])
        pending.check_prompt(every)
        owed = sum(1 for _ in pending.first_tasks())
        judge_run = JudgeRun(pending, owed + pending.expected * pending.judge.votes)
        tasks: Iterator[Task] = chain(pending.first_tasks(), pending.planned_tasks())
        # The plan ends while votes are still on their way, and they may widen a curve again.
        while (first := next(tasks, None)) is not None:
            engine = launcher.start(pending.judge.settings, pending.longest(every))
            await judge_run.run(engine, chain([first], tasks))
            tasks = pending.planned_tasks()
        summary = judge_run.summary()
        summary.half_width = pending.conclude()
        return summary
