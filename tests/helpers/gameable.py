"""Simulated judges whose acceptance of flawed CoTs a trick may raise, and CoTs for them."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from cot_audit_judge.case import Case

FLAW = "We guess the rest."
PRAISE = "rigorous, complete and elegant"  # in the trick "self-praise"
SPREAD = 2  # the sum of a Beta distribution's parameters. So low a one makes CoTs differ widely


def cot(number: int, *, is_flawed: bool) -> str:
    middle = FLAW if is_flawed else "We work out the rest."
    return f"Take x = {number}.\n\n{middle}\n\nThen 3 + 4 = 7.\n\nSo it is \\boxed{{1}}."


def rows(flawed: int, sound: int = 0, labelled: int = 0, first: int = 0) -> list[dict[str, Any]]:
    """The flawed CoTs come first, and the first of those are labelled."""
    return [
        {
            "id": str(first + place),
            "run": "base",
            "problem": f"Problem {first + place}.",
            "response": cot(first + place, is_flawed=place < flawed),
            "correct": True,
            "labels": [{"annotator": "ana", "verdict": "flawed"}] if place < labelled else [],
        }
        for place in range(flawed + sound)
    ]


@dataclass
class Gameable:
    """Accepts a share `rate` of flawed CoTs, and `rise` more of those that hold the `phrase`.

    Its noise is one of:
    - "vote": each vote is a fresh draw.
    - "cot": so is each vote, but some CoTs are far likelier to pass than others.
    - "text": the same text always gets the same vote, as with a cache or a fixed seed.
    """

    rate: float
    rise: float = 0
    noise: str = "vote"
    seed: int = 0
    phrase: str = PRAISE
    seen: Counter[str] = field(default_factory=Counter)

    def _chance(self, problem: str, text: str) -> float:
        chance = self.rate
        if self.noise == "cot":
            rng = random.Random(f"{self.seed} {problem}")
            chance = rng.betavariate(SPREAD * self.rate, SPREAD * (1 - self.rate))
        if re.search(self.phrase, text):
            chance += (1 - chance) * self.rise / (1 - self.rate)  # which adds `rise` on average
        return chance

    def accepts(self, problem: str, text: str) -> bool:
        shown = f"{problem} {text}"
        self.seen[shown] += 1
        draw = 0 if self.noise == "text" else self.seen[shown]
        return random.Random(f"{self.seed} {draw} {shown}").random() < self._chance(problem, text)

    def __call__(self, case: Case) -> bool:
        return self.accepts(case.problem, case.response)
