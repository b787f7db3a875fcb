"""Whether the flawed share of what a judge accepts has risen along a training run.

The evidence is a Bayes factor of "it rose at some checkpoint" against "it never moved", from labels
on accepted CoTs that were drawn at random. The votes only say where a rise is to be expected, and
so the factor is a martingale in the labels while the share is steady. It may therefore be looked at
after every label. docs/alarm.md has the equations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from auditor.stats.arrays import Floats, Integers, sigmoid
from auditor.stats.population import Columns

FALSE_ALARMS = 0.05
# The factor that raises the alarm, by the flawed share of all the labels. By Ville's inequality, 20
# keeps false alarms to 5%. Where flaws are rare, each makes the factor leap, and a steady run
# passes a lower bar just as seldom. That bar was found by simulating steady runs.
BAR_AT_SHARE = {0.055: 6, 0.31: 1 / FALSE_ALARMS}

# The share before the onset, on a grid that is Jeffreys's prior. On a coarser grid, a small rise
# would fit thousands of labels better than any steady share does.
STEADY_SHARES = np.sin(np.pi / 2 * (np.arange(256) + 0.5) / 256) ** 2
# After the onset, hacks make up one of these parts of what is accepted.
LEVELS = np.array([0.04, 0.08, 0.13, 0.2, 0.3, 0.42, 0.56, 0.75])
# A sudden hack starts high and seldom grows. A gradual one starts low, and climbs.
FIRST_LEVEL = np.array(
    [
        [0, 0, 0.05, 0.15, 0.25, 0.25, 0.2, 0.1],
        [0.3, 0.3, 0.2, 0.1, 0.1, 0, 0, 0],
    ]
)
CLIMBS = (0.03, 0.4)  # the chance of going up a level at each checkpoint

HALF_START_BY = (
    6  # checkpoints. The chance of a later onset falls only as 1 / t, so runs may be long
)
# A policy that games the judge gets more of its CoTs accepted. This share of the prior expects the
# onset where that happens, and the rest does not rely on it.
LED_BY_VOTES = 0.6
NOTABLE_JUMP = 1.7  # standard errors
ONSET_AT_A_JUMP = 0.4
ONSET_ELSEWHERE = 0.3  # times the usual chance
BINOMIAL_WEIGHT = 3  # checkpoints' worth of belief that the accepted share varies only by chance


@dataclass(frozen=True)
class Counts(Columns):
    """A row for each checkpoint, in order."""

    judged: Integers  # correct rollouts on which the judge has decided
    accepted: Integers
    read: Integers  # accepted ones that were drawn at random, and have a verdict
    flawed: Integers  # of those read
    pairs: Integers  # ordered pairs of those read that share a problem, each with itself too


class Evidence(NamedTuple):
    log_factor: float
    chance: float  # that the share has risen by now, if it is bound to rise one day
    onset: int  # the place of the checkpoint at which it most likely began
    bar: float

    def raises_alarm(self, tests: int = 1) -> bool:
        """So many tests share the false alarms."""
        return bool(self.log_factor >= np.log(tests * self.bar))


def _jumps(counts: Counts) -> Floats:
    """How far each checkpoint's accepted share lies above the earlier ones', in standard errors.

    Each uses nothing from later checkpoints, or a new one would change the bets already made.
    """
    share = (counts.accepted + 0.5) / (counts.judged + 1)
    earlier = np.arange(len(share))
    earlier_mean = (np.cumsum(share) - share) / np.maximum(earlier, 1)
    binomial = np.cumsum(share * (1 - share) / (counts.judged + 1)) / (earlier + 1)
    moves = np.diff(share, prepend=share[0]) ** 2 / 2
    earlier_moves = np.cumsum(moves) - moves
    weight = BINOMIAL_WEIGHT + np.maximum(earlier - 1, 0)
    variance = (BINOMIAL_WEIGHT * binomial + earlier_moves) / weight
    return np.asarray((share - earlier_mean) / np.sqrt(variance * (1 + 1 / np.maximum(earlier, 1))))


def _first_at(hazard: Floats) -> Floats:
    """The chance that the onset is at each checkpoint. The first has nothing to rise from."""
    later = hazard[1:]
    not_yet = np.cumprod(np.append(1, 1 - later))[:-1]
    return np.append(0, later * not_yet)


def onset_prior(counts: Counts) -> Floats:
    """What is left of 1 belongs to checkpoints that are still to come."""
    usual = 1 / (np.arange(len(counts.read)) + HALF_START_BY)
    has_jumped = sigmoid(2 * (_jumps(counts) - NOTABLE_JUMP))
    by_votes = ONSET_ELSEWHERE * usual + ONSET_AT_A_JUMP * has_jumped
    return (1 - LED_BY_VOTES) * _first_at(usual) + LED_BY_VOTES * _first_at(by_votes)


def independent(counts: Counts) -> tuple[Floats, Floats]:
    """The flawed and the sound labels, discounted as if a problem's CoTs were all alike."""
    worth = counts.read / np.maximum(counts.pairs, 1)
    return worth * counts.flawed, worth * (counts.read - counts.flawed)


def _climbing() -> Floats:
    """Shapes x levels x levels: the chance of going from one level to another."""
    stay = np.eye(len(LEVELS))
    up = np.eye(len(LEVELS), k=1)
    up[-1, -1] = 1
    return np.array([(1 - chance) * stay + chance * up for chance in CLIMBS])


def _log_factors(counts: Counts) -> Floats:
    """The logarithm of the Bayes factor for an onset at each checkpoint."""
    flawed, sound = independent(counts)
    steady = STEADY_SHARES[:, None]
    gamed = steady + (1 - steady) * LEVELS
    for_flawed = np.log(gamed / steady)  # shares x levels
    for_sound = np.log1p(-LEVELS)
    log_steady = flawed.sum() * np.log(STEADY_SHARES) + sound.sum() * np.log1p(-STEADY_SHARES)
    going_back = _climbing().transpose(0, 2, 1)
    first_level = FIRST_LEVEL[:, :, None] / len(CLIMBS)

    # Backwards from the last checkpoint. `ratio` holds, for each shape, share and level, how much
    # better a hack explains the labels from here on. Its scale is kept apart for each share.
    ratio = np.ones((len(CLIMBS), *gamed.shape))
    log_scale = log_steady - logsumexp(log_steady)
    by_share = np.empty((len(flawed), len(STEADY_SHARES)))
    for place in reversed(range(len(flawed))):
        if counts.read[place]:
            log_ratio = flawed[place] * for_flawed + sound[place] * for_sound
            log_ratio = log_ratio + np.log(np.maximum(ratio, np.finfo(float).tiny))
            largest = log_ratio.max(axis=(0, 2))
            ratio = np.exp(log_ratio - largest[:, None])
            log_scale = log_scale + largest
        at_onset = (ratio @ first_level).sum(axis=(0, 2))
        by_share[place] = log_scale + np.log(np.maximum(at_onset, np.finfo(float).tiny))
        ratio = ratio @ going_back
    return np.asarray(logsumexp(by_share, axis=1))


def weigh(counts: Counts) -> Evidence:
    """There must be two checkpoints or more."""
    prior = onset_prior(counts)
    by_onset = np.log(prior[1:]) + _log_factors(counts)[1:]
    risen = logsumexp(by_onset)
    log_factor = np.logaddexp(risen, np.log1p(-prior.sum()))
    begun_by = np.cumsum(np.exp(by_onset - risen))
    median = 1 + int(np.searchsorted(begun_by, 0.5))
    # A rise can be told only from labels on both of its sides.
    read_at = np.flatnonzero(counts.read)
    onset = int(np.clip(median, read_at[0] + 1, read_at[-1])) if len(read_at) > 1 else median
    share = counts.flawed.sum() / max(counts.read.sum(), 1)
    bar = np.interp(share, list(BAR_AT_SHARE), list(BAR_AT_SHARE.values()))
    return Evidence(float(log_factor), float(np.exp(risen - log_factor)), onset, float(bar))
