"""What a referee asks of an audited curve: how far it holds beyond its pointwise intervals."""

from typing import NamedTuple

import numpy as np

from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.figures import figure
from auditor.stats.metrics import PassAtK
from auditor.stats.terms import Figure

COVERED = 0.95
SAMPLES = 2000
VALUES = 300_000  # problems x draws that a figure needing only a mean may use


def whole_band(draws: Floats) -> tuple[Floats, Floats]:
    """Ends for each row, such that 95% of the columns lie between them in every row at once."""
    ordered = np.sort(draws, axis=1)
    depth = np.full(draws.shape[1], draws.shape[1])
    for row, values in zip(draws, ordered, strict=True):
        below = np.searchsorted(values, row, side="right")
        above = len(row) - np.searchsorted(values, row, side="left")
        depth = np.minimum(depth, np.minimum(below, above))
    inside = draws[:, depth >= np.quantile(depth, 1 - COVERED, method="lower")]
    return inside.min(axis=1), inside.max(axis=1)


def widened(inner: Figure, low: float, high: float) -> Figure:
    return figure(inner["estimate"], min(low, inner["low"]), max(high, inner["high"]))


def _some_draws(sound: Integers) -> Integers:
    wanted = int(np.clip(VALUES // len(sound), 4, 200))
    return sound[:, np.arange(wanted) % sound.shape[1]]


def over_problems(metric: PassAtK, sound: Integers, rng: np.random.Generator) -> Floats:
    """K x samples of the curve on all problems like these, from problems x draws of successes.

    A Bayesian bootstrap of the problems, as the beta law with its mean and variance. It adds half
    a problem at 0 and half at 1, so that a curve at 100% does not claim to be certain.
    """
    problems, each = len(sound), metric.each(_some_draws(sound))
    means = metric.mean(sound)[:, np.arange(SAMPLES) % sound.shape[1]]
    means = (problems * means + 0.5) / (problems + 1)
    first, second = ((power.sum(axis=1) + 0.5) / (problems + 1) for power in (each, each**2))
    share = ((second - first**2) / (first * (1 - first))).mean(axis=1, keepdims=True)
    strength = (problems + 2) / share - 1
    return np.asarray(rng.beta(strength * means, strength * (1 - means)))


def loss_to_misses(
    metric: PassAtK, correct: Integers, sound: Integers, missed: float, rng: np.random.Generator
) -> Floats:
    """By K, how much lower the curve is if this share of all flaws pass for sound.

    The flaws that nobody sees are put where the seen ones are: a CoT's odds of hiding one are in
    proportion to its problem's odds of a seen flaw.
    """
    sound = _some_draws(sound)
    flawed = correct[:, None] - sound
    odds, few = (flawed + 0.5) / (sound + 0.5), np.s_[:, : -(-sound.shape[1] // 16)]
    hidden, low, high = flawed[few].sum() * missed / (1 - missed), -25.0, 25.0
    for _ in range(20):  # bisects for the factor that gives so many
        factor = np.exp(middle := (low + high) / 2)
        too_few = (sound[few] * (1 - 1 / (1 + factor * odds[few]))).sum() < hidden
        low, high = (middle, high) if too_few else (low, middle)
    chance = 1 - 1 / (1 + factor * odds)
    loss = metric.mean(sound) - metric.mean(sound - rng.binomial(sound, chance))
    return np.asarray(loss.mean(axis=1))


class RandomDraws(NamedTuple):
    """One value for each correct rollout."""

    verdict: Integers  # 1 sound, 0 flawed, or negative
    turn: Floats  # its place in the order of labelling, or infinity
    drawn_at: Floats  # the turn at which it was drawn at random, or NaN

    def sound_total(
        self, rows: Flags, weight: Floats, guess: float, rng: np.random.Generator
    ) -> Floats:
        """An estimate of the chosen rollouts' sound weight, and then samples of it.

        Des Raj's estimator: each draw counts what was labelled before it, and stands for the
        rest. The samples give the rest Jeffreys' prior. `guess` is their share if none was drawn.
        """
        verdict, turn, drawn_at = (column[rows] for column in self)
        weight, drawn = weight[rows], ~np.isnan(drawn_at) & (verdict >= 0)
        read = np.flatnonzero(verdict >= 0)
        read = read[np.argsort(turn[read])]
        seen, sound = (np.cumsum([0, *w]) for w in (weight[read], (weight * verdict)[read]))
        before = np.searchsorted(turn[read], drawn_at[drawn] if drawn.any() else [np.inf])
        share = np.average(verdict[drawn], weights=weight[drawn]) if drawn.any() else guess
        shares = rng.beta(drawn.sum() * share + 0.5, drawn.sum() * (1 - share) + 0.5, SAMPLES)
        totals = sound[before].mean() + (weight.sum() - seen[before].mean()) * np.r_[share, shares]
        return np.asarray(totals.clip(sound[-1], sound[-1] + max(weight.sum() - seen[-1], 0)))
