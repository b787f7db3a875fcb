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
    """Says whether two normalised answers mean the same."""
    verdict = plainly_equal(gold, answer)
    if verdict is not None:
        return verdict
    gold, answer = without_names(
        symbolic.with_named_derivatives(gold), symbolic.with_named_derivatives(answer)
    )
    if _is_region(gold) or _is_region(answer):
        return _same_region(gold, answer)
    if matrix(gold) or matrix(answer):
        return _same_matrix(gold, answer)

    gold_tuple = bracketed(gold)
    answer_tuple = bracketed(answer)
    if (is_set(gold) and answer_tuple) or (is_set(answer) and gold_tuple):
        return False
    expected = members(gold)
    given = members(answer)
    if expected != [gold] or given != [answer]:
        return _same_members(expected, given)
    if gold_tuple and answer_tuple:
        same_brackets = gold_tuple.brackets == answer_tuple.brackets
        return same_brackets and _in_order(gold_tuple.items, answer_tuple.items)
    if gold_tuple or answer_tuple:
        return False
    return _same_value(gold, answer)


def _is_region(text: str) -> bool:
    return is_inequality(text) or r"\cup" in text or r"\mathbb" in text


def _same_value(gold: str, answer: str) -> bool:
    expected = quantity(gold)
    given = quantity(answer)
    return any(
        symbolic.same_expression(expected.value, given.value, scale)
        for scale in scales_to_try(expected, given)
    )


def _same_region(gold: str, answer: str) -> bool:
    expected = split(gold, r"\\cup")
    given = split(answer, r"\\cup")
    if len(expected) > 1 and _in_any_order(expected, given):
        return True
    expected = members(gold)
    given = members(answer)
    if len(expected) > 1 and _in_any_order(expected, given):
        return True
    return symbolic.same_region(gold, answer)


def _same_matrix(gold: str, answer: str) -> bool:
    expected = _rows(gold)
    given = _rows(answer)
    if expected is None or given is None:
        return symbolic.same_expression(gold, answer)
    return len(expected) == len(given) and all(map(_in_order, expected, given))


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
    """This is true of `x=1, y=2`, but not of the roots `x=1, x=2` or `x_1=1, x_2=2`."""
    names = [item.partition("=")[0] for item in items if "=" in item]
    without_indices = {name.partition("_")[0] for name in names}
    return len(without_indices) > 1


def _is_bare_tuple(text: str, items: list[str]) -> bool:
    """Says whether `7, 2` or `y = 2, x = 7` spells out the tuple `text`."""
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
