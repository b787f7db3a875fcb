"""The error and the coverage of the audited figures, on simulated worlds.

    python -m benchmarks.estimator error|coverage|hard [--seeds 100]

The priors and the queue were tuned on seeds from 1,000 up. These start at 0.
"""

import argparse
from collections import defaultdict
from typing import Any

import numpy as np

from auditor.planning.forecast import labels_needed
from auditor.stats.arrays import Floats
from benchmarks.simulation import Score, Simulation, covered, error, population_of, width
from benchmarks.tables import print_row, start_table
from benchmarks.worlds import HARD_SETTINGS, SETTINGS, Setting, make_world

BUDGETS = (50, 200, 400)


def simulation(setting: Setting, seed: int, **options: Any) -> Simulation:
    return Simulation(*population_of(make_world(setting, seed), setting.samples, seed), **options)


def stacked(scores: list[Score], name: str) -> Floats:
    return np.array([getattr(score, name) for score in scores])


def coverage_of(rows: Floats) -> str:
    """Where the true value is undefined, there is nothing to cover."""
    return f"{covered(rows[~np.isnan(rows[..., 3])]).mean():.1%}"


def _counted(sim: Simulation) -> Score:
    """The rates as plain counts among the labelled cases."""
    counted, true = sim.true_rates(list(sim.tallies)), sim.true_rates()
    fpr, fnr = (np.array([*getattr(counted, n), 0, 1, *getattr(true, n)]) for n in ("fpr", "fnr"))
    return Score(np.full((1, 1, 4), np.nan), fpr, fnr)


def measure_error(seeds: int) -> None:
    scores: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for name, setting in SETTINGS.items():
        for seed in range(seeds):
            auto, simple, random = (simulation(setting, seed, trust=True) for _ in range(3))
            for labels in (100, 200):
                auto.label("auto", labels)
                scores[f"{labels} auto"][name].append(auto.score())
            simple.label_by_simple_rule(200)
            scores["200 by the simple rule"][name].append(simple.score())
            random.label("random", 200)
            scores["200 random, counted"][name].append(_counted(random))
            for labels in (200, 2000):
                random.label("random", labels)
                scores[f"{labels:,} random"][name].append(random.score())
    for figure in ("curves", "fpr", "fnr"):
        start_table(f"Error of {figure}, labels trusted", "labels", *SETTINGS)
        for method, found in scores.items():
            errors = [error(stacked(found[name], figure)) for name in SETTINGS]
            if not np.isnan(errors).all():
                print_row([method, *(f"{value:.4f}" for value in errors)])


COLUMNS = (
    "curve error",
    "curves covered",
    "worst K",
    "width",
    "FPR covered",
    "width",
    "FNR covered",
    "width",
)


def _cells(scores: list[Score]) -> list[str]:
    curves = stacked(scores, "curves")
    cells = [f"{error(curves):.4f}".replace("nan", "ranges"), coverage_of(curves)]
    cells += [f"{covered(curves).mean(axis=(0, 1)).min():.1%}", f"{width(curves):.3f}"]
    for rate in (stacked(scores, "fpr"), stacked(scores, "fnr")):
        cells += [coverage_of(rate), f"{width(rate):.3f}"]
    return cells


def _print_forecasts(scores: dict[int, list[Score]]) -> None:
    start_table(
        "Labels forecast for the width that was then reached", "from", "to", "median", "10% to 90%"
    )
    for before, after in [(50, 200), (200, 400)]:
        forecasts = [
            before + labels_needed(width(early.curves), width(late.curves), before, 14_000)
            for early, late in zip(scores[before], scores[after], strict=True)
        ]
        low, median, high = np.quantile(forecasts, [0.1, 0.5, 0.9])
        print_row([before, after, f"{median:.0f}", f"{low:.0f} to {high:.0f}"])


def measure_coverage(seeds: int) -> None:
    start_table("Default settings, pooled", "queue", "labels", *COLUMNS)
    for queue in ("random", "disagreements", "auto"):
        scores: dict[int, list[Score]] = defaultdict(list)
        for setting in SETTINGS.values():
            for seed in range(seeds):
                sim = simulation(setting, seed)
                for labels in BUDGETS:
                    sim.label(queue, labels, batch=200 if queue == "disagreements" else 20)
                    scores[labels].append(sim.score())
        for labels in BUDGETS:
            print_row([queue, labels, *_cells(scores[labels])])
    start_table("The same `auto` runs, by setting", "setting", "labels", *COLUMNS)
    for place, name in enumerate(SETTINGS):
        for labels in BUDGETS[1:]:
            print_row([name, labels, *_cells(scores[labels][place * seeds : (place + 1) * seeds])])
    _print_forecasts(scores)


def measure_hard(seeds: int) -> None:
    worlds: dict[str, tuple[Setting, dict[str, Any]]] = {
        "one annotator, wrong 5% of the time": (SETTINGS["guessing"], {"slip": 0.05}),
        "two such annotators": (SETTINGS["guessing"], {"slip": 0.05, "annotators": 2}),
        "unsure on 30% of flawed, 5% of sound": (SETTINGS["guessing"], {"unsure": (0.3, 0.05)}),
        **{name: (setting, {}) for name, setting in HARD_SETTINGS.items()},
    }
    start_table("Default settings, 200 `auto` labels", "world", *COLUMNS)
    for name, (setting, options) in worlds.items():
        scores = []
        for seed in range(seeds):
            sim = simulation(setting, seed, **options)
            sim.label("auto", 200)
            scores.append(sim.score())
        print_row([name, *_cells(scores)])


if __name__ == "__main__":
    parts = {"error": measure_error, "coverage": measure_coverage, "hard": measure_hard}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, default=100, help="worlds for each setting")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds)
