"""How many votes `judge --precision 0.01` saves, and what it gets wrong.

python -m benchmarks.precision [--rule majority] [--seeds 10] [--data FOLDER]

The worlds are simulated. With --data, real judges' votes from its replay/ are used too. The last
two columns cover a run that is stopped when a tenth is judged, and a whole run that loses votes.
"""

import argparse
import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from auditor.planning.judging import JudgingPlan
from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.curves import curve_figures
from auditor.stats.population import Population
from auditor.stats.terms import MAJORITY, RULES, Rule
from auditor.stats.votes.imputation import Cells, judged_successes
from benchmarks.tables import print_row, start_table
from tests.helpers.simulation import beside, covered, population_of
from tests.helpers.tallies import tallies
from tests.helpers.worlds import SETTINGS, Group, Setting, make_world

PRECISION = 0.01
EARLY, LOST = 0.1, 0.165
REAL_SETS = ("gsm8k-votes", "humaneval-scores", "three-experts", "weak-judges", "agent-steps")
MANY = Setting(problems=2000, samples=16)
WORLDS = SETTINGS | {
    "2,000 x 16": MANY,
    "2,000 x 16, independent votes": replace(MANY, rollout_spread=0),
    "2,000 x 16, random votes": replace(
        MANY, flawed_mean=0.5, sound_mean=0.5, problem_spread=0, rollout_spread=0
    ),
}
World = tuple[list[Group], int]  # and its rollouts a problem


def simulated(name: str, seed: int) -> World:
    return make_world(WORLDS[name], seed), WORLDS[name].samples


@cache
def _real_votes(path: Path) -> list[list[Flags]]:
    """For each judge and problem, rollouts x votes, where it gave them all."""
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    tables: dict[str, dict[object, list[Flags]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for judge in dict.fromkeys(vote["judge"] for vote in row["votes"]):
            verdicts = [vote["verdict"] for vote in row["votes"] if vote["judge"] == judge]
            if None not in verdicts:
                problem = row.get("benchmark"), row["problem"]
                tables[judge][problem].append(np.equal(verdicts, "sound"))
    return [[np.array(table) for table in one.values()] for one in tables.values()]


def real(path: Path, seed: int) -> World:
    """Each seed takes the next judge, and each rollout's votes in another order."""
    rng, judges = np.random.default_rng(seed), _real_votes(path)
    tables = [rng.permuted(table, axis=1) for table in judges[seed % len(judges)]]
    groups = [Group("base", 0, n, table[:, 0], table) for n, table in enumerate(tables)]
    return groups, max(map(len, tables))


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


def _judged(
    population: Population, tally: Integers, rules: Sequence[Rule], limit: int = 0
) -> Integers:
    """The votes cast when the curves are precise or, given a limit, when so many are judged."""
    judged = np.zeros(len(tally), bool)
    while judged.sum() < (room := limit or len(tally)):
        plan = JudgingPlan(population, tally * judged[:, None], None if limit else PRECISION, rules)
        if plan.is_precise:
            break
        judged[plan.next_round(judged, np.zeros(0, int))[: room - judged.sum()]] = True
    return np.asarray(tally * judged[:, None])


def trial(world: World, seed: int, rule: Rule | None) -> tuple[int, int, Floats]:
    """All the votes, those cast, and three times the curves beside their values with all votes."""
    population, rules = population_of(*world, seed)[0], [rule] if rule else RULES
    every, whole = np.vstack([group.votes for group in world[0]]), population.votes[:, 0]
    tally = tallies(every, rule)
    precise = _judged(population, tally, rules)
    early = _judged(population, tally, rules, int(EARLY * len(tally)))
    lost = np.random.default_rng(seed).binomial(whole[:, :2], LOST)
    holed = np.column_stack([whole[:, :2] - lost, lost.sum(axis=1)])
    found = np.array([points(population, votes, rules) for votes in (precise, early, holed)])
    found[..., 3] = points(population, whole, rules)[:, 0]
    return every.size, int(precise[:, :2].sum()), found


def measure(worlds: dict[str, Callable[[int], World]], seeds: range, rule: Rule | None) -> None:
    title = f"--precision {PRECISION}" + (f" --rule {rule}" if rule else "")
    columns = "times fewer votes", "within 0.01", "covered", "stopped early", "votes lost"
    start_table(title, "votes", *columns)
    found = {
        name: [trial(make(seed), seed, rule) for seed in seeds] for name, make in worlds.items()
    }
    found["30 x 1,024, all four"] = [run for name in SETTINGS for run in found.get(name, [])]
    for name, runs in filter(lambda item: item[1], found.items()):
        every, cast, figures = zip(*runs, strict=True)
        rows = np.hstack(figures)
        within = np.abs(rows[0, :, 0] - rows[0, :, 3]) <= PRECISION
        shares = [within.mean(), *covered(rows).mean(axis=1)]
        print_row([name, f"{sum(every) / sum(cast):.1f}", *(f"{one:.1%}" for one in shares)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="runs for each row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rule", choices=[MAJORITY])
    parser.add_argument("--data", type=Path, help="the folder of public data")
    arguments = parser.parse_args()
    chosen: dict[str, Callable[[int], World]] = {one: partial(simulated, one) for one in WORLDS}
    for one in REAL_SETS if arguments.data else ():
        chosen[one] = partial(real, arguments.data / "replay" / f"{one}.jsonl.gz")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    measure(chosen, seeds, arguments.rule)
