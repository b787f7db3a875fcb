"""Comparisons that need no algebra. Each gives True, False, or None where it cannot tell."""

import re
from fractions import Fraction

from cot_audit_judge.answers.notation import normalise, spelling, without_text_commands
from cot_audit_judge.answers.prose import count_words
from cot_audit_judge.answers.quantities import Quantity, quantity, rational, tolerance
from cot_audit_judge.answers.structure import is_name, sides

_CHOICE = re.compile(
    r"(?:(?i:option|choice) ?)?(?:\(([A-J]|[a-e](?=\)$))\)|([A-J])(?:[).:]|选项|$))(.*)"
)
# An option's own text may hold capitals, as in "(B) Vitamin D" and "(A) (E)-hex-3-ene".
_ANOTHER_CHOICE = re.compile(
    r"^ ?(?:[,;/&]|and\b|or\b) ?\(?[A-J]\b|^ ?(?:or\b|\(?[A-J]\)?$)"
    r"|(?:[,;]|\band|\bor(?: [a-z]++)?) ?(?:\([A-J]\)(?!-)|(?<=[a-z] )[A-J][).:])"
)
_QUALIFIER = re.compile(
    r"[,; ]*+(?:\(?(?:(?:\\text\{|(?<=[ ,]))(?:for|where|with)\b|\\forall)"
    r"|(?<=[,(])(?<!\^\()(?=[a-zA-Z]\\in\\mathbb\{[A-Z]\}\)?$))(?!.*(?:=|\b(?:or|else|otherwise)\b))"
)
_GENERAL = re.compile(
    r"\b(?:all|every|each|any|some|arbitrary|constant)\b|\\forall|\\in\\mathbb|^\W*for n\\ge"
)
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?:([ap])\.?m\.?)?", re.IGNORECASE)
_WORDS = re.compile(r"(?:[^\W\d_]|[ '])++")
_LEAD_IN = re.compile(r"[A-Za-z][A-Za-z' ]{2,80}?(?: (?:is|are)\b ?:?|(?<=nswer) ?:)(?=.)")
_ONE_LETTER_UNIT = re.compile(r"([-\d.]++) ([mgshLN])((?:/s)?(?:\^\{[23]\})?)")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_WORD_VALUES = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}


def same_gold(a: str, b: str) -> bool:
    """Whether two golds are plainly one value in two spellings, such as `043` and `43.0`."""
    a, b = normalise(a), normalise(b)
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
    """Reduce `x = 6` and `(C) 6` to `6`, unless the gold asks for the equation or the letter."""
    if choice := _choice(answer):
        if _choice(gold):
            return gold, answer
        answer = choice[1] or answer
    if not _LEAD_IN.match(without_text_commands(gold)):
        answer = _without_lead_in(answer)
    gold, answer = _unqualified(gold), _unqualified(answer)
    gold_sides, answer_sides = sides(gold), sides(answer)
    names = {gold_sides[0], answer_sides[0]}
    same_name = len(answer_sides) == 1 or len(names) == 1 or names == {"y", "f(x)"}
    if len(gold_sides) == 1 or (is_name(gold_sides[0]) and same_name):
        return gold_sides[-1], answer_sides[-1]
    return gold, answer


def scales_to_try(gold: Quantity, answer: Quantity) -> list[Fraction]:
    """The factors that may turn the answer's value into the gold's; none if their units clash."""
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
    """Without "for all x" or "where c is a constant". A condition such as "for x > 0" stays."""
    found = list(_QUALIFIER.finditer(text))
    start = found[0].start() if len(found) == 1 else 0
    is_general = start and _GENERAL.search(" ".join(without_text_commands(text[start:]).split()))
    return text[:start].rstrip(",( ") if is_general else text


def _without_lead_in(answer: str) -> str:
    words = without_text_commands(answer)
    lead_in = _LEAD_IN.match(words)
    return normalise(words[lead_in.end() :]) if lead_in else answer


def _prose_for_number(gold: str, answer: str) -> bool | None:
    """Words are no number, and the LaTeX parser would need seconds to find that out."""
    is_number = rational(quantity(gold).value) is not None
    return False if is_number and count_words(quantity(answer).value) > 1 else None


def _same_quantity(gold: str, answer: str) -> bool | None:
    first, second = quantity(_as_digits(gold)), quantity(_as_digits(answer))
    if first.value == second.value and 1 in scales_to_try(first, second):
        return True
    # Beside a plain number, the m of `4 m` is a unit; beside algebra it could be a variable.
    if rational(first.value) is not None and (measure := _ONE_LETTER_UNIT.fullmatch(answer)):
        second = quantity(rf"{measure[1]}\text{{{measure[2]}}}{measure[3]}")
    return _same_number(first, second)


def _same_number(gold: Quantity, answer: Quantity) -> bool | None:
    expected, given = rational(gold.value), rational(answer.value)
    if expected is None or given is None:
        return None
    allowed = tolerance(gold.value, answer.value)
    return any(abs(expected - given * scale) <= allowed for scale in scales_to_try(gold, answer))


def _as_digits(text: str) -> str:
    return _WORD_VALUES.get(without_text_commands(text).lower(), text)


def _same_choice(gold: str, answer: str) -> bool | None:
    expected, given = _choice(gold), _choice(answer)
    return expected[0] == given[0] if expected and given else None


def _choice(text: str) -> tuple[str, str] | None:
    """The letter and the value of one option, such as `(C) 29`."""
    match = _CHOICE.fullmatch(without_text_commands(text))
    if match is None or _ANOTHER_CHOICE.search(match[3]):
        return None
    return (match[1] or match[2]).upper(), match[3].strip()


def _same_time(gold: str, answer: str) -> bool | None:
    expected, given = (_CLOCK.fullmatch(spelling(text)) for text in (gold, answer))
    if expected is None or given is None:
        return None
    return expected[2] == given[2] and bool(_hours(expected, given) & _hours(given, expected))


def _hours(time: re.Match[str], other: re.Match[str]) -> set[int]:
    """The hours of the day that a time may mean, given the one that it is compared with."""
    hour = int(time[1])
    if time[3]:
        return {hour % 12 + 12 * (time[3].lower() == "p")}
    return {hour % 12, hour % 12 + 12} if other[3] and 1 <= hour <= 12 else {hour}


def _same_words(gold: str, answer: str) -> bool | None:
    texts = [without_text_commands(text) for text in (gold, answer)]
    if not all(_WORDS.fullmatch(text) for text in texts):
        return None
    expected, given = (re.sub(r"^(?:the|an?) (?=\w\w)| ", "", text.casefold()) for text in texts)
    if expected == given:
        return True
    # `xy` and `yx` are one product, and `A and B` is a list, but `Amy` is not `May`.
    may_be_algebra = re.fullmatch("[a-z]{2,3} [a-z]{2,3}", f"{gold} {answer}")
    return None if may_be_algebra or re.search(r"\b(?:and|or)\b", f"{gold} {answer}") else False
