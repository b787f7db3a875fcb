"""How many votes `judge --precision 0.01` saves on simulated worlds, and what it gets wrong.

python -m benchmarks.precision [--seeds 25]
"""

import argparse
from dataclasses import replace

import numpy as np

from auditor.planning.judging import JudgingPlan, round_size
from auditor.stats.arrays import Floats
from auditor.stats.curves import curve_figures
from auditor.stats.imputation import Cells, judged_successes
from auditor.stats.population import Population
from auditor.stats.terms import RULES
from benchmarks.simulation import beside, covered, population_of
from benchmarks.tables import print_row, start_table
from benchmarks.worlds import SETTINGS, make_world

PRECISION = 0.01


def _points(population: Population) -> Floats:
    successes = judged_successes(population, Cells.of(population, population.votes[:, 0]))
    return np.array(
        [
            beside(figure, np.nan)
            for rule in RULES
            for span in population.curve_groups
            for figure in curve_figures(population.groups[span], successes[rule][span]).values()
        ]
    )


def judge_to_precision(full: Population) -> tuple[int, Floats]:
    """The rollouts judged, and each point of the curves beside its value when all are."""
    judged = np.zeros(len(full.group), bool)
    while True:
        partial = replace(full, votes=full.votes * judged[:, None, None])
        plan = JudgingPlan(partial, 0, PRECISION)
        if plan.is_precise or judged.all():
            break
        judged[plan.next_rollouts(round_size(int(judged.sum()), stopping=True), judged)] = True
    points = _points(partial)
    points[:, 3] = _points(full)[:, 0]
    return int(judged.sum()), points


def measure(seeds: range) -> None:
    start_table(
        f"--precision {PRECISION}",
        "setting",
        "times fewer votes",
        "points within 0.01",
        "points covered",
    )
    found = {}
    for name, setting in SETTINGS.items():
        worlds = [
            population_of(make_world(setting, seed), setting.samples, seed)[0] for seed in seeds
        ]
        found[name] = [(len(world.group), *judge_to_precision(world)) for world in worlds]
    for name, runs in (
        found | {"all four": [run for part in found.values() for run in part]}
    ).items():
        every, judged, points = (np.array(column) for column in zip(*runs, strict=True))
        within = np.abs(points[..., 0] - points[..., 3]) <= PRECISION
        print_row(
            [
                name,
                f"{every.sum() / judged.sum():.1f}",
                f"{within.mean():.1%}",
                f"{covered(points).mean():.1%}",
            ]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=25, help="worlds for each setting")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    measure(range(arguments.first_seed, arguments.first_seed + arguments.seeds))
