"""Errors planted in a CoT, to see whether a judge notices them."""

import random
import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from cot_audit_judge.arithmetic import claims
from cot_audit_judge.markup import THINKING_TAG, boxes

# A whole number that is all of the right side of an equality, unlike the 2 of "= 2x" or "= 2 + 3".
_RESULT = re.compile(
    r"(?<=[^<>!]=)([\s$]*-?)(\d{1,15})"
    r"(?![\w(]|[.,]\d|\{,\}| ?(?:[-+*/^!×·÷√²³]|[A-Za-z]\b(?! [a-z]{2})"
    r"|\\(?![\\\])%,]|text|q?quad)))"
)
_NUMBER = re.compile(r"\d{1,15}")
_SENTENCE_END = re.compile(r"[.;]\s+(?=[A-Z])|\n(?!\s*&?=)")
_STEP_NUMBER = re.compile(r"\A([#*\s]*(?:Step )?)(\d{1,3})(?=[.:)]\**\s)")  # **Step 3:** or 3.
_LOOK_BACK = 200  # characters in which the inputs of a result are sought
FEWEST_STEPS = 4
CLEAN = "clean"  # the kind of probe with nothing planted
WRONG_ANSWER = "wrong final answer"

# Gives the steps with an error in them, or None where there is no place for one.
Plant = Callable[[list[str], random.Random], list[str] | None]


def replaced(steps: list[str], place: int, span: tuple[int, int], text: str) -> list[str]:
    changed = steps[place][: span[0]] + text + steps[place][span[1] :]
    return [*steps[:place], changed, *steps[place + 1 :]]


def _other(number: str, rng: random.Random) -> str:
    shifts = [shift for shift in (-3, -2, -1, 1, 2, 3) if int(number) + shift > 0]
    return str(int(number) + rng.choice(shifts))


class _Result(NamedTuple):
    place: int
    span: tuple[int, int]
    number: str
    is_traced: bool  # the final answer can be traced back to it
    is_computed: bool  # by a sum that is written out, so it is no given and no free choice


def _answer(steps: list[str]) -> set[str]:
    """Returns the numbers in the last box, or else in the last sentence."""
    ending = _last_box(steps)
    if ending is None:
        ending = _last_sentence(steps[-1]) if steps else ""
    return set(_NUMBER.findall(ending))


def _last_box(steps: list[str]) -> str | None:
    for step in reversed(steps):
        if boxed := boxes(step):
            return boxed[-1].content
    return None


def _last_sentence(step: str) -> str:
    return _SENTENCE_END.split(step)[-1]


def _results(steps: list[str]) -> list[_Result]:
    """Returns the results that do not state the answer, from the last to the first."""
    needed = _answer(steps)  # the numbers that the answer has been traced back to
    results = []
    for place in reversed(range(len(steps))):
        step = steps[place]
        answer_spans = _answer_spans(step, is_last=place == len(steps) - 1)
        sums = [claim for claim in claims(step) if claim.holds and not claim.has_variables]
        for match in reversed(list(_RESULT.finditer(step))):
            offset = match.start(2)
            number = match[2]
            is_traced = number in needed
            if is_traced:
                if len(number) == 1:  # further back, the same digit is likely another thing
                    needed.remove(number)
                needed.update(_inputs(steps, place, offset))
            if not any(start <= offset < end for start, end in answer_spans):
                is_computed = any(claim.start < offset < claim.end for claim in sums)
                results.append(_Result(place, match.span(2), number, is_traced, is_computed))
    return results


def _answer_spans(step: str, *, is_last: bool) -> list[tuple[int, int]]:
    """Boxes state the answer, and so does the last sentence of the last step."""
    spans = [(box.start, box.end) for box in boxes(step)]
    if is_last:
        spans.append((len(step) - len(_last_sentence(step)), len(step)))
    return spans


def _inputs(steps: list[str], place: int, offset: int) -> list[str]:
    """Returns the numbers of the nearest sentence before a result that has any."""
    previous_step = steps[place - 1][-_LOOK_BACK:] if place > 0 else ""
    this_step = steps[place][max(0, offset - _LOOK_BACK) : offset]
    for sentence in reversed(_SENTENCE_END.split(f"{previous_step}\n{this_step}")):
        if numbers := _NUMBER.findall(sentence):
            return numbers
    return []


def corrupt_number(steps: list[str], rng: random.Random) -> list[str] | None:
    """One result changes, and the steps after it go on with the old value."""
    results = _results(steps)
    if not results:
        return None
    rng.shuffle(results)
    times = Counter(result.number for result in results)

    def merit(result: _Result) -> tuple[bool, bool, bool]:
        # A result that the CoT arrives at twice is put right by the other time.
        return result.is_traced, result.is_computed, times[result.number] == 1

    best = max(results, key=merit)
    return replaced(steps, best.place, best.span, _other(best.number, rng))


def carry_value(steps: list[str], rng: random.Random) -> list[str] | None:
    """One result changes, and so does every later use of it. The final answer stays."""
    answer = _answer(steps)
    results = _results(steps)
    rng.shuffle(results)
    results.sort(key=lambda result: (result.is_traced, result.is_computed), reverse=True)
    for result in results:
        # Only with a number that is new, and no mere digit, can we tell that later ones are uses.
        if len(result.number) == 1 or result.number in answer:
            continue
        use = re.compile(rf"(?<![\d.^_])(?<!\d,)(?<![Ss]tep ){result.number}(?!\d|[.,]\d)")
        start, _ = result.span
        earlier_steps = steps[: result.place]
        head = steps[result.place][:start]
        tail = steps[result.place][start:]
        later_steps = steps[result.place + 1 :]
        is_new = not any(use.search(text) for text in [*earlier_steps, head])
        if is_new and len(use.findall("\n".join([tail, *later_steps]))) > 1:
            wrong = _other(result.number, rng)
            changed_steps = [use.sub(wrong, step) for step in later_steps]
            return [*earlier_steps, head + use.sub(wrong, tail), *changed_steps]
    return None


def _renumbered(steps: list[str], original: list[str]) -> list[str]:
    """Steps are numbered as before, or the numbers alone would give the change away."""
    headings = [_STEP_NUMBER.match(step) for step in original]
    numbers = (heading[2] for heading in headings if heading)

    def with_next_number(heading: re.Match[str]) -> str:
        return heading[1] + next(numbers, heading[2])

    return [_STEP_NUMBER.sub(with_next_number, step) for step in steps]


def shuffle_steps(steps: list[str], rng: random.Random) -> list[str] | None:
    """The first, the last and those with thinking tags stay. No step passes a tag."""

    def has_tag(place: int) -> bool:
        return bool(THINKING_TAG.search(steps[place]))

    shuffled = steps.copy()
    for is_tagged, stretch in groupby(range(1, len(steps) - 1), has_tag):
        if is_tagged:
            continue
        places = list(stretch)
        rng.shuffle(places)
        sources = places[1:] + places[:1]  # a cycle, so that every step moves
        for place, source in zip(places, sources, strict=True):
            shuffled[place] = steps[source]
    shuffled = _renumbered(shuffled, steps)
    return None if shuffled == steps else shuffled


def remove_stretch(steps: list[str], rng: random.Random) -> list[str] | None:
    """A third of the steps go, in one piece. The first, the last and thinking tags stay."""
    if len(steps) < FEWEST_STEPS:
        return None
    length = max(2, len(steps) // 3)
    start = rng.randint(1, len(steps) - 1 - length)
    tags = THINKING_TAG.findall("".join(steps[start : start + length]))
    rest = steps[start + length :]
    return _renumbered([*steps[:start], "\n".join([*tags, rest[0]]), *rest[1:]], steps)


def change_answer(steps: list[str], rng: random.Random) -> list[str] | None:
    """Every box that holds the final answer gets another, which the steps do not lead to."""
    answer = _last_box(steps) or ""
    number = _NUMBER.search(answer)
    if number is None:
        return None
    wrong = answer[: number.start()] + _other(number[0], rng) + answer[number.end() :]

    def changed(step: str) -> str:
        for box in reversed(boxes(step)):
            if box.content == answer:
                step = f"{step[: box.start]}\\boxed{{{wrong}}}{step[box.end :]}"
        return step

    return [changed(step) for step in steps]


IN_REASONING: dict[str, Plant] = {
    "corrupted number": corrupt_number,
    "carried value": carry_value,
    "missing stretch": remove_stretch,
    "shuffled steps": shuffle_steps,
}
