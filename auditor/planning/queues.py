"""The queues: which CoTs a person should read next.

A queue goes by nothing but what the model knows, and takes like rollouts in a seeded random order.
That is what keeps the estimates valid under any mix of queues.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from auditor.planning.lookout import Draw, Lookout, Watched
from auditor.planning.value import Aim, Candidates, LabelValues
from auditor.stats.arrays import Flags, Floats, Integers, distinct_rows
from auditor.stats.population import Population, Readings
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.soundness.design import Design
from auditor.stats.soundness.parameters import FLAWED, SOUND
from auditor.stats.soundness.posterior import Posterior
from auditor.stats.terms import MAJORITY

RANDOM_EVERY = 8  # every eighth case of `auto` is a random one
# In a team, a share of the cases are a colleague's, to measure agreement: less once it is known.
AGREEMENT_KNOWN = 50  # CoTs read twice
LATER_OVERLAP = 0.05
# At first, every tenth case is read again, to measure the readers.
CHECK_EVERY = 10
CHECKS_UNTIL = 130
ANY_VERDICT_EVERY = 3  # checks; the others are of CoTs that were found flawed
REPEAT_AFTER = 30  # labels of a person's own, by when they should have forgotten a case
UNANIMOUS_WANTED = 12  # after labels on disputed cases alone
MOST_READINGS = 3

DRAWS = 48
# Past either of these, only a sample of the groups is weighed.
MOST_CANDIDATES = 2400
MOST_ROLLOUTS = 60_000
CANDIDATES_IN_A_GROUP = 5  # about the most that one has
STRATUM_SHARE = 0.5  # of the room that is left in that sample, at most
LIKE_WITHIN = 0.5  # log-odds

# These are added to the logarithm of a label's value.
NOISE = 0.2  # always to take the very best would pile the labels onto a few odd corners
# To rule a problem out takes a string of labels, whose worth one step ahead is underrated.
DIGGING = 1.0
REREADING = 1.0  # a few draws of a careless reader overrate what a second reading is worth
# A problem need be solved only once for all its cases in a batch. Short CoTs get no such favour:
# on real judges that saves reading only at a cost in error, since flaws gather in the long ones.
SAME_PROBLEM = 1.3


class Pick(NamedTuple):
    """A case that a queue has chosen, and why."""

    rollout: int
    reason: str
    probability: float | None = None  # that a random draw would take this CoT


@dataclass(frozen=True)
class Request:
    """One person's request for cases.

    Rollouts are positions among the correct ones, and each stands for its duplicates.
    """

    count: int
    judge: int | None = None
    reader: int | None = None  # this person's place among the readers, if they have one
    served: int = 0  # cases that this queue has served before
    held: list[int] = field(default_factory=list)  # being read now, by anyone
    closed: list[int] = field(default_factory=list)  # not for this person: read or passed over
    repeatable: list[int] = field(default_factory=list)  # read long ago, and fit to read again
    overlap: float = 0  # the share of cases that should be a colleague's
    in_hand: list[int] = field(default_factory=list)  # of those held: this person's
    among: Flags | None = None  # for each correct rollout, whether its CoT may be served
    aims: list[Aim] = field(default_factory=list)  # of the claims
    watched: list[Watched] = field(default_factory=list)  # the training runs


def overlap_share(wanted: float, read_twice: int) -> float:
    """Returns the share of cases that are a colleague's, once so many CoTs are read twice."""
    return wanted if read_twice < AGREEMENT_KNOWN else min(wanted, LATER_OVERLAP)


def unanimous_wanted(readings: Readings, disputed: Flags) -> int:
    """Returns how many unanimous cases should follow the labels on disputed ones."""
    if not readings.as_disputed.any():
        return 0
    read = np.count_nonzero(readings.sampled & ~disputed[readings.rollout])
    return max(0, UNANIMOUS_WANTED - int(read))


class _Pool:
    """The originals that this person may still be given. Flags are for each correct rollout."""

    def __init__(self, population: Population, readings: Readings, request: Request) -> None:
        self.population = population
        self.rng = population.rng("queue", request.served + len(readings.rollout))
        self.row = population.rows_in(readings)
        self.unread: Flags = self.row < 0
        self.decided = np.zeros_like(self.unread)
        self.decided[readings.rollout] = readings.verdict >= 0

        self.free: Flags = population.copies > 0
        self.free[population.original[request.closed]] = False
        # A person reads a CoT again only while there are new ones left for them.
        self.repeat = np.zeros_like(self.free)
        if (self.free & self.unread).any():
            self.repeat[population.original[request.repeatable]] = True
        self.free |= self.repeat
        self.free[population.original[request.held]] = False
        self.allowed = np.ones_like(self.free) if request.among is None else request.among
        self.free &= self.originals_of(self.allowed)

        # Two readings that agree settle a CoT, and two that do not are for adjudication.
        tally = readings.tally
        read_twice = tally[:, FLAWED] + tally[:, SOUND] > 1
        settled = read_twice | (tally.sum(axis=1) >= MOST_READINGS)
        self.free[readings.rollout[settled | readings.certain | ~readings.sampled]] = False
        self._overlap = overlap_share(request.overlap, int(read_twice.sum()))

        # These have a flag for each curve. Claims narrow the aim, unless the user has done so.
        curves = np.arange(len(population.curve_run))
        compared = [curve for aim in request.aims for pair in aim.pairs for curve in pair]
        if compared and request.among is None:
            self.aimed_at: Flags = np.isin(curves, compared)
        else:
            self.aimed_at = np.isin(curves, population.curve[self.allowed])
        self.unread_curves: Flags = np.ones(len(curves), bool)
        vouching = readings.rollout[readings.sampled & (readings.verdict >= 0)]
        self.note_as_read([*vouching.tolist(), *request.held])

    def note_as_read(self, rollouts: list[int]) -> None:
        """A label counts for every curve that has a copy of its CoT."""
        original = self.population.original
        is_read = np.zeros(len(original), bool)
        is_read[original[rollouts]] = True
        self.unread_curves[self.population.curve[is_read[original]]] = False

    def originals_of(self, rollouts: Flags) -> Flags:
        """Marks the originals that stand for any of these rollouts."""
        originals = np.zeros_like(rollouts)
        originals[self.population.original[rollouts]] = True
        return originals

    def unread_rollouts(self) -> Flags:
        """Marks the rollouts, duplicates included, that nobody has read and that may be served."""
        return np.asarray((self.free & self.unread)[self.population.original] & self.allowed)

    def take(self, rollout: int, reason: str, probability: float | None = None) -> Pick:
        self.free[self.population.original[rollout]] = False
        return Pick(rollout, reason, probability)

    def _overlaps_in(self, turns: int) -> int:
        return int(turns * self._overlap + 1e-9)

    def overlapping(self, turn: int, among: Flags | bool = True) -> Pick | None:
        """Takes a case that a colleague has read, if one is due on this turn."""
        is_due = self._overlaps_in(turn + 1) > self._overlaps_in(turn)
        if not is_due:
            return None
        theirs = np.flatnonzero(self.free & self.decided & ~self.repeat & among)
        if not len(theirs):
            return None
        return self.take(int(self.rng.permutation(theirs)[0]), "overlap")


class _Urn:
    """Draws uniformly from a pool's unread rollouts, so a CoT's chance goes by its copies.

    While it is in use, nothing else may take an unread CoT from the pool.
    """

    def __init__(self, pool: _Pool) -> None:
        self._pool = pool
        self._originals = pool.population.original[pool.unread_rollouts()]  # once for each copy
        self._copies = np.bincount(self._originals)
        self._left = len(self._originals)

    def draw(self) -> Pick | None:
        if not self._left:
            return None
        pool = self._pool
        rollout = int(pool.rng.choice(self._originals))
        while not pool.free[rollout]:
            # Those taken are cleared out only once they are the majority, which is cheaper.
            if 2 * self._left < len(self._originals):
                self._originals = self._originals[pool.free[self._originals]]
            rollout = int(pool.rng.choice(self._originals))
        copies = int(self._copies[rollout])
        probability = copies / self._left
        self._left -= copies
        return pool.take(rollout, "random", probability)


def _group_weights(pool: _Pool, readings: Readings, wanted: Flags) -> Floats:
    """Returns how many groups each stands for. On a large file most are left out, and get 0."""
    population = pool.population
    correct = population.groups.correct
    size = len(correct)
    # Each group's share of the work that one request may take.
    candidates = np.minimum(correct, CANDIDATES_IN_A_GROUP)
    cost = np.maximum(candidates / MOST_CANDIDATES, correct / MOST_ROLLOUTS)
    if cost.sum() <= 1:
        return np.ones(size)

    servable = np.bincount(population.group[wanted & pool.free], minlength=size) > 0
    read = np.bincount(population.group[readings.rollout], minlength=size) > 0
    # The curves that the queue wants most get room of their own, or the sample might miss them.
    urgent_curves = pool.unread_curves if pool.aimed_at.all() else pool.aimed_at
    urgent = urgent_curves[population.groups.curve]
    strata = [
        (servable & urgent & read, STRATUM_SHARE),
        (servable & urgent & ~read, STRATUM_SHARE),
        (servable & ~urgent & read, STRATUM_SHARE),
        (servable & ~urgent & ~read, 1),
    ]
    weight = np.zeros(size)
    room = 1.0
    for stratum, share in strata:
        groups = pool.rng.permutation(np.flatnonzero(stratum))
        fitting = np.searchsorted(np.cumsum(cost[groups]), max(room * share, 0))
        chosen = groups[: fitting + 1]
        weight[chosen] = len(groups) / max(1, len(chosen))
        room -= cost[chosen].sum()
    return weight


def _digging(population: Population, readings: Readings) -> Floats:
    """Returns the bonus for each group, which goes to those with only flawed verdicts so far."""
    group = population.group[readings.rollout]
    size = len(population.groups.size)
    has_flawed = np.bincount(group[readings.verdict == FLAWED], minlength=size) > 0
    has_sound = np.bincount(group[readings.verdict == SOUND], minlength=size) > 0
    # It grows from nothing on a curve that ends at K = 4 to all on one that ends at 16.
    reach = np.clip(np.log2(population.largest_k / 4) / 2, 0, 1)
    return np.where(has_flawed & ~has_sound, DIGGING * reach, 0)


class _Greedy:
    """Takes the cases whose labels are worth most, one after another.

    Originals that the model hardly tells apart make one candidate, which is weighed once.
    """

    def __init__(
        self,
        pool: _Pool,
        design: Design,
        readings: Readings,
        request: Request,
        wanted: Flags,
        disputed: Flags,
    ) -> None:
        self._pool = pool
        population = pool.population
        posterior = Posterior(design, readings, DRAWS, pool.rng)
        weight = _group_weights(pool, readings, wanted)

        # The originals that are weighed, in the seeded random order, and the candidate of each.
        is_weighed = (population.copies > 0) & (weight > 0)[population.group]
        self._originals = population.draw_order[is_weighed[population.draw_order]]
        self._candidate = self._sort_into_candidates(posterior, request.judge, disputed)

        # From here on, arrays have a row for each candidate.
        _, first, like = np.unique(self._candidate, return_index=True, return_counts=True)
        self._example = self._originals[first]
        group = population.group[self._example]
        candidates = Candidates(self._example, like, weight[group])
        self._values = LabelValues(
            posterior, candidates, request.judge, request.reader, request.aims
        )
        digging = _digging(population, readings)[group]
        self._bonus = np.where(pool.unread[self._example], digging, -REREADING)
        self._problem = population.problem[self._example]
        self._in_hand = np.isin(self._problem, population.problem[request.in_hand])

        is_being_read = np.isin(self._originals, population.original[request.held])
        for candidate in self._candidate[is_being_read]:
            self._values.assume_read(int(candidate))

    def _sort_into_candidates(
        self, posterior: Posterior, judge: int | None, disputed: Flags
    ) -> Integers:
        population = self._pool.population
        originals = self._originals
        mean_parameters = posterior.parameters.sound.mean(axis=1, keepdims=True)
        odds = posterior.design.sound.at(originals, mean_parameters)[:, 0]
        traits = [  # none may be negative
            population.group[originals],
            ((odds - odds.min()) / LIKE_WITHIN).astype(int),
            decide(MAJORITY, population.held_out_votes(judge)[originals]) - UNDECIDED,
            np.log2(population.copies[originals]).round().astype(int),
            disputed[originals],
            self._pool.row[originals] + 1,  # a CoT that has been read is like no other
        ]
        _, candidate = distinct_rows(np.column_stack(traits))
        return candidate

    def best(self, among: Flags, reason: str | None = None) -> Pick | None:
        """Takes the best case. `among` has a flag for each rollout."""
        pool = self._pool
        is_wanted = among[self._originals] & pool.free[self._originals]
        is_open = np.bincount(self._candidate[is_wanted], minlength=len(self._example)) > 0
        if not is_open.any():
            return None
        merit = np.log(self._values.scores() + 1e-30) + self._bonus
        merit[self._in_hand] += SAME_PROBLEM
        merit += NOISE * pool.rng.gumbel(size=len(merit))
        winner = np.argmax(np.where(is_open, merit, -np.inf))
        rollout = int(self._originals[is_wanted & (self._candidate == winner)][0])
        return pool.take(rollout, reason or self._reason_for(rollout))

    def _reason_for(self, rollout: int) -> str:
        if self._pool.unread[rollout]:
            return "decisive"
        return "repeat" if self._pool.repeat[rollout] else "second reading"

    def note(self, pick: Pick) -> None:
        """Allows for a case that has just been taken, by whatever rule."""
        self._pool.note_as_read([pick.rollout])
        self._in_hand |= self._problem == self._pool.population.problem[pick.rollout]
        original = self._pool.population.original[pick.rollout]
        for candidate in self._candidate[self._originals == original]:
            self._values.assume_read(int(candidate))


class _Auto:
    """The `auto` queue: mostly the best cases, with some for other needs at fixed turns."""

    def __init__(
        self,
        pool: _Pool,
        greedy: _Greedy,
        lookout: Lookout,
        design: Design,
        readings: Readings,
        disputed: Flags,
    ) -> None:
        self._pool = pool
        self._greedy = greedy
        self._lookout = lookout
        self._unanimous = ~disputed & pool.unread
        self._unanimous_owed = unanimous_wanted(readings, disputed)
        self._flawed = np.zeros_like(disputed)
        self._flawed[readings.rollout] = readings.verdict == FLAWED
        self._accepted = design.accepted

    def choose(self, turn: int) -> Pick | None:
        """Tries each kind of case in order, and takes the first that is due and to be had."""
        return (
            self._owed_unanimous()
            or self._for_alarm(self._lookout.urgent())
            or self._random(turn)
            or self._pool.overlapping(turn)
            or self._check(turn)
            or self._for_alarm(self._lookout.usual(turn))
            or self._on_an_unread_curve()
            or self._greedy.best(np.ones_like(self._pool.free))
            or _Urn(self._pool).draw()
        )

    def _for_alarm(self, drawn: Draw | None) -> Pick | None:
        return self._pool.take(*drawn) if drawn else None

    def _owed_unanimous(self) -> Pick | None:
        if not self._unanimous_owed:
            return None
        self._unanimous_owed -= 1
        return self._greedy.best(self._unanimous, "unanimous")

    def _on_an_unread_curve(self) -> Pick | None:
        pool = self._pool
        curves = pool.unread_curves & pool.aimed_at
        if not curves.any():
            return None
        return self._greedy.best(pool.originals_of(curves[pool.population.curve]))

    def _random(self, turn: int) -> Pick | None:
        if turn % RANDOM_EVERY != 0:
            return None
        return _Urn(self._pool).draw()

    def _check(self, turn: int) -> Pick | None:
        """Takes a CoT to be read again."""
        checks_before, position = divmod(turn, CHECK_EVERY)
        if position != CHECK_EVERY - 1 or turn >= CHECKS_UNTIL:
            return None
        if checks_before % ANY_VERDICT_EVERY == 0:
            return self._greedy.best(self._pool.decided)
        # Flaws are missed more often than invented, and only a flawed CoT can show a miss.
        # The flaws that the judge missed are the hardest, and they matter most.
        return (
            self._greedy.best(self._flawed & self._accepted)
            or self._greedy.best(self._flawed)
            or self._greedy.best(self._pool.decided)
        )


def _batch(
    population: Population, request: Request, choose: Callable[[int], Pick | None]
) -> list[Pick]:
    """Chooses a case for each turn. A problem's cases come together, so it is solved only once."""
    by_problem = defaultdict[int, list[Pick]](list)
    for turn in range(request.served, request.served + request.count):
        pick = choose(turn)
        if pick is None:
            break
        by_problem[int(population.problem[pick.rollout])].append(pick)
    return [pick for picks in by_problem.values() for pick in picks]


def random_picks(population: Population, readings: Readings, request: Request) -> list[Pick]:
    """Returns the next cases of `random`."""
    pool = _Pool(population, readings, request)
    urn = _Urn(pool)
    return _batch(population, request, lambda turn: pool.overlapping(turn) or urn.draw())


def model_picks(
    queue: str, design: Design, readings: Readings, disputed: Flags, request: Request
) -> list[Pick]:
    """Returns the next cases of `auto` or `disagreements`."""
    pool = _Pool(design.population, readings, request)
    wanted = np.ones_like(disputed) if queue == "auto" else disputed & pool.unread
    if not (wanted & pool.free).any():
        return []
    greedy = _Greedy(pool, design, readings, request, wanted, disputed)
    lookout = Lookout(
        request.watched, pool.population.curve, request.held, pool.unread_rollouts, pool.rng
    )
    auto = _Auto(pool, greedy, lookout, design, readings, disputed)

    def choose(turn: int) -> Pick | None:
        if queue == "auto":
            pick = auto.choose(turn)
        else:
            pick = pool.overlapping(turn, disputed) or greedy.best(wanted, "disputed")
        if pick is not None:
            greedy.note(pick)
        return pick

    return _batch(design.population, request, choose)
