"""The kinds of group that a judge's votes may come from, and the prior on how common each is.

A rollout's class is its number of sound votes, and a kind gives the chance of each class. A kind
has a level, which is its share of sound votes, and a shape, which says how those bunch on some
rollouts. The prior is smooth but wide: a narrow one makes for narrow intervals where the votes
cannot tell.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, comb

from auditor.stats.arrays import Flags, Floats
from auditor.stats.rules import votes_needed
from auditor.stats.terms import RULES

LEVELS = 16
LEVELS_OF_ONE_VOTE = 40  # one vote has a single shape, which leaves room for more levels
LEAST_LEVEL = 2e-5
LEAST_CHANCE = 1e-7  # of any class, in any kind

# How far the liked rollouts' chance lies from the level towards 1, and the others' towards 0.
PULLS = [0.15, 0.5, 0.8, 0.98]
CORRELATIONS = [0.15, 0.35, 0.6]  # of shapes in which the rollouts' chances spread smoothly
AVOIDED = 1e-3  # an odd shape multiplies the chance of the classes that it avoids by this
# The alike kinds move a class's log-chance by ALIKE_REACH / sqrt(rollouts), up to a limit.
ALIKE_REACH = 14
MOST_ALIKE_REACH = 1.2

# The prior means of log-shares. A bunched or smooth shape has 0.
INDEPENDENT = 0.5
ODD = -3  # shapes that repeated votes cannot have, but scripted ones may
ALIKE = -1  # every group being just like the rest, against all the other kinds together
AGAINST_ENDS = 1.5  # so wide a prior would else expect most groups at the lowest or highest level

# The prior standard deviations of the weights of a log-share's terms, in all bands together.
TREND_SPREAD = 3  # the angle, and its square
BUMP_SPREAD = 2
END_SPREAD = 2.5
PASSING_SPREAD = 4
FAILING_SPREAD = 2.5
PULL_SPREAD = 4
PULLED_SHAPE_SPREAD = 2
PLAIN_SHAPE_SPREAD = 3
ALIKE_SHAPE_SPREAD = 5
LEAN_SPREAD = 3
# The same for each unit of a band's log-odds of a right answer.
SQUARE_BY_ACCURACY = 0.5  # the angle itself has 1
END_BY_ACCURACY = 0.5
PASSING_BY_ACCURACY = 2
PULL_BY_ACCURACY = 0.6
# And for the angle in one band alone.
BAND_SPREAD = 0.5

BUMPS = 9  # bell curves along the angle, which let the shares rise and fall anywhere
BUMP_WIDTH = 1.6  # their standard deviation, in halves of the distance between two


class VoteKinds(NamedTuple):
    """The kinds, and their prior in the form that `Mixture` takes."""

    chances: Floats  # kinds x classes
    base: Floats  # kinds
    features: Floats  # bands x kinds x weights


class _Shapes(NamedTuple):
    chances: Floats  # shapes x levels x classes
    pulls: Floats  # shapes x (up, down), less one half
    log_share: Floats  # the prior mean for each shape
    spread: Floats  # and the standard deviation


def _angle(share: Floats) -> Floats:
    """Maps a share to [-1, 1]. On this arcsine scale, votes tell every level equally well."""
    return np.asarray(np.arcsin(2 * share - 1) * 2 / np.pi)


def _level_angles(votes: int) -> Floats:
    angles = np.linspace(-1, 1, LEVELS if votes > 1 else LEVELS_OF_ONE_VOTE)
    # Large K turns on rare sound votes, so one more level goes between the lowest two.
    return np.insert(angles, 1, 0.6 * angles[0] + 0.4 * angles[1])


def _binomial(votes: int, chance: Floats) -> Floats:
    sound = np.arange(votes + 1)
    return np.asarray(comb(votes, sound) * chance**sound * (1 - chance) ** (votes - sound))


def _bunched(level: Floats, votes: int, pulls: Floats) -> Floats:
    """Mixes the binomials of liked and disliked rollouts, so that their mean is the level."""
    up, down = pulls.T[..., None, None]
    liked = level * down / ((1 - level) * up + level * down)
    if_liked = _binomial(votes, level + (1 - level) * up)
    if_disliked = _binomial(votes, level * (1 - down))
    return np.asarray(liked * if_liked + (1 - liked) * if_disliked)


def _smooth(level: Floats, votes: int) -> Floats:
    """Returns beta-binomials with the level as their mean. Their correlation is 1 / (a + b + 1)."""
    sound = np.arange(votes + 1)
    strength = 1 / np.array(CORRELATIONS)[:, None, None] - 1
    a = level * strength
    b = (1 - level) * strength
    log_chance = betaln(a + sound, b + votes - sound) - betaln(a, b)
    return np.asarray(comb(votes, sound) * np.exp(log_chance))


def _odd(independent: Floats, votes: int) -> Floats:
    """Returns three shapes that avoid all votes flawed, all sound, or both."""
    sound = np.arange(votes + 1)
    avoided = np.array([sound == 0, sound == votes, sound % votes == 0])[:, None]
    chances = independent * np.where(avoided, AVOIDED, 1)
    return np.asarray(chances / chances.sum(axis=2, keepdims=True))


def _shapes(levels: Floats, votes: int) -> _Shapes:
    level = levels[:, None]
    independent = _binomial(votes, level)[None]
    if votes == 1:
        return _Shapes(independent, np.zeros((1, 2)), np.zeros(1), np.zeros(1))
    bunched_pulls = np.array(list(product(PULLS, repeat=2)))
    smooth_pulls = np.tile(np.array(CORRELATIONS)[:, None] ** 0.5, 2)
    pulled = np.vstack([_bunched(level, votes, bunched_pulls), _smooth(level, votes)])
    odd = _odd(independent, votes)
    plain = np.vstack([independent, odd])
    return _Shapes(
        chances=np.vstack([pulled, plain]),
        pulls=np.vstack([bunched_pulls, smooth_pulls, np.zeros((len(plain), 2))]) - 0.5,
        log_share=np.array([0] * len(pulled) + [INDEPENDENT] + [ODD] * len(odd)),
        spread=np.array([PULLED_SHAPE_SPREAD] * len(pulled) + [PLAIN_SHAPE_SPREAD] * len(plain)),
    )


def _alike(pooled: Floats, passes: Flags) -> tuple[Floats, Floats]:
    """Returns kinds close to the pooled classes, and how each leans: sets of classes x kinds.

    Classes that pass the same rules make a set, and each kind raises or lowers one set. They reach
    several standard errors out, or the votes that placed them would count twice.
    """
    _, set_of_class = np.unique(passes.sum(axis=1), return_inverse=True)
    raised = np.eye(set_of_class.max() + 1)
    leans = np.vstack([raised, -raised])
    reach = min(MOST_ALIKE_REACH, ALIKE_REACH / pooled.sum() ** 0.5)
    chances = pooled * np.exp(leans[:, set_of_class] * reach)
    return chances / chances.sum(axis=1, keepdims=True), leans.T


def _features(
    angle: Floats, passing: Floats, pull: Floats, own_terms: Floats, accuracy: Floats
) -> Floats:
    """Returns bands x kinds x weights. Each term is scaled by the spread of its weight.

    The arguments have a column for each kind. `passing` is the chance that a rollout passes each
    rule, and `own_terms` are for single shapes and kinds.
    """
    ends = np.array([angle == -1, angle == 1])
    centres = np.linspace(-1, 1, BUMPS)[:, None]
    bumps = np.exp(-0.5 * ((angle - centres) * (BUMPS - 1) / BUMP_WIDTH) ** 2)
    everywhere = [
        TREND_SPREAD * angle,
        TREND_SPREAD * angle**2,
        BUMP_SPREAD * bumps,
        END_SPREAD * ends,
        PASSING_SPREAD * passing,
        FAILING_SPREAD * (1 - passing) ** 4,  # one less CoT-Pass@4
        FAILING_SPREAD * (1 - passing) ** 16,
        PULL_SPREAD * pull,
        PULL_SPREAD * pull * (2 * pull),
        PULL_SPREAD * pull * angle,
        PULL_SPREAD * pull * angle**2,
        own_terms,
    ]
    by_accuracy = [
        angle,
        SQUARE_BY_ACCURACY * angle**2,
        END_BY_ACCURACY * ends,
        PASSING_BY_ACCURACY * passing,
        PULL_BY_ACCURACY * pull,
    ]
    bands = len(accuracy)
    return np.dstack(
        [
            np.kron(np.ones((bands, 1, 1)), np.vstack(everywhere).T),
            np.kron(accuracy[:, None, None], np.vstack(by_accuracy).T),
            np.kron(np.eye(bands)[:, None], BAND_SPREAD * angle[:, None]),
        ]
    )


def vote_kinds(pooled: Floats, accuracy: Floats) -> VoteKinds:
    """Builds the kinds and their prior.

    `pooled` counts the judged rollouts of each class, and `accuracy` has each band's log-odds.
    """
    votes = len(pooled) - 1
    sound = np.arange(votes + 1)
    needed = np.unique([votes_needed(rule, np.array(votes)) for rule in RULES])
    passes = sound[:, None] >= needed  # classes x distinct rules

    # There is a kind for every shape at every level. The alike kinds follow, as one more shape.
    angles = _level_angles(votes)
    levels = np.clip((1 + np.sin(angles * np.pi / 2)) / 2, LEAST_LEVEL, 1 - LEAST_LEVEL)
    shapes = _shapes(levels, votes)
    shape_count = len(shapes.chances)
    alike, leans = _alike(pooled, passes)
    chances = np.vstack([*shapes.chances, alike]) + LEAST_CHANCE
    shape = np.repeat(np.arange(shape_count + 1), [len(levels)] * shape_count + [len(alike)])
    angle = np.append(np.tile(angles, shape_count), _angle(alike @ sound / votes))

    other_kinds_share = len(levels) * np.exp(shapes.log_share).sum()
    log_share = np.append(shapes.log_share, ALIKE + np.log(other_kinds_share / len(alike)))
    base = log_share[shape] - AGAINST_ENDS * angle**2

    shape_terms = np.diag(np.append(shapes.spread, ALIKE_SHAPE_SPREAD))[:, shape]
    lean_terms = LEAN_SPREAD * np.pad(leans, [(0, 0), (len(chances) - len(alike), 0)])
    features = _features(
        angle,
        passing=(chances @ passes).T,
        pull=np.vstack([shapes.pulls, [0, 0]])[shape].T,
        own_terms=np.vstack([shape_terms, lean_terms]),
        accuracy=accuracy,
    )
    return VoteKinds(chances, base.astype(np.float32), features.astype(np.float32))
