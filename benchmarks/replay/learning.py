"""The priors that real data suggest, from fits to every label of some sets."""

from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from scipy.special import softmax

from auditor import Audit
from auditor.estimates.snapshot import Snapshot
from auditor.stats.arrays import Flags, Floats
from auditor.stats.population import Population
from auditor.stats.soundness.likelihood import Sample
from auditor.stats.soundness.parameters import Model
from auditor.stats.soundness.priors import PRIORS, VAGUE, Prior
from auditor.stats.soundness.sampler import laplace
from benchmarks.replay.sets import TOGETHER_EVERY, Replay
from cot_audit_store.database import Database
from tests.helpers.simulation import Simulation

ORDERS = range(100, 100 + TOGETHER_EVERY)  # none of them is published
OF_ONE_JUDGE = ("score", "missing")
# In units of the vague spread: how far the sets' mean may lie from the vague one, and from a set.
HYPERPRIOR = 0.7
# A few sets show few kinds of judge, and a prior that expects a good one flatters a useless one.
WIDER = {"votes": 1.6}


def as_arrays(replay: Replay) -> tuple[Population, Flags]:
    with TemporaryDirectory() as folder:
        with Audit(Path(folder) / "audit.db") as audit:
            audit.add(replay.rows)
        with closing(Database(audit.path)) as db:
            return Snapshot(db).population, np.array(list(replay.sound.values()))


@cache
def _fitted(path: Path) -> dict[str, Floats]:
    """For each coefficient and choice of judges: its mode and variance, under the vague prior."""
    found = defaultdict(list)
    for order in ORDERS:
        with patch.dict(PRIORS, VAGUE):
            whole = Simulation(*as_arrays(Replay.of(path, order)), trust=True)
            for rollout in np.flatnonzero(whole.population.copies).tolist():
                whole.read(rollout)
            readings, terms = whole.readings(), whole.design.never
            mode, root = laplace(Sample(Model(whole.design, readings), readings))
        places = dict(zip((term.prior for term in terms.terms), terms.starts, strict=True))
        for name, place in (places | {"spread": terms.width}).items():
            if name not in OF_ONE_JUDGE or whole.population.votes.shape[1] == 1:
                found[name].append([mode[place, 0], min(root[place] @ root[place], 0.98)])
    return {name: np.array(fits) for name, fits in found.items()}


def learned_from(paths: list[Path]) -> dict[str, Prior]:
    """What to expect of one more set, if the sets' coefficients are normal around a common mean."""
    centre, between = np.meshgrid(np.linspace(-3, 3, 121), np.linspace(0.05, 2.5, 50))
    found = {}
    for name, (mean, spread) in VAGUE.items():
        fits = [_fitted(path)[name] for path in paths if name in _fitted(path)]
        mode, variance = np.array([one.mean(axis=0) for one in fits]).T
        value, noise = mode / (1 - variance), variance / (1 - variance)  # without the vague prior
        total = between[..., None] ** 2 + noise
        logs = ((value - centre[..., None]) ** 2 / total + np.log(total)).sum(axis=-1)
        weight = softmax(-(logs + (centre**2 + between**2) / HYPERPRIOR**2) / 2)
        expected = (weight * centre).sum()
        doubt = (weight * ((centre - expected) ** 2 + between**2)).sum()
        doubt += np.mean([one[:, 0].var() for one in fits])
        found[name] = (
            round(float(mean + spread * expected), 2),
            round(float(spread * doubt**0.5 * WIDER.get(name, 1)), 2),
        )
    return found
