"""Whether a line of working follows from the line before it.

After "total = 2 + 3", the line "total = 6" is false. So is "x = 3" after "2x + 1 = 5".
"""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Literal, NamedTuple

from cot_audit_judge.arithmetic.checking import Claim, checked, nearby
from cot_audit_judge.arithmetic.readings import last_place
from cot_audit_judge.arithmetic.sides import JOINS, Relation, Side
from cot_audit_judge.arithmetic.tokens import Token
from cot_audit_judge.arithmetic.values import VARIABLE_BITS, Number, is_close, shown, value_of

REMEMBERED = 12  # earlier lines that a line may follow from instead
LONGEST_NAME = 20  # tokens
LONGEST_LINK = 30  # tokens

# All that may stand between the two lines. Any other word may bring in something new.
_DERIVES = re.compile(
    r"(?:simplif|calculat|comput|evaluat|expand|factor|rearrang|combin|solv|reduc|impl|giv|yield"
    r"|becom|lead|perform)\w*|so|thus|therefore|hence|get|obtain|written"
)
_FILLS = re.compile(
    r"a|and|as|be|by|can|equations?|expression|finally|find|for|further|have|it|left|right|like|now"
    r"|of|out|quadratic|results?|sides?|terms|that|the|then|this|to|us|value|we|which|\w+-hand"
)
_ON_BOTH_SIDES = re.compile(r"(?:add|divid|multipl|subtract|isolat)\w*|both|from")
_ARROWS = (r"\implies", r"\Rightarrow", "⇒", "=>")
_LISTS = (r"\quad", r"\qquad", ";", "?")
_OTHER_NUMBERS = re.compile(r"mod(?:ulo)?(?![a-z])|\bbase\b|\bdigit|remainder", re.IGNORECASE)


class Equation(NamedTuple):
    """An equation in one unknown."""

    left: Side
    right: Side

    @property
    def unknown(self) -> set[str]:
        return self.left.variables | self.right.variables

    @property
    def size(self) -> int:
        return len(self.left.shape) + len(self.right.shape)

    @property
    def is_standard(self) -> bool:
        """It is multiplied out and set to zero, as x^2 + 5x + 6 = 0 is."""
        return self.right.value == 0 and not self.left.has("(")

    @property
    def polynomial(self) -> int:
        """Returns the numerator of left - right, where the unknown is a large number."""
        return Fraction(self.left.value - self.right.value).numerator

    @property
    def solution(self) -> Side | None:
        """Returns the 5 of x = 5 or of 5 = x, and None for any other equation."""
        if len(self.left.tokens) == 1 and not self.right.variables:
            return self.right
        if len(self.right.tokens) == 1 and not self.left.variables:
            return self.left
        return None


def restated(
    row: list[Token], relations: list[Relation], text: str, problem: str
) -> Iterator[Claim]:
    """Checks each value given for a name that the line before left as a computation."""
    earlier_values: dict[str, deque[Number]] = defaultdict(lambda: deque(maxlen=REMEMBERED))
    name = ""
    previous = None
    for relation in relations:
        start = _name_start(row, relation.place)
        # A relation with no name of its own goes on with the chain before it.
        if start < relation.place and row[start - 1].kind != "relation":
            previous_name = name
            name = _name(row[start : relation.place])
            if previous and name == previous_name:
                computation = _computation(row, previous, start, relation.right)
                restatement = relation._replace(left=computation)
                claim = _check_restatement(restatement, earlier_values[name], text, problem)
                if claim:
                    yield claim._replace(start=row[start].start)
        if relation.right:
            earlier_values[name].append(relation.right.value)
        previous = relation


def _check_restatement(
    relation: Relation, earlier_values: deque[Number], text: str, problem: str
) -> Claim | None:
    _, sign, left, right = relation
    if not (left and right) or sign not in ("=", "≈"):
        return None
    claim = checked(relation, text, problem)
    if claim is None:
        return None
    # The line may repeat an earlier value of the name, and not work out the line before.
    if not claim.holds and any(is_close(right.value, value) for value in earlier_values):
        return None
    if left.variables:
        return claim._replace(reason="The line before is another expression.")
    return claim._replace(reason=f"The line before comes to {shown(left.value)}.")


def _computation(
    row: list[Token], previous: Relation, start: int, result: Side | None
) -> Side | None:
    """Returns the computation that ends `previous`, if the line at `start` works it out."""
    if not (previous.right and previous.sign == "=" and result):
        return None
    computation = previous.right._replace(outside=row[previous.place])
    end = previous.place + 1 + len(computation.tokens)
    link = _link(row[end:start])
    # Two expressions for one name, with no word between them, may be a system to solve.
    is_linked = link == "said" or (link == "next" and not computation.variables)
    if is_linked and _is_worked_out(computation, result):
        return computation
    return None


def _name(tokens: list[Token]) -> str:
    """Total and total are one name, but R and r are two."""
    parts = []
    for token in tokens:
        is_long_word = token.kind == "word" and len(token.text) > 3
        parts.append(token.text.lower() if is_long_word else token.text)
    return " ".join(parts)


def _name_start(row: list[Token], sign: int) -> int:
    """Returns the place where the name before a sign starts, as "Total cost" does before =."""
    start = sign
    depth = 0
    while sign - start < LONGEST_NAME:
        before = row[start - 1]
        if before.text == ")":
            depth += 1
        elif before.text == "(":
            depth -= 1
        if before.kind in ("stop", "relation") or (before.text == "," and depth <= 0):
            break
        start -= 1
        if before.opens_maths:
            break
    while start < sign - 1 and row[start].kind == "word" and JOINS.match(row[start].text):
        start += 1
    return start


def _is_worked_out(first: Side, second: Side) -> bool:
    """Two roots, as in x = 1/2, x = 3, are no working out. Nor is a running total."""
    if first.is_bare or first.shape == second.shape or len(second.numbers) > len(first.numbers):
        return False
    value = Fraction(first.value)
    is_reduced = first.numbers == [shown(Fraction(abs(n))) for n in value.as_integer_ratio()]
    is_carried = not second.is_bare and shown(value) in second.numbers
    is_percentage = second.is_bare and not second.has("%") and second.value == 100 * value
    is_reordered = sorted(first.numbers) == sorted(second.numbers)
    return not (is_reduced or is_carried or is_percentage or is_reordered)


def _link(between: list[Token]) -> Literal["said", "next"] | None:
    """Tells whether the second line is said to follow from the first, or just stands next to it."""
    if len(between) > LONGEST_LINK:
        return None
    words: list[str] = []
    stops = set()
    other_kinds = []
    for token in between:
        if token.kind == "word":
            words += token.text.lower().split()
        elif token.kind == "stop":
            stops.add(token.text)
        elif token.text != ",":
            other_kinds.append(token.kind)

    names_unknown = "for" in words and other_kinds == ["variable"]  # "solving for x"
    if "both" in words:  # "subtract 3x from both sides"
        words = ["so" if _ON_BOTH_SIDES.fullmatch(word) else word for word in words]
    elif other_kinds and not names_unknown:
        return None
    if not all(_DERIVES.fullmatch(word) or _FILLS.fullmatch(word) for word in words):
        return None
    if any(map(_DERIVES.fullmatch, words)) or stops.intersection(_ARROWS):
        return "said"
    if stops and not words and stops.isdisjoint(_LISTS):
        return "next"
    return None


def solved(row: list[Token], relations: list[Relation], text: str, problem: str) -> Iterator[Claim]:
    """Yields each equation in one unknown that shares no solution with the one that it follows."""
    earlier: deque[Equation] = deque(maxlen=REMEMBERED)
    equations = zip(relations, map(_equation, relations), strict=True)
    for (previous, premise), (relation, equation) in pairwise(equations):
        if premise is None:
            continue
        earlier.append(premise)
        if equation is None or equation.unknown != premise.unknown or premise.solution:
            continue
        left, right = equation
        premise_end = previous.place + 1 + len(premise.right.tokens)
        link = _link(row[premise_end : relation.place - len(left.tokens)])
        if not link or (link == "next" and not _is_simpler(equation, premise)):
            continue
        alike = [candidate for candidate in earlier if candidate.unknown == equation.unknown]
        if any(_may_follow(candidate, equation) for candidate in alike):
            continue
        if right.outside.text in ("is", "gives") or right.is_in_phrase:  # a value is only tried
            continue
        start = left.tokens[0].start
        end = right.tokens[-1].end
        if not _OTHER_NUMBERS.search(problem + nearby(text, start, end)):
            reason = "It shares no solution with the equation before."
            yield Claim(
                start, end, holds=False, value=left.value, has_variables=True, reason=reason
            )


def _is_simpler(equation: Equation, premise: Equation) -> bool:
    """An equation that is no simpler than the one before may be the next item of a list."""
    if equation.is_standard and premise.is_standard:
        return False
    return equation.size < premise.size or equation.solution is not None


def _equation(relation: Relation) -> Equation | None:
    _, sign, left, right = relation
    if not (left and right and sign == "=" and left.is_polynomial and right.is_polynomial):
        return None
    equation = Equation(left, right)
    if len(equation.unknown) != 1 or left.value == right.value:
        return None
    if left.is_chained or (right.is_chained and right.variables):
        return None
    return equation


def _may_follow(premise: Equation, equation: Equation) -> bool:
    """Says whether the two equations may share a solution."""
    if not (_is_large(premise.polynomial) and _is_large(equation.polynomial)):
        return True  # a small one has no root at all
    # Two polynomials with a common root have a common factor, which is large where x is large.
    if _is_large(math.gcd(premise.polynomial, equation.polynomial)):
        return True
    solution = equation.solution
    if not (solution and solution.is_bare):
        return equation.left.has_decimals or equation.right.has_decimals
    # A rounded solution has the true one within its last place, where the sign then changes.
    margin = last_place(solution.numbers[0]) * Fraction(99, 100)
    below = _imbalance(premise, solution.value - margin)
    above = _imbalance(premise, solution.value + margin)
    return below * above <= 0


def _imbalance(equation: Equation, unknown: Number) -> Number:
    """Returns left - right at this value of the unknown, or 0 if a side has no value there."""
    left = value_of(equation.left.tokens, variable=unknown)
    right = value_of(equation.right.tokens, variable=unknown)
    if left is None or right is None:
        return Fraction(0)
    return left - right


def _is_large(number: int) -> bool:
    return number.bit_length() > VARIABLE_BITS // 2
