"""Comparisons between runs and checkpoints. docs/statistics.md has the commands.

`run` adds replays to a file, and passes over those that it has. `tables` prints the results.
The model was tuned on seeds from 1,000 up.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.comparisons.trials import TRIALS
from benchmarks.tables import print_row, start_table
from tests.helpers.simulation import covered, error, width


def _read(results: Path) -> list[dict[str, Any]]:
    lines = results.read_text("utf-8").splitlines() if results.exists() else []
    return [json.loads(line) for line in lines]


def run(data: Path, results: Path, trial: str, cases: list[str], seeds: range) -> None:
    done = {(replay["trial"], replay["case"], replay["seed"]) for replay in _read(results)}
    for seed in seeds:
        for case in cases:
            if (trial, case, seed) in done:
                continue
            figures = TRIALS[trial](data, case, seed)
            replay = {"trial": trial, "case": case, "seed": seed, "figures": figures}
            with results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(replay) + "\n")


def print_tables(results: Path) -> None:
    """A result is either figures beside their truths, or plain numbers."""
    replays = defaultdict[tuple[str, str, str], list[Any]](list)
    for replay in _read(results):
        for name, values in replay["figures"].items():
            replays[replay["trial"], replay["case"], name].append(values)
    plain = []
    heading = ("trial", "case", "figure", "replays")
    start_table("Intervals, in points", *heading, "covered", "bias", "error", "width")
    for key in sorted(replays, key=lambda key: key[:2]):
        values = np.array([value for values in replays[key] for value in values], float)
        names = [*key, len(replays[key])]
        if values.ndim == 2:
            bias = np.nanmean(values[:, 0] - values[:, 3])
            points = [f"{100 * share:.1f}" for share in (bias, error(values), width(values))]
            print_row([*names, f"{covered(values).mean():.1%}", *points])
        elif len(values):
            spread = np.quantile(values, [0.5, 0.95], method="higher")
            plain.append([*names, *(f"{value:.3f}" for value in (values.mean(), *spread))])
    start_table("Other results", *heading, "mean", "median", "95th percentile")
    for cells in plain:
        print_row(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    running = parts.add_parser("run")
    running.add_argument("data", type=Path)
    running.add_argument("results", type=Path)
    running.add_argument("trial", choices=TRIALS)
    running.add_argument("cases", nargs="+")
    running.add_argument("--seeds", type=int, default=40, help="replays of each case")
    running.add_argument("--first-seed", type=int, default=0)
    parts.add_parser("tables").add_argument("results", type=Path)
    given = parser.parse_args()
    if given.part == "tables":
        print_tables(given.results)
        return
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    run(given.data, given.results, given.trial, given.cases, seeds)


if __name__ == "__main__":
    main()
