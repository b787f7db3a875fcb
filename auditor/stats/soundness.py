"""Which rollouts are sound, given the labels: the source of every audited figure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from auditor.stats.arrays import Flags, Floats, Integers, chunks, draws_for
from auditor.stats.design import Design
from auditor.stats.population import Columns, Labels, Readings
from auditor.stats.posterior import Posterior
from auditor.stats.sums import total_by

ENOUGH_REACHING = 10  # cases from queues that could have served a unanimous one


@dataclass(frozen=True)
class SoundCounts(Columns):
    """Sets of correct rollouts, one row each."""

    count: Integers
    sound: Integers  # a column for each draw, with the unsampled rollouts counted as flawed
    unsampled: Integers
    least: Integers  # sound for certain
    most: Integers


def unsampled(labels: Labels, readings: Readings, disputed: Flags) -> Flags:
    """The unread rollouts that the model may not speak for, since no queue could reach them."""
    unread = ~labels.certain & (labels.verdict < 0)
    if not readings.sampled.any():
        return unread
    reaching = np.count_nonzero(readings.sampled & ~readings.as_disputed)
    reached = reaching >= ENOUGH_REACHING or not disputed[readings.rollout[readings.sampled]].all()
    return np.asarray(unread & ~disputed & (not reached))


class SoundnessDraws:
    def __init__(self, design: Design, readings: Readings, labels: Labels, disputed: Flags) -> None:
        self.design, self.population = design, design.population
        self.readings, self.labels = readings, labels
        self.least: Flags = labels.certain & (labels.verdict == 1)
        self.most: Flags = ~labels.certain | (labels.verdict == 1)
        self.unsampled = unsampled(labels, readings, disputed)
        self.unanimous_labels = int((readings.sampled & ~disputed[readings.rollout]).sum())
        self.is_exact = bool(labels.certain.all())
        self.draws = 1 if self.is_exact else draws_for(len(labels.read))

    @cached_property
    def posterior(self) -> Posterior:
        draws = draws_for(len(self.labels.read))
        return Posterior(self.design, self.readings, draws, self.population.rng("truth"))

    @cached_property
    def _drawn(self) -> tuple[NDArray[np.uint8], Floats]:
        """A bit for each original and draw, which is 24 MB for a million; and their chances."""
        size, rng = len(self.least), self.population.rng("soundness")
        bits, mean = np.zeros((size, -(-self.draws // 8)), np.uint8), np.zeros(size, np.float32)
        for rollouts, chance in () if self.is_exact else self.posterior.chances():
            bits[rollouts] = np.packbits(rng.random(chance.shape, np.float32) < chance, axis=1)
            mean[rollouts] = chance.mean(axis=1)
        bits, mean = bits[self.population.original], mean[self.population.original]
        bits[self.least], mean[self.least] = 255, 1
        bits[~self.most], mean[~self.most] = 0, 0
        bits[self.unsampled], mean[self.unsampled] = 0, np.nan
        return bits, mean

    @property
    def chance(self) -> Floats:
        """That each correct rollout is sound. NaN for the unsampled."""
        return self._drawn[1]

    def of(self, rollouts: Integers) -> Integers:
        """1 for sound: these rollouts x draws."""
        return np.unpackbits(self._drawn[0][rollouts], axis=1, count=self.draws)

    def _in_parts(self, key: Integers, rows: Flags | None) -> Iterator[Integers]:
        chosen = np.arange(len(key)) if rows is None else np.flatnonzero(rows)
        chosen = chosen[np.argsort(key[chosen], kind="stable")]
        return (chosen[part] for part in chunks(len(chosen), self.draws))

    def total_by(self, key: Integers, size: int, rows: Flags | None = None) -> SoundCounts:
        """Sums the chosen rollouts that share a key, which runs from 0 to `size`."""
        sound = np.zeros((size, self.draws), np.int32)
        for part in self._in_parts(key, rows):
            first, last = int(key[part[0]]), int(key[part[-1]])
            drawn = self.of(part).astype(np.int32)
            sound[first : last + 1] += total_by(key[part] - first, last + 1 - first, drawn)
        every = np.ones(len(key), bool) if rows is None else rows
        count, unsampled, least, most = (
            np.bincount(key[every & flags], minlength=size)
            for flags in (every, self.unsampled, self.least, self.most)
        )
        return SoundCounts(count, sound, unsampled, least, most)
