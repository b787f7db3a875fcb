"""The model of which correct rollouts are sound, from which every audited figure comes.

    P(sound) = sigmoid(slope * x'b + spread * effect),    effect ~ N(0, 1)

Here x is what is known of a rollout before anyone reads it. The effect belongs to its problem, its
group, or its side of the group. A group may also have no sound rollout at all. A label is a noisy
reading of the truth, with error rates for each reader.

Read the modules in this order:

    design       the terms x
    priors       what is believed of each coefficient before any label
    parameters   all the parameters, as a function of standard normal numbers
    likelihood   the chance of the labels, and its gradient
    sampler      draws of the parameters
    posterior    draws of the effects, and so each rollout's chance of being sound
    draws        draws of which rollouts are sound, and their totals
    panel        the model as a judge, scored on labels that it has not seen
"""

from auditor.stats.soundness.draws import SoundCounts, SoundnessDraws

__all__ = ["SoundCounts", "SoundnessDraws"]
