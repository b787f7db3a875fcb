"""Showing a judge CoTs with planted errors, beside their clean originals."""

from dataclasses import replace

import numpy as np

from auditor.estimates.snapshot import Snapshots
from auditor.judging.gaming import try_tricks
from auditor.judging.judge_run import JudgeRun, JudgingSummary, prepared
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import OwedVote, PendingVotes
from auditor.stats.arrays import Integers
from cot_audit_judge import arithmetic
from cot_audit_judge.methods import method_of
from cot_audit_judge.probes import CLEAN
from cot_audit_judge.tasks import task_named
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.consensus import Consensus
from cot_audit_store.database import Database
from cot_audit_store.records import Judge

ROLLOUTS = 100


def _found_flawed(db: Database) -> list[int]:
    """Returns the rollouts that people have found flawed."""
    logs = labels.all_logs(db)
    return [number for number, log in logs.items() if Consensus(log).verdict == "flawed"]


def _originals(pending: PendingVotes) -> Integers:
    """Returns distinct correct CoTs in a fixed random order, less those known to be flawed."""
    snapshot = pending.snapshots.current()
    order = snapshot.population.rng("probes").permutation(len(snapshot.numbers))
    shuffled = snapshot.numbers[order]
    distinct = shuffled[pending.first_of_each_text(shuffled)]
    usable = distinct[~np.isin(distinct, _found_flawed(pending.db))]
    return usable[: pending.options.limit or ROLLOUTS]


def _asks_for_another(options: JudgeOptions, primary: Judge) -> bool:
    """Whether the options describe a judge other than the primary one."""
    if options.name or options.load or options.model or options.function or options.protocol:
        return True
    if options.engine == arithmetic.NAME:
        return True
    is_no_model = method_of(primary).calls_a_function
    return is_no_model and bool(options.servers or options.engine)


async def cast_probes(db: Database, snapshots: Snapshots, options: JudgeOptions) -> JudgingSummary:
    """Casts the votes that are still owed on each original and on each error planted in it."""
    primary = judges.named(db, None)
    if primary and primary.model and not _asks_for_another(options, primary):
        options = replace(options, name=primary.name)
    if options.gaming:
        return await try_tricks(db, snapshots, options)
    async with prepared(db, snapshots, options) as (launcher, pending):
        originals = _originals(pending)
        work: list[OwedVote] = []
        for rollout in rollouts.by_numbers(db, originals.tolist()):
            for probe in (CLEAN, *task_named(rollout.task).probes):
                work += pending.owed_on([rollout.number], probe)
        judge_run = JudgeRun(pending, len(work))
        if work:
            await judge_run.run(launcher, originals, iter(work))
        return judge_run.summary()
