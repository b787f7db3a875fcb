"""Equality of single expressions, equations and regions, by math-verify. Runs in the worker."""

import re
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy  # type: ignore[import-untyped]
from math_verify import LatexExtractionConfig, parse, verify
from math_verify.parser import NormalizationConfig
from sympy.parsing import sympy_parser  # type: ignore[import-untyped]

from cot_audit_judge.answers.quantities import rational, tolerance
from cot_audit_judge.answers.structure import bracketed, is_inequality, split

# LaTeX only: the plain-expression extractor ends in eval(). Units stay: it would read `2m` as 2.
_LATEX = LatexExtractionConfig(
    boxed_match_priority=0,
    normalization_config=NormalizationConfig(units=False, malformed_operators=False),
)
_NUMBER_LITERAL = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:/\d+)?")
# The parser reads `x(x+6)` as a call, and `2(\frac{1}{2})` as two and a half.
_IMPLIED_PRODUCT = re.compile(r"(?<![A-Za-z\\])([a-eijkm-z]|(?<![_^])\d)(?=\()")

_ODD_ROOT_OF_NEGATIVE = re.compile(r"(\\sqrt\[[3579]\]\{)-(\d+\})")  # meant real, read as complex
# Matches \{x | x > 0\} and \{x \in \mathbb{R} : x > 0\}.
_SET_BUILDER = re.compile(r"\\\{ ?[a-z] ?(?:\\in ?\\mathbb\{R\})?(?:\\mid|[|:]) ?(.+)\\\}")
# The parser would evaluate dy/dt to 0, so a derivative becomes an unknown: y_{901} for the first.
_DERIVATIVE_MARK = "90"
_LEIBNIZ = re.compile(
    r"\\frac\{\{?d\}?(?:\^\{(\d)\})? ?([a-zA-Z])\}\{\{?d\}? ?[a-z](?:\^\{\d\})?\}"
)
_PRIMED = re.compile(r"(?<![A-Za-z\\])([a-zA-Z])(?:('++)|\^\{?((?:\\prime ?)++)\}?)(?:\([a-z]\))?")
_DOTTED = re.compile(r"\\(d?)dot ?\{([a-zA-Z])\}")


def with_named_derivatives(text: str) -> str:
    """Writes each derivative in an equation as an unknown, whatever its notation."""
    if "=" not in text:
        return text
    text = text.replace(r"\text{d}", "d")
    text = _LEIBNIZ.sub(_name_leibniz, text)
    text = _DOTTED.sub(_name_dotted, text)
    text = _PRIMED.sub(_name_primed, text)
    for letter in set(re.findall(rf"([a-zA-Z])_\{{{_DERIVATIVE_MARK}\d", text)):
        text = re.sub(rf"(?<![A-Za-z\\]){letter}\([a-z]\)", letter, text)  # y(t) is y
    return text.strip()


def _derivative(letter: str, order: int | str) -> str:
    return f"{letter}_{{{_DERIVATIVE_MARK}{order}}}"


def _name_leibniz(fraction: re.Match[str]) -> str:
    """Names `\\frac{dy}{dt}` and `\\frac{d^{2}y}{dt^{2}}`."""
    order, letter = fraction.groups()
    return " " + _derivative(letter, order or 1)


def _name_dotted(dotted: re.Match[str]) -> str:
    """Names `\\dot{y}` and `\\ddot{y}`."""
    second_dot, letter = dotted.groups()
    return " " + _derivative(letter, 2 if second_dot else 1)


def _name_primed(primed: re.Match[str]) -> str:
    """Names `y''`, `y'(t)` and `y^{\\prime}`."""
    letter, marks, commands = primed.groups()
    order = len(marks) if marks else commands.count(r"\prime")
    return _derivative(letter, order)


def refuse_python_source() -> None:
    """Let sympy's eval-based string parser see only numbers, whoever calls it."""
    stringify = sympy_parser.stringify_expr

    def numbers_only(source: str, *arguments: Any) -> Any:
        if source.isascii() and source.isidentifier():  # sympy names its own symbols this way
            return f"Symbol({source!r})"
        if not _NUMBER_LITERAL.fullmatch(source):
            raise ValueError("An answer is never evaluated as Python.")
        return stringify(source, *arguments)

    sympy_parser.stringify_expr = numbers_only


def same_expression(gold: str, answer: str, scale: Fraction = Fraction(1)) -> bool:
    """Says whether the gold equals the answer times `scale`."""
    expected = _parse(gold)
    given = _parse(answer)
    if expected is None or given is None:
        return False
    # sympy raises all manner of errors on nonsense. Exhaustion never gets here: see `worker`.
    with suppress(Exception):
        if _is_scalar(expected) and _is_scalar(given):
            difference = _exact(expected) - _exact(given) * sympy.Rational(scale)
            verdict = _is_zero(difference, tolerance(gold, answer))
            if verdict is not None:
                return verdict
            expected = _exact(expected)
            given = _exact(given) * sympy.Rational(scale)
        elif isinstance(expected, sympy.Eq) and isinstance(given, sympy.Eq):
            verdict = _same_equation(expected, given)
            if verdict is not None:
                return verdict
    return _verify(expected, given)


def same_region(gold: str, answer: str) -> bool:
    """Says whether inequalities, intervals or unions of them cover the same numbers."""
    with suppress(Exception):
        expected = _region(gold)
        given = _region(answer)
        if expected is not None and given is not None:
            return _verify(expected, given)
    return same_expression(gold, answer)


def _verify(expected: Any, given: Any) -> bool:
    return bool(verify(expected, given, float_rounding=30, timeout_seconds=None))


@lru_cache(maxsize=256)
def _parse(text: str) -> Any:
    if (value := rational(text)) is not None:
        return sympy.Rational(value)
    if re.search(r"\d \d", text):  # the parser would add the two numbers
        return None
    latex = _IMPLIED_PRODUCT.sub(r"\1\\cdot", text).replace("%", r"\%")
    latex = latex.replace("°", r"\cdot\frac{\pi}{180}")
    latex = _ODD_ROOT_OF_NEGATIVE.sub(r"(-\1\2)", latex)
    parsed = parse(
        rf"\boxed{{{latex}}}",
        [_LATEX],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return parsed[0] if parsed else None


def _is_scalar(value: Any) -> bool:
    return isinstance(value, sympy.Expr) and not value.is_Matrix


def _exact(value: Any) -> Any:
    """Evaluate, with decimals as exact fractions and `i` as the imaginary unit."""
    exact = {number: sympy.Rational(str(number)) for number in value.atoms(sympy.Float)}
    # The parser makes every symbol complex if it sees an `i`, and a complex x is not a real x.
    for symbol in value.free_symbols:
        exact[symbol] = sympy.I if str(symbol) == "i" else sympy.Symbol(str(symbol), real=True)
    return value.xreplace(exact).doit()


def _is_zero(difference: Any, allowed: Fraction) -> bool | None:
    """Settle a difference numerically if possible: math-verify takes any tiny one for zero."""
    if difference.is_Rational:
        return bool(abs(difference) <= sympy.Rational(allowed))
    unknowns = sorted(difference.free_symbols, key=str)
    point = {symbol: sympy.Rational(17 + 6 * index, 13) for index, symbol in enumerate(unknowns)}
    try:
        size = abs(difference.xreplace(point).evalf(15, strict=True, maxn=500))
    except sympy.PrecisionExhausted:
        return None if unknowns else True  # the terms cancel to 500 digits
    if not size.is_Float:
        return None
    if size > sympy.Rational(allowed):
        return False
    return None if unknowns else True


def _same_equation(gold: Any, answer: Any) -> bool | None:
    """Says whether one is a multiple of the other.

    math-verify would equate any two equations that have no real solution.
    """
    expected = _exact(gold.lhs - gold.rhs)
    given = _exact(answer.lhs - answer.rhs)
    ratio = sympy.simplify(expected / given)
    # A differential equation may also be multiplied by its constants, as LC q'' + q = 0 is.
    names = [str(symbol) for symbol in expected.free_symbols]
    functions = {name[0] for name in names if _DERIVATIVE_MARK in name}
    if functions and ratio != 0:
        letters_in_ratio = {str(symbol)[0] for symbol in ratio.free_symbols}
        if functions.isdisjoint(letters_in_ratio):
            return True
    if ratio.is_number and ratio.is_finite and ratio != 0:
        return True
    if expected.is_polynomial() and given.is_polynomial():
        return False
    return None


def _region(text: str) -> Any:
    """Returns the real numbers that `text` describes, or None."""
    pieces = [_piece(part) for part in split(text, r",|\\cup|(?<![A-Za-z\\])or(?![A-Za-z])")]
    if any(piece is None for piece in pieces):
        return None
    union = sympy.Union(*pieces)
    # The comma of `x>1, x<3` means "and", unlike that of `x<1, x>3`.
    means_and = union == sympy.Reals and len(split(text, ",")) > 1
    return sympy.Intersection(*pieces) if means_and else union


def _piece(text: str) -> Any:
    if builder := _SET_BUILDER.fullmatch(text):
        return _region(builder[1])
    if text == r"\mathbb{R}":
        return sympy.Interval(-sympy.oo, sympy.oo)
    if interval := bracketed(text):
        low, high = interval.items
        return sympy.Interval(
            _exact(_parse(low)),
            _exact(_parse(high)),
            left_open=interval.brackets.startswith("("),
            right_open=interval.brackets.endswith(")"),
        )
    conditions = [_parse(part) for part in split(text, r"(?<![A-Za-z\\])and(?![A-Za-z])")]
    if is_inequality(text) or "=" in text:
        return sympy.Intersection(*(_exact(condition).as_set() for condition in conditions))
    return conditions[0] if isinstance(conditions[0], sympy.Set) else None
