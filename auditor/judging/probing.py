"""Showing a judge CoTs with planted errors, beside their clean originals.

The votes are stored under judges of their own, which no estimate reads.
"""

from dataclasses import replace
from itertools import chain

from auditor.judging.casting import Casting, JudgingSummary, prepared
from auditor.judging.definition import JudgeOptions
from auditor.labelling.log import standing
from auditor.snapshot import Snapshots
from judge.probes import CLEAN, PROBES
from store import judges, labels
from store.database import Database

ROLLOUTS = 100


async def cast_probes(db: Database, snapshots: Snapshots, options: JudgeOptions) -> JudgingSummary:
    primary = judges.named(db, None)
    if primary and primary.model and not (options.get("name") or options.get("model")):
        options = options | {"name": primary.name}
    async with prepared(db, snapshots, options) as (launcher, agenda):
        snapshot, judge = snapshots.current(), agenda.judge
        flawed = {
            n
            for n, log in labels.all_logs(db).items()
            if (s := standing(log)) and s.word == "flawed"
        }
        order = snapshot.numbers[
            snapshot.population.rng("probes").permutation(len(snapshot.numbers))
        ]
        chosen = order[agenda.first_of_each_text(order)]
        chosen = chosen[[number not in flawed for number in chosen.tolist()]]
        chosen = chosen[: options.get("limit") or ROLLOUTS]
        probes = [
            replace(judge, name=judge.probe_name(kind), settings=judge.settings | {"probe": kind})
            for kind in (CLEAN, *PROBES)
        ]
        tasks = [
            task for n in chosen for task in chain(*(agenda.tasks_for([n], p) for p in probes))
        ]
        casting = Casting(agenda, len(tasks))
        if tasks:
            await casting.run(launcher.start(lambda: agenda.longest(chosen)), iter(tasks))
        return casting.summary()
