"""Showing a judge CoTs with planted errors, beside their clean originals.

The votes are stored under judges of their own, which no estimate reads.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from auditor.judging.agenda import Agenda
from auditor.judging.casting import Casting, JudgingSummary, prepared
from auditor.judging.definition import JudgeOptions, ProbeOptions
from auditor.labelling.log import standing
from auditor.options import check_keywords
from auditor.snapshot import Snapshots
from auditor.stats.arrays import Integers
from judge.probes import CLEAN, PROBES
from store import judges, labels
from store.database import Database

ROLLOUTS = 100


def _chosen(agenda: Agenda) -> Integers:
    """Distinct correct CoTs in a fixed random order, less those that people found flawed."""
    snapshot, logs = agenda.snapshots.current(), labels.all_logs(agenda.db)
    flawed = [n for n, log in logs.items() if (found := standing(log)) and found.word == "flawed"]
    order = snapshot.numbers[snapshot.population.rng("probes").permutation(len(snapshot.numbers))]
    order = order[agenda.first_of_each_text(order)]
    return order[~np.isin(order, flawed)][: agenda.options.get("limit") or ROLLOUTS]


async def cast_probes(db: Database, snapshots: Snapshots, given: ProbeOptions) -> JudgingSummary:
    check_keywords(given, ProbeOptions)
    options, primary = cast(JudgeOptions, given), judges.named(db, None)
    if primary and primary.model and not (options.get("name") or options.get("model")):
        options = options | {"name": primary.name}
    async with prepared(db, snapshots, options) as (launcher, agenda):
        judge, chosen = agenda.judge, _chosen(agenda)
        probes = [
            replace(judge, name=judge.probe_name(kind), settings=judge.settings | {"probe": kind})
            for kind in (CLEAN, *PROBES)
        ]
        tasks = [task for n in chosen for probe in probes for task in agenda.tasks_for([n], probe)]
        casting = Casting(agenda, len(tasks))
        if tasks:
            await casting.run(launcher.start(judge.settings, agenda.longest(chosen)), iter(tasks))
        return casting.summary()
