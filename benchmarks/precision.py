"""How many votes `judge --precision 0.01` saves, and what it gets wrong.

python -m benchmarks.precision [--seeds 10] [--data FOLDER]

The worlds are simulated. With --data, real judges' votes from its replay/ are used too.
"""

import argparse
import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from auditor.planning.judging import JudgingPlan
from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.curves import curve_figures
from auditor.stats.imputation import Cells, judged_successes
from auditor.stats.population import Population
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import MAJORITY, RULES, Rule
from benchmarks.simulation import beside, covered, population_of
from benchmarks.tables import print_row, start_table
from benchmarks.worlds import SETTINGS, Group, make_world

PRECISION = 0.01
REAL_SETS = ("gsm8k-votes", "humaneval-scores", "three-experts")
World = tuple[list[Group], int]  # and its rollouts a problem


def simulated(name: str, seed: int) -> World:
    return make_world(SETTINGS[name], seed), SETTINGS[name].samples


@cache
def _real_votes(path: Path) -> list[Flags]:
    """For each problem, rollouts x votes of the set's first judge, where it gave them all."""
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    judge, tables = rows[0]["votes"][0]["judge"], defaultdict(list)
    for row in rows:
        verdicts = [vote["verdict"] for vote in row["votes"] if vote["judge"] == judge]
        if verdicts and None not in verdicts:
            tables[row.get("benchmark"), row["problem"]].append(np.equal(verdicts, "sound"))
    return [np.array(table) for table in tables.values()]


def real(path: Path, seed: int) -> World:
    """Each seed takes each rollout's votes in another order."""
    rng = np.random.default_rng(seed)
    tables = [rng.permuted(table, axis=1) for table in _real_votes(path)]
    groups = [Group("base", 0, n, table[:, 0], table) for n, table in enumerate(tables)]
    return groups, max(map(len, tables))


def tallies(votes: Flags, rule: Rule | None) -> Integers:
    """Of the votes that a run casts on each rollout."""
    tally = np.tile([0, 0, votes.shape[1]], (len(votes), 1))
    for vote in votes.T:
        open_ = decide(rule, tally) == UNDECIDED if rule else np.ones(len(votes), bool)
        tally += np.column_stack([vote, ~vote, -np.ones(len(votes), int)]) * open_[:, None]
    return tally


def points(population: Population, votes: Integers, rules: Sequence[Rule]) -> Floats:
    successes = judged_successes(population, Cells.of(population, votes))
    return np.array(
        [
            beside(figure, np.nan)
            for rule in rules
            for span in population.curve_groups
            for figure in curve_figures(population.groups[span], successes[rule][span]).values()
        ]
    )


def judge_to_precision(world: World, seed: int, rule: Rule | None) -> tuple[int, int, Floats]:
    """All the votes, those cast, and each point of the curves beside its value with all of them."""
    population, rules = population_of(*world, seed)[0], [rule] if rule else RULES
    every = np.vstack([group.votes for group in world[0]])
    tally, judged = tallies(every, rule), np.zeros(len(every), bool)
    while True:
        plan = JudgingPlan(population, tally * judged[:, None], PRECISION, rules)
        if plan.is_precise:
            break
        judged[plan.next_round(judged, np.zeros(0, int))] = True
    found = points(population, tally * judged[:, None], rules)
    found[:, 3] = points(population, population.votes[:, 0], rules)[:, 0]
    return every.size, int(tally[judged, :2].sum()), found


def measure(worlds: dict[str, Callable[[int], World]], seeds: range, rule: Rule | None) -> None:
    title = f"--precision {PRECISION}" + (f" --rule {rule}" if rule else "")
    start_table(title, "votes", "times fewer votes", "points within 0.01", "points covered")
    found = {
        name: [judge_to_precision(make(seed), seed, rule) for seed in seeds]
        for name, make in worlds.items()
    }
    found["all simulated"] = [run for name in SETTINGS for run in found.get(name, [])]
    for name, runs in filter(lambda item: item[1], found.items()):
        every, cast, rows = (np.array(column) for column in zip(*runs, strict=True))
        within = np.abs(rows[..., 0] - rows[..., 3]) <= PRECISION
        saving = every.sum() / cast.sum()
        print_row([name, f"{saving:.1f}", f"{within.mean():.1%}", f"{covered(rows).mean():.1%}"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="runs for each row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="the folder of public data")
    arguments = parser.parse_args()
    chosen: dict[str, Callable[[int], World]] = {one: partial(simulated, one) for one in SETTINGS}
    for one in REAL_SETS if arguments.data else ():
        chosen[one] = partial(real, arguments.data / "replay" / f"{one}.jsonl.gz")
    for wanted in (None, MAJORITY):
        measure(chosen, range(arguments.first_seed, arguments.first_seed + arguments.seeds), wanted)
