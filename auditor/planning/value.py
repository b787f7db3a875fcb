"""How much one more label on each candidate would narrow the curves and the rates.

A label y reduces the variance of a figure T by about cov(y, T)^2 / var(y). The covariance has two
parts. A label tells of its own group, which is summed exactly over the group's effect. It also
tells of the parameters, and so of every other group, which their draws show.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Floats, Integers, sigmoid
from auditor.stats.metrics import k_values
from auditor.stats.rules import acceptances
from auditor.stats.soundness.likelihood import GRID, Likelihood, Sample
from auditor.stats.soundness.posterior import Posterior
from auditor.stats.sums import Nesting
from auditor.stats.terms import MAJORITY

RATES_WEIGHT = 0.04  # of a rate's variance against the curves', each as a share of what it is now
KS_WEIGHED = 4
SAME_GROUP = 0.3  # a second case of a group is better chosen once the first is read
NEARLY_1 = np.float32(0.999)


class Candidates(NamedTuple):
    """Each stands for `like` originals of its group that the model hardly tells apart."""

    rollout: Integers
    like: Integers
    weight: Floats  # how many groups its own stands for, where only a sample of them is weighed


class _Figures(NamedTuple):
    draws: Floats  # figures x draws: what each is expected to be, given the parameters
    direct: Floats  # candidates x figures: the covariance within the candidate's group
    variance: float


class LabelValues:
    def __init__(
        self, posterior: Posterior, candidates: Candidates, judge: int | None, reader: int | None
    ) -> None:
        self._population = population = posterior.design.population
        given, known, rollout = posterior.parameters, posterior.sample, candidates.rollout
        self._groups, first, self._member = np.unique(
            population.group[rollout], return_index=True, return_inverse=True
        )
        inside = np.isin(population.group[known.readings.rollout], self._groups)
        sample = Sample(known.model, known.readings[inside], self._groups)
        self._states = Likelihood(sample, posterior.normal).group_states  # groups x grid x draws
        self._chance = sigmoid(posterior.odds(rollout)[:, None] + GRID * given.spread)
        self._sound = self._states[self._member] * self._chance
        self._doubt = self._sound * (1 - self._chance)
        self._mean = self._sound.sum(axis=1)
        self._by_group = Nesting(self._member, len(self._groups))
        self._weight = candidates.weight[first].astype(np.float32)[:, None]
        self._like = candidates.like.astype(np.float32)
        self._copies = population.copies[rollout].astype(np.float32)

        found = [(self._curves(), 1.0)]
        if judge is not None:
            found += [
                (rate, RATES_WEIGHT)
                for rate in self._rates(population.held_out_votes(judge)[rollout])
            ]
        scales = [np.float32(weight / (one.variance + 1e-18)) ** 0.5 for one, weight in found]
        draws = np.vstack([one.draws * by for (one, _), by in zip(found, scales, strict=True)])
        direct = np.hstack([one.direct * by for (one, _), by in zip(found, scales, strict=True)])

        errors = given.errors[:-1] if reader is None else given.errors[[reader]]
        miss, false_alarm = errors.sum(axis=0) / max(1, len(errors))
        clear = 1 - miss - false_alarm
        says = miss + clear * self._mean  # the chance of a sound label
        self._label = (says - says.mean(axis=1, keepdims=True)) / posterior.draws**0.5
        draws = (draws - draws.mean(axis=1, keepdims=True)) / posterior.draws**0.5
        self._covariance = direct * clear.mean() + self._label @ draws.T
        self._variance = says.mean(axis=1) * (1 - says.mean(axis=1)) + 2e-3
        self._factors: list[Floats] = []
        self._patience = np.ones(len(self._groups))

    def _through_group(self, part: Floats, own: Floats) -> tuple[Floats, Floats, float]:
        """From each group's `part` of a figure at each grid point, and a rollout's `own` covariance
        with it there: the groups' expected parts, the whole covariance, and the variance left.
        """
        expected = (self._states * part).sum(axis=1)
        shared = (self._sound * part[self._member]).sum(axis=1) - self._mean * expected[
            self._member
        ]
        between = self._weight * ((self._states * part**2).sum(axis=1) - expected**2)
        own = own.mean(axis=1)
        within = own**2 / (self._doubt.sum(axis=1).mean(axis=1) + 1e-6) * self._like
        variance = between.mean(axis=1).sum() + within @ self._weight[self._member, 0]
        return expected * self._weight, own + shared.mean(axis=1), float(variance)

    def _passing(self, k: Floats, size: Floats, sound: Floats) -> tuple[Floats, Floats]:
        """Pass@K of each group, and a rollout's covariance with it.

        This is exact where K is G, or a group's rollouts are alike, and close in between.
        """
        member, copies = self._member, self._copies[:, None, None]
        share = np.minimum(k / size, NEARLY_1)
        drawn = np.minimum(1 - (1 - share[member]) ** copies, NEARLY_1)
        logs = self._by_group.total(self._like[:, None, None] * np.log1p(-drawn * self._chance))
        logs += k * np.log1p(-sound / size) - size * np.log1p(-share * sound / size)
        fails = np.exp(np.clip(logs, -30, 0))
        pull = np.minimum((k / (size - sound))[member] * copies, NEARLY_1)
        return 1 - fails, (self._doubt * pull * fails[member] / (1 - pull * self._chance)).sum(1)

    def _curves(self) -> _Figures:
        groups, member = self._population.groups, self._member
        size = groups.size[self._groups].astype(np.float32)[:, None, None]
        sound = self._by_group.total(self._chance * (self._like * self._copies)[:, None, None])
        sound = np.minimum(sound, size * NEARLY_1)
        problems = np.bincount(groups.curve)[groups.curve[self._groups]][:, None, None]
        curves, curve = np.unique(groups.curve[self._groups], return_inverse=True)
        by_curve = Nesting(curve, len(curves))

        # A few values of K stand for their neighbours.
        largest = self._population.largest_k[self._groups].astype(np.float32)[:, None, None]
        ks = k_values(int(np.median(largest)))
        chosen = np.unique(np.linspace(0, len(ks) - 1, KS_WEIGHED).round().astype(int))
        nearest = np.abs(np.arange(len(ks))[:, None] - chosen).argmin(axis=1)
        weights = np.bincount(nearest)
        draws, variance = [], 0.0
        direct = np.zeros((len(member), len(chosen), len(curves)), np.float32)
        for column, (place, weight) in enumerate(zip(chosen, weights, strict=True)):
            if place == 0:
                part = sound / size
                own = self._doubt.sum(axis=1) * self._copies[:, None] / size[member, 0]
            else:
                k = largest if place == len(ks) - 1 else np.minimum(largest, ks[place])
                part, own = self._passing(k, size, sound)
            scale = (weight**0.5 / problems).astype(np.float32)
            expected, covariance, left = self._through_group(part * scale, own * scale[member, 0])
            direct[np.arange(len(member)), column, curve[member]] = covariance
            draws.append(by_curve.total(expected))
            variance += left + draws[-1].var(axis=1).sum()
        return _Figures(np.vstack(draws), direct.reshape(len(member), -1), variance)

    def _rates(self, votes: Integers) -> Iterator[_Figures]:
        """Each rate is taken as linear in the rollouts that are sound."""
        accepted, rejected = acceptances(MAJORITY, votes)
        rollouts, sound = self._like * self._copies, self._mean.mean(axis=1)
        for errors, among in ((accepted, 1 - sound), (rejected, sound)):
            among = among * rollouts * self._weight[self._member, 0]
            rate = errors @ among / max((accepted + rejected) @ among, 1e-9)
            slope = (errors - rate * (accepted + rejected)).astype(np.float32)
            part = self._by_group.total(self._chance * (slope * rollouts)[:, None, None])
            own = self._doubt.sum(axis=1) * (slope * self._copies)[:, None]
            expected, covariance, left = self._through_group(part, own)
            total = expected.sum(axis=0, keepdims=True)
            yield _Figures(total, covariance[:, None], left + float(total.var()))

    def scores(self) -> Floats:
        gain = np.einsum("cf,cf->c", self._covariance, self._covariance) / self._variance
        return np.asarray(gain * self._patience[self._member])

    def assume_read(self, candidate: int) -> None:
        """Discounts what a label now on its way will already have told."""
        shared = self._label @ self._label[candidate]
        for factor in self._factors:
            shared -= factor * factor[candidate]
        spread = self._variance[candidate] ** 0.5
        factor = shared / spread
        self._covariance -= np.outer(factor, self._covariance[candidate] / spread)
        self._variance = np.maximum(self._variance - factor**2, 2e-3)
        self._factors.append(factor)
        self._patience[self._member[candidate]] *= SAME_GROUP
