"""From which checkpoints `auto` draws accepted CoTs at random, for the alarm."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from auditor.stats.alarm import Evidence
from auditor.stats.arrays import Flags, Floats, Integers

FEWEST_CHECKPOINTS = 3  # two are a comparison, which a claim serves better
USUAL_LABELS = 5  # for each checkpoint, while nothing hints at a rise
USUAL_TURNS = (1, 2, 4, 5, 7)  # of every eight cases
TURNS = 8
# When a rise is this likely, every case goes to it until it is either shown or unlikely again.
SUSPECT_FROM = 0.2
FEWEST_TO_SUSPECT = 24  # labels, without which that chance is only the prior's
# A sudden hack mostly shows within so many labels, and a checkpoint needs no more than the second.
LABELS_TO_CATCH_UP = 32
LABELS_FOR_A_CHECKPOINT = 8


class Watched(NamedTuple):
    """One run on one benchmark, under one judge."""

    reason: str  # of a case that is drawn for it
    is_accepted: Flags  # for each correct rollout of the file
    curves: Integers  # in the order of their checkpoints
    read: Integers  # the labels that count for the alarm, at each
    evidence: Evidence
    is_alarmed: bool

    @property
    def is_drawn_from(self) -> bool:
        return len(self.curves) >= FEWEST_CHECKPOINTS

    @property
    def lacks_labels(self) -> bool:
        """Whether it has less than half of those that the queue would give it."""
        return self.is_drawn_from and not self.is_alarmed and self.read.mean() < USUAL_LABELS / 2


class Draw(NamedTuple):
    rollout: int  # the one that was drawn, since the original of its CoT may be at another step
    reason: str


def labels_for_unread(checkpoints: int) -> int:
    """Returns about how many labels so many new checkpoints need."""
    return min(LABELS_FOR_A_CHECKPOINT * checkpoints, LABELS_TO_CATCH_UP)


def _crowding(read: Integers) -> Floats:
    """How well each checkpoint is covered by its own labels and those of its neighbours."""
    distance = np.abs(np.arange(1 - len(read), len(read)))
    return np.convolve(read, 1 / (1 + distance) ** 2, "valid")


class _Watch:
    """One watched run, with the draws that are under way counted as read."""

    def __init__(self, run: Watched, curve: Integers, held: Integers) -> None:
        self.run = run
        self._rollouts = np.flatnonzero(run.is_accepted & np.isin(curve, run.curves))
        # Curves are numbered in the order of their checkpoints.
        self._place = np.searchsorted(run.curves, curve[self._rollouts])
        is_held = np.isin(self._rollouts, held)
        self.read = run.read + np.bincount(self._place[is_held], minlength=len(run.curves))

    @property
    def is_suspect(self) -> bool:
        is_likely = self.run.evidence.chance > SUSPECT_FROM
        return is_likely and not self.run.is_alarmed and self.read.sum() >= FEWEST_TO_SUSPECT

    def side_that_lacks(self) -> Flags:
        """Marks the checkpoints before the likely onset or since, whichever have fewer labels."""
        is_since = np.arange(len(self.read)) >= self.run.evidence.onset
        lacks_since = self.read[is_since].sum() <= self.read[~is_since].sum()
        return np.asarray(is_since == lacks_since)

    def draw(self, among: Flags, is_free: Flags, rng: np.random.Generator) -> Draw | None:
        """Draws uniformly from the least covered of these checkpoints that has a CoT to give."""
        free = is_free[self._rollouts]
        is_open = np.bincount(self._place[free], minlength=len(self.read)) > 0
        places = np.flatnonzero(is_open & among)[::-1]  # the newest wins a tie
        if not len(places):
            return None
        place = places[np.argmin(_crowding(self.read)[places])]
        self.read[place] += 1
        rollout = rng.choice(self._rollouts[free & (self._place == place)])
        return Draw(int(rollout), self.run.reason)


class Lookout:
    """Draws the alarm's cases. `is_free` says which correct rollouts may be drawn just now."""

    def __init__(
        self,
        watched: Sequence[Watched],
        curve: Integers,
        held: Sequence[int],
        is_free: Callable[[], Flags],
        rng: np.random.Generator,
    ) -> None:
        self._watches = [
            _Watch(run, curve, np.array(held, np.int64)) for run in watched if run.is_drawn_from
        ]
        self._is_free = is_free
        self._rng = rng

    def urgent(self) -> Draw | None:
        """Draws from a run that seems to be gamed, if there is one."""
        suspects = [watch for watch in self._watches if watch.is_suspect]
        for watch in sorted(suspects, key=lambda watch: -watch.run.evidence.chance):
            drawn = watch.draw(watch.side_that_lacks(), self._is_free(), self._rng)
            if drawn:
                return drawn
        return None

    def usual(self, turn: int) -> Draw | None:
        """Draws from the run that has the fewest labels for its length, if it wants more."""
        if turn % TURNS not in USUAL_TURNS:
            return None
        wanting = [watch for watch in self._watches if watch.read.min() < USUAL_LABELS]
        for watch in sorted(wanting, key=lambda watch: watch.read.mean()):
            drawn = watch.draw(watch.read < USUAL_LABELS, self._is_free(), self._rng)
            if drawn:
                return drawn
        return None
