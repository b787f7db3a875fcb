"""The error and the coverage of the audited figures, on simulated worlds.

    python -m benchmarks.estimator usual|hard [--seeds 25]

The priors and the queue were tuned on seeds from 1,000 up. These start at 0.
"""

import argparse
from itertools import pairwise
from typing import Any

import numpy as np

from auditor.planning.forecast import labels_needed
from benchmarks.tables import print_row, start_table
from tests.helpers.simulation import Score, Simulation, covered, error, population_of, width
from tests.helpers.worlds import HARD_SETTINGS, SETTINGS, Setting, make_world

COLUMNS = ("curve error", "width", "curves covered", "worst K", "FPR covered", "FNR covered")
BUDGETS = (50, 200, 400)
CARELESS = (0.2, 0.05)


def _scores(setting: Setting, seed: int, budgets: tuple[int, ...], **options: Any) -> list[Score]:
    sim = Simulation(*population_of(make_world(setting, seed), setting.samples, seed), **options)
    found = []
    for labels in budgets:
        sim.label("auto", labels)
        found.append(sim.score())
    return found


def _cells(scores: list[Score]) -> list[str]:
    curves = np.vstack([score.curves for score in scores])
    ks, inside = np.concatenate([score.ks for score in scores]), covered(curves)
    worst = min(inside[ks == k].mean() for k in np.unique(ks))
    rates = [np.array([getattr(score, name) for score in scores]) for name in ("fpr", "fnr")]
    shares = [inside.mean(), worst, *(covered(r[~np.isnan(r[:, 3])]).mean() for r in rates)]
    return [f"{error(curves):.4f}", f"{width(curves):.3f}", *(f"{one:.1%}" for one in shares)]


def measure_usual(seeds: int) -> None:
    worlds = [_scores(one, seed, BUDGETS) for one in SETTINGS.values() for seed in range(seeds)]
    start_table("The four settings, pooled", "labels", *COLUMNS)
    for place, labels in enumerate(BUDGETS):
        print_row([labels, *_cells([world[place] for world in worlds])])
    start_table("Labels forecast over those needed", "from", "to", "median", "within 1.5 times")
    for place, (before, after) in enumerate(pairwise(BUDGETS)):
        widths = [[width(score.curves) for score in world[place : place + 2]] for world in worlds]
        ratios = [(before + labels_needed(a, b, before, 14_000)) / after for a, b in widths]
        near = np.mean(np.abs(np.log(ratios)) <= np.log(1.5))
        print_row([before, after, f"{np.median(ratios):.2f}", f"{near:.0%}"])


def measure_hard(seeds: int) -> None:
    worlds: dict[str, tuple[Setting, dict[str, Any]]] = {
        "one careless reader": (SETTINGS["guessing"], {"errors": (CARELESS,)}),
        "one careless, one perfect": (SETTINGS["guessing"], {"errors": (CARELESS, (0, 0))}),
        "unsure on 30% of flawed, 5% of sound": (SETTINGS["guessing"], {"unsure": (0.3, 0.05)}),
        **{name: (setting, {}) for name, setting in HARD_SETTINGS.items()},
    }
    start_table("200 labels", "world", *COLUMNS)
    for name, (setting, options) in worlds.items():
        scores = [_scores(setting, seed, (200,), **options)[0] for seed in range(seeds)]
        print_row([name, *_cells(scores)])


if __name__ == "__main__":
    parts = {"usual": measure_usual, "hard": measure_hard}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=25, help="worlds for each setting")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds)
