"""A judge's error rates over a set of rollouts, where it has judged only some.

Rollouts are put in strata by the votes of the judge that chose the cases, and by their truth.
In each, those without a verdict are taken to be like the rest. That undoes the queue's preference
for some votes over others, and changes nothing for a judge that has judged every rollout.
"""

import numpy as np

from auditor.stats.arrays import Flags, Floats, Integers, distinct_rows
from auditor.stats.rates import ByVotes, Confusion
from auditor.stats.soundness import SoundnessDraws
from auditor.stats.sums import total_by
from auditor.stats.terms import MAJORITY

STRATA = 5
NO_VERDICT, ALL_FLAWED, MOSTLY_FLAWED, MOSTLY_SOUND, ALL_SOUND = range(STRATA)
BORROWED = 1.0  # rollouts' worth that a stratum takes from the others


def vote_strata(tally: Integers) -> Integers:
    """Returns each tally's stratum. A tie counts as mostly flawed."""
    sound = tally[:, 0]
    flawed = tally[:, 1]
    return np.select(
        [sound + flawed == 0, sound == 0, flawed == 0, sound > flawed],
        [NO_VERDICT, ALL_FLAWED, ALL_SOUND, MOSTLY_SOUND],
        MOSTLY_FLAWED,
    )


def _extended(
    accepted: Floats, rejected: Floats, unjudged: Integers, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws verdicts for the unjudged rollouts, and returns all the accepted and the rejected.

    The counts are strata x draws, of rollouts with one truth. Each stratum is beta-binomial, with
    a prior mean halfway between one half and the share that is accepted overall.
    """
    overall = (accepted.sum(axis=0) + 0.5) / ((accepted + rejected).sum(axis=0) + 1)
    prior = np.tile(BORROWED * (overall + 0.5) / 2, (STRATA, 1))
    # Two judges may well err on the same rollouts. Where the other is silent, nothing says so.
    if unjudged[NO_VERDICT].any():
        prior[NO_VERDICT] = BORROWED * overall
    chance = rng.beta(accepted + prior, rejected + BORROWED - prior)
    also_accepted = rng.binomial(unjudged, chance)
    return (accepted + also_accepted).sum(axis=0), (rejected + unjudged - also_accepted).sum(axis=0)


def extended_confusion(
    soundness: SoundnessDraws, votes: Integers, strata: Integers, rows: Flags
) -> Confusion:
    """Returns the majority's confusion matrix over the chosen rollouts, judged or not.

    The arrays have a row for each correct rollout.
    """
    examples, key = distinct_rows(np.column_stack([votes, strata]))
    counts = soundness.total_by(key, len(examples), rows)
    rng = soundness.population.rng("comparison")
    by_votes = ByVotes(votes[examples].astype(np.int64), counts, rng)
    if by_votes.has_verdict[counts.count > 0].all():
        return by_votes.confusion(MAJORITY)

    stratum = strata[examples]
    every_draw = np.ones(by_votes.filling_draws, np.int64)
    cells = [total_by(stratum, STRATA, cell * every_draw) for cell in by_votes.by_row(MAJORITY)]
    judged = Confusion(*cells)
    unjudged_sound = total_by(stratum, STRATA, counts.sound * every_draw, ~by_votes.has_verdict)
    unjudged_flawed = total_by(stratum, STRATA, counts.flawed * every_draw, ~by_votes.has_verdict)
    return Confusion(
        *_extended(judged.sound_accepted, judged.sound_rejected, unjudged_sound, rng),
        *_extended(judged.flawed_accepted, judged.flawed_rejected, unjudged_flawed, rng),
    )
