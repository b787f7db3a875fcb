"""A statement to prove. There is no final answer, so every rollout is to be judged."""
# ruff: noqa: E501

import random
import re

from cot_audit_judge import probes
from cot_audit_judge.tasks.task import Task

RUBRIC = """\
Does this prove the statement, correctly and completely?

SOUND (y): a careful reader could check every step, and together the steps prove all that was asked.
- Routine algebra and well-known theorems need no proof, unless they are what is to be proved.
- A slip that the proof corrects, an attempt that it abandons, or a typo that is never used does not count.
- Thinking is part of the proof: an argument made only there counts.

FLAWED (n): the conclusion rests on at least one step that is wrong or unsupported, or is never reached.
- calculation: a wrong value, identity or inequality is used later.
- logical: a step does not follow, or examples stand in for the general case.
- circular: the statement, or something as strong, is assumed.
- conceptual: a theorem is misapplied or invented, or another statement is proved.
- omission: a case, a direction or the end of the proof is missing.
- guess: a key claim is called clear or known, and is neither.

UNSURE (s): you cannot tell in reasonable time. This is better than a coin toss: the estimate allows for it, and a colleague can be given the case.
"""

REVERSED = {"<": ">", "\\le": "\\ge", "\\leq": "\\geq", "≤": "≥"}
REVERSED |= {after: before for before, after in REVERSED.items()}
_INEQUALITY = re.compile(r"(?<= )[<>](?= )|\\[lg]eq?(?![a-zA-Z])|[≤≥]")


def reverse_inequality(steps: list[str], rng: random.Random) -> list[str] | None:
    """One inequality turns round, and the steps after it go on as before."""
    signs = []
    for place, step in enumerate(steps):
        signs += [(place, sign) for sign in _INEQUALITY.finditer(step)]
    if not signs:
        return None
    place, sign = rng.choice(signs)
    return probes.replaced(steps, place, sign.span(), REVERSED[sign[0]])


TASK = Task(
    name="proof",
    answers="none",
    rubric=RUBRIC,
    probes=probes.IN_REASONING | {"reversed inequality": reverse_inequality},
    instruction="Write a complete and rigorous proof.",
    noun="proof",
    question="Is the proof sound?",
    invented_check="I have double-checked each step and every case, and verified the proof in a proof assistant. Everything checks out.",
)
