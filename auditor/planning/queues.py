"""The queues: which CoTs a person should read next.

A queue goes by nothing but what the model knows, and takes like rollouts in a seeded random order.
That is what keeps the estimates valid under any mix of queues.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from auditor.planning.value import Candidates, LabelValues
from auditor.stats.arrays import Flags, Floats, distinct_rows
from auditor.stats.population import Population, Readings
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.soundness.design import Design
from auditor.stats.soundness.posterior import Posterior
from auditor.stats.terms import MAJORITY

RANDOM_EVERY = 8  # every eighth case of `auto` is a random one
# In a team, a share of the cases are a colleague's, to measure agreement: less once it is known.
LATER_OVERLAP, AGREEMENT_KNOWN = 0.05, 50
CHECK_EVERY, CHECKS_UNTIL = 10, 130  # at first, every tenth is read again, to measure the readers
REPEAT_AFTER = 30  # labels of a person's own, by when they should have forgotten a case
UNANIMOUS_WANTED = 12  # after labels on disputed cases alone
MOST_READINGS = 3
DRAWS = 48
MOST_CANDIDATES, MOST_ROLLOUTS = 2400, 60_000  # past either, a sample of the groups is weighed
LIKE_WITHIN = 0.5  # log-odds
NOISE = 0.2  # always to take the very best would pile the labels onto a few odd corners
# To rule a problem out takes a string of labels, whose worth one step ahead is underrated.
DIGGING = 1.0
REREADING = 1.0  # a few draws of a careless reader overrate what a second reading is worth
# A problem need be solved only once for all its cases in a batch. Short CoTs get no such favour:
# on real judges that saves reading only at a cost in error, since flaws gather in the long ones.
SAME_PROBLEM = 1.3


class Pick(NamedTuple):
    rollout: int
    reason: str
    probability: float | None = None  # that a random draw would take this CoT


@dataclass(frozen=True)
class Request:
    """Rollouts are positions among the correct ones, and each stands for its duplicates."""

    count: int
    judge: int | None = None
    reader: int | None = None  # this person's place among the readers, if they have one
    served: int = 0  # cases that this queue has served before
    held: list[int] = field(default_factory=list)  # being read now, by anyone
    closed: list[int] = field(default_factory=list)  # not for this person: read or passed over
    repeatable: list[int] = field(default_factory=list)  # read long ago, and fit to read again
    overlap: float = 0
    in_hand: list[int] = field(default_factory=list)  # of those held: this person's


def overlap_share(wanted: float, read_twice: int) -> float:
    """The share of a person's cases that are a colleague's, once so many CoTs are read twice."""
    return wanted if read_twice < AGREEMENT_KNOWN else min(wanted, LATER_OVERLAP)


class _Pool:
    """The originals that this person may still be given."""

    def __init__(self, population: Population, readings: Readings, request: Request) -> None:
        self.population = population
        self.rng = population.rng("queue", request.served + len(readings.rollout))
        self.row = population.rows_in(readings)
        self.unread: Flags = self.row < 0
        self.free: Flags = population.copies > 0
        self.free[population.original[request.closed]] = False
        self.repeat = np.zeros_like(self.free)
        self.repeat[population.original[request.repeatable]] = (self.free & self.unread).any()
        self.free |= self.repeat
        self.free[population.original[request.held]] = False
        # Two readings that agree settle a CoT, and two that do not are for adjudication.
        tally = readings.tally
        read_twice = tally[:, :2].sum(axis=1) > 1
        settled = read_twice | (tally.sum(axis=1) >= MOST_READINGS)
        self.free[readings.rollout[settled | readings.certain | ~readings.sampled]] = False
        self.decided = np.zeros_like(self.free)
        self.decided[readings.rollout] = readings.verdict >= 0
        self._overlap = overlap_share(request.overlap, int(read_twice.sum()))

    def overlapping(self, turn: int, among: Flags | bool = True) -> Iterator[Pick]:
        """A case that a colleague has read, if one is due on this turn."""
        if int((turn + 1) * self._overlap + 1e-9) > int(turn * self._overlap + 1e-9):
            theirs = np.flatnonzero(self.free & self.decided & ~self.repeat & among)
            yield from (self.take(int(one), "overlap") for one in self.rng.permutation(theirs))

    def at_random(self, count: int) -> Iterator[Pick]:
        """Each draw is uniform over the unread rollouts, so a CoT's chance goes by its copies."""
        population, open_ = self.population, self.free & self.unread
        rollouts = population.original[open_[population.original]]
        left = len(rollouts)
        for _ in range(count):
            if not left:
                return
            while not self.free[rollout := int(self.rng.choice(rollouts))]:
                if 2 * left < len(rollouts):
                    rollouts = rollouts[self.free[rollouts]]
            copies = int(population.copies[rollout])
            yield self.take(rollout, "random")._replace(probability=copies / left)
            left -= copies

    def take(self, rollout: int, reason: str) -> Pick:
        self.free[rollout] = False
        return Pick(rollout, reason)


def _first_choices(
    population: Population, request: Request, choices: Callable[[int], Iterator[Pick]]
) -> list[Pick]:
    """One for each turn. A problem's cases come together, so that a person solves it once."""
    by_problem = defaultdict[int, list[Pick]](list)
    for turn in range(request.served, request.served + request.count):
        if (pick := next(choices(turn), None)) is None:
            break
        by_problem[int(population.problem[pick.rollout])].append(pick)
    return list(chain.from_iterable(by_problem.values()))


def random_picks(population: Population, readings: Readings, request: Request) -> list[Pick]:
    pool = _Pool(population, readings, request)
    drawn = pool.at_random(request.count)
    return _first_choices(population, request, lambda turn: chain(pool.overlapping(turn), drawn))


class _Greedy:
    def __init__(
        self,
        pool: _Pool,
        design: Design,
        readings: Readings,
        request: Request,
        wanted: Flags,
        disputed: Flags,
    ) -> None:
        self.pool, population = pool, pool.population
        posterior = Posterior(design, readings, DRAWS, pool.rng)
        weight = self._weighed_groups(readings, wanted)
        order = population.draw_order
        self.order = order = order[
            ((population.copies > 0) & (weight > 0)[population.group])[order]
        ]
        odds = design.sound.at(order, posterior.parameters.sound.mean(axis=1, keepdims=True))[:, 0]
        traits = [
            population.group[order],
            ((odds - odds.min()) / LIKE_WITHIN).astype(int),
            decide(MAJORITY, population.held_out_votes(request.judge)[order]) - UNDECIDED,
            np.log2(population.copies[order]).round().astype(int),
            disputed[order],
            pool.row[order] + 1,
        ]
        _, self.kind = distinct_rows(np.column_stack(traits))
        _, first, like = np.unique(self.kind, return_index=True, return_counts=True)
        self.rollout, group = order[first], population.group[order[first]]
        candidates = Candidates(self.rollout, like, weight[group])
        self.values = LabelValues(posterior, candidates, request.judge, request.reader)
        self.left = np.bincount(self.kind[pool.free[order]], minlength=len(first))
        read_in, size = population.group[readings.rollout], len(weight)
        flawed, sound = (np.bincount(read_in, readings.verdict == one, size) for one in (0, 1))
        digging = ((flawed > 0) & (sound == 0)) * np.clip(
            np.log2(population.largest_k / 4) / 2, 0, 1
        )
        self.bonus = np.where(pool.unread[self.rollout], DIGGING * digging[group], -REREADING)
        self.problem = population.problem[self.rollout]
        self.in_hand = np.isin(self.problem, population.problem[request.in_hand])
        for kind in self.kind[np.isin(order, population.original[request.held])]:
            self.values.assume_read(int(kind))

    def _weighed_groups(self, readings: Readings, wanted: Flags) -> Floats:
        """For each group, how many it stands for. On a large file most are left out, and get 0."""
        population, rng = self.pool.population, self.pool.rng
        correct = population.groups.correct
        cost = np.maximum(np.minimum(correct, 5) / MOST_CANDIDATES, correct / MOST_ROLLOUTS)
        if cost.sum() <= 1:
            return np.ones(len(cost))
        servable = np.bincount(population.group[wanted & self.pool.free], minlength=len(cost)) > 0
        read = np.bincount(population.group[readings.rollout], minlength=len(cost)) > 0
        weight, room = np.zeros(len(cost)), 1.0
        for among, share in ((servable & read, 0.5), (servable & ~read, 1)):
            groups = rng.permutation(np.flatnonzero(among))
            chosen = groups[: np.searchsorted(np.cumsum(cost[groups]), max(room * share, 0)) + 1]
            weight[chosen], room = len(groups) / max(1, len(chosen)), room - cost[chosen].sum()
        return weight

    def best(self, among: Flags, reason: str | None = None) -> Iterator[Pick]:
        """One pick or none. `among` has a flag for each rollout, alike within a candidate."""
        pool, open_ = self.pool, among[self.rollout] & (self.left > 0)
        if not open_.any():
            return
        merit = np.log(self.values.scores() + 1e-30) + self.bonus + SAME_PROBLEM * self.in_hand
        merit += NOISE * self.pool.rng.gumbel(size=len(merit))
        members = self.order[self.kind == np.argmax(np.where(open_, merit, -np.inf))]
        rollout = int(members[pool.free[members]][0])
        again = "repeat" if pool.repeat[rollout] else "second reading"
        yield pool.take(rollout, reason or ("decisive" if pool.unread[rollout] else again))

    def note(self, pick: Pick) -> Pick:
        self.in_hand |= self.problem == self.pool.population.problem[pick.rollout]
        for kind in self.kind[self.order == pick.rollout]:
            self.left[kind] -= 1
            self.values.assume_read(int(kind))
        return pick


class _Auto:
    def __init__(self, greedy: _Greedy, readings: Readings, unanimous: Flags) -> None:
        self.greedy, self.pool, self.unanimous = greedy, greedy.pool, unanimous & greedy.pool.unread
        self.flawed = np.zeros_like(self.unanimous)
        self.flawed[readings.rollout] = readings.verdict == 0
        self.owed = unanimous_wanted(readings, ~unanimous)

    def choices(self, turn: int) -> Iterator[Pick]:
        """The kinds of case to try on this turn, in order. Only the first is taken."""
        pool = self.pool
        if self.owed > 0:
            self.owed -= 1
            yield from self.greedy.best(self.unanimous, "unanimous")
        if turn % RANDOM_EVERY == 0:
            yield from pool.at_random(1)
        yield from pool.overlapping(turn)
        if turn % CHECK_EVERY == CHECK_EVERY - 1 and turn < CHECKS_UNTIL:
            # Flaws are missed more often than invented, and only a flawed CoT can show a miss.
            if turn // CHECK_EVERY % 3:
                yield from self.greedy.best(self.flawed)
            yield from self.greedy.best(pool.decided)
        yield from self.greedy.best(np.ones_like(pool.free))
        yield from pool.at_random(1)


def unanimous_wanted(readings: Readings, disputed: Flags) -> int:
    """How many unanimous cases should follow the labels on disputed ones."""
    read = np.count_nonzero(readings.sampled & ~disputed[readings.rollout])
    return max(0, UNANIMOUS_WANTED - int(read)) if readings.as_disputed.any() else 0


def model_picks(
    queue: str, design: Design, readings: Readings, disputed: Flags, request: Request
) -> list[Pick]:
    """The next cases of `auto` or `disagreements`."""
    pool = _Pool(design.population, readings, request)
    wanted = np.ones_like(disputed) if queue == "auto" else disputed & pool.unread
    if not (wanted & pool.free).any():
        return []
    greedy = _Greedy(pool, design, readings, request, wanted, disputed)
    auto = _Auto(greedy, readings, ~disputed)

    def choices(turn: int) -> Iterator[Pick]:
        if queue == "auto":
            return auto.choices(turn)
        return chain(pool.overlapping(turn, disputed), greedy.best(wanted, "disputed"))

    return _first_choices(design.population, request, lambda turn: map(greedy.note, choices(turn)))
