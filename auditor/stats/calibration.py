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
    return ratio((1 - share) ** 2 @ sound + share**2 @ flawed, (sound + flawed).sum(axis=0))


def area_under_roc(score: Floats, sound: Integers, flawed: Integers) -> Floats:
    """The chance that a sound CoT outscores a flawed one, with a tie as half."""
    values, level = np.unique(score, return_inverse=True)
    sound, flawed = (total_by(level, len(values), part).astype(float) for part in (sound, flawed))
    wins = sound * (flawed.cumsum(axis=0) - flawed / 2)
    return ratio(wins.sum(axis=0), sound.sum(axis=0) * flawed.sum(axis=0))


def errors_by_threshold(sound: Floats, flawed: Floats) -> tuple[Floats, Floats]:
    """FPR and FNR of accepting each row and those after it. Rows rise in score."""
    rejected = [part.cumsum(axis=0) - part for part in (flawed, sound)]
    return 1 - ratio(rejected[0], flawed.sum(axis=0)), ratio(rejected[1], sound.sum(axis=0))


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
