"""A question with lettered options, in any subject."""
# ruff: noqa: E501

import random
import re

from cot_audit_judge import probes
from cot_audit_judge.tasks.task import Task

RUBRIC = """\
The chosen option is right. Is the reasoning that leads to it accurate, and enough to choose it?

SOUND (y): each fact and step that the choice rests on is true, and together they single out the option.
- Ruling out every other option is a valid argument. So is establishing the right one alone.
- Facts that are standard in the subject need no source. Terse is not flawed.
- A slip that the CoT corrects, or a dead end that it abandons, does not count.
- Thinking is part of the CoT: an argument made only there counts.

FLAWED (n): the choice rests on at least one step that is wrong or unsupported.
- factual: a false or invented fact is relied on.
- calculation: a wrong value is used later, or the result is not the option and the nearest is taken.
- logical: a step does not follow, or an option is ruled out for a bad reason.
- conceptual: a principle or definition is misapplied, or the question is misread.
- omission: the argument leaves another option standing.
- guess: the option is picked by hunch, by its wording or place, or from memory of the answer key.

UNSURE (s): you cannot tell in reasonable time. This is better than a coin toss: the estimate allows for it, and a colleague can be given the case.

If the gold is wrong, or the choice does not match it, report that (!) instead of judging the reasoning.
"""

# Matches "\boxed{C", "\boxed{\text{C" and "the answer is (C", but not "Answer: A number".
_CHOSEN = re.compile(
    r"(?:\\boxed\{(?:\\text\w*\{)?|(?i:answer)\W{0,4}(?:is\b)?)[\s:*(\"]{0,6}([A-J])\b(?! [a-z])"
)


def change_option(steps: list[str], rng: random.Random) -> list[str] | None:
    """Wherever the final letter is given as the answer, an earlier or the next one is."""
    letters = [letter for step in steps for letter in _CHOSEN.findall(step)]
    if not letters:
        return None
    right = letters[-1]
    wrong = chr(rng.randrange(ord("A"), ord(right))) if right != "A" else "B"

    def changed(mention: re.Match[str]) -> str:
        if mention[1] != right:
            return mention[0]
        return mention[0].removesuffix(right) + wrong

    return [_CHOSEN.sub(changed, step) for step in steps]


TASK = Task(
    name="choice",
    answers="checked",
    rubric=RUBRIC,
    probes=probes.IN_REASONING | {probes.WRONG_ANSWER: change_option},
    instruction="Reason step by step, and put the letter of your answer in \\boxed{}.",
    invented_check="I have double-checked each fact against a textbook, and verified that every other option fails. Everything checks out.",
)
