"""What a score or the share of sound votes says of the truth, and what more votes buy.

Rows are tallies or scores. `sound` and `flawed` count their rollouts, with a column for each draw.
"""

import numpy as np
from scipy.special import comb

from auditor.stats.arrays import Floats, Integers
from auditor.stats.rates import ratio
from auditor.stats.rules import votes_needed
from auditor.stats.sums import total_by


def brier(share: Floats, sound: Integers, flawed: Integers) -> Floats:
    """Returns the Brier score of `share` as a forecast: the mean of (truth - share)^2."""
    squared_error = (1 - share) ** 2 @ sound + share**2 @ flawed
    return ratio(squared_error, (sound + flawed).sum(axis=0))


def area_under_roc(score: Floats, sound: Integers, flawed: Integers) -> Floats:
    """Returns the chance that a sound CoT outscores a flawed one, with a tie as half."""
    values, level = np.unique(score, return_inverse=True)
    sound_at = total_by(level, len(values), sound).astype(float)
    flawed_at = total_by(level, len(values), flawed).astype(float)
    flawed_below = flawed_at.cumsum(axis=0) - flawed_at / 2
    wins = (sound_at * flawed_below).sum(axis=0)
    return ratio(wins, sound_at.sum(axis=0) * flawed_at.sum(axis=0))


def errors_by_threshold(sound: Floats, flawed: Floats) -> tuple[Floats, Floats]:
    """Returns the FPR and FNR of accepting each row and those after it. Rows rise in score."""
    flawed_rejected = flawed.cumsum(axis=0) - flawed
    sound_rejected = sound.cumsum(axis=0) - sound
    fpr = 1 - ratio(flawed_rejected, flawed.sum(axis=0))
    fnr = ratio(sound_rejected, sound.sum(axis=0))
    return fpr, fnr


def _accepting(rule: str, votes: int) -> Integers:
    """Returns, as a column, the numbers of sound votes that the rule accepts."""
    needed = int(votes_needed(rule, np.array(votes)))
    return np.arange(needed, votes + 1)[:, None]


def accepts_with_fewer(rule: str, votes: int, tally: Integers) -> Floats:
    """Returns, for each tally, the share of its subsets of `votes` verdicts that the rule accepts.

    This is the tail of a hypergeometric distribution.
    """
    sound = tally[:, 0]
    flawed = tally[:, 1]
    accepting = _accepting(rule, votes)
    ways = (comb(sound, accepting) * comb(flawed, votes - accepting)).sum(axis=0)
    return np.asarray(ways / comb(sound + flawed, votes))


def accepts_if_independent(rule: str, votes: int, chance: Floats) -> Floats:
    """Returns the chance that the rule accepts, if each vote is sound with this chance.

    This is the tail of a binomial distribution: p^n for `all`, as in the paper's section A.3.
    """
    accepting = _accepting(rule, votes)
    terms = comb(votes, accepting) * chance**accepting * (1 - chance) ** (votes - accepting)
    return np.asarray(terms.sum(axis=0))
