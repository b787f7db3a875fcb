"""The mean reward on each curve. A reward is a score that came with the rollouts."""

import numpy as np

from auditor.estimates.analysis import Analysis
from auditor.estimates.snapshot import Snapshot
from auditor.stats.arrays import Floats
from cot_audit_store.records import Judge


def reward_judge(analysis: Analysis) -> Judge | None:
    """The audited judge if it has imported scores, and else the first judge that has."""
    snapshot = analysis.snapshot
    imported = [judge for judge in snapshot.judges if judge.method == "imported"]
    imported.sort(key=lambda judge: judge != analysis.judge)
    scoring = (judge for judge in imported if (snapshot.scored.judge == judge.number).any())
    return next(scoring, None)


def mean_rewards(snapshot: Snapshot, judge: Judge) -> Floats:
    """For each curve, over all its rollouts that have a score, right or wrong. NaN if none has."""
    scored = snapshot.scored
    is_known = np.isin(scored.rollout, snapshot.rollouts.number)  # a removal may be under way
    is_own = is_known & (scored.judge == judge.number)
    row = np.searchsorted(snapshot.rollouts.number, scored.rollout[is_own])
    curve = snapshot.population.groups.curve[snapshot.group_of[row]]
    total = np.bincount(curve, scored.score[is_own], len(snapshot.curves))
    count = np.bincount(curve, minlength=len(snapshot.curves))
    return np.where(count, total / np.maximum(count, 1), np.nan)
