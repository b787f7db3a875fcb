"""Showing a judge CoTs with planted errors, beside their clean originals."""

from dataclasses import replace

import numpy as np

from auditor.estimates.consensus import consensus_of
from auditor.estimates.snapshot import Snapshots
from auditor.judging.judge_run import JudgeRun, JudgingSummary, prepared
from auditor.judging.options import JudgeOptions
from auditor.judging.pending_votes import PendingVotes
from auditor.stats.arrays import Integers
from cot_audit_judge import arithmetic
from cot_audit_judge.probes import CLEAN
from cot_audit_judge.tasks import task_named
from cot_audit_store import judges, labels, rollouts
from cot_audit_store.database import Database

ROLLOUTS = 100


def _chosen(pending: PendingVotes) -> Integers:
    """Distinct correct CoTs in a fixed random order, less those that people found flawed."""
    snapshot, logs = pending.snapshots.current(), labels.all_logs(pending.db)
    flawed = [
        n for n, log in logs.items() if (found := consensus_of(log)) and found.word == "flawed"
    ]
    order = snapshot.numbers[snapshot.population.rng("probes").permutation(len(snapshot.numbers))]
    order = order[pending.first_of_each_text(order)]
    return order[~np.isin(order, flawed)][: pending.options.limit or ROLLOUTS]


async def cast_probes(db: Database, snapshots: Snapshots, options: JudgeOptions) -> JudgingSummary:
    primary = judges.named(db, None)
    names_another = any([options.name, options.model, options.function, options.protocol])
    if primary and "engine" in primary.settings:  # it is no model, so it runs on none of these
        names_another |= bool(options.servers or options.engine)
    if primary and primary.model and not names_another and options.engine != arithmetic.NAME:
        options = replace(options, name=primary.name)
    async with prepared(db, snapshots, options) as (launcher, pending):
        chosen = _chosen(pending)
        work = [
            owed
            for rollout in rollouts.by_numbers(db, chosen.tolist())
            for probe in (CLEAN, *task_named(rollout.task).probes)
            for owed in pending.owed_on([rollout.number], probe)
        ]
        judge_run = JudgeRun(pending, len(work))
        if work:
            await judge_run.run(launcher, chosen, iter(work))
        return judge_run.summary()
