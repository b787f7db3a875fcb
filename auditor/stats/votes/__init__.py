"""The model of the votes that a judge has not cast, or that came back without a verdict.

kinds        the hidden kinds of group, and the prior on how common each is
mixture      the posterior of how common they are
imputation   draws of each group's kind, and then of its rollouts' votes
"""
