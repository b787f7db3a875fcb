"""How often a report's intervals hold the judge's own curves, when it has judged only a part.

python -m benchmarks.partly_judged [--world NAME] [--rule majority] [--precise] [--seeds 40]

The worlds are those of `benchmarks.precision`, and are simulated. Each replay goes through `Audit`.
It stops when a tenth of the correct rollouts are judged or, with --precise, at a precision of 0.01.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from auditor import Audit, Case
from auditor.stats.arrays import Floats
from auditor.stats.terms import MAJORITY, RULES, Rule
from benchmarks.precision import EARLY, PRECISION, WORLDS, points, simulated
from benchmarks.tables import print_row, start_table
from tests.helpers.simulation import beside, covered, population_of
from tests.helpers.worlds import rows

# By response. A judge's closure would be searched for its identity, which is slow.
_VOTES: dict[str, Iterator[bool]] = {}


def replayed(case: Case) -> bool:
    """Casts the next of the votes that the world has for this rollout."""
    return next(_VOTES[case.response])


def _without_votes(row: dict[str, Any]) -> dict[str, Any]:
    _VOTES[row["response"]] = iter([vote["verdict"] == "sound" for vote in row.pop("votes")])
    del row["gold"]  # `correct` is given, and to check it would take most of the time
    return row


def replay(name: str, seed: int, rule: Rule | None, is_precise: bool) -> tuple[float, Floats]:
    """Returns the share of all votes that were cast, and each point beside its true value."""
    groups, samples = simulated(name, seed)
    population, _ = population_of(groups, samples, seed)
    correct = len(population.group)
    votes = WORLDS[name].votes
    stop: dict[str, Any] = {"limit": int(EARLY * correct)}
    if is_precise:
        stop = {"precision": PRECISION}
    with TemporaryDirectory() as folder, Audit(Path(folder, "audit.db")) as audit:
        audit.add(map(_without_votes, rows(groups, samples)))
        summary = audit.judge(function=replayed, votes=votes, rule=rule, **stop)
        curves = audit.report()["curves"]

    rules = [rule] if rule else RULES
    truths = points(population, population.votes[:, 0], rules)[:, 0]
    figures = [point["cot_pass_at_k"][each] for each in rules for point in curves]
    pairs = zip(figures, truths, strict=True)
    return summary.votes / (votes * correct), np.array([beside(*pair) for pair in pairs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world", choices=list(WORLDS), default="2,000 x 16")
    parser.add_argument("--rule", choices=[MAJORITY])
    parser.add_argument("--precise", action="store_true")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()

    start_table(arguments.world, "seed", "votes cast", "covered", "covered so far")
    coverages = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        cast, figures = replay(arguments.world, seed, arguments.rule, arguments.precise)
        coverages.append(covered(figures).mean())
        shares = [cast, coverages[-1], np.mean(coverages)]
        print_row([str(seed), *(f"{share:.1%}" for share in shares)])


if __name__ == "__main__":
    main()
