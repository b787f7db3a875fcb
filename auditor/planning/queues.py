"""The queues: which correct rollouts a person should read next.

A queue chooses a cell, by what the model knows of it, and takes the cell's next rollout in a
seeded random order. That is what keeps the estimates valid under any mix of queues.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from auditor.planning.value import LabelValues
from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.design import Design
from auditor.stats.population import Cells, Population, Readings
from auditor.stats.posterior import Posterior
from auditor.stats.rules import disputed

RANDOM_EVERY = 8  # every eighth case of `auto` is a random one
OVERLAP_EVERY = 20  # and in a team, every twentieth is a colleague's, to measure agreement
DISPUTED_ODDS = 3
MOST_READINGS = 3
DRAWS = 700
MOST_CELLS = 1500  # past this, a sample of the groups is weighed


class Pick(NamedTuple):
    rollout: int
    reason: str


@dataclass(frozen=True)
class Request:
    count: int
    judge: int | None = None
    trust_labels: bool = False
    served: int = 0  # cases that this queue has served before
    held: list[int] = field(default_factory=list)  # being read now, by anyone
    closed: list[int] = field(default_factory=list)  # not for this person: read or passed over


def _available(population: Population, request: Request) -> Flags:
    free = np.ones(len(population.cell), bool)
    free[request.held + request.closed] = False
    return free


def random_picks(population: Population, readings: Readings, request: Request) -> list[Pick]:
    free, order = _available(population, request), population.draw_order
    free[readings.rollout] = False
    return [Pick(int(rollout), "random") for rollout in order[free[order]][: request.count]]


class _Batch:
    """The cells, and the rollouts in each that this person may still be given."""

    def __init__(self, population: Population, readings: Readings, request: Request) -> None:
        self.population, self.request = population, request
        self.rng = population.rng("queue", request.served + len(readings.rollout))
        self.cells, cell_of_reading = population.cells(readings)
        unread = np.flatnonzero(~self.cells.read)
        now_in = np.zeros(len(population.cell_count), np.int64)
        now_in[self.cells.origin[unread]] = unread
        self.cell_of = now_in[population.cell]
        self.cell_of[readings.rollout] = cell_of_reading
        self.free = _available(population, request)
        settled = readings.certain | ~readings.sampled
        self.free[readings.rollout[settled | (readings.tally.sum(1) >= MOST_READINGS)]] = False
        self.left = np.bincount(self.cell_of[self.free], minlength=len(self.cells.count))
        self.disputed = disputed(population.patterns)[self.cells.pattern]

    def take(self, cell: int) -> int:
        members = self.population.members(int(self.cells.origin[cell]))
        rollout = int(members[self.free[members] & (self.cell_of[members] == cell)][0])
        self.free[rollout] = False
        self.left[cell] -= 1
        return rollout

    def at_random(self, odds: Floats | Flags) -> int | None:
        reach = np.cumsum(odds * self.left)
        if not reach[-1]:
            return None
        return int(np.searchsorted(reach, self.rng.random() * reach[-1], side="right"))

    def weighed_cells(self, eligible: Flags) -> Integers:
        """Every cell, or on a large file those of a sample of groups that can be served."""
        cells = self.cells
        if len(cells.count) <= MOST_CELLS:
            return np.arange(len(cells.count))
        groups = np.unique(cells.group[eligible & (self.left > 0)])
        wanted = max(self.request.count, MOST_CELLS * len(groups) // len(cells.count), 200)
        return np.flatnonzero(np.isin(cells.group, self.rng.permutation(groups)[:wanted]))


class _Greedy:
    def __init__(self, batch: _Batch, design: Design, eligible: Flags) -> None:
        request, self.batch = batch.request, batch
        self.rows = batch.weighed_cells(eligible)
        self.eligible = eligible[self.rows]
        self._typical_size = float(np.median(batch.population.groups.size))
        posterior = Posterior(design, batch.cells, DRAWS, batch.rng)
        cells: Cells = batch.cells[self.rows]
        self.values = LabelValues(
            batch.population, cells, posterior, request.judge, request.trust_labels, batch.rng
        )
        for rollout in request.held:
            self.assume_read(int(batch.cell_of[rollout]))

    def assume_read(self, cell: int) -> None:
        for row in np.flatnonzero(self.rows == cell):
            self.values.assume_read(int(row))

    def best(self) -> int | None:
        open_ = self.eligible & (self.batch.left[self.rows] > 0)
        if not open_.any():
            return None
        # Among cells of like value, chance decides. Always taking the very best would pile the
        # labels onto a few odd corners, and leave the rest to the model's extrapolation.
        # With a large G single labels decide problems, and chance gives way.
        noise = self.batch.rng.gumbel(size=len(open_)) / self._typical_size**0.5
        merit = np.log(self.values.scores() + 1e-30) + noise
        return int(self.rows[np.argmax(np.where(open_, merit, -np.inf))])


def _by_problem(population: Population, picks: list[Pick]) -> list[Pick]:
    """Keeps a problem's cases together, so that a person solves it once."""
    problems = [int(population.groups.problem[population.group[p.rollout]]) for p in picks]
    first = {problem: place for place, problem in reversed(list(enumerate(problems)))}
    return [
        pick for _, pick in sorted(zip(problems, picks, strict=True), key=lambda p: first[p[0]])
    ]


def _auto_choices(batch: _Batch, greedy: _Greedy, turn: int) -> Iterator[tuple[int | None, str]]:
    """The kinds of case to try on this turn, in order."""
    cells = batch.cells
    random_odds = np.where(batch.disputed, DISPUTED_ODDS, 1) * ~cells.read
    if turn % RANDOM_EVERY == 0:
        yield batch.at_random(random_odds), "random"
    if turn % OVERLAP_EVERY == OVERLAP_EVERY - 1:
        yield batch.at_random(cells.tally.sum(axis=1) == 1), "overlap"
    best = greedy.best()
    yield best, "second reading" if best is not None and cells.read[best] else "decisive"
    yield batch.at_random(random_odds), "random"


def model_picks(
    queue: str, population: Population, design: Design, readings: Readings, request: Request
) -> list[Pick]:
    """The next cases of `auto` or `disagreements`."""
    batch = _Batch(population, readings, request)
    eligible = batch.disputed & ~batch.cells.read
    if queue == "auto":
        # Two readers who agree settle a rollout.
        eligible = batch.cells.tally[:, :2].max(axis=1) < 2
        eligible &= batch.cells.tally[:, :2].min(axis=1) < 1  # a conflict is for adjudication
    if not batch.left[eligible].any():
        return []
    greedy, picks = _Greedy(batch, design, eligible), []
    for turn in range(request.served, request.served + request.count):
        choices = _auto_choices(batch, greedy, turn) if queue == "auto" else None
        found = (c for c in choices or [(greedy.best(), "disputed")] if c[0] is not None)
        cell, reason = next(found, (None, ""))
        if cell is None:
            break
        picks.append(Pick(batch.take(cell), reason))
        greedy.assume_read(cell)
    return _by_problem(population, picks)
