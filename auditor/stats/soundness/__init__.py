"""The model of which correct rollouts are sound, from which every audited figure comes.

    P(sound) = (1 - gamed) * sigmoid(slope * (x'b + shift) + spread * effect),    effect ~ N(0, 1)

Here x is what is known of a rollout before anyone reads it. The shift and the gamed share belong to
its curve. The effect belongs to its problem, its group, or its side of the group. A group may also
have no sound rollout at all. A label is a noisy reading of the truth, with error rates for each
reader. docs/statistics.md has all the equations.

Read the modules in this order:

    design       the terms x
    priors       what is believed of each coefficient before any label
    shifts       how the curves differ, as walks over their checkpoints
    parameters   all the other parameters, as a function of standard normal numbers
    likelihood   the chance of the labels, and its gradient
    effects      draws of the effects that have labels
    walks        draws of a walk
    shifting     draws of the shifts, given the parameters
    sampler      draws of the parameters, and the check that they have converged
    posterior    each rollout's chance of being sound
    draws        draws of which rollouts are sound, and their totals
    panel        the model as a judge, scored on labels that it has not seen
"""

from auditor.stats.soundness.draws import SoundCounts, SoundnessDraws

__all__ = ["SoundCounts", "SoundnessDraws"]
