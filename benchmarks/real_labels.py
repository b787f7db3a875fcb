"""The rates on real judges: hide the labels of a fully labelled file, and reveal 100.

    python -m benchmarks.real_labels DATA/labelled/false-positives.jsonl [--repeats 400]

Each judge is alone in its audit. Needs `pip install ppi-python judgy`.
"""

import argparse
import json
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from auditor.estimates.snapshot import Snapshot
from auditor.importing.importer import import_rows
from auditor.stats.population import Population
from benchmarks.estimator import coverage_of
from benchmarks.simulation import Simulation, error, width
from benchmarks.tables import print_row, start_table
from cot_audit_store.database import Database

LABELS = 100
Results = dict[tuple[str, str], list[Any]]


def _population(rows: list[dict[str, Any]], judge: str) -> Population:
    hidden = [
        row | {"labels": [], "votes": [v for v in row["votes"] if v["judge"] == judge]}
        for row in rows
    ]
    with TemporaryDirectory() as folder, closing(Database(Path(folder) / "audit.db")) as db:
        import_rows(db, hidden, "rows", {})
        return Snapshot(db).population


def _ours(sim: Simulation, results: Results) -> None:
    sim.label("auto", LABELS)
    for method, trust in [("cot-audit", False), ("cot-audit, labels trusted", True)]:
        score = sim.score(trust)
        results[method, "FPR"].append(score.fpr)
        results[method, "FNR"].append(score.fnr)
        results[method, "share sound"].append(score.sound_share)


def _wilson(hits: float, trials: float, truth: float) -> list[float]:
    from scipy.stats import binomtest

    if not trials:
        return [np.nan, 0, 1, truth]
    interval = binomtest(int(hits), int(trials)).proportion_ci(method="wilson")
    return [hits / trials, interval.low, interval.high, truth]


def _peers(sim: Simulation, results: Results) -> None:
    """They need a random sample, and estimate the share of sound CoTs, not the rates."""
    from judgy import estimate_success_rate
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    sim.label("random", LABELS)
    read, share = list(sim.tallies), sim.sound.mean()
    counted, true = sim.true_rates(read), sim.true_rates()
    results["counting", "FPR"].append(_wilson(*counted.flawed_accepted, *counted.flawed, *true.fpr))
    results["counting", "FNR"].append(_wilson(*counted.sound_rejected, *counted.sound, *true.fnr))
    results["counting", "share sound"].append(_wilson(sim.sound[read].sum(), LABELS, share))
    accepted = sim.population.patterns[sim.population.pattern, 0, 0]
    data = (
        sim.sound[read].astype(float),
        accepted[read].astype(float),
        np.delete(accepted, read).astype(float),
    )
    low, high = ppi_mean_ci(*data, alpha=0.05)
    results["ppi-python", "share sound"].append(
        [*ppi_mean_pointestimate(*data), *low, *high, share]
    )
    try:
        found = estimate_success_rate(sim.sound[read].astype(int), accepted[read], accepted, 200)
    except (ValueError, RuntimeError):  # it refuses a judge that looks no better than chance
        found = (np.nan, np.nan, np.nan)
    results["judgy", "share sound"].append([*found, share])


def measure(path: Path, repeats: int, first_seed: int) -> None:
    rows = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
    sound = np.array([row["labels"][0]["verdict"] == "sound" for row in rows])
    start_table(
        f"{LABELS} labels, {repeats} times",
        "judge",
        "figure",
        "method",
        "error",
        "covered",
        "width",
    )
    for judge in [vote["judge"] for vote in rows[0]["votes"]]:
        known, results = _population(rows, judge), defaultdict[tuple[str, str], list[Any]](list)
        votes = known.patterns[known.pattern]
        for seed in range(first_seed, first_seed + repeats):
            np.random.seed(seed)  # judgy draws from the global generator
            population = Population(
                known.groups, known.group, votes, known.curve_run, known.curve_benchmark, seed
            )
            _ours(Simulation(population, sound), results)
            _peers(Simulation(population, sound), results)
        for method, figure in sorted(results, key=lambda key: key[1]):
            found = np.array(results[method, figure])
            print_row(
                [
                    judge,
                    figure,
                    method,
                    f"{error(found):.4f}",
                    coverage_of(found),
                    f"{width(found):.3f}",
                ]
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    measure(arguments.file, arguments.repeats, arguments.first_seed)
