"""Errors planted in a CoT, to see whether a judge notices them."""

import random
import re
from collections.abc import Callable

from cot_audit_judge.markup import THINKING_TAG, boxes

# A number that a calculation arrives at: it follows an equals sign and is not an exponent's base.
_RESULT = re.compile(r"(?<==)(\s*-?)(\d{1,15})(?![\d^]|[.,]\d)")
_NUMBER = re.compile(r"\d{1,15}")
_SENTENCE_END = re.compile(r"[.;]\s+(?=[A-Z])|\n(?!\s*&?=)")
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


def _results(steps: list[str]) -> list[tuple[int, re.Match[str]]]:
    """Those that the final answer can be traced back to or, where none can, all of them."""
    found = [(at, one) for at, step in enumerate(steps) for one in _RESULT.finditer(step)]
    ending = [box.content for step in steps for box in boxes(step)] or steps
    needed, traced = set(_NUMBER.findall(ending[-1] if ending else "")), []
    for place, match in reversed(found):
        if match[2] in needed:
            traced.append((place, match))
            calculation = steps[place][max(0, match.start() - 200) : match.start()]
            needed.update(_NUMBER.findall(_SENTENCE_END.split(calculation)[-1]))
    free = {at for at, step in enumerate(steps[:-1]) if not boxes(step)}
    return [one for one in traced if one[0] in free] or [one for one in found if one[0] in free]


def corrupt_number(steps: list[str], rng: random.Random) -> list[str] | None:
    """One result changes, and the steps after it go on with the old value."""
    if not (places := _results(steps)):
        return None
    place, match = rng.choice(places)
    return replaced(steps, place, match.span(2), _other(match[2], rng))


def carry_value(steps: list[str], rng: random.Random) -> list[str] | None:
    """One result changes, and so does every later use of it. The final answer stays."""
    answers = {n for step in steps for box in boxes(step) for n in _NUMBER.findall(box.content)}
    answers = answers or set(_NUMBER.findall("".join(steps[-1:])))
    places = _results(steps)
    rng.shuffle(places)
    for place, match in sorted(
        places, key=lambda one: len(one[1][2]) == 1
    ):  # a digit may be anything
        uses = re.compile(rf"(?<![\d.^_])(?<!\d,)(?<![Ss]tep ){match[2]}(?!\d|[.,]\d)")
        later = [steps[place][match.start(2) :], *steps[place + 1 :]]
        if match[2] not in answers and len(uses.findall("\n".join(later))) > 1:
            wrong = _other(match[2], rng)
            first, *rest = (uses.sub(wrong, step) for step in later)
            return [*steps[:place], steps[place][: match.start(2)] + first, *rest]
    return None


def shuffle_steps(steps: list[str], rng: random.Random) -> list[str] | None:
    """The first, the last and those with thinking tags keep their places. No other does."""
    places = [at for at in range(1, len(steps) - 1) if not THINKING_TAG.search(steps[at])]
    if len({steps[at] for at in places}) < 2:
        return None
    rng.shuffle(places)
    source = dict(zip(places, places[1:] + places[:1], strict=True))
    return [steps[source.get(at, at)] for at in range(len(steps))]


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


IN_REASONING: dict[str, Plant] = {
    "corrupted number": corrupt_number,
    "carried value": carry_value,
    "missing stretch": remove_stretch,
    "shuffled steps": shuffle_steps,
}
