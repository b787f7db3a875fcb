"""Theorem 1 of arXiv 2506.14245 on one curve's groups that have right and wrong answers."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, softmax

from auditor.stats.arrays import Floats, Integers
from auditor.stats.rates import ratio

INTERCEPTS, SLOPES = np.linspace(-9, 9, 121), np.linspace(-2, 2, 27)
STRENGTH = 12  # in rollouts: how closely a level keeps to the curve


class WrongAnswers(NamedTuple):
    """For each group: how many there are, and how many of them are known sound and flawed."""

    total: Integers
    sound: Integers
    flawed: Integers


def _sound_among_wrong(
    wrong: WrongAnswers, advantage: Floats, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws of their number and of their summed advantage.

    The rare wrong answers to easy problems have the largest advantages, and a sample may miss
    them. So the share that is sound follows a logistic curve in the problem's log-odds of a right
    answer, and each level of those odds strays from the curve.
    """
    values, level = np.unique(advantage, return_inverse=True)
    total, sound, flawed = (np.bincount(level, column).astype(int)[:, None] for column in wrong)
    if (unknown := total - sound - flawed).any():
        odds = 2 * np.log(-values)
        odds -= np.average(odds, weights=total[:, 0])
        intercept, slope = (axis.ravel() for axis in np.meshgrid(INTERCEPTS, SLOPES))
        share = expit(intercept + odds[:, None] * slope).clip(1e-6, 1 - 1e-6)
        yes, no = STRENGTH * share, STRENGTH * (1 - share)
        fit = (betaln(yes + sound, no + flawed) - betaln(yes, no)).sum(axis=0)
        posterior = softmax(fit - ((intercept / 2.5) ** 2 + (slope / 0.75) ** 2) / 2)
        drawn = rng.choice(len(posterior), draws, p=posterior)
        sound = sound + rng.binomial(
            unknown, rng.beta(yes[:, drawn] + sound, no[:, drawn] + flawed)
        )
    return sound.sum(axis=0), values @ sound


def theorem_draws(
    correct: Integers, sound: Integers, wrong: WrongAnswers, draws: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """`sound` counts each group's sound CoTs with a right answer: groups x draws, or x 1."""
    # Equation 4 for a reward of 0 or 1.
    if_right, if_wrong = np.sqrt(wrong.total / correct), -np.sqrt(correct / wrong.total)
    sound_wrong, advantage = _sound_among_wrong(wrong, if_wrong, draws, rng)
    advantage = advantage + if_right @ sound
    rollouts = correct.sum() + wrong.total.sum()
    sound_right, sound_wrong = np.broadcast_arrays(sound.sum(axis=0), sound_wrong)
    all_sound = sound_right + sound_wrong
    all_flawed = rollouts - all_sound

    p_c = all_sound / rollouts
    alpha = ratio(sound_right, all_sound)
    beta = ratio(correct.sum() - sound_right, all_flawed)
    gap = alpha - beta
    variance = gap**2 * p_c * (1 - p_c) + p_c * alpha * (1 - alpha) + (1 - p_c) * beta * (1 - beta)
    sigma = np.sqrt(variance)
    return {
        "p_c": p_c,
        "alpha": alpha,
        "beta": beta,
        "gap": gap,
        "sigma": sigma,
        "advantage_sound": ratio(advantage, all_sound),
        "advantage_flawed": ratio(-advantage, all_flawed),  # a group's advantages sum to zero
        "predicted_sound": (1 - p_c) * gap / sigma,
        "predicted_flawed": -p_c * gap / sigma,
    }
