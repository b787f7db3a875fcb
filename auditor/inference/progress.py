"""How far a run of the judge or the sampler has come."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Progress:
    """Of the votes, or the sampled rollouts, that are on disk."""

    total: int = 0
    done: int = 0
    tokens: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
