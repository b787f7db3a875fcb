"""How often `improve` recommends a prompt, on simulated votes.

python -m benchmarks.improving [TRIALS]

The old judge casts three votes. It never sees two flaws in five, and its other errors cluster
within problems. Cases with split votes are five times as likely to be labelled, as in a queue.
In the last setting, the user runs `improve` after every 50 labels until it says yes.
"""

import sys

import numpy as np
from scipy.special import expit

from auditor.stats.comparison import vote_strata
from auditor.stats.gain import Cases, gain
from benchmarks.tables import print_row, start_table

ROLLOUTS = 2000
PROMPTS = ("the same", "sees other flaws", "sees more, accepts less", "mends the blind spot")


def recommends(prompt: str, problems: int, labels: range, rng: np.random.Generator) -> bool:
    """In any of the trials, which come at these numbers of labels."""
    problem = rng.integers(problems, size=ROLLOUTS)
    is_sound = rng.random(ROLLOUTS) < expit(rng.normal(1, 1, problems))[problem]
    is_unseen = ~is_sound & (rng.random(ROLLOUTS) < 0.4)
    slip = expit(rng.normal(-2, 1, problems))[problem]
    old = rng.binomial(3, np.where(is_sound | is_unseen, 1 - slip, slip))
    # The first three prompts are, on average, exactly as good as the old one.
    chance = rng.random(ROLLOUTS)
    seems_sound = [
        is_sound | is_unseen,
        is_sound | (~is_unseen & (chance < 0.4 / 0.6)),
        is_sound & (chance >= 0.4),
        is_sound,
    ][PROMPTS.index(prompt)]
    new = rng.binomial(3, np.where(seems_sound, 1 - slip, slip))
    stratum = vote_strata(np.column_stack([old, 3 - old]))
    chance = np.where(old % 3, 5.0, 1.0)
    order = np.argsort(rng.exponential(size=ROLLOUTS) / chance)
    columns = problem, stratum, is_sound, (old > 1) != is_sound, (new > 1) != is_sound
    for trial, count in enumerate(labels, 1):
        read = order[:count][problem[order[:count]] % 2 == 1]  # the half that scores
        cases = Cases(*(column[read] for column in columns))
        if gain(cases, np.bincount(stratum, minlength=5), trial, rng).is_clear:
            return True
    return False


if __name__ == "__main__":
    trials, rng = int(sys.argv[1]) if sys.argv[1:] else 200, np.random.default_rng(0)
    start_table(f"Recommended, of {trials} trials", "problems", "labels", *PROMPTS)
    once = [(30, 100), (30, 400), (300, 100), (300, 200), (300, 400)]
    for problems, first, last in [*((p, n, n) for p, n in once), (300, 50, 400)]:
        labels = range(first, last + 1, 50)
        shares = (
            np.mean([recommends(prompt, problems, labels, rng) for _ in range(trials)])
            for prompt in PROMPTS
        )
        print_row(
            [
                str(problems),
                f"{first} to {last}" if first < last else str(last),
                *(f"{share:.1%}" for share in shares),
            ]
        )
