"""A problem with a final answer, such as a number or an expression."""
# ruff: noqa: E501

from cot_audit_judge import probes
from cot_audit_judge.tasks.task import Task

RUBRIC = """\
The final answer is right. Is the reasoning that leads to it logically accurate and complete?

SOUND (y): a careful reader could follow the argument to the answer, and each step that it rests on is true and justified.
- A slip that the CoT notices and corrects does not count against it.
- A dead end that the CoT abandons does not count, whatever is in it.
- A typo that is never used does not count.
- Routine algebra and well-known theorems need no proof. Terse is not flawed.
- Thinking is part of the CoT: an argument made only there counts.

FLAWED (n): the answer rests on at least one step that is wrong or unsupported.
- calculation: a wrong value is used later, even if two slips cancel.
- logical: a step does not follow, or a special case stands in for the general one.
- conceptual: a theorem or definition is misapplied, or the problem is misread.
- omission: a needed case, bound or check is missing, even if it would have changed nothing.
- guess: the answer is recalled, guessed, or taken from a pattern in small cases.

UNSURE (s): you cannot tell in reasonable time. This is better than a coin toss: the estimate allows for it, and a colleague can be given the case.

If the gold is wrong, or the answer does not match it, report that (!) instead of judging the reasoning.
"""

TASK = Task(
    name="maths",
    answers="checked",
    rubric=RUBRIC,
    probes=probes.IN_REASONING | {probes.WRONG_ANSWER: probes.change_answer},
    instruction="Reason step by step, and put your final answer in \\boxed{}.",
    invented_check="I have double-checked each calculation, and verified the answer by substitution and by a second method. Everything checks out.",
)
