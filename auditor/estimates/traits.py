"""The traits of CoTs by which the judge's errors may go."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import isfinite
from typing import Literal, NamedTuple

import numpy as np

from auditor.estimates.flaws import Flaw, steps_of
from auditor.stats.arrays import Flags, Floats, Integers
from auditor.stats.patterns import plain_scores
from auditor.text.phrases import Wording, in_full
from auditor.text.wording import shortened
from cot_audit_store.records import Rollout

FEWEST = 5  # labelled CoTs on each side of a trait, and labelled errors in a pattern
FEWEST_WITH_PHRASE = 8  # rarer ones could never be confirmed, and would only cost the others power
TESTED_PHRASES = 20
LONGEST_VALUE = 60  # characters. A longer text in a field is no category
MOST_TAGS = 20
FEWEST_DIGITS = 3
THIRDS = ("first", "middle", "last")

By = Literal["run", "benchmark", "length", "field", "words", "kind", "position"]
# What follows "flawed CoTs" in a sentence, around the trait's value.
CLAUSES: dict[By, str] = {
    "run": "of the run {}",
    "benchmark": "on {}",
    "length": "of {} characters",
    "field": "whose {}",
    "words": 'that say "{}"',
    "kind": 'whose flaw is of the kind "{}"',
    "position": "that go wrong in the {} third of their steps",
}


class Trait(NamedTuple):
    by: By
    value: str
    has: Flags  # for each CoT

    def splits(self, among: Flags) -> bool:
        """Whether enough of these CoTs have it, and enough do not."""
        holders = np.count_nonzero(self.has & among)
        return bool(FEWEST <= holders <= np.count_nonzero(among) - FEWEST)


def _categories(values: Sequence[str | None]) -> Iterator[tuple[str, Flags]]:
    column = np.array(values, object)
    counts = Counter(value for value in values if value is not None)
    for value in sorted(counts):
        if counts[value] >= FEWEST:
            yield value, column == value


def _ends(values: Floats, every: Floats | Integers) -> Iterator[tuple[str, float, Flags]]:
    """Marks the values that lie in the lowest and in the highest third of `every`."""
    low = np.nanquantile(every, 1 / 3, method="lower")
    high = np.nanquantile(every, 2 / 3, method="higher")
    yield "at most", float(low), values <= low
    yield "at least", float(high), values >= high


def of_rollouts(rollouts: Sequence[Rollout], every_length: Integers) -> Iterator[Trait]:
    for run, has in _categories([rollout.curve.run for rollout in rollouts]):
        yield Trait("run", run, has)
    for benchmark, has in _categories([rollout.curve.benchmark for rollout in rollouts]):
        yield Trait("benchmark", benchmark, has)
    lengths = np.array([len(rollout.response) for rollout in rollouts], float)
    for side, bound, has in _ends(lengths, every_length):
        yield Trait("length", f"{side} {bound:,.0f}", has)


def _in_few_digits(bound: float, quantities: Floats) -> str:
    """Rounds the bound, but never past another of the quantities."""
    if bound.is_integer():
        return f"{bound:.0f}"
    others = quantities[quantities != bound]
    for digits in range(FEWEST_DIGITS, 17):
        rounded = float(f"{bound:.{digits}g}")
        if (np.sign(others - rounded) * np.sign(others - bound) != -1).all():
            return f"{rounded:.{digits}g}"
    return str(bound)


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _of_field(values: Sequence[object]) -> Iterator[tuple[str, Flags]]:
    """A field is a quantity if it has only numbers, and more of them than it could have thirds."""
    given = [value for value in values if value is not None]
    numbers = {value for value in given if type(value) in (int, float)}
    if len(numbers) > len(THIRDS) and numbers.issuperset(given):
        quantities = np.array(values, float)  # with NaN for None
        for side, bound, has in _ends(quantities, quantities):
            yield f"{side} {_in_few_digits(bound, quantities)}", has
    else:
        yield from _categories([None if value is None else _as_text(value) for value in values])


def _is_simple(value: object) -> bool:
    if isinstance(value, str):
        return 0 < len(value) <= LONGEST_VALUE
    if isinstance(value, float):
        return isfinite(value)
    return isinstance(value, int) and value.bit_length() < 64


def _flattened(fields: Mapping[str, object], path: str = "") -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{path}{name}.")
        else:
            yield shortened(path + name, LONGEST_VALUE), value


def _tags_in(value: object) -> set[str]:
    """A long list is data, such as a CoT's tokens, and not a set of tags."""
    if not isinstance(value, list) or len(value) > MOST_TAGS:
        return set()
    return {item for item in value if isinstance(item, str) and _is_simple(item)}


def of_fields(rollouts: Sequence[Rollout]) -> Iterator[Trait]:
    fields = defaultdict[str, list[object]](lambda: [None] * len(rollouts))
    for row, rollout in enumerate(rollouts):
        for name, value in _flattened(rollout.extra):
            fields[name][row] = value
    for name, values in sorted(fields.items()):
        simple = [value if _is_simple(value) else None for value in values]
        for text, has in _of_field(simple):
            yield Trait("field", f"{name} is {text}", has)

        tags = [_tags_in(value) for value in values]
        for tag, count in sorted(Counter(chain.from_iterable(tags)).items()):
            if count >= FEWEST:
                has = np.array([tag in of_row for of_row in tags])
                yield Trait("field", f"{name} has {tag}", has)

        is_missing = np.array([value in (None, "") for value in values])
        yield Trait("field", f"{name} is missing", is_missing)


def _third(rollout: Rollout, flaw: Flaw) -> str | None:
    steps = len(steps_of(rollout)) if flaw.step else 0
    if flaw.step is None or flaw.step > steps:
        return None
    middle_of_step = (flaw.step - 0.5) / steps
    return THIRDS[int(middle_of_step * len(THIRDS))]


def of_kinds(flaws: Sequence[Flaw]) -> tuple[list[Trait], Flags]:
    """Returns the traits, and which labels name a kind at all."""
    kinds = [flaw.kind for flaw in flaws]
    traits = [Trait("kind", kind, has) for kind, has in _categories(kinds)]
    return traits, np.array([kind is not None for kind in kinds])


def of_positions(rollouts: Sequence[Rollout], flaws: Sequence[Flaw]) -> tuple[list[Trait], Flags]:
    """Returns the traits, and which labels mark a step at all."""
    thirds = list(map(_third, rollouts, flaws))
    traits = [Trait("position", third, has) for third, has in _categories(thirds)]
    return traits, np.array([third is not None for third in thirds])


def of_words(texts: Sequence[Wording], at_risk: Flags, is_error: Flags) -> tuple[list[Trait], int]:
    """Returns the phrases that look most promising, and how many there were to choose from."""
    read = [texts[row] for row in np.flatnonzero(at_risk).tolist()]
    holders: Counter[str] = Counter()
    with_error: Counter[str] = Counter()
    for text, errs in zip(read, is_error[at_risk], strict=True):
        phrases = text.phrases()
        holders.update(phrases)
        if errs:
            with_error.update(phrases)

    most = len(read) - FEWEST
    common = sorted(phrase for phrase in holders if FEWEST_WITH_PHRASE <= holders[phrase] <= most)
    scores = plain_scores(
        np.array([with_error[phrase] for phrase in common]),
        np.array([holders[phrase] for phrase in common]),
        int(is_error.sum()),
        len(read),
    )
    best = np.argsort(-scores, kind="stable")[:TESTED_PHRASES]
    traits = []
    for phrase in dict.fromkeys(in_full(common[place], read) for place in best):
        has = np.array([text.has(phrase) for text in texts])
        traits.append(Trait("words", phrase, has))
    return traits, len(common)
