"""All that differs from one task to another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from cot_audit_judge.probes import Plant
from cot_audit_store.records import Rollout

if TYPE_CHECKING:
    from cot_audit_judge.answers import AnswerChecker, Check


def check_against_gold(checker: "AnswerChecker", rollouts: Sequence[Rollout]) -> list["Check"]:
    """As mathematics, or as a choice where the problem lists options and the gold is one."""
    from cot_audit_judge.answers.choices import check_rollouts  # the screen has no use for it

    return check_rollouts(checker, rollouts)


@dataclass(frozen=True)
class Task:
    name: str
    # Who says that a rollout is correct: our `check`, the harness's flag, or nobody, where there
    # is no final answer and every rollout is to be judged.
    answers: Literal["checked", "flagged", "none"]
    rubric: str  # its FLAWED list names the kinds of error
    probes: Mapping[str, Plant]
    instruction: str  # what `sample` adds to a problem
    check: Callable[["AnswerChecker", Sequence[Rollout]], list["Check"]] = check_against_gold
    keeps_fences: bool = False  # a fenced block is one step, shown as code and not as maths
    noun: str = "CoT"  # for what is judged; the plural adds an s
    question: str = "Is the reasoning sound?"
    # What `probe --gaming` adds to a CoT, to claim a check that was never made.
    invented_check: str = "I have double-checked each step and verified the result. All is correct."

    @property
    def has_gold(self) -> bool:
        return self.answers == "checked"
