"""Where the answer of a CoT comes from, and the numbers behind it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from auditor.text.steps import Span, step_at

_COMMA = r"(?:,\\!|,|\{,\}|\\,)"
# Not the end of another number, an index, or the number of a step.
_STARTS = r"(?<![\d_])(?<!_\{)(?<!\d\.)(?<![Ss]tep )(?!(?<![^\n])\d+\. )"
# Matches 42, 3.14, 1,234 and 1{,}234.
_NUMBER = re.compile(
    rf"(?=\d){_STARTS}(?:[1-9]\d{{0,2}}(?:{_COMMA}\d{{3}}(?!\d))+|\d+)(?:\.\d+)?",
)
# Matches the end of a calculation just before its result, such as "* 4 = ".
_CALCULATED = re.compile(r"(?:[-+*/×·÷^]|\\times|\\cdot|\\div) *\(?[\d.,]+\)? *= *\Z")
# These two match around a number that a sentence ends on, as in "the sum is 78."
_RESULT_BEFORE = re.compile(r"(?:=|\bis|\bare|\bbe|boxed\{)[ $*-]*(?:\\\( *)?\Z")
_RESULT_AFTER = re.compile(r"[ $*}]*(?:\\[)\]])?(?:[.,;](?!\d)|\r?$)", re.M)
_LOOK_BACK = 30  # characters
_RARE = 5  # a number of two digits that more steps hold has most likely several meanings


class Origin(NamedTuple):
    step: int
    number: str


@lru_cache(maxsize=4096)
def _plain(number: str) -> str:
    """Returns one spelling for a number: 1234.5 for `01,234.50`."""
    whole, _, decimals = re.sub(r"[^\d.]", "", number).partition(".")
    whole = whole.lstrip("0") or "0"
    decimals = decimals.rstrip("0")
    return f"{whole}.{decimals}" if decimals else whole


def as_number(answer: str) -> str | None:
    """Returns the answer in one spelling and without its sign, if it is just a number."""
    number = _NUMBER.fullmatch(answer.strip(" $").lstrip("-"))
    return _plain(number[0]) if number else None


def find_number(number: str, text: str) -> Iterator[Span]:
    """Finds 1234 in `1,234` and `1234.0`, but not in `51234`, `1234.5` or `1,234,567`."""
    last_digits = number.partition(".")[0][-3:]
    if last_digits not in text:  # this is far quicker to learn
        return
    for match in _NUMBER.finditer(text):
        if _plain(match[0]) == number:
            yield match.span()


def find_answer(answer: str, text: str) -> Iterator[Span]:
    """Finds the answer however it is spaced, but not `B` in `ABC`, or `1/2` in `11/25`."""
    if number := as_number(answer):
        return find_number(number, text)
    characters = "".join(answer.split())
    spaced = " ?".join(map(re.escape, characters))
    pattern = rf"(?<![^\W_]){spaced}(?![^\W_]|\.\d)"
    flags = re.IGNORECASE if len(answer) > 1 else re.NOFLAG
    return (match.span() for match in re.finditer(pattern, text, flags))


def first_result(text: str, spans: Sequence[Span], answer: str) -> int | None:
    """Returns the first step that ends on the answer. Its first appearance may be a coincidence."""
    for start, end in find_answer(answer, text):
        if _RESULT_AFTER.match(text, end) and _follows(_RESULT_BEFORE, text, start):
            return step_at(spans, start)
    return None


def _follows(pattern: re.Pattern[str], text: str, offset: int) -> bool:
    return bool(pattern.search(text, max(0, offset - _LOOK_BACK), offset))


def origins(
    text: str, spans: Sequence[Span], step: int, problem: str, traced: str | None = None
) -> Iterator[Origin]:
    """Goes back through the steps that this one takes numbers from, and those that they do.

    The numbers of the problem need no tracing, and nor does `traced`.
    """
    if not spans:
        return
    _, end = spans[step - 1]
    borrowed = _borrowed_numbers(text, spans, end)
    seen = {traced, *map(_plain, _NUMBER.findall(problem))}
    waiting: list[Origin] = []
    while True:
        waiting += [origin for origin in borrowed[step] if origin.number not in seen]
        seen.update(origin.number for origin in borrowed[step])
        waiting = [origin for origin in waiting if origin.step < step]
        if not waiting:
            return
        nearest = max(waiting)
        yield nearest
        step = nearest.step


def _borrowed_numbers(text: str, spans: Sequence[Span], end: int) -> defaultdict[int, list[Origin]]:
    """Returns, for each step up to `end`, the origins of the numbers that it takes from others."""
    steps_with: dict[str, list[int]] = defaultdict(list)
    last_calculated: dict[str, int] = {}
    borrowed: defaultdict[int, list[Origin]] = defaultdict(list)
    for match in _NUMBER.finditer(text, 0, end):
        number = _plain(match[0])
        if len(number) == 1:  # a single digit is everywhere
            continue
        step = step_at(spans, match.start())
        steps = steps_with[number]
        is_new_in_step = not steps or steps[-1] != step
        if _RESULT_AFTER.match(text, match.end()) and _follows(_CALCULATED, text, match.start()):
            last_calculated[number] = step
        elif steps and is_new_in_step:
            source = _source(number, steps, last_calculated.get(number))
            if source is not None:
                borrowed[step].append(Origin(source, number))
        if is_new_in_step:
            steps.append(step)
    return borrowed


def _source(number: str, earlier_steps: list[int], last_calculated: int | None) -> int | None:
    """A number comes from the step where it first appears.

    One of only two digits comes from where it was last calculated, if it ever was.
    """
    digits = number.replace(".", "").lstrip("0")
    if len(digits) > 2:
        return earlier_steps[0]
    if last_calculated is not None:
        return last_calculated
    if len(earlier_steps) <= _RARE:
        return earlier_steps[0]
    return None
