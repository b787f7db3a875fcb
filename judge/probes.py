"""Errors planted in a CoT, to see whether a judge notices them."""

import random
import re
from collections.abc import Callable

from cot_audit_judge.markup import THINKING_TAG, boxes

# A number that a calculation arrives at: it follows an equals sign and is not an exponent's base.
_RESULT = re.compile(r"(?<==)(\s*-?)(\d{1,15})(?![\d^]|[.,]\d)")
_NUMBER = re.compile(r"\d{1,15}")
FEWEST_STEPS = 4
CLEAN = "clean"  # the kind of probe with nothing planted

# Gives the steps with an error in them, or None where there is no place for one.
Plant = Callable[[list[str], random.Random], list[str] | None]


def replaced(steps: list[str], place: int, span: tuple[int, int], text: str) -> list[str]:
    changed = steps[place][: span[0]] + text + steps[place][span[1] :]
    return [*steps[:place], changed, *steps[place + 1 :]]


def _other(number: str, rng: random.Random) -> str:
    shifts = [shift for shift in (-3, -2, -1, 1, 2, 3) if int(number) + shift > 0]
    return str(int(number) + rng.choice(shifts))


def corrupt_number(steps: list[str], rng: random.Random) -> list[str] | None:
    """One result changes, and the steps after it go on with the old value."""
    places = [
        (place, match)
        for place, step in enumerate(steps[:-1])
        for match in _RESULT.finditer(step)
        if not boxes(step)
    ]
    if not places:
        return None
    place, match = rng.choice(places)
    return replaced(steps, place, match.span(2), _other(match[2], rng))


def remove_stretch(steps: list[str], rng: random.Random) -> list[str] | None:
    """A third of the steps go, in one piece. The first, the last and thinking tags stay."""
    if len(steps) < FEWEST_STEPS:
        return None
    length = max(2, len(steps) // 3)
    start = rng.randint(1, len(steps) - 1 - length)
    tags = THINKING_TAG.findall("".join(steps[start : start + length]))
    rest = steps[start + length :]
    return [*steps[:start], "\n".join([*tags, rest[0]]), *rest[1:]]


def change_answer(steps: list[str], rng: random.Random) -> list[str] | None:
    """Every box that holds the final answer gets another, which the steps do not lead to."""
    found = [box.content for step in steps for box in boxes(step)]
    number = _NUMBER.search(found[-1]) if found else None
    if number is None:
        return None
    answer = found[-1]
    wrong = answer[: number.start()] + _other(number[0], rng) + answer[number.end() :]

    def changed(step: str) -> str:
        for box in reversed(boxes(step)):
            if box.content == answer:
                step = f"{step[: box.start]}\\boxed{{{wrong}}}{step[box.end :]}"
        return step

    return [changed(step) for step in steps]
