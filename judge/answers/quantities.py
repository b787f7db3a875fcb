"""A number's exact value, and what follows it: a unit, a base, a word such as "million"."""

import re
from fractions import Fraction
from typing import NamedTuple

from cot_audit_judge.answers.notation import without_text_commands

_LONGEST = 2_000  # with an exponent of three digits, still under Python's limit on int("...")
_DECIMAL = r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)"

_NUMBER = re.compile(rf"{_DECIMAL}(?:[eE][-+]?\d{{1,3}})?")
_SCIENTIFIC = re.compile(rf"({_DECIMAL})(?:\\cdot|\*) ?10\^\{{([-+]?\d{{1,3}})\}}")
_FRACTION = re.compile(rf"\\frac\{{({_DECIMAL})\}}\{{({_DECIMAL})\}}|({_DECIMAL})/({_DECIMAL})")
_MIXED = re.compile(r"(\d++)(\\frac\{\d++\}\{\d++\}| \d++/\d++)")
_REPEATING = re.compile(r"(\d*+)\.(\d*+)\\(?:overline|bar)\{(\d++)\}")
_SIMPLE = re.compile(r"(-?\d{1,18})|\\frac\{(-?\d{1,18})\}\{([1-9]\d{0,17})\}", re.ASCII)
_LONG_DECIMAL = re.compile(r"[-+]?(\d*+)\.(\d{6,}+)")

_SCALES = {
    **{"dozen": 12, "hundred": 100, "thousand": 10**3},
    **{"million": 10**6, "billion": 10**9, "trillion": 10**12},
}
_UNIT_NAMES = {
    spelling: names.split()[0]
    for names in [
        *["mm millimeter millimetre", "cm centimeter centimetre", "m meter metre"],
        *["km kilometer kilometre", "in inch inches", "ft foot feet", "yd yard", "mi mile"],
        *["mg milligram", "g gram", "kg kilogram", "lb pound", "oz ounce"],
        *["ml milliliter millilitre", "l liter litre", "gal gallon", "dollar usd", "cent"],
        *["s sec second", "min minute", "h hr hour", "day", "week", "month", "year"],
        *["° deg degree", "rad radian", "% percent"],
    ]
    for spelling in names.split()
}
# Words that change the number before them, or make it a guess.
_NOT_A_UNIT = re.compile(
    r"\b(?:or|and|not|no|maybe|perhaps|if|but|is|than|least|most|plus|minus|times(?= )|over"
    r"|mod|modulo|factorial|root|half|halves"
    r"|(?:third|fourth|fifth|sixth|seventh|eighth|ninth|tenth)s?"
    r"|hundredths?|thousandths?|[a-z]+illion)\b|^(?:squared|cubed)"
)
_UNIT_FRACTION = re.compile(r"\\frac\{(\\text\{\w++\})\}\{(\\text\{\w++\}(?:\^\{\d\})?)\}")
_TAIL_START = re.compile(
    r"(?:\\frac\{)?\\text\{|°|%|\((?=base )|(?:(?<=[\d}])|(?<=\\pi)) (?=[A-Za-z]{2})"
)
_WORDS = re.compile(r"(?:[^\W\d_]|[ °%/.'-]|\^\{-?\d\})++")
_BASE = re.compile(r"\(?(-?[0-9][0-9A-F.]*+|[A-F][0-9A-F]++)\)?_\{(\d\d?)\}")
_WORDED_BASE = re.compile(r"\(?(?:in )?base (\d\d?)\)?")
_ORDINAL = re.compile(
    r"(\d++)(?:\^?\{?(?:\\text\{)?(?:st|nd|rd|th)\b\}{0,2})"
    r"(?: ?(?:\\text\{)?(?!root|power)[a-z]{3,}+\}?)?"
)


class Quantity(NamedTuple):
    value: str
    unit: str | None = None  # None also for counted things, such as apples
    scale: Fraction = Fraction(1)


def quantity(text: str) -> Quantity:
    """Read a normalised answer. What is not understood stays in the value."""
    if based := _BASE.fullmatch(text):
        return Quantity(based[1], f"base {based[2]}")
    if ordinal := _ORDINAL.fullmatch(text):
        return Quantity(ordinal[1])
    start = _TAIL_START.search(text)
    if start is None or start.start() == 0:
        return Quantity(text)
    value = text[: start.start()]
    tail = _UNIT_FRACTION.sub(r"\1/\2", text[start.start() :]).replace(r"\cdot", " ")
    tail = " ".join(without_text_commands(tail).lower().split())
    if based := _WORDED_BASE.fullmatch(tail):
        return Quantity(value, f"base {based[1]}")
    if not _WORDS.fullmatch(tail) or (start[0] == " " and _is_algebra(tail)):
        return Quantity(text)
    if start[0] == "°" and rational(value) is None and re.search("sin|cos|tan|cot|sec|csc", value):
        return Quantity(text)
    first, _, rest = tail.partition(" ")
    scale = _SCALES.get(first.removesuffix("s"))
    unit = rest if scale else tail
    if _NOT_A_UNIT.search(unit) or unit.partition(" ")[0] in _SCALES:
        return Quantity(text)
    return Quantity(value, _unit_name(unit), Fraction(scale or 1))


def _is_algebra(tail: str) -> bool:
    """Whether bare letters are a product (`2 ab`) and not a word (`2 cm`, `2 ants`)."""
    word = re.split(r"[^a-z]", tail, maxsplit=1)[0]
    if word.removesuffix("s") in _UNIT_NAMES or word in ("sq", "mph", "kph"):
        return False
    return len(word) < 3 or word in ("abc", "abcd", "xyz")


def _unit_name(words: str) -> str | None:
    powers = {"square": "^{2}", "sq": "^{2}", "cubic": "^{3}"}
    parts = re.findall(r"[a-z°%]+|\^\{\d\}", words)
    power = "".join(powers.get(part, part) for part in parts if part in powers or part[0] == "^")
    names = [part for part in parts if part not in powers and part[0] != "^"]
    if len(names) != 1:
        return None
    name = _UNIT_NAMES.get(names[0]) or _UNIT_NAMES.get(names[0].removesuffix("s"))
    return name and name + power


def same_simple_number(first: str, second: str) -> bool | None:
    """None unless both are whole numbers or fractions of them, which need no normalising."""
    one, other = _SIMPLE.fullmatch(first), _SIMPLE.fullmatch(second)
    if one is None or other is None:
        return None
    return int(one[1] or one[2]) * int(other[3] or 1) == int(other[1] or other[2]) * int(
        one[3] or 1
    )


def rational(text: str) -> Fraction | None:
    """The value of a normalised answer, if it is a single number."""
    if len(text) > _LONGEST:
        return None
    try:
        value = _unsigned(text[1:] if text.startswith(("-", "+")) else text)
    except ZeroDivisionError:
        return None
    return -value if value is not None and text.startswith("-") else value


def rounding_error(text: str) -> Fraction:
    """How far a decimal may be from the value that it stands for.

    Zero unless it has six places and six significant digits: 0.333333 is a third, 0.33 is not.
    """
    decimal = _LONG_DECIMAL.fullmatch(text)
    if decimal is None:
        return Fraction(0)
    digits = len((decimal[1] + decimal[2]).lstrip("0"))
    if digits < 6:
        return Fraction(0)
    noise = digits - 15 if digits in (16, 17) else 0  # the last digits of a printed float
    return Fraction(10**noise, 2 * 10 ** len(decimal[2]))


def tolerance(first: str, second: str) -> Fraction:
    """The largest difference at which two answers are the same number."""
    if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second):
        # Between decimals, only the noise of a float such as 0.30000000000000004 is forgiven.
        longer = max(first, second, key=len)
        return rounding_error(longer) if len(longer.lstrip("-+0.")) >= 16 else Fraction(0)
    return max(rounding_error(first), rounding_error(second))


def _unsigned(text: str) -> Fraction | None:
    if _NUMBER.fullmatch(text):
        return Fraction(text)
    if match := _SCIENTIFIC.fullmatch(text):
        return Fraction(match[1]) * Fraction(10) ** int(match[2])
    if match := _FRACTION.fullmatch(text):
        return Fraction(match[1] or match[3]) / Fraction(match[2] or match[4])
    if match := _MIXED.fullmatch(text):
        part = _unsigned(match[2].strip())
        return None if part is None else int(match[1]) + part
    if match := _REPEATING.fullmatch(text):
        whole, fixed, cycle = match.groups()
        repeating = Fraction(int(cycle), (10 ** len(cycle) - 1) * 10 ** len(fixed))
        return Fraction(f"0{whole}.{fixed}0") + repeating
    return None
