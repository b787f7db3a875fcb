"""Showing a judge CoTs with planted errors, beside their clean originals.

The votes are stored under judges of their own, which no estimate reads.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from auditor.estimates.consensus import consensus_of
from auditor.estimates.snapshot import Snapshots
from auditor.inference.definition import JudgeOptions, ProbeOptions
from auditor.inference.judge_run import JudgeRun, JudgingSummary, prepared
from auditor.inference.pending_votes import PendingVotes
from auditor.options import check_keywords
from auditor.stats.arrays import Integers
from cot_audit_judge.probes import CLEAN, PROBES
from cot_audit_store import judges, labels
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
    return order[~np.isin(order, flawed)][: pending.options.get("limit") or ROLLOUTS]


async def cast_probes(db: Database, snapshots: Snapshots, given: ProbeOptions) -> JudgingSummary:
    check_keywords(given, ProbeOptions)
    options, primary = cast(JudgeOptions, given), judges.named(db, None)
    if primary and primary.model and not (options.get("name") or options.get("model")):
        options = options | {"name": primary.name}
    async with prepared(db, snapshots, options) as (launcher, pending):
        judge, chosen = pending.judge, _chosen(pending)
        probes = [
            replace(judge, name=judge.probe_name(kind), settings=judge.settings | {"probe": kind})
            for kind in (CLEAN, *PROBES)
        ]
        tasks = [task for n in chosen for probe in probes for task in pending.tasks_for([n], probe)]
        judge_run = JudgeRun(pending, len(tasks))
        if tasks:
            await judge_run.run(
                launcher.start(judge.settings, pending.longest(chosen)), iter(tasks)
            )
        return judge_run.summary()
