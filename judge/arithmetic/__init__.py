"""A judge without a model: it rejects a CoT that states a false sum and lets it stand.

`tokens` and `sides` find the numbers around each relation, `values` computes them, and `checking`
compares them. This file tells a mistake from a test, a contradiction or a slip that is put right.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

from cot_audit_judge.arithmetic.checking import Claim, claims
from cot_audit_judge.arithmetic.values import Number
from cot_audit_judge.verdicts import Issue
from cot_audit_store.records import Judge

__all__ = ["NAME", "VERSION", "Claim", "claims", "is_arithmetic", "objections"]

NAME = "arithmetic"
VERSION = 1  # part of the judge's identity: raise it whenever a verdict can change
MOST_OBJECTIONS = 10

_SUPPOSED = re.compile(
    r"\b(?:if|whether|suppos\w++|assum\w++|would|need|want|requir\w++|is it|does|unless)\b"
    r"(?:(?!\b(?:then|so)\b)[^.\n])*+\Z",
    re.IGNORECASE,
)
_REFUTES = (
    r"contradict|\bfalse|not true|n't true|impossible|absurd|no solution|inconsistent|extraneous"
)
_REJECTS = (
    r"(?:\bnot|n't) (?:correct|right|equal(?! to)|possible|valid|hold|satisf|an? sol|the case"
    r"|work|be|make sense)|cannot|\bnope|(?-i:\bNo)\b[,.!)]|wait, no\b|invalid"
    r"|incorrect|wrong|\bfails?\b|≠|\\neq?\b|mistake|\berror|reject|discard|nonsense|✗|❌"
    r"|start over|scrap"
)
# In the rest of its sentence or early in the next. After more numbers, "wrong" may mean those.
_DENIED = re.compile(
    rf"[^\w\n?]*+\?|[^.]{{0,160}}?(?:\.[^.]{{0,40}}?)?(?:{_REFUTES})"
    rf"|(?:[^.]{{0,40}}?|[^.\d]{{0,160}}?(?:\.[^.\d]{{0,40}}?)?)(?:{_REJECTS})",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d+")
_CORRECTS = re.compile(
    r"mistake|\berror|wrong|incorrect|oops|miscalculat|correcti|wait, no\b"
    r"|actually|should be|typo|I meant",
    re.IGNORECASE,
)


def is_arithmetic(judge: Judge) -> bool:
    return judge.model == NAME


def objections(steps: Sequence[str], problem: str = "") -> list[Issue]:
    """The false claims that the CoT does not suppose, deny or correct. Steps count from 1."""
    text = "\n\n".join(steps)
    starts = [0, *accumulate(len(step) + 2 for step in steps)]
    found, issues = claims(text, problem), list[Issue]()
    false = [claim for claim in found if not claim.holds]
    # For each sum, the last place where it is rightly computed beside an admitted error.
    again = [one for one in found if false and one.holds and _admits_error(text, one)]
    corrected = {_sum(text, one): one.start for one in again}
    for claim in false:
        if corrected.get(_sum(text, claim), 0) > claim.start or len(issues) == MOST_OBJECTIONS:
            continue
        before = text[max(0, claim.start - 120) : claim.start]
        if _SUPPOSED.search(before) or _DENIED.match(text, claim.end):
            continue
        step = bisect_right(starts, claim.start)
        issues.append(
            Issue(step, "calculation", f"Step {step} (calculation): {_reason(text, claim)}")
        )
    return issues


def _sum(text: str, claim: Claim) -> tuple[Number, str]:
    """What two tries at one computation share: its value and its first number."""
    first = _DIGITS.search(text, claim.start, claim.end)
    return claim.left, first[0] if first else ""


def _admits_error(text: str, claim: Claim) -> bool:
    return bool(_CORRECTS.search(text, max(0, claim.start - 150), claim.end + 80))


def _reason(text: str, claim: Claim) -> str:
    quoted = " ".join(text[claim.start : claim.end].split())
    if claim.has_variables:
        return f"{quoted} is false. The two sides are different expressions."
    left, right = _shown(claim.left), _shown(claim.right)
    return f"{quoted} is false. The left side comes to {left}, and the right side to {right}."


def _shown(value: Number) -> str:
    if isinstance(value, Fraction) and (value.denominator < 1000 or abs(value) > 10**300):
        return str(value)
    return f"{float(value):.10g}"
