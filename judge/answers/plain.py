"""Comparisons that need no algebra. Each gives True, False, or None where it cannot tell."""

import re
from fractions import Fraction
from typing import NamedTuple

from cot_audit_judge.answers.notation import normalise, spelling, without_text_commands
from cot_audit_judge.answers.prose import count_words
from cot_audit_judge.answers.quantities import Quantity, quantity, rational, tolerance
from cot_audit_judge.answers.structure import is_name, sides

# Matches "C", "(C) 29", "Option C: 29" and "(c)".
_CHOICE = re.compile(
    r"(?:(?i:option|choice) ?)?(?:\(([A-J]|[a-e](?=\)$))\)|([A-J])(?:[).:]|选项|$))(.*)"
)
# An option's own text may hold capitals, as in "(B) Vitamin D" and "(A) (E)-hex-3-ene".
_ANOTHER_CHOICE = re.compile(
    r"^ ?(?:[,;/&]|and\b|or\b) ?\(?[A-J]\b|^ ?(?:or\b|\(?[A-J]\)?$)"
    r"|(?:[,;]|\band|\bor(?: [a-z]++)?) ?(?:\([A-J]\)(?!-)|(?<=[a-z] )[A-J][).:])"
)
# Matches the start of ", for all x", "(where c is a constant)" and ", k\in\mathbb{Z}".
_QUALIFIER = re.compile(
    r"[,; ]*+(?:\(?(?:(?:\\text\{|(?<=[ ,]))(?:for|where|with)\b|\\forall)"
    r"|(?<=[,(])(?<!\^\()(?=[a-zA-Z]\\in\\mathbb\{[A-Z]\}\)?$))(?!.*(?:=|\b(?:or|else|otherwise)\b))"
)
_GENERAL = re.compile(
    r"\b(?:all|every|each|any|some|arbitrary|constant)\b|\\forall|\\in\\mathbb|^\W*for n\\ge"
)
_CLOCK = re.compile(r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?:(?P<half>[ap])\.?m\.?)?", re.IGNORECASE)
_WORDS = re.compile(r"(?:[^\W\d_]|[ '])++")
# Matches the words before the value in "The total is 5" and "Final answer: 5".
_LEAD_IN = re.compile(r"[A-Za-z][A-Za-z' ]{2,80}?(?: (?:is|are)\b ?:?|(?<=nswer) ?:)(?=.)")
# Matches "4 m" and "9.8 m/s^{2}".
_ONE_LETTER_UNIT = re.compile(r"([-\d.]++) ([mgshLN])((?:/s)?(?:\^\{[23]\})?)")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_WORD_VALUES = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}


def same_gold(a: str, b: str) -> bool:
    """Says whether two golds are plainly one value in two spellings, such as `043` and `43.0`."""
    a = normalise(a)
    b = normalise(b)
    return spelling(a) == spelling(b) or _same_number(quantity(a), quantity(b)) is True


def plainly_equal(gold: str, answer: str) -> bool | None:
    """Compare two normalised answers."""
    gold, answer = without_names(gold, answer)
    if not gold or not answer:
        return False
    if spelling(gold) == spelling(answer):
        return True
    for compare in (_same_choice, _same_time, _same_quantity, _same_words, _prose_for_number):
        verdict = compare(gold, answer)
        if verdict is not None:
            return verdict
    return None


def without_names(gold: str, answer: str) -> tuple[str, str]:
    """Reduces `x = 6` and `(C) 6` to `6`, unless the gold asks for the equation or the letter."""
    choice = _choice(answer)
    if choice:
        if _choice(gold):
            return gold, answer
        answer = choice.value or answer
    if not _LEAD_IN.match(without_text_commands(gold)):
        answer = _without_lead_in(answer)
    gold = _unqualified(gold)
    answer = _unqualified(answer)
    gold_sides = sides(gold)
    answer_sides = sides(answer)
    if len(gold_sides) == 1 or _name_the_same(gold_sides, answer_sides):
        return gold_sides[-1], answer_sides[-1]
    return gold, answer


def _name_the_same(gold_sides: list[str], answer_sides: list[str]) -> bool:
    """Says whether the gold gives a value to a name, and the answer gives none to another."""
    if not is_name(gold_sides[0]):
        return False
    names = {gold_sides[0], answer_sides[0]}
    return len(answer_sides) == 1 or len(names) == 1 or names == {"y", "f(x)"}


def scales_to_try(gold: Quantity, answer: Quantity) -> list[Fraction]:
    """Returns the factors that may turn the answer's value into the gold's.

    There are none if their units clash.
    """
    if gold.unit and answer.unit and gold.unit != answer.unit:
        return []
    scale = answer.scale / gold.scale
    # A bare number beside a percentage may be either 35 or 0.35: the problem's wording decides.
    if (gold.unit, answer.unit) == ("%", None):
        return [scale, scale * 100]
    if (gold.unit, answer.unit) == (None, "%"):
        return [scale, scale / 100]
    return [scale]


def _unqualified(text: str) -> str:
    """Drops "for all x" or "where c is a constant". A condition such as "for x > 0" stays."""
    starts = [qualifier.start() for qualifier in _QUALIFIER.finditer(text)]
    if len(starts) != 1 or starts[0] == 0:
        return text
    words = " ".join(without_text_commands(text[starts[0] :]).split())
    if _GENERAL.search(words):
        return text[: starts[0]].rstrip(",( ")
    return text


def _without_lead_in(answer: str) -> str:
    words = without_text_commands(answer)
    lead_in = _LEAD_IN.match(words)
    return normalise(words[lead_in.end() :]) if lead_in else answer


def _prose_for_number(gold: str, answer: str) -> bool | None:
    """Words are no number, and the LaTeX parser would need seconds to find that out."""
    is_number = rational(quantity(gold).value) is not None
    if is_number and count_words(quantity(answer).value) > 1:
        return False
    return None


def _same_quantity(gold: str, answer: str) -> bool | None:
    expected = quantity(_as_digits(gold))
    given = quantity(_as_digits(answer))
    if expected.value == given.value and 1 in scales_to_try(expected, given):
        return True
    # Beside a plain number, the m of `4 m` is a unit; beside algebra it could be a variable.
    measure = _ONE_LETTER_UNIT.fullmatch(answer)
    if measure and rational(expected.value) is not None:
        number, letter, rest = measure.groups()
        given = quantity(rf"{number}\text{{{letter}}}{rest}")
    return _same_number(expected, given)


def _same_number(gold: Quantity, answer: Quantity) -> bool | None:
    expected = rational(gold.value)
    given = rational(answer.value)
    if expected is None or given is None:
        return None
    allowed = tolerance(gold.value, answer.value)
    return any(abs(expected - given * scale) <= allowed for scale in scales_to_try(gold, answer))


def _as_digits(text: str) -> str:
    return _WORD_VALUES.get(without_text_commands(text).lower(), text)


class _Choice(NamedTuple):
    letter: str
    value: str


def _same_choice(gold: str, answer: str) -> bool | None:
    expected = _choice(gold)
    given = _choice(answer)
    if expected is None or given is None:
        return None
    return expected.letter == given.letter


def _choice(text: str) -> _Choice | None:
    """Reads a single option, such as `(C) 29`."""
    option = _CHOICE.fullmatch(without_text_commands(text))
    if option is None:
        return None
    bracketed_letter, bare_letter, value = option.groups()
    if _ANOTHER_CHOICE.search(value):
        return None
    letter = bracketed_letter or bare_letter
    return _Choice(letter.upper(), value.strip())


def _same_time(gold: str, answer: str) -> bool | None:
    expected = _CLOCK.fullmatch(spelling(gold))
    given = _CLOCK.fullmatch(spelling(answer))
    if expected is None or given is None:
        return None
    shared_hours = _hours(expected, given) & _hours(given, expected)
    return expected["minute"] == given["minute"] and bool(shared_hours)


def _hours(time: re.Match[str], other: re.Match[str]) -> set[int]:
    """Returns the hours of the day that a time may mean, given the one that it is compared with."""
    hour = int(time["hour"])
    morning = hour % 12
    afternoon = morning + 12
    if time["half"]:
        return {afternoon} if time["half"].lower() == "p" else {morning}
    if other["half"] and 1 <= hour <= 12:
        return {morning, afternoon}
    return {hour}


def _same_words(gold: str, answer: str) -> bool | None:
    expected = without_text_commands(gold)
    given = without_text_commands(answer)
    if not (_WORDS.fullmatch(expected) and _WORDS.fullmatch(given)):
        return None
    if _letters(expected) == _letters(given):
        return True
    # `xy` and `yx` are one product, and `A and B` is a list, but `Amy` is not `May`.
    both = f"{gold} {answer}"
    may_be_algebra = re.fullmatch("[a-z]{2,3} [a-z]{2,3}", both)
    may_be_list = re.search(r"\b(?:and|or)\b", both)
    if may_be_algebra or may_be_list:
        return None
    return False


def _letters(words: str) -> str:
    """Drops case, spaces and an opening article."""
    return re.sub(r"^(?:the|an?) (?=\w\w)| ", "", words.casefold())
