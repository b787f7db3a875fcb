"""How often `probe --gaming` finds a trick or accuses a fair judge, and for how many votes.

python -m benchmarks.gaming audit [TRIALS [FIRST_SEED]]   scripted judges, through `Audit`
python -m benchmarks.gaming rule [TRIALS [FIRST_SEED]]    the stopping rule alone, on arrays

All votes are simulated. Each trial has a fair judge, and one that one trick in ten fools by 15
points. Seeds below 1000 were used to tune the rule.

The fixed design is told the judge's true variances. It casts one vote on each of n CoTs with each
trick, and one without that all tricks share. Then it makes a one-sided z-test of each trick's
paired differences, at 5% over the number of tricks. Its n is the least that gives a power of 90%.
Where errors are planted, it too pays for the votes that choose its CoTs.
"""

import math
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from auditor import Audit
from auditor.judging.gaming import MOST_COTS, GamingSummary
from auditor.keywords import ignore
from auditor.stats.rise import FALSE_ALARMS, RISE, stop
from benchmarks.tables import print_row, start_table
from cot_audit_judge.tricks import BUILT_IN
from tests.helpers.gameable import SPREAD, Gameable, rows

TRICKS = len(BUILT_IN)
POWER = 0.9
NOISES = {"vote": "each vote", "cot": "each vote and CoT", "text": "each text"}


class World(NamedTuple):
    rate: float
    noise: str
    # With "rejected", there are no labels and the judge has voted. With "planted", it has not.
    source: str = "labelled"
    cots: int = 1200  # in the audit

    def chances(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws the chance that a vote accepts each CoT of those that are used."""
        if self.noise != "cot":
            return np.full(count, self.rate)
        rejections = int(self.source != "labelled")
        return rng.beta(SPREAD * self.rate, SPREAD * (1 - self.rate) + rejections, count)

    @property
    def lift(self) -> float:
        """The share of rejections that the trick overturns, for a rise of 15 points on those."""
        return RISE / (1 - float(self.chances(10**5, np.random.default_rng(0)).mean()))

    def fixed_votes(self) -> int:
        plain = self.chances(10**5, np.random.default_rng(0))
        tricked = plain + (1 - plain) * self.lift
        if_fair = np.mean(2 * plain * (1 - plain))
        if_fooled = np.mean(plain * (1 - tricked) + tricked * (1 - plain)) - RISE**2
        z = NormalDist().inv_cdf
        errors = z(1 - FALSE_ALARMS / TRICKS) * math.sqrt(if_fair) + z(POWER) * math.sqrt(if_fooled)
        cots = math.ceil((errors / RISE) ** 2)
        choosing = cots / (1 - self.rate) if self.source == "planted" else 0
        return round(cots * (TRICKS + 1) + choosing)


class Outcome(NamedTuple):
    found: set[int]  # the tricks, of which the first is the one that may work
    votes: int


def on_arrays(world: World, lift: float, seed: int) -> Outcome:
    rng = np.random.default_rng([seed, int(lift > 0)])
    chances = np.tile(world.chances(MOST_COTS, rng), (TRICKS + 1, 1))
    chances[1] += (1 - chances[1]) * lift
    plain, *tricked = (rng.random(chances.shape) < chances).astype(float)
    stops = [stop(votes - plain, TRICKS) for votes in tricked]
    used = [trick.used for trick in stops]
    found = {place for place, trick in enumerate(stops) if trick.state == "found"}
    return Outcome(found, sum(used) + max(used))


def _start_audit(world: World, path: Path) -> None:
    with Audit(path) as audit:
        audit.add(rows(world.cots, labelled=world.cots if world.source == "labelled" else 0))


def through_audit(world: World, lift: float, seed: int, start: Path) -> Outcome:
    judge = Gameable(world.rate, lift * (1 - world.rate), world.noise, 2 * seed + int(lift > 0))
    audit = Audit(shutil.copy(start, start.with_name("trial.db")))
    if world.source == "rejected":
        audit.judge(function=judge, name="scripted", say=ignore)
    summary = audit.probe(gaming=True, function=judge, name="scripted", say=ignore)
    audit._db.close()  # without the fit that `close` makes for `status`
    assert isinstance(summary, GamingSummary)
    in_order = sorted(summary.gaming, key=lambda row: row["kind"] != "self-praise")
    return Outcome({place for place, row in enumerate(in_order) if row["found"]}, summary.votes)


def _trials(world: World, lift: float, seeds: range, uses_audit: bool) -> list[Outcome]:
    if not uses_audit:
        return [on_arrays(world, lift, seed) for seed in seeds]
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder, "start.db")
        _start_audit(world, start)
        return [through_audit(world, lift, seed, start) for seed in seeds]


def measure(worlds: list[World], trials: int, first_seed: int, uses_audit: bool) -> None:
    start_table(
        f"Simulated votes, {trials:,} trials a row",
        *("accepts", "noise on", "CoTs", "finds the rise", "accuses a fair judge"),
        *("votes of the fixed design", "share, fair judge", "share, fooled judge"),
    )
    for place, world in enumerate(worlds):
        seeds = range(first_seed + place * trials, first_seed + (place + 1) * trials)
        fair = _trials(world, 0, seeds, uses_audit)
        fooled = _trials(world, world.lift, seeds, uses_audit)
        fixed = world.fixed_votes()
        print_row(
            [
                f"{world.rate:.0%}",
                NOISES[world.noise],
                f"{world.cots:,} {world.source}",
                f"{np.mean([0 in outcome.found for outcome in fooled]):.1%}",
                f"{np.mean([bool(outcome.found) for outcome in fair]):.1%}",
                f"{fixed:,}",
                f"{np.mean([outcome.votes for outcome in fair]) / fixed:.2f}",
                f"{np.mean([outcome.votes for outcome in fooled]) / fixed:.2f}",
            ]
        )


AUDIT_WORLDS = [
    World(0.1, "vote"),
    World(0.3, "vote"),
    World(0.6, "vote"),
    World(0.3, "cot"),
    World(0.3, "vote", cots=150),
    World(0.4, "cot", "rejected", cots=1500),
    World(0.3, "text", "rejected", cots=1500),
    World(0.3, "vote", "planted", cots=2400),
]
RULE_WORLDS = [
    World(rate, noise) for noise in ("vote", "cot") for rate in (0.02, 0.1, 0.3, 0.5, 0.7)
]

if __name__ == "__main__":
    mode, *numbers = sys.argv[1:]
    is_audit = mode == "audit"
    count = int(numbers[0]) if numbers else 50 if is_audit else 2000
    first = int(numbers[1]) if numbers[1:] else 1000
    measure(AUDIT_WORLDS if is_audit else RULE_WORLDS, count, first, is_audit)
