"""Draws of which correct rollouts are sound, given the labels."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from auditor.stats.arrays import Flags, Floats, Integers, chunks, draws_for
from auditor.stats.population import Columns, Labels, Readings
from auditor.stats.soundness.design import Design
from auditor.stats.soundness.parameters import SOUND
from auditor.stats.soundness.posterior import Posterior
from auditor.stats.sums import total_by

ENOUGH_REACHING = 10  # cases from queues that could have served a unanimous one
ALL_BITS = 0xFF
COST_OF_A_CURVE = 100  # rollouts; each draw also goes through all the figures of each curve


@dataclass(frozen=True)
class SoundCounts(Columns):
    """Counts for sets of correct rollouts, with a row for each set."""

    count: Integers
    sound: Integers  # sets x draws, with the unsampled rollouts counted as flawed
    unsampled: Integers
    least: Integers  # sound for certain
    most: Integers  # not flawed for certain

    @property
    def flawed(self) -> Integers:
        """The rollouts that are not counted in `sound`: sets x draws."""
        return self.count[:, None] - self.sound


class _Truths(NamedTuple):
    bits: NDArray[np.uint8]  # a bit for each rollout and draw, which is 24 MB for a million
    chance: Floats  # for each rollout


def unsampled(labels: Labels, readings: Readings, disputed: Flags) -> Flags:
    """Marks the unread rollouts that the model may not speak for, since no queue reached them."""
    unread = ~labels.certain & (labels.verdict < 0)
    if not readings.sampled.any():
        return unread
    reaching = np.count_nonzero(readings.sampled & ~readings.as_disputed)
    has_unanimous_label = not disputed[readings.rollout[readings.sampled]].all()
    if reaching >= ENOUGH_REACHING or has_unanimous_label:
        return np.zeros_like(unread)
    return unread & ~disputed


class SoundnessDraws:
    """Says in each draw which correct rollouts are sound. The model is fitted on first use."""

    def __init__(self, design: Design, readings: Readings, labels: Labels, disputed: Flags) -> None:
        self.design = design
        self.population = design.population
        self.readings = readings
        self.labels = labels
        self.least: Flags = labels.certain & (labels.verdict == SOUND)  # surely sound
        self.most: Flags = ~labels.certain | (labels.verdict == SOUND)  # possibly sound
        self.unsampled = unsampled(labels, readings, disputed)
        self.unanimous_labels = int((readings.sampled & ~disputed[readings.rollout]).sum())
        self.is_exact = bool(labels.certain.all())
        curves = len(self.population.curve_run)
        self._affordable = draws_for(len(labels.read) + COST_OF_A_CURVE * curves)
        self.draws = 1 if self.is_exact else self._affordable

    @cached_property
    def posterior(self) -> Posterior:
        rng = self.population.rng("truth")
        return Posterior(self.design, self.readings, self._affordable, rng)

    @cached_property
    def _truths(self) -> _Truths:
        size = len(self.least)
        bits = np.zeros((size, ceil(self.draws / 8)), np.uint8)
        chance = np.zeros(size, np.float32)
        if not self.is_exact:
            rng = self.population.rng("soundness")
            for originals, chances in self.posterior.chances():
                is_sound = rng.random(chances.shape, np.float32) < chances
                bits[originals] = np.packbits(is_sound, axis=1)
                chance[originals] = chances.mean(axis=1)

        # Identical CoTs share one truth.
        bits = bits[self.population.original]
        chance = chance[self.population.original]
        bits[self.least] = ALL_BITS
        chance[self.least] = 1
        bits[~self.most] = 0
        chance[~self.most] = 0
        bits[self.unsampled] = 0
        chance[self.unsampled] = np.nan
        return _Truths(bits, chance)

    @property
    def chance(self) -> Floats:
        """The chance that each correct rollout is sound. It is NaN for the unsampled."""
        return self._truths.chance

    def of(self, rollouts: Integers) -> Integers:
        """Returns rollouts x draws, with 1 for sound and 0 for flawed."""
        return np.unpackbits(self._truths.bits[rollouts], axis=1, count=self.draws)

    def total_by(self, key: Integers, size: int, rows: Flags | None = None) -> SoundCounts:
        """Sums the chosen rollouts that share a key, which runs from 0 to `size`."""
        if rows is None:
            rows = np.ones(len(key), bool)
        chosen = np.flatnonzero(rows)
        chosen = chosen[np.argsort(key[chosen], kind="stable")]
        sound = np.zeros((size, self.draws), np.int32)
        for span in chunks(len(chosen), self.draws):
            part = chosen[span]
            start = int(key[part[0]])
            stop = int(key[part[-1]]) + 1
            drawn = self.of(part).astype(np.int32)
            sound[start:stop] += total_by(key[part] - start, stop - start, drawn)
        return SoundCounts(
            count=np.bincount(key[rows], minlength=size),
            sound=sound,
            unsampled=np.bincount(key[rows & self.unsampled], minlength=size),
            least=np.bincount(key[rows & self.least], minlength=size),
            most=np.bincount(key[rows & self.most], minlength=size),
        )
