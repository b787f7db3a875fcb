"""All the judges together. Its verdicts are a fit to the labels, so `auditor.stats` makes them."""

from cot_audit_judge.methods.method import Method

METHOD = Method(
    "It accepts at a probability of 0.5. Its verdict on a labelled rollout comes from a fit without"
    " that label, and its error rates come from those verdicts."
)
