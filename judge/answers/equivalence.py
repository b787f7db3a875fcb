"""Compare answers part by part. Runs in the worker.

Collections are matched here because math-verify pairs members by sorting, and rounds them.
"""

import math
from collections.abc import Iterable

from cot_audit_judge.answers import symbolic, units
from cot_audit_judge.answers.plain import plainly_equal, without_names
from cot_audit_judge.answers.quantities import Quantity, quantity, rational, scales_to_try
from cot_audit_judge.answers.structure import (
    Bracketed,
    bracketed,
    is_inequality,
    is_maths,
    is_name,
    is_set,
    matrix,
    members,
    sides,
    split,
)


def equivalent(gold: str, answer: str) -> bool | None:
    """Says whether two normalised answers mean the same. None means that it is not known."""
    verdict = plainly_equal(gold, answer)
    if verdict is not None or not (gold and answer):
        return verdict
    gold, answer = without_names(
        symbolic.with_named_derivatives(gold), symbolic.with_named_derivatives(answer)
    )
    if _is_region(gold) or _is_region(answer):
        return _same_region(gold, answer)
    if matrix(gold) or matrix(answer):
        return _same_matrix(gold, answer)
    expected = members(gold.replace(r"\emptyset", r"\{\}"))
    given = members(answer.replace(r"\emptyset", r"\{\}"))
    if expected == [gold] and given == [answer] and not (bracketed(gold) or bracketed(answer)):
        return _same_quantity(quantity(gold), quantity(answer))
    verdict = _same_collection(gold, expected, answer, given)
    # Commas also part words, and the "2 hours, 30 minutes" of one value.
    if verdict is False and not all(map(is_maths, expected + given)):
        return None
    return verdict


def _all(verdicts: Iterable[bool | None]) -> bool | None:
    given = set(verdicts)
    if False in given:
        return False
    return None if None in given else True


def _any(verdicts: Iterable[bool | None]) -> bool | None:
    given = set(verdicts)
    if True in given:
        return True
    return None if None in given else False


def _is_region(text: str) -> bool:
    return is_inequality(text) or r"\cup" in text or r"\mathbb" in text


def _same_quantity(gold: Quantity, answer: Quantity) -> bool | None:
    if not (gold.unit or answer.unit):
        return _same_without_units(gold, answer)
    if units.is_same_unit(gold.unit, answer.unit):
        return _same_value(gold, answer)
    if not (gold.unit and answer.unit):
        return _same_with_one_unit(gold, answer)
    if gold.is_in_a_base and answer.is_in_a_base:
        return False if _same_value(gold, answer) else None

    expected = _size(gold)
    given = _size(answer)
    if expected is None or given is None:
        return None
    return units.same_when_converted(gold, expected, answer, given)


def _same_value(gold: Quantity, answer: Quantity) -> bool | None:
    """Compares what stands before the units."""
    is_measured = units.is_measure(gold.unit or answer.unit)
    return _any(
        symbolic.same_expression(gold.value, answer.value, scale, is_measured)
        for scale in scales_to_try(gold, answer)
    )


def _same_without_units(gold: Quantity, answer: Quantity) -> bool | None:
    if rational(gold.value) is not None and rational(answer.value) is not None:
        return None  # `plainly_equal` has said all that can be said of two numbers
    verdict = _same_value(gold, answer)
    has_pi = r"\pi" in gold.value + answer.value
    if verdict is False and has_pi and _is_one_angle(gold.value, answer.value):
        return None
    return verdict


def _same_with_one_unit(gold: Quantity, answer: Quantity) -> bool | None:
    """The bare value may be in the other's unit, or in one that neither names."""
    unit = gold.unit or answer.unit
    verdict = _same_value(gold, answer)
    if verdict:
        return True if gold.agrees_with(answer) or units.is_unit(unit) else None

    measured = _size(gold if gold.unit else answer)
    bare = _size(answer if gold.unit else gold)
    if measured is None or bare is None or units.may_be_converted(measured, unit, bare):
        return None
    return verdict


def _size(amount: Quantity) -> float | None:
    """Returns None for algebra, and for the digits of another base."""
    value = symbolic.real_value(amount.value)
    if value is None or amount.is_in_a_base:
        return None
    return value * amount.scale


def _is_one_angle(gold: str, answer: str) -> bool:
    """Says whether one value may be in radians, and the other in degrees."""
    smaller, larger = sorted(abs(symbolic.real_value(text) or 0) for text in (gold, answer))
    return smaller > 0 and math.isclose(math.degrees(smaller), larger)


def _same_region(gold: str, answer: str) -> bool | None:
    expected = split(gold, r"\\cup")
    given = split(answer, r"\\cup")
    if len(expected) > 1 and _in_any_order(expected, given):
        return True
    expected = members(gold)
    given = members(answer)
    if len(expected) > 1 and _in_any_order(expected, given):
        return True
    return symbolic.same_region(gold, answer)


def _same_matrix(gold: str, answer: str) -> bool | None:
    expected = _rows(gold)
    given = _rows(answer)
    if expected is None or given is None:
        is_number = rational(gold) is not None or rational(answer) is not None
        return False if is_number else symbolic.same_expression(gold, answer)
    if list(map(len, expected)) != list(map(len, given)):
        return None  # a vector may be written as a row or as a column
    return _all(map(_in_order, expected, given))


def _rows(text: str) -> list[list[str]] | None:
    """Returns the rows of a matrix, taking a tuple for a column vector."""
    vector = bracketed(text)
    if vector is None:
        return matrix(text)
    rows = []
    for item in vector.items:
        row = bracketed(item)
        rows.append(row.items if row else [item])
    return rows


def _same_collection(gold: str, expected: list[str], answer: str, given: list[str]) -> bool | None:
    gold_tuple = bracketed(sides(gold)[-1])
    answer_tuple = bracketed(sides(answer)[-1])
    if gold_tuple and answer_tuple:
        return _same_tuple(gold_tuple, answer_tuple)
    if gold_tuple:
        return _is_bare_tuple(gold_tuple, answer, given)
    if answer_tuple:
        return _is_bare_tuple(answer_tuple, gold, expected)
    return _same_members(gold, expected, answer, given)


def _same_tuple(gold: Bracketed, answer: Bracketed) -> bool | None:
    verdict = _in_order(gold.items, answer.items)
    if not verdict or gold.brackets == answer.brackets:
        return verdict
    return False if len(gold.items) == 2 else None  # only two can be an interval's ends


def _same_members(gold: str, expected: list[str], answer: str, given: list[str]) -> bool | None:
    if not expected or not given:  # "no solutions" may also be a count of 0
        return None if "0" in expected + given else expected == given
    if len(expected) != len(given) and _names_several_unknowns(expected + given):
        return None
    if len(expected) == 1:  # one value may be written in several ways
        return _in_order(expected * len(given), given)
    if _names_several_unknowns(expected) and not any("=" in item for item in given):
        return _in_order(expected, given)
    return _same_list(gold, expected, answer, given)


def _same_list(gold: str, expected: list[str], answer: str, given: list[str]) -> bool | None:
    """Two roots come in any order. In a list that is longer or not sorted, order may matter."""
    if _in_order(expected, given):
        return True
    verdict = _in_any_order(expected, given)
    is_unordered = is_set(gold) or any(sign in gold + answer for sign in (r"\pm", "="))
    if not verdict or is_unordered or all(map(bracketed, expected)):
        return verdict
    values = [symbolic.real_value(item) or 0 for item in expected]
    return True if len(values) == 2 and values[0] < values[1] else None


def _names_several_unknowns(items: list[str]) -> bool:
    """This is true of `x=1, y=2`, but not of the roots `x=1, x=2` or `x_1=1, x_2=2`."""
    names = [item.partition("=")[0] for item in items if "=" in item]
    without_indices = {name.partition("_")[0] for name in names}
    return len(without_indices) > 1


def _is_bare_tuple(ordered: Bracketed, text: str, items: list[str]) -> bool | None:
    """Says whether a text such as `7, 2` or `y = 2, x = 7`, with these items, is the tuple."""
    named = {parts[0]: parts[-1] for parts in map(sides, items) if len(parts) > 1}
    if named and (len(named) < len(items) or not all(map(is_name, named))):
        return None
    if named and all(len(name) == 1 for name in named):
        items = [named[name] for name in sorted(named)]
    if len(items) == 1 and symbolic.real_value(items[0]) is None:
        return None  # as 2i + 3j may be the vector (2, 3)
    if is_set(text) or ordered.brackets != "()":
        return False if _in_any_order(ordered.items, items) is False else None
    return _in_order(ordered.items, items)


def _in_order(expected: list[str], given: list[str]) -> bool | None:
    return len(expected) == len(given) and _all(map(equivalent, expected, given))


def _in_any_order(expected: list[str], given: list[str]) -> bool | None:
    if len(expected) != len(given):
        return False
    unmatched = list(given)
    for item in expected:
        verdicts = [equivalent(item, other) for other in unmatched]
        if True not in verdicts:
            return _any(verdicts)
        del unmatched[verdicts.index(True)]
    return True
