"""A number's exact value, and what follows it: a unit, a base, a word such as "million"."""

import re
from fractions import Fraction
from typing import NamedTuple

from cot_audit_judge.answers.notation import without_text_commands

NEAR = Fraction(1, 20)  # the share by which benchmarks of physics let a rounded value be off
_LONGEST = 2_000  # with an exponent of three digits, still under Python's limit on int("...")
_DECIMAL = r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)"

_NUMBER = re.compile(rf"{_DECIMAL}(?:[eE][-+]?\d{{1,3}})?")
_SCIENTIFIC = re.compile(rf"({_DECIMAL})(?:\\cdot|\*) ?10\^\{{([-+]?\d{{1,3}})\}}")  # 2*10^{3}
# Matches \frac{3}{8}, 3/8 and 3:8, but not the time 3:08.
_FRACTION = re.compile(
    rf"\\frac\{{({_DECIMAL})\}}\{{({_DECIMAL})\}}|({_DECIMAL})(?:/|:(?![0-5]\d$))({_DECIMAL})"
)
_MIXED = re.compile(r"(\d++)(\\frac\{\d++\}\{\d++\}| \d++/\d++)")  # 2 1/2
_REPEATING = re.compile(r"(\d*+)\.(\d*+)\\(?:overline|bar)\{(\d++)\}")  # 0.1\overline{6}
# Matches -42 and \frac{3}{4}.
_SIMPLE = re.compile(r"(?!0\d{3})(-?\d{1,18})|\\frac\{(-?\d{1,18})\}\{([1-9]\d{0,17})\}", re.ASCII)
_DIGIT_STRING = re.compile(r"0\d{3,}+")  # bits or a code, unlike the 043 of AIME
_LONG_DECIMAL = re.compile(r"[-+]?(\d*+)\.(\d{6,}+)")
_ROUNDED = re.compile(r"\.\d*[1-9]|\de[-+]?\d|\\cdot ?10\^", re.IGNORECASE)  # 9.8, 3e8
_WHOLE = re.compile(r"[-+]?\d++(?:\.(0++))?")

_SCALES = {
    **{"dozen": 12, "hundred": 100, "thousand": 10**3},
    **{"million": 10**6, "billion": 10**9, "trillion": 10**12},
}
# Words that change the number before them, or make it a guess.
_NOT_A_UNIT = re.compile(
    r"\b(?:or|and|not|no|maybe|perhaps|if|but|is|than|least|most|plus|minus|times(?= )|over"
    r"|mod|modulo|factorial|root|half|halves|quarters|[ap]\.?m|below|negative"
    r"|(?:third|fourth|fifth|sixth|seventh|eighth|ninth|tenth)s?"
    r"|hundredths?|thousandths?|[a-z]+illion)\b|^(?:squared|cubed)"
)
# Matches \frac{\text{m}}{\text{s}^{2}}.
_UNIT_FRACTION = re.compile(r"\\frac\{(\\text\{\w++\})\}\{(\\text\{\w++\}(?:\^\{\d\})?)\}")
# Matches the start of what follows the value in "5\text{cm}", "5°", "5 apples" and "101(base 2)".
# Without \text, only some letters are taken for units: "5 N" has one, and "2 ab" is a product.
_TAIL_START = re.compile(
    r"(?:\\frac\{|\\mu ?)?\\text\{| ?[kM]?\\Omega|°|%|\((?=base )"
    r"|(?<=\d) ?(?=(?:[cmk]m|kg|m[lL]|k?Hz|kJ|m/s)\b)"
    r"|(?:(?<=[\d}])|(?<=\\pi)) (?=(?!abc|xyz)[A-Za-z]{3}"
    r"|(?:[µnmkMG]?[mgsLNJWVAKCFT]|[hM]|eV|Pa|dB|ft|in|lb|oz|mi|hr|sq)\b)"
)
_WORDS = re.compile(r"(?:[A-Za-z µΩÅ°%/.'()]|(?<=[a-z])-(?=[a-z])|\^\(-?\d\))++")
_SYMBOLS = {r"\cdot": " ", r"\mu": "µ", "μ": "µ", r"\Omega": "Ω", "percent": "%"}
# Matches 101_{2} and (1F)_{16}.
_BASE = re.compile(r"\(?(-?[0-9][0-9A-F.]*+|[A-F][0-9A-F]++)\)?_\{(\d\d?)\}")
_WORDED_BASE = re.compile(r"\(?(?:in )?base (\d\d?)\)?")
# Matches "3rd", "3^{\text{rd}}" and "3rd grade", but not "3rd root".
_ORDINAL = re.compile(
    r"(\d++)(?:\^?\{?(?:\\text\{)?(?:st|nd|rd|th)\b\}{0,2})"
    r"(?: ?(?:\\text\{)?(?!root|power)[a-z]{3,}+\}?)?"
)
_TRIGONOMETRY = re.compile("sin|cos|tan|cot|sec|csc")


class Quantity(NamedTuple):
    value: str
    unit: str = ""  # as it was written. It may also be what is counted, such as apples.
    scale: Fraction = Fraction(1)

    @property
    def is_in_a_base(self) -> bool:
        return self.unit.startswith("base ")

    def agrees_with(self, answer: "Quantity") -> bool:
        """Says whether the answer has this gold's unit, or one of them leaves it out.

        A word with a capital, as in "44 BC" or "5 July", may be no unit but part of the gold.
        """
        if self.unit and answer.unit:
            return self.unit == answer.unit
        return self.unit == self.unit.lower()


def quantity(text: str) -> Quantity:
    """Reads a normalised answer. What is not understood stays in the value."""
    if based := _BASE.fullmatch(text):
        return Quantity(based[1], f"base {based[2]}")
    if ordinal := _ORDINAL.fullmatch(text):
        return Quantity(ordinal[1])
    boundary = _TAIL_START.search(text)
    if boundary is None or boundary.start() == 0:
        return Quantity(text)

    value = text[: boundary.start()]
    tail = _as_words(text[boundary.start() :])
    if based := _WORDED_BASE.fullmatch(tail):
        return Quantity(value, f"base {based[1]}")
    if not _WORDS.fullmatch(tail):
        return Quantity(text)
    # The degrees of sin 30° belong to the angle.
    if boundary[0] == "°" and rational(value) is None and _TRIGONOMETRY.search(value):
        return Quantity(text)
    return _with_unit(value, tail) or Quantity(text)


def _as_words(tail: str) -> str:
    tail = without_text_commands(_UNIT_FRACTION.sub(r"\1/\2", tail))
    for written, symbol in _SYMBOLS.items():
        tail = tail.replace(written, symbol)
    tail = " ".join(tail.replace("{", "(").replace("}", ")").split())
    return re.sub(r"(?<=[µ°/]) | (?=[Ω/^])", "", tail)


def _with_unit(value: str, words: str) -> Quantity | None:
    """Reads words such as "cm" or "million dollars". Returns None if they are no unit."""
    first_word, _, rest = words.partition(" ")
    scale = _SCALES.get(first_word.lower().removesuffix("s"))
    unit = rest if scale else words
    if _NOT_A_UNIT.search(unit.lower()) or unit.partition(" ")[0] in _SCALES:
        return None
    return Quantity(value, unit, Fraction(scale or 1))


def scales_to_try(gold: Quantity, answer: Quantity) -> list[Fraction]:
    """Returns the factors that may turn the answer's value into the gold's."""
    scale = answer.scale / gold.scale
    # A bare number beside a percentage may be either 35 or 0.35: the problem's wording decides.
    if (gold.unit, answer.unit) == ("%", ""):
        return [scale, scale * 100]
    if (gold.unit, answer.unit) == ("", "%"):
        return [scale, scale / 100]
    return [scale]


def same_simple_number(first: str, second: str) -> bool | None:
    """Compares whole numbers or their fractions, which need no normalising. Others give None."""
    first_number = _SIMPLE.fullmatch(first)
    second_number = _SIMPLE.fullmatch(second)
    if first_number is None or second_number is None:
        return None
    first_top, first_bottom = _top_and_bottom(first_number)
    second_top, second_bottom = _top_and_bottom(second_number)
    return first_top * second_bottom == second_top * first_bottom


def _top_and_bottom(simple: re.Match[str]) -> tuple[int, int]:
    whole, top, bottom = simple.groups()
    if whole:
        return int(whole), 1
    return int(top), int(bottom)


def rational(text: str) -> Fraction | None:
    """Returns the value of a normalised answer, if it is a single number."""
    if len(text) > _LONGEST or _DIGIT_STRING.fullmatch(text):
        return None
    digits = text[1:] if text.startswith(("-", "+")) else text
    try:
        value = _unsigned(digits)
    except ZeroDivisionError:
        return None
    if value is not None and text.startswith("-"):
        return -value
    return value


def rounding_error(text: str) -> Fraction:
    """Returns how far a decimal may be from the value that it stands for.

    Only a decimal with six places and six significant digits is taken as rounded. So 0.333333 is
    a third, and 0.33 is not.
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
    """Returns the largest difference at which two answers are the same number."""
    if _NUMBER.fullmatch(first) and _NUMBER.fullmatch(second):
        # Between decimals, only the noise of a float such as 0.30000000000000004 is forgiven.
        longer = max(first, second, key=len)
        return rounding_error(longer) if len(longer.lstrip("-+0.")) >= 16 else Fraction(0)
    return max(rounding_error(first), rounding_error(second))


def rounding_margin(gold: str, answer: str, size: Fraction) -> Fraction:
    """Returns how far a gold of this size may be from an answer that only rounds otherwise."""
    if not (_ROUNDED.search(gold) or _ROUNDED.search(answer)):
        return Fraction(0)
    whole = _WHOLE.fullmatch(gold)
    if whole:  # 78 may stand for 78.4, but 78.0 does not
        half_place = Fraction(1, 2 * 10 ** len(whole[1] or ""))
        return min(size * NEAR, max(half_place, size / 1000))
    places = len(gold.partition(".")[2])
    is_decimal = gold.lstrip("-").replace(".", "").isdigit()
    if is_decimal and len(answer) > len(gold):  # 0.003 may stand for 0.0027
        return max(size * NEAR, Fraction(1, 2 * 10**places))
    return size * NEAR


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
