"""What the share of sound votes says of the truth, and what more votes buy.

Rows are vote patterns. `sound` and `flawed` count their rollouts, with a column for each draw.
"""

import numpy as np
from scipy.special import comb

from auditor.stats.arrays import Floats, Integers
from auditor.stats.rates import ratio
from auditor.stats.rules import votes_needed


def brier(share: Floats, sound: Integers, flawed: Integers) -> Floats:
    return ratio((1 - share) ** 2 @ sound + share**2 @ flawed, (sound + flawed).sum(axis=0))


def area_under_roc(share: Floats, sound: Integers, flawed: Integers) -> Floats:
    """The chance that a sound CoT outvotes a flawed one, with a tie as half."""
    wins = (np.sign(share[:, None] - share) + 1) / 2
    pairs = sound.sum(axis=0, dtype=float) * flawed.sum(axis=0)
    return ratio((sound * (wins @ flawed)).sum(axis=0), pairs)


def _accepting(rule: str, votes: int) -> Integers:
    return np.arange(int(votes_needed(rule, np.array(votes))), votes + 1)[:, None]


def accepts_with_fewer(rule: str, votes: int, tally: Integers) -> Floats:
    """For each tally, the share of its subsets of `votes` verdicts that the rule accepts."""
    sound, flawed, wanted = tally[:, 0], tally[:, 1], _accepting(rule, votes)
    ways = (comb(sound, wanted) * comb(flawed, votes - wanted)).sum(axis=0)
    return np.asarray(ways / comb(sound + flawed, votes))


def accepts_if_independent(rule: str, votes: int, chance: Floats) -> Floats:
    """The same where each vote is sound with this chance: p^n for `all` (the paper's A.3)."""
    wanted = _accepting(rule, votes)
    terms = comb(votes, wanted) * chance**wanted * (1 - chance) ** (votes - wanted)
    return np.asarray(terms.sum(axis=0))
