"""The votes that a judging run casts, when it stops as soon as its rule is decided."""

import numpy as np

from auditor.stats.arrays import Flags, Integers
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import Rule


def tallies(votes: Flags, rule: Rule | None) -> Integers:
    """Counts the sound, flawed and uncast votes of each rollout."""
    tally = np.tile([0, 0, votes.shape[1]], (len(votes), 1))
    for vote in votes.T:
        open_ = decide(rule, tally) == UNDECIDED if rule else np.ones(len(votes), bool)
        tally += np.column_stack([vote, ~vote, -np.ones(len(votes), int)]) * open_[:, None]
    return tally
