"""What a user has without us: ppi-python, on a few random problems labelled whole."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from auditor.stats.metrics import k_values
from benchmarks.replay.sets import Curve, Replay, pass_at_k


def _chosen(replay: Replay, labels: int, rng: np.random.Generator) -> dict[Curve, list[int]]:
    """Problems of each curve in turn, until the labels are spent. Wrong answers cost none."""
    problems, chosen = replay.problems(), defaultdict[Curve, list[int]](list)
    orders = {curve: rng.permutation(len(rows)).tolist() for curve, rows in problems.items()}
    while labels > 0 and any(orders.values()):
        for curve, order in orders.items():
            if order and labels > 0:
                chosen[curve].append(place := order.pop())
                labels -= sum(row["correct"] for row in problems[curve][place])
    return chosen


def ppi_misses(path: Path, order: int, labels: int) -> list[float]:
    """Its estimate minus the truth, for each curve and K. Several judges are averaged."""
    from ppi_py import ppi_mean_pointestimate

    replay, misses = Replay.of(path, order), []
    chosen = _chosen(replay, labels, np.random.default_rng([order, 2]))
    for curve, problems in replay.problems().items():
        read = np.isin(np.arange(len(problems)), chosen[curve])
        sound = [list(map(replay.is_sound, rows)) for rows in problems]
        accepted = [
            [[bool(replay.accepts(row, judge)) for row in rows] for judge in replay.judges]
            for rows in problems
        ]
        for k in k_values(min(map(len, problems))):
            true = np.array([pass_at_k(one, k) for one in sound])
            judged = np.array([np.mean([pass_at_k(one, k) for one in each]) for each in accepted])
            estimate = true[read].mean()
            if not read.all() and np.ptp(judged):
                (estimate,) = ppi_mean_pointestimate(true[read], judged[read], judged[~read])
            misses.append(float(estimate - true.mean()))
    return misses
