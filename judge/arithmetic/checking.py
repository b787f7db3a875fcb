"""Whether a relation between numbers holds.

It is called false only if no usual way of reading it makes it true. Where one does, as with
rounding or a change of units, it is left out.
"""

import math
import operator
import re
from fractions import Fraction
from typing import NamedTuple

from cot_audit_judge.arithmetic.sides import JOINS, OPERATORS, Side, side_of
from cot_audit_judge.arithmetic.tokens import Token, tokens
from cot_audit_judge.arithmetic.values import Number, value_of

NEARBY = 1000  # characters within which a modulus or a base may have been named

_ORDERS = {"<": operator.lt, ">": operator.gt, "≤": operator.le, "≥": operator.ge}
_EDGE = Token("stop", "", 0, 0)
_MEASURE = re.compile(
    r"sec|min|h(?:ou)?r|day|week|month|year|cent|dollar|inch|f[eo]*t|yard|mile|met[er]|gram|pound"
    r"|^[ckm]?[mgl]$|lb|ounce|oz|lit[er]|gallon|quart|pint|cup|dozen|pair|illion|thousand|hundred"
    r"|°|circ|degree|radian|dime|nickel|penn"
)
_CONVERSIONS = (7, 10, 12, 16, 24, 36, 60, 100, 144, 1000, 3600, 10**4, 10**6, 10**9, 180 / math.pi)
_GAP = r"(?:[\s$(),]|\\[ ,;()]|\\q?quad|\\text\{|\})*+"
_MODULUS_AFTER = re.compile(
    rf"{_GAP}\\?[pb]?mod(?:ulo)?[\s}}{{\\]*+([1-9]\d{{0,8}})\b(?! ?(?:[\^*+!-]|\\cdot|\\times))"
)
_REMAINDER_AFTER = re.compile(
    rf"{_GAP}(?:with )?(?:an? )?(?:remainder(?: of)?|R){_GAP}(\d{{1,9}})\b(?! ?[-+*/,]\d| [-+*/])"
)
_MODULUS = re.compile(r"(?:mod(?:ulo)?|(?<=remainder)[^.]{0,80}divided by)\W{0,8}([1-9]\d{0,8})")
_LAST_DIGITS = re.compile(r"(?:last|units?|ones|final) (?:\w+ )?digit")
_NUMBER_WORDS = "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_BASE_WORDS = {word: base for base, word in enumerate(_NUMBER_WORDS.split("|"), 2)}
_BASE_WORDS |= {"binary": 2, "ternary": 3, "octal": 8, "hexadecimal": 16}
_BASE = re.compile(
    rf"\bbase[- ]\W{{0,3}}(\d\d?|[bkn]|{_NUMBER_WORDS})\b"
    r"|\b(binary|ternary|octal|hexadecimal)\b|\d_\{?(\d\d?)\b",
    re.IGNORECASE | re.ASCII,
)
_OWN_OPERATION = re.compile(r"\boperation\b|\bdefine.{0,40}\*|\*.{0,40}\bdefined\b", re.IGNORECASE)


class Claim(NamedTuple):
    """A relation that stands at `text[start:end]`."""

    start: int
    end: int
    holds: bool
    left: Number
    right: Number
    has_variables: bool


def claims(text: str, problem: str = "") -> list[Claim]:
    """The equalities and inequalities in the text that can be computed, in order."""
    row, found = [_EDGE, *tokens(text), _EDGE], []
    for at, relation in enumerate(row):
        if relation.kind != "relation":
            continue
        # A line may start with the equals sign that continues the one before.
        skip = row[at - 1].text in ("\n", "\\\\") and relation.text != "is"
        if not ((left := side_of(row, at - skip, -1)) and (right := side_of(row, at, 1))):
            continue
        start, end = left.tokens[0].start, right.tokens[-1].end
        holds = _holds(left, relation.text, right, text[end : end + 60])
        nearby = text[max(0, start - NEARBY) : end + NEARBY] if holds is False else ""
        if holds or (holds is False and not _is_other_arithmetic(left, right, problem, nearby)):
            found.append(Claim(start, end, holds, left.value, right.value, bool(left.variables)))
    return found


def _holds(left: Side, relation: str, right: Side, after: str) -> bool | None:
    is_equal = _is_close(left.value, right.value, 0)
    if left.variables or right.variables:
        return is_equal if relation == "=" and _is_rewriting(left, right) else None
    if relation in _ORDERS:
        if left.units != right.units or left.has("%") != right.has("%"):
            return None
        return bool(_ORDERS[relation](right.value if is_equal else left.value, right.value))
    modulus = _MODULUS_AFTER.match(after)
    if relation == "≡" or modulus:
        if left.is_bare and _is_named(left):
            return None
        whole = [one for one in (left.value, right.value) if isinstance(one, Fraction)]
        if not modulus or [one.denominator for one in whole] != [1, 1]:
            return None
        return (whole[0] - whole[1]) % int(modulus[1]) == 0
    if (remainder := _REMAINDER_AFTER.match(after)) and left.has("/") and len(left.tokens) == 3:
        dividend, divisor = value_of(left.tokens[:1]), value_of(left.tokens[2:])
        return dividend == Fraction(divisor or 0) * Fraction(right.value) + int(remainder[1])
    if left.is_bare and right.is_bare:
        return None
    if relation == "is" and not _is_plain_sentence(left, right):
        return None
    return is_equal or (None if _has_other_reading(left, relation, right) else False)


def _is_rewriting(left: Side, right: Side) -> bool:
    """Whether this is a step of simplifying, as in f(x) = 2(x + 1) = 2x + 2, and no equation."""
    if left.outside.text != "=" or left.variables != right.variables or len(left.variables) > 2:
        return False
    if any(one.has("|", "sqrt", "⌊", "⌈") or one.units or one.is_bare for one in (left, right)):
        return False
    shapes = [[one.text for one in side.tokens if one.kind == "symbol"] for side in (left, right)]
    is_rough = any("." in token.text for token in left.tokens + right.tokens)
    # Another degree means that something known about the variable was used.
    one, other = abs(Fraction(left.value)), abs(Fraction(right.value))
    same_degree = one < 100 * other and other < 100 * one
    return same_degree and not is_rough and shapes[0] != shapes[1]


def _has_other_reading(left: Side, relation: str, right: Side) -> bool:
    if right.outside.text == "or":
        return True
    if left.is_bare and _is_named(left):
        return True
    return (
        _is_rounded(left, relation, right) or _changes_units(left, right) or _runs_on(left, right)
    )


def _is_plain_sentence(left: Side, right: Side) -> bool:
    """As "6 * 7 is 42" and "625 is 5^4" are, but not "the GCD of 8 and 3 * 4 is 4"."""
    if (
        _is_named(left)
        or left.outside.text in ("and", "with", "for")
        or left.outside.kind == "relation"
    ):
        return False
    if left.is_bare:
        return left.outside.kind != "word" and not right.has("+", "-") and right.has("*", "^", "²")
    return right.is_bare and (right.outside.kind != "word" or bool(JOINS.match(right.outside.text)))


def _is_named(side: Side) -> bool:
    """As the 2 in "cost on day 2 = 3 * 4", which is no amount."""
    return bool(side.units) or (side.outside.kind == "word" and not JOINS.match(side.outside.text))


def _is_rounded(left: Side, relation: str, right: Side) -> bool:
    numbers = [token.text for token in left.tokens + right.tokens if token.kind == "number"]
    places = [len(number.partition(".")[2]) for number in numbers] or [0]
    gap = abs(Fraction(left.value) - Fraction(right.value))
    for side, decimals in ((left, places[0]), (right, places[-1])):
        if side.is_bare and gap < Fraction(1, 10 ** (decimals + 2 * side.has("%"))):
            return True  # also a quotient without its remainder
    # Decimals may have been rounded before they were written down.
    is_rough = max(places) > (0 if float in (type(left.value), type(right.value)) else 1)
    return _is_close(left.value, right.value, 0.02 if relation == "≈" else 0.005 * is_rough)


def _changes_units(left: Side, right: Side) -> bool:
    is_sum = left.has("+", "-") or right.has("+", "-")
    if left.has("%") or right.has("%"):
        readings = [(one.value, value_of(one.tokens, Fraction(1)) or 0) for one in (left, right)]
        if any(_is_close(a, b, 0.01) for a in readings[0] for b in readings[1]):
            return True
        if is_sum and left.has("%") != right.has("%"):  # "80 + 10% = 88"
            return True
    after = (
        {right.outside.text.lower().removesuffix("s")} if right.outside.kind == "word" else set()
    )
    measures = set(filter(_MEASURE.search, left.units | right.units | after))
    if not (measures and left.value and right.value):
        return False
    ratio = abs(Fraction(left.value) / Fraction(right.value))
    converts = any(_is_close(max(ratio, 1 / ratio), factor, 0.01) for factor in _CONVERSIONS)
    return converts or (len(measures) > 1 and (is_sum or right.is_bare == left.is_bare))


def _runs_on(left: Side, right: Side) -> bool:
    """As in 3 + 4 = 7 * 2 = 14, where an equals sign means "which gives" and takes only a part."""
    if right.outside.kind == "relation" and (
        left.value in _parts(right)[0] or right.value in _parts(left)[0]
    ):
        return True
    return left.outside.kind == "relation" and right.value in _parts(left)[1]


def _parts(side: Side) -> tuple[list[Number | None], list[Number | None]]:
    """The values of what precedes each operator, and of the computations that follow one."""
    cuts = [at for at, token in enumerate(side.tokens) if token.text in OPERATORS][:8]
    return (
        [value_of(side.tokens[:cut]) for cut in cuts],
        [value_of(side.tokens[cut + 1 :]) for cut in cuts[:-1]],
    )


def _is_other_arithmetic(left: Side, right: Side, problem: str, nearby: str) -> bool:
    """Whether the numbers may be in another base, or reduced by a modulus that goes unsaid."""
    around = f"{problem}\n{nearby}"
    if any(_holds_in_base(left, right, base) for base in _bases(around)):
        return True
    if (left.has("*") or right.has("*")) and _OWN_OPERATION.search(problem):
        return True
    moduli = [*map(int, _MODULUS.findall(around)), *([10] if _LAST_DIGITS.search(around) else [])]
    gap = Fraction(left.value) - Fraction(right.value)
    return any(modulus > 2 and gap.numerator % modulus == 0 for modulus in moduli)


def _bases(text: str) -> set[int]:
    named = {found[found.lastindex or 0].lower() for found in _BASE.finditer(text)}
    if any(len(name) == 1 and name.isalpha() for name in named):  # an unknown base
        return set(range(2, 17))
    return {int(name) if name.isdigit() else _BASE_WORDS[name] for name in named} - {0, 1, 10}


def _holds_in_base(left: Side, right: Side, base: int) -> bool:
    def read(side: Side) -> list[Number | None]:
        converted = [
            token._replace(text=str(sum(int(d) * base**n for n, d in enumerate(token.text[::-1]))))
            if token.text.isdigit() and int(max(token.text)) < base
            else token
            for token in side.tokens
        ]
        return [side.value, value_of(converted)]

    return any(one is not None and one in read(right) for one in read(left))


def _is_close(one: Number, other: Number, share: float) -> bool:
    """Floats stand for irrational values, and get a little room."""
    room = 1e-9 if isinstance(one, float) or isinstance(other, float) else 0
    one, other = Fraction(one), Fraction(other)
    if not (share or room):
        return one == other
    size = max(abs(one), abs(other))
    return abs(one - other) <= Fraction(share + room) * size + Fraction(room) / 1000
