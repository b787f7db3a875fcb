"""What the model believes before any label: a normal distribution for each log-odds.

`design.py` says what each coefficient multiplies, and `parameters.py` how the rest are used.
A vote counts 1 if sound and -1 if flawed.
"""

from typing import NamedTuple

Prior = tuple[float, float]  # a `Normal`, or its two numbers


class Normal(NamedTuple):
    mean: float
    spread: float  # the standard deviation


# Before any real data. `python -m benchmarks.replay priors` narrows these into LEARNED.
VAGUE: dict[str, Prior] = {
    "base": Normal(mean=0, spread=2),
    "votes": Normal(mean=1.5, spread=1.2),
    "votes squared": Normal(mean=0, spread=0.3),
    "score": Normal(mean=0, spread=1),
    "missing": Normal(mean=0, spread=1),
    "siblings": Normal(mean=0, spread=0.8),
    "accuracy": Normal(mean=0, spread=0.7),
    "length": Normal(mean=0, spread=0.4),
    "usual length": Normal(mean=0, spread=0.6),
    "odd length": Normal(mean=0, spread=0.6),
    "copies": Normal(mean=0, spread=0.4),
    "votes x siblings": Normal(mean=0, spread=0.4),
    "votes x length": Normal(mean=0, spread=0.2),
    "spread": Normal(mean=-1.5, spread=1.2),  # of the problems' effects, as a share of its limit
}
# Learned from public data sets with every label known.
LEARNED: dict[str, Prior] = {
    "base": Normal(mean=1.17, spread=1.66),
    "votes": Normal(mean=1.74, spread=1.9),
    "votes squared": Normal(mean=-0.15, spread=0.24),
    "score": Normal(mean=0.7, spread=0.55),
    "missing": Normal(mean=-0.53, spread=1.16),
    "siblings": Normal(mean=0.29, spread=0.96),
    "accuracy": Normal(mean=0.17, spread=0.56),
    "length": Normal(mean=0.0, spread=0.5),
    "usual length": Normal(mean=-0.78, spread=0.33),
    "odd length": Normal(mean=-0.35, spread=0.58),
    "copies": Normal(mean=0.23, spread=0.37),
    "votes x siblings": Normal(mean=0.16, spread=0.28),
    "votes x length": Normal(mean=0.09, spread=0.22),
    "spread": Normal(mean=-1.68, spread=1.13),
}
# Chosen by hand.
SET: dict[str, Prior] = {
    # That a rollout is sound.
    "leniency": Normal(mean=1, spread=0.05),
    "judge": Normal(mean=0, spread=1),
    "taught": Normal(mean=0, spread=3),
    "split": Normal(mean=0, spread=0.4),
    "unjudged": Normal(mean=0, spread=1),
    "elsewhere": Normal(mean=0, spread=0.5),
    "siblings squared": Normal(mean=0, spread=1.3),
    "accuracy squared": Normal(mean=0, spread=0.35),
    "votes x accuracy": Normal(mean=0, spread=0.2),
    "run": Normal(mean=0, spread=0.5),
    "votes x run": Normal(mean=0, spread=0.3),
    "benchmark": Normal(mean=0, spread=0.4),
    "curve": Normal(mean=0, spread=0.25),
    # That a group has no sound rollout.
    "never": Normal(mean=-3.8, spread=1),
    "never by accuracy": Normal(mean=-0.2, spread=0.5),
    "never by votes": Normal(mean=0, spread=0.4),
    # That a run finds a problem as the other runs do.
    "shared": Normal(mean=1, spread=1.3),
    # That the judge errs on a problem no more than on others.
    "alike": Normal(mean=2, spread=1.1),
    # That a reader is unsure. The second is added for a flawed CoT, and taken off for a sound one.
    "unsure": Normal(mean=-3.2, spread=1.5),
    "unsure of flaws": Normal(mean=0.25, spread=1),
    # So wide that a reader may be nearly perfect or very careless, and readings must tell which.
    "miss": Normal(mean=-4.45, spread=2.7),
    "false alarm": Normal(mean=-4.6, spread=2.4),
    # How far each of a reader's two rates strays from their general care.
    "own error": Normal(mean=0, spread=0.8),
    # On a second look with a judge's objection in view, people tend to hold to their verdict.
    "miss again": Normal(mean=0.1, spread=0.7),
    "swayed": Normal(mean=-2.6, spread=1.2),
}
PRIORS = LEARNED | SET
