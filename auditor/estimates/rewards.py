"""The mean reward on each curve. A reward is a score that came with the rollouts."""

from typing import NamedTuple

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.stats.arrays import Floats


class Rewards(NamedTuple):
    judge: str
    by_curve: Floats  # over all the rollouts that have one, right or wrong. NaN where none has


def mean_rewards(analysis: Analysis) -> Rewards | None:
    """They are the audited judge's if it has imported scores, and else the first such judge's."""
    snapshot = analysis.snapshot
    scored = snapshot.scored
    is_known = np.isin(scored.rollout, snapshot.rollouts.number)  # a removal may be under way
    imported = [judge for judge in snapshot.judges if judge.method == "imported"]
    for judge in sorted(imported, key=lambda judge: judge != analysis.judge):
        is_own = is_known & (scored.judge == judge.number)
        if is_own.any():
            row = np.searchsorted(snapshot.rollouts.number, scored.rollout[is_own])
            curve = analysis.population.groups.curve[snapshot.group_of[row]]
            total = np.bincount(curve, scored.score[is_own], len(snapshot.curves))
            count = np.bincount(curve, minlength=len(snapshot.curves))
            return Rewards(judge.name, np.where(count, total / np.maximum(count, 1), np.nan))
    return None
