"""A judge's confusion matrix and error rates, from how many rollouts are sound."""

from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Floats, Integers
from auditor.stats.rules import acceptances


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN in the draws where there is nothing to divide by."""
    result: Floats = np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)
    return result


class Confusion(NamedTuple):
    """One value for each draw. Undecided rollouts are in none of the four."""

    sound_accepted: Floats
    sound_rejected: Floats
    flawed_accepted: Floats
    flawed_rejected: Floats

    @classmethod
    def of(cls, rule: str, votes: Integers, count: Integers, sound: Integers) -> "Confusion":
        """Row by row: a tally of votes, its rollouts, and how many are sound in each draw."""
        accepted, rejected = (times.astype(float) for times in acceptances(rule, votes))
        sound_accepted, sound_rejected = accepted @ sound, rejected @ sound
        return cls(
            sound_accepted,
            sound_rejected,
            accepted @ count - sound_accepted,
            rejected @ count - sound_rejected,
        )

    @property
    def sound(self) -> Floats:
        return self.sound_accepted + self.sound_rejected

    @property
    def flawed(self) -> Floats:
        return self.flawed_accepted + self.flawed_rejected

    @property
    def fpr(self) -> Floats:
        return ratio(self.flawed_accepted, self.flawed)

    @property
    def fnr(self) -> Floats:
        return ratio(self.sound_rejected, self.sound)

    @property
    def precision(self) -> Floats:
        return ratio(self.sound_accepted, self.sound_accepted + self.flawed_accepted)

    @property
    def balanced_accuracy(self) -> Floats:
        return 1 - (self.fpr + self.fnr) / 2

    @property
    def kappa(self) -> Floats:
        """Cohen's, in its closed form for two classes, so that it runs over all draws at once."""
        hit, miss, false_alarm, catch = self
        chance = (hit + false_alarm) * self.flawed + (miss + catch) * self.sound
        return ratio(2 * (hit * catch - miss * false_alarm), chance)
