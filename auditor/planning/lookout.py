"""From which checkpoints `auto` draws accepted CoTs at random, for the alarm."""

from collections.abc import Sequence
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
    """One run on one benchmark."""

    curves: Integers  # in the order of their checkpoints
    read: Integers  # the labels that count for the alarm, at each
    evidence: Evidence
    is_alarmed: bool

    @property
    def is_suspect(self) -> bool:
        is_likely = self.evidence.chance > SUSPECT_FROM
        return is_likely and not self.is_alarmed and self.read.sum() >= FEWEST_TO_SUSPECT


def labels_for_unread(checkpoints: int) -> int:
    """Returns about how many labels so many new checkpoints need."""
    return min(LABELS_FOR_A_CHECKPOINT * checkpoints, LABELS_TO_CATCH_UP)


def _crowding(read: Integers) -> Floats:
    """How well each checkpoint is covered by its own labels and those of its neighbours."""
    distance = np.abs(np.arange(1 - len(read), len(read)))
    return np.convolve(read, 1 / (1 + distance) ** 2, "valid")


class Lookout:
    """Chooses the curve of each draw, and keeps count of those under way."""

    def __init__(self, watched: Sequence[Watched], is_open: Flags) -> None:
        """`is_open` says of each curve whether it has an accepted CoT to give."""
        self._watched = [
            run._replace(read=run.read.copy())
            for run in watched
            if len(run.curves) >= FEWEST_CHECKPOINTS
        ]
        self._is_open = is_open.copy()

    def note(self, curve: int) -> None:
        """Counts a draw as if it were already read."""
        for run in self._watched:
            run.read[run.curves == curve] += 1

    def close(self, curve: int) -> None:
        self._is_open[curve] = False

    def _least_covered(self, run: Watched, among: Flags | bool = True) -> int | None:
        places = np.flatnonzero(self._is_open[run.curves] & among)[::-1]  # the newest wins a tie
        if not len(places):
            return None
        return int(run.curves[places[np.argmin(_crowding(run.read)[places])]])

    def urgent(self) -> int | None:
        """A curve of a run that seems to be gamed, on the side of the onset with fewer labels."""
        for run in sorted(self._watched, key=lambda run: -run.evidence.chance):
            if run.is_suspect:
                is_since = np.arange(len(run.curves)) >= run.evidence.onset
                lacks_since = run.read[is_since].sum() <= run.read[~is_since].sum()
                curve = self._least_covered(run, is_since == lacks_since)
                if curve is not None:
                    return curve
        return None

    def usual(self, turn: int) -> int | None:
        """A curve of the run that has the fewest labels for its length, if it wants more."""
        if turn % TURNS not in USUAL_TURNS:
            return None
        for run in sorted(self._watched, key=lambda run: run.read.mean()):
            curve = self._least_covered(run, run.read < USUAL_LABELS)
            if curve is not None:
                return curve
        return None
