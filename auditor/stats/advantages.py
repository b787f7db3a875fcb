"""Theorem 1 of the paper, on one curve's groups that have both right and wrong answers."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, softmax

from auditor.stats.arrays import Floats, Integers
from auditor.stats.rates import ratio

# The grid for a logistic curve, and the standard deviations of its normal prior.
INTERCEPTS = np.linspace(-9, 9, 121)
SLOPES = np.linspace(-2, 2, 27)
INTERCEPT_SPREAD = 2.5
SLOPE_SPREAD = 0.75
STRENGTH = 12  # in rollouts: how closely a level keeps to the curve


class WrongAnswers(NamedTuple):
    """For each group: how many there are, and how many of them are known sound and flawed."""

    total: Integers
    sound: Integers
    flawed: Integers


def _draw_shares(
    odds: Floats, sound: Integers, flawed: Integers, draws: int, rng: np.random.Generator
) -> Floats:
    """Draws the sound share of each level: levels x draws. The counts are levels x 1.

    share ~ Beta(STRENGTH m, STRENGTH (1 - m)),    m = sigmoid(intercept + slope * odds)
    """
    intercept, slope = np.reshape(np.meshgrid(INTERCEPTS, SLOPES), (2, -1))
    mean = expit(intercept + odds[:, None] * slope).clip(1e-6, 1 - 1e-6)  # levels x grid
    a = STRENGTH * mean
    b = STRENGTH * (1 - mean)
    log_likelihood = (betaln(a + sound, b + flawed) - betaln(a, b)).sum(axis=0)
    log_prior = -((intercept / INTERCEPT_SPREAD) ** 2 + (slope / SLOPE_SPREAD) ** 2) / 2
    point = rng.choice(len(intercept), draws, p=softmax(log_likelihood + log_prior))
    return np.asarray(rng.beta(a[:, point] + sound, b[:, point] + flawed))


def _sound_among_wrong(
    wrong: WrongAnswers, advantage: Floats, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws the number of sound CoTs with a wrong answer, and their summed advantage.

    The rare wrong answers to easy problems have the largest advantages, and a sample may miss
    them. So the share that is sound follows a logistic curve in the problem's log-odds of a right
    answer, and each level of those odds strays from the curve.
    """
    level_advantage, level = np.unique(advantage, return_inverse=True)
    total = np.bincount(level, wrong.total).astype(int)[:, None]
    sound = np.bincount(level, wrong.sound).astype(int)[:, None]
    flawed = np.bincount(level, wrong.flawed).astype(int)[:, None]
    unknown = total - sound - flawed
    if unknown.any():
        odds = 2 * np.log(-level_advantage)  # the advantage is -sqrt(right / wrong)
        odds -= np.average(odds, weights=total[:, 0])
        sound = sound + rng.binomial(unknown, _draw_shares(odds, sound, flawed, draws, rng))
    return sound.sum(axis=0), level_advantage @ sound


def theorem_draws(
    correct: Integers, sound: Integers, wrong: WrongAnswers, draws: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """Draws the theorem's quantities, and the advantages that are observed and predicted.

    `sound` counts each group's sound CoTs with a right answer: groups x draws, or groups x 1.
    """
    # Equation 4, for a reward of 0 or 1.
    if_right = np.sqrt(wrong.total / correct)
    if_wrong = -np.sqrt(correct / wrong.total)
    sound_wrong, advantage_of_wrong = _sound_among_wrong(wrong, if_wrong, draws, rng)
    advantage = advantage_of_wrong + if_right @ sound  # of all sound CoTs

    rollouts = correct.sum() + wrong.total.sum()
    sound_right, sound_wrong = np.broadcast_arrays(sound.sum(axis=0), sound_wrong)
    all_sound = sound_right + sound_wrong
    all_flawed = rollouts - all_sound

    p_c = all_sound / rollouts
    # Equation 6: the chance of a right answer after a sound CoT, and after a flawed one.
    alpha = ratio(sound_right, all_sound)
    beta = ratio(correct.sum() - sound_right, all_flawed)
    gap = alpha - beta
    # Equation 17.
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
        "predicted_sound": (1 - p_c) * gap / sigma,  # equation 15
        "predicted_flawed": -p_c * gap / sigma,  # equation 16
    }
