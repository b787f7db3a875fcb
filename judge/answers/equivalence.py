"""Compare answers part by part. Runs in the worker.

Collections are matched here because math-verify pairs members by sorting, and rounds them.
"""

from cot_audit_judge.answers import symbolic
from cot_audit_judge.answers.plain import plainly_equal, scales_to_try, without_names
from cot_audit_judge.answers.quantities import quantity
from cot_audit_judge.answers.structure import (
    bracketed,
    is_inequality,
    is_name,
    is_set,
    matrix,
    members,
    sides,
    split,
)


def equivalent(gold: str, answer: str) -> bool:
    """Whether two normalised answers mean the same."""
    verdict = plainly_equal(gold, answer)
    if verdict is not None:
        return verdict
    gold, answer = without_names(*map(symbolic.with_named_derivatives, (gold, answer)))
    if any(is_inequality(text) or r"\cup" in text or r"\mathbb" in text for text in (gold, answer)):
        return _same_region(gold, answer)
    if matrix(gold) or matrix(answer):
        return _same_matrix(gold, answer)
    expected, given = members(gold), members(answer)
    if any(is_set(one) and bracketed(other) for one, other in ((gold, answer), (answer, gold))):
        return False
    if expected != [gold] or given != [answer]:
        return _same_members(expected, given)
    first, second = bracketed(gold), bracketed(answer)
    if first and second:
        return first.brackets == second.brackets and _in_order(first.items, second.items)
    return not (first or second) and _same_value(gold, answer)


def _same_value(gold: str, answer: str) -> bool:
    expected, given = quantity(gold), quantity(answer)
    return any(
        symbolic.same_expression(expected.value, given.value, scale)
        for scale in scales_to_try(expected, given)
    )


def _same_region(gold: str, answer: str) -> bool:
    expected, given = split(gold, r"\\cup"), split(answer, r"\\cup")
    if len(expected) > 1 and _in_any_order(expected, given):
        return True
    expected, given = members(gold), members(answer)
    if len(expected) > 1 and _in_any_order(expected, given):
        return True
    return symbolic.same_region(gold, answer)


def _same_matrix(gold: str, answer: str) -> bool:
    expected, given = _rows(gold), _rows(answer)
    if expected is None or given is None:
        return symbolic.same_expression(gold, answer)
    return len(expected) == len(given) and all(map(_in_order, expected, given))


def _rows(text: str) -> list[list[str]] | None:
    """The rows of a matrix, taking a tuple for a column vector."""
    vector = bracketed(text)
    if vector is None:
        return matrix(text)
    return [row.items if (row := bracketed(item)) else [item] for item in vector.items]


def _same_members(expected: list[str], given: list[str]) -> bool:
    if expected == [r"\emptyset"] or given == [r"\emptyset"]:
        return not expected or not given
    if len(expected) == 1 and len(given) > 1:
        # Either a tuple without its brackets, or one value written in several ways.
        if _is_bare_tuple(expected[0], given):
            return True
        return not _names_several_unknowns(given) and _in_order(expected * len(given), given)
    if len(given) == 1 and len(expected) > 1:
        return _is_bare_tuple(given[0], expected)
    if _names_several_unknowns(expected) and not any("=" in item for item in given):
        return _in_order(expected, given)
    return _in_any_order(expected, given)


def _names_several_unknowns(items: list[str]) -> bool:
    """True of `x=1, y=2`, but not of the roots `x=1, x=2` or `x_1=1, x_2=2`."""
    return len({item.partition("=")[0].partition("_")[0] for item in items if "=" in item}) > 1


def _is_bare_tuple(text: str, items: list[str]) -> bool:
    """Whether `7, 2` or `y = 2, x = 7` spells out the tuple `text`."""
    ordered = bracketed(sides(text)[-1])
    if ordered is None or ordered.brackets != "()":
        return False
    named = {parts[0]: parts[-1] for parts in map(sides, items) if len(parts) > 1}
    if named and (len(named) < len(items) or not all(map(is_name, named))):
        return False
    if named and all(len(name) == 1 for name in named):
        items = [named[name] for name in sorted(named)]
    return _in_order(ordered.items, items)


def _in_order(expected: list[str], given: list[str]) -> bool:
    return len(expected) == len(given) and all(map(equivalent, expected, given))


def _in_any_order(expected: list[str], given: list[str]) -> bool:
    if len(expected) != len(given):
        return False
    unmatched = list(given)
    for item in expected:
        match = next((other for other in unmatched if equivalent(item, other)), None)
        if match is None:
            return False
        unmatched.remove(match)
    return True
