"""How votes combine. A tally is the sound, flawed and missing votes, on the last axis."""

import numpy as np

from auditor.stats.arrays import Flags, Integers
from auditor.stats.terms import MAJORITY

UNDECIDED = -1


def votes_needed(rule: str, votes: Integers) -> Integers:
    return {"any": np.ones_like(votes), MAJORITY: votes // 2 + 1, "all": votes}[rule]


def decide(rule: str, tally: Integers) -> Integers:
    """1 to accept, 0 to reject, or UNDECIDED where the missing votes could change the result."""
    sound, missing, votes = tally[..., 0], tally[..., 2], np.einsum("...t->...", tally)
    needed = votes_needed(rule, votes)
    decision = np.where(sound >= needed, 1, np.where(sound + missing < needed, 0, UNDECIDED))
    return np.where(votes == 0, UNDECIDED, decision)


def acceptances(rule: str, tally: Integers) -> tuple[Integers, Integers]:
    """How many times the rule accepts and rejects a rollout: once at most, except for `vote`."""
    if rule == "vote":
        return tally[..., 0], tally[..., 1]
    decision = decide(rule, tally)
    return (decision == 1).astype(int), (decision == 0).astype(int)


def disputed(tallies: Integers) -> Flags:
    """Over all judges (the last axis but one): the votes are split, clash, or lack a verdict."""
    sound, flawed, missing = np.moveaxis(np.einsum("...jt->...t", tallies), -1, 0)
    result: Flags = ((sound > 0) & (flawed > 0)) | (missing > 0)
    return result
