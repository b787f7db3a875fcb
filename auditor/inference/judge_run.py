"""Casting a judge's votes on an engine and storing them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from auditor.estimates.snapshot import Snapshots
from auditor.inference.definition import define, stored_definition
from auditor.inference.options import JudgeOptions, Progress
from auditor.inference.pending_votes import OwedVote, PendingVotes, Work, copy_of
from cot_audit_judge.engines.base import Engine
from cot_audit_judge.engines.opening import Launcher, launching
from cot_audit_judge.runner import Runner
from cot_audit_store import judges, locks, probes
from cot_audit_store.database import Database
from cot_audit_store.digests import short_id
from cot_audit_store.errors import AuditError
from cot_audit_store.records import Judge, Vote

Cast = tuple[OwedVote, Vote]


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

    async def run(self, engine: Engine, work: Iterator[OwedVote]) -> None:
        jobs = (partial(self._cast, engine, owed) for owed in work)
        await Runner(self.save, self.count, self.failures).run(jobs, engine.capacity)

    async def _cast(self, engine: Engine, owed: OwedVote) -> Cast:
        if owed.work in self._under_way:
            return owed, copy_of(await self._under_way[owed.work])
        if vote := self.pending.finished_duplicate(owed):
            return owed, vote
        casting = owed.cast(engine, owed.so_far, self.failures.append)
        if not self.pending.duplicates_of(owed.digest):
            return owed, await casting
        self._under_way[owed.work] = asyncio.create_task(casting)
        return owed, await self._under_way[owed.work]

    def save(self, cast: list[Cast]) -> None:
        db, judge = self.pending.db, self.pending.recorded
        own = [(owed.rollout, vote) for owed, vote in cast if not owed.probe]
        probed = [(owed.rollout, owed.probe, vote) for owed, vote in cast if owed.probe]
        with db.write():
            if own:
                judges.save(db, judge)
                judges.put_votes(db, own)
            if probed:  # which asks the judge for no votes of its own
                judges.save(db, replace(judge, votes=0))
                probes.put(db, probed)

    def count(self, saved: list[Cast]) -> None:
        for owed, vote in saved:
            self._under_way.pop(owed.work, None)
            self.progress.outcomes[vote.outcome or str(vote.verdict)] += 1
            before = (owed.so_far.tokens or 0) if owed.so_far else 0
            self.progress.tokens += max(0, (vote.tokens or 0) - before)
        self.progress.done += len(saved)
        self.pending.options.on_progress(self.progress)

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
    if not snapshots.current().curves:
        raise AuditError("There is no rollout to judge. Run `cot-audit import FILE` first.")
    if not len(snapshots.current().numbers) and not options.wrong:
        raise AuditError("No rollout has a correct answer, so none needs judging. Check the golds.")
    stored = stored_definition(db, options.name)
    async with launching(options, stored.model if stored else None) as launcher:
        judge = define(db, launcher.model, options, not (batch or launcher.engine))
        with sole_writer(db, judge):
            yield launcher, PendingVotes(db, snapshots, judge, options)


async def cast_votes(db: Database, snapshots: Snapshots, options: JudgeOptions) -> JudgingSummary:
    async with prepared(db, snapshots, options) as (launcher, pending):
        every = np.concatenate([pending.begun, pending.wrong, pending.untouched])
        pending.check_prompt(every)
        left = sum(1 for _ in pending.unfinished())
        judge_run = JudgeRun(pending, left + pending.expected * pending.judge.votes)
        work: Iterator[OwedVote] = chain(pending.unfinished(), pending.planned())
        # The plan ends while votes are still on their way, and they may widen a curve again.
        while (first := next(work, None)) is not None:
            engine = launcher.start(pending.judge.settings, pending.longest(every))
            await judge_run.run(engine, chain([first], work))
            work = pending.planned()
        return replace(judge_run.summary(), half_width=pending.conclude())
