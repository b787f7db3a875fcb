"""Split an answer into its value and what follows it: a unit, a base, a word such as "million"."""

import re
from fractions import Fraction
from typing import NamedTuple

from cot_audit_judge.answers.notation import without_text_commands
from cot_audit_judge.answers.rationals import rational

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
_ORDINAL = re.compile(r"(\d++)(?:\^?\{?(?:\\text\{)?(?:st|nd|rd|th)\}{0,2})")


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
