"""How the curves differ, and what is believed of that before any label.

Each curve has three shifts. Two are added to the log-odds of its rejected and of its accepted CoTs.
The third is gaming: a share of the accepted CoTs is flawed however sound they look, and the shift
is -log(1 - share).

Each shift is a sum of parts: one for the run at that checkpoint, one for the benchmark, and one for
the two together. A part is a walk, which takes a step at each checkpoint after a run's first.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ive

from auditor.stats.arrays import Flags, Floats, Integers, distinct_rows
from auditor.stats.population import Population
from auditor.stats.soundness import priors
from auditor.stats.soundness.walks import LEAST_CHANCE, Law, Walks

REJECTED, ACCEPTED, GAMED = KINDS = range(3)
SIDES = (REJECTED, ACCEPTED)

# The grid of a shift in log-odds.
SPACING = 0.25
REACH = 20
MOVES = np.arange(-REACH, REACH + 1)
# The grid of a gamed share.
SHARE_SPACING = 0.04
SHARES = np.arange(0, 1, SHARE_SPACING)


class Part(NamedTuple):
    kind: int
    walks: Walks
    law: Law


def _moves(points: int, spread: float, drift: float = 0) -> Floats:
    """Returns the chances of a random step, from each grid point (rows) to each (columns).

    The spread and the drift are in grid points. ive(n, v) is the law of a step of n points with the
    variance v. Unlike a normal density read off at the grid, it keeps a variance that is below 1.
    """
    place = np.arange(points)
    length = place - place[:, None]
    tilt = np.arcsinh(drift / spread**2)
    chance = ive(place, spread**2)[np.abs(length)] * np.exp(tilt * length)
    return np.asarray(chance / chance.sum(axis=1, keepdims=True))


def _mixed(usual: Floats, rare: Floats, rare_chance: float) -> Floats:
    return np.asarray((1 - rare_chance) * usual + rare_chance * rare + LEAST_CHANCE, np.float32)


@lru_cache
def _log_odds_law(steps: int, scale: float) -> Law:
    """Starts and steps are usually small, and now and then they jump."""
    jump = _moves(len(MOVES), priors.JUMP_SPREAD / SPACING)

    def moves(spread: float, jump_chance: float) -> Floats:
        return _mixed(_moves(len(MOVES), scale * spread / SPACING), jump, scale * jump_chance)

    starts = [moves(spread, priors.START_JUMPS)[REACH] for spread in priors.START_SPREADS]
    share = 1 / max(steps, 1)  # of a whole walk's variance, for each step
    paces = [moves(pace * share**0.5, priors.STEP_JUMPS * share) for pace in priors.PACES]
    ways = np.outer(list(priors.PACES.values()), list(priors.START_SPREADS.values()))
    return Law((SPACING * MOVES).astype(np.float32), np.array(starts), np.array(paces), ways)


@lru_cache
def _gaming_law(steps: int, scale: float) -> Law:
    """The gamed share is 0 until an onset, which is sudden or gradual. Then it tends to grow."""
    share = 1 / max(steps, 1)
    honest, least_gamed = np.eye(2, len(SHARES))
    sudden = np.full(len(SHARES), 1 / len(SHARES))
    spread = priors.GAMING_SPREAD * share**0.5 / SHARE_SPACING
    drift = priors.GAMING_GROWTH * share / SHARE_SPACING
    moves = _mixed(_moves(len(SHARES), spread, drift), sudden, priors.STEP_JUMPS * share)
    onset = _mixed(least_gamed, sudden, priors.SUDDEN_ONSETS)
    moves[0] = _mixed(honest, onset, scale * priors.ONSETS * share)
    start = _mixed(honest, sudden, scale * priors.GAMED_AT_START)
    return Law(-np.log1p(-SHARES).astype(np.float32), start[None], moves[None], np.ones((1, 1)))


def _series(population: Population) -> Integers:
    """Numbers the pairs of a run and a benchmark, for each curve."""
    _, series = distinct_rows(np.column_stack([population.curve_run, population.curve_benchmark]))
    return series


def _walks(population: Population) -> Iterator[tuple[Walks, float]]:
    """Yields the walks that tell some curves apart, each with the scale of its prior."""
    checkpoint = population.curve_checkpoint
    of_runs = Walks(population.curve_run, checkpoint)
    of_benchmarks = Walks(population.curve_benchmark, np.zeros_like(checkpoint))
    if of_runs.nodes > 1:
        yield of_runs, 1
    if of_benchmarks.nodes > 1:
        yield of_benchmarks, 1
    if of_runs.nodes > 1 and of_benchmarks.nodes > 1:
        yield Walks(_series(population), checkpoint), priors.JOINT_SCALE


def parts_of(population: Population) -> list[Part]:
    """Returns the parts of these curves' shifts. One curve alone has none."""
    parts = []
    for walks, scale in _walks(population):
        parts.append(Part(GAMED, walks, _gaming_law(walks.steps, scale)))
        parts += [Part(side, walks, _log_odds_law(walks.steps, scale)) for side in SIDES]
    return parts


def progress_of(population: Population) -> Floats:
    """Returns how far each curve is along its run's checkpoints, from -1/2 to 1/2."""
    progress = np.zeros(len(population.curve_run), np.float32)
    for run in np.unique(population.curve_run):
        curves = population.curve_run == run
        checkpoints, step = np.unique(population.curve_checkpoint[curves], return_inverse=True)
        progress[curves] = (step - step.max() / 2) / max(1, len(checkpoints) - 1)
    return progress


def unvouched(population: Population, read: Integers) -> Flags:
    """Marks the curves that no label vouches for: none is on them, or both before and after them.

    `read` has the curve of each label that trains the model.
    """
    series = _series(population)
    checkpoint = population.curve_checkpoint
    earliest = np.full(len(series), np.inf)
    latest = np.full(len(series), -np.inf)
    np.minimum.at(earliest, series[read], checkpoint[read])
    np.maximum.at(latest, series[read], checkpoint[read])
    return np.asarray((checkpoint < earliest[series]) | (checkpoint > latest[series]))


def failures(curves: Flags, draws: int, rng: Generator) -> Floats:
    """Returns what a judge that fails on these curves adds to the shifts: curves x kinds x draws.

    Agreement elsewhere cannot rule that out, since a policy may be the first to fool the judge.
    In some draws the judge is gamed, and in as many others it rejects sound CoTs.
    """
    added = np.zeros((len(curves), len(KINDS), draws), np.float32)
    severity = rng.random((np.count_nonzero(curves), draws))
    turn = np.arange(draws) % priors.FAILS_ONCE_IN
    added[curves, GAMED] = np.where(turn == 0, -np.log1p(-severity), 0)
    added[curves, REJECTED] = np.where(turn == 1, priors.HARSHEST * severity, 0)
    return added
