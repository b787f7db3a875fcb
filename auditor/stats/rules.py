"""How votes combine. A tally counts the sound, flawed and missing votes, on the last axis."""

import numpy as np

from auditor.stats.arrays import Flags, Integers
from auditor.stats.terms import MAJORITY

ACCEPT = 1
REJECT = 0
UNDECIDED = -1


def votes_needed(rule: str, votes: Integers) -> Integers:
    """Returns how many of so many votes must be sound for the rule to accept."""
    return {"any": np.ones_like(votes), MAJORITY: votes // 2 + 1, "all": votes}[rule]


def decide(rule: str, tally: Integers) -> Integers:
    """Returns ACCEPT, REJECT, or UNDECIDED where the missing votes could change the result."""
    sound = tally[..., 0]
    missing = tally[..., 2]
    votes = np.einsum("...t->...", tally)  # faster than `sum` on so short an axis
    needed = votes_needed(rule, votes)
    if_too_few = np.where(sound + missing < needed, REJECT, UNDECIDED)
    decision = np.where(sound >= needed, ACCEPT, if_too_few)
    return np.where(votes == 0, UNDECIDED, decision)


def acceptances(rule: str, tally: Integers) -> tuple[Integers, Integers]:
    """Counts how often the rule accepts and rejects a rollout: once at most, except for `vote`."""
    if rule == "vote":
        return tally[..., 0], tally[..., 1]
    decision = decide(rule, tally)
    return (decision == ACCEPT).astype(int), (decision == REJECT).astype(int)


def disputed(tallies: Integers) -> Flags:
    """Marks the rollouts whose votes are split, clash between judges, or lack a verdict.

    The judges are on the last axis but one.
    """
    of_all_judges = np.einsum("...jt->...t", tallies)
    sound, flawed, missing = np.moveaxis(of_all_judges, -1, 0)
    is_disputed: Flags = ((sound > 0) & (flawed > 0)) | (missing > 0)
    return is_disputed
