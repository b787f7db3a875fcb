"""The value of a row of tokens. It is computed here, by a small grammar; nothing is executed.

Each variable stands for a large number of its own, so two sides that agree there are the same
expression, and two of a like size have the same degree.
"""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

from cot_audit_judge.arithmetic.tokens import Token

Number = Fraction | float  # a float where the value is irrational
MOST_TOKENS = 200
LARGEST_BITS = 4000
_CLOSING = {"(": ")", "{": "}", "|": "|", "⌊": "⌋", "⌈": "⌉"}
_STARTS_FACTOR = ("(", "sqrt", "pi", "frac", "binom")


class _Unclear(Exception):
    """The tokens are no expression, or could be read in two ways."""


def value_of(tokens: Sequence[Token], percent: Fraction = Fraction(1, 100)) -> Number | None:
    if not 0 < len(tokens) <= MOST_TOKENS:
        return None
    parser = _Parser(tokens, percent)
    try:
        value = parser.sum()
    except (_Unclear, ArithmeticError, ValueError, RecursionError):
        return None
    return None if parser.next or (isinstance(value, float) and not math.isfinite(value)) else value


class _Parser:
    def __init__(self, tokens: Sequence[Token], percent: Fraction) -> None:
        self._rest = [token.text for token in reversed(tokens) if token.kind != "word"]
        self._percent = percent

    @property
    def next(self) -> str:
        return self._rest[-1] if self._rest else ""

    def _take(self, expected: str | None = None) -> str:
        if not self._rest or expected not in (None, self.next):
            raise _Unclear
        return self._rest.pop()

    def sum(self) -> Number:
        value = self._product()
        while self.next in ("+", "-"):
            value += self._product() if self._take() == "+" else -self._product()
        return value

    def _product(self) -> Number:
        value, divided = self._signed(), False
        while self.next in ("*", "/", *_STARTS_FACTOR) or _is_variable(self.next):
            sign = self._take() if self.next in ("*", "/") else ""
            if divided and sign != "*":  # 1/2(3) and 1/2 / 3/4 are meant either way
                raise _Unclear
            divided = divided or sign == "/"
            value = _bounded(value / self._signed() if sign == "/" else value * self._signed())
        return value

    def _signed(self) -> Number:
        if self.next == "-":
            self._take()
            return -self._signed()
        value = self._atom()
        if self.next == "choose":
            self._take()
            return Fraction(math.comb(_whole(value, 4000), _whole(self._atom(), 4000)))
        while self.next in ("^", "!", "%", "²", "³"):
            sign = self._take()
            if sign == "%":
                value *= self._percent
            elif sign == "!":
                if self.next == "!":
                    raise _Unclear
                value = Fraction(math.factorial(_whole(value, 400)))
            else:
                value = _power(
                    value, self._signed() if sign == "^" else Fraction(2 + (sign == "³"))
                )
        return value

    def _atom(self) -> Number:
        token = self._take()
        if token[0].isdigit() or token[0] == ".":
            return self._number(token)
        if _is_variable(token) and (self.next != "(" or token in "abkmntxy"):  # else a function
            return Fraction(10**6 + ord(token) ** 3)
        if token in _CLOSING:
            value = self.sum()
            self._take(_CLOSING[token])
            if token in "⌊⌈":
                return Fraction(math.floor(value) if token == "⌊" else math.ceil(value))
            return -value if token == "|" and value < 0 else value
        if token == "pi" and self.next != "(":  # which would make it a function
            return math.pi
        if token == "sqrt":
            return _power(self._atom(), Fraction(1, 2))
        if token in ("frac", "binom"):
            top, bottom = self._braced(), self._braced()
            if token == "frac":
                return _bounded(top / bottom)
            return Fraction(math.comb(_whole(top, 4000), _whole(bottom, 4000)))
        if token in ("gcd", "lcm"):
            self._take("(")
            numbers = [_whole(self.sum())]
            while self._take() == ",":
                numbers.append(_whole(self.sum()))
            return _bounded(Fraction(math.gcd(*numbers) if token == "gcd" else math.lcm(*numbers)))
        raise _Unclear

    def _braced(self) -> Number:
        if self.next != "{":
            raise _Unclear
        return self._atom()

    def _number(self, token: str) -> Number:
        if len(token) > 100 or re.match(r"0\d", token):
            raise _Unclear
        value = Fraction(int(token)) if token.isdigit() else Fraction(re.sub(r"[^\d.]", "", token))
        after = "".join(self._rest[:-8:-1]) if self.next == "frac" else ""
        if token.isdigit() and (mixed := re.fullmatch(r"frac\{(\d+)\}\{(\d+)\}", after)):
            if int(mixed[1]) >= int(mixed[2]):  # two and three halves, or two times that?
                raise _Unclear
            return value + self._atom()
        return value


def _is_variable(token: str) -> bool:
    return len(token) == 1 and token.isalpha()


def _whole(value: Number, largest: float = math.inf) -> int:
    if isinstance(value, float) or value.denominator != 1 or not 0 <= value <= largest:
        raise _Unclear
    return value.numerator


def _bits(value: Number) -> int:
    return 0 if isinstance(value, float) else max(map(int.bit_length, value.as_integer_ratio()))


def _bounded(value: Number) -> Number:
    if _bits(value) > LARGEST_BITS:
        raise _Unclear
    return value


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, Fraction) and exponent.denominator == 1:
        if abs(exponent) * _bits(base) > LARGEST_BITS:
            raise _Unclear
        return base**exponent.numerator
    root = math.pow(base, exponent)
    if isinstance(base, Fraction) and exponent == Fraction(1, 2):
        exact = Fraction(math.isqrt(base.numerator), math.isqrt(base.denominator))
        return exact if exact * exact == base else root
    return root
