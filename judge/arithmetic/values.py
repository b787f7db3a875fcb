"""The value of a row of tokens. It is computed here, by a small grammar; nothing is executed.

Each variable stands for a large number of its own, so two sides that agree there are the same
expression, and two of a like size have the same degree.
"""

import math
import re
import zlib
from collections.abc import Sequence
from decimal import Context
from fractions import Fraction

from cot_audit_judge.arithmetic.tokens import Token

Number = Fraction | float  # a float where the value is irrational
MOST_TOKENS = 200
LARGEST_BITS = 8000
VARIABLE_BITS = 64
NOISE = 1e-14  # of a float, as a share of its size
FLOAT_ROOM = 1e-9  # the share by which two floats may differ and be the same number
LARGEST_FACTORIAL = 400
LARGEST_BINOMIAL = 4000
LONGEST_NUMBER = 100  # characters
_NEVER_FUNCTIONS = ("a", "b", "k", "m", "n", "t", "x", "y")  # x(x + 1) is a product
_CLOSING = {"(": ")", "{": "}", "|": "|", "⌊": "⌋", "⌈": "⌉"}
_ROUNDINGS = {"⌊": math.floor, "floor": math.floor, "⌈": math.ceil, "ceil": math.ceil}
_OF_ANGLES = {"sin": math.sin, "cos": math.cos, "tan": math.tan}
_STARTS_FACTOR = ("(", "sqrt", "root", "pi", "frac", "binom", "log", "ln", *_OF_ANGLES)


class _Unclear(Exception):
    """The tokens are no expression, or could be read in two ways."""


def value_of(
    tokens: Sequence[Token], percent: Fraction = Fraction(1, 100), variable: Number | None = None
) -> Number | None:
    """Returns the value of the tokens, or None if they are not one clear expression.

    `percent` is the value of a percent sign. `variable`, if given, is that of every variable.
    """
    if not 0 < len(tokens) <= MOST_TOKENS:
        return None
    parser = _Parser(tokens, percent, variable)
    try:
        value = parser.sum()
    except (_Unclear, ArithmeticError, ValueError, RecursionError):
        return None
    if parser.next:
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def has_float(first: Number, second: Number) -> bool:
    return isinstance(first, float) or isinstance(second, float)


def is_close(first: Number, second: Number, share: float = 0) -> bool:
    """Says whether two values differ by at most this share. Floats get a little more room."""
    if has_float(first, second):
        share += FLOAT_ROOM
    if not share:
        return first == second
    size = max(abs(Fraction(first)), abs(Fraction(second)))
    return abs(difference(first, second)) <= Fraction(share) * size


def difference(first: Number, second: Number) -> Fraction:
    """Subtracts exactly, where a float would overflow."""
    return Fraction(first) - Fraction(second)


def shown(value: Number) -> str:
    """Writes a whole number in full, a third as 1/3, and anything else as a decimal."""
    top, bottom = value.as_integer_ratio()
    is_short_and_recurring = bottom < 1000 and 10**9 % bottom != 0
    if abs(top) < 10**30 and (bottom == 1 or is_short_and_recurring):
        return str(Fraction(top, bottom))
    return f"{Context(prec=10).divide(top, bottom):g}"


class _Parser:
    """Computes as it reads, with one method for each level of precedence."""

    def __init__(self, tokens: Sequence[Token], percent: Fraction, variable: Number | None) -> None:
        # The tokens still to be read, with the next one last. Units are left out.
        self._rest = [
            token.text for token in reversed(tokens) if token.kind != "word" or token.text == "°"
        ]
        self._variables = {token.text for token in tokens if token.kind == "variable"}
        self._percent = percent
        self._variable = variable
        self._degree: Number = Fraction(1)  # in radians, inside a sine

    @property
    def next(self) -> str:
        return self._rest[-1] if self._rest else ""

    def _ahead(self, distance: int) -> str:
        """Returns the token that comes this many after the next, or nothing."""
        return self._rest[-1 - distance] if distance < len(self._rest) else ""

    def _take(self, expected: str | None = None) -> str:
        if not self._rest or expected not in (None, self.next):
            raise _Unclear
        return self._rest.pop()

    def sum(self) -> Number:
        value = self._product()
        if self.next == "choose":
            self._take()
            return _binomial(value, self._product())
        while self.next in ("+", "-", "±"):
            sign = self._take()
            term = self._product()
            value = _bounded(value - term if sign == "-" else value + term)
            if isinstance(value, float) and abs(value) < NOISE * math.fabs(term):
                value = 0.0
        if self.next == "choose":  # as in {5 - 1 \choose 2}, and in 5 + 4 choose 2
            raise _Unclear
        return value

    def _product(self) -> Number:
        value = self._signed()
        has_divided = False
        while self.next in ("*", "/", *_STARTS_FACTOR) or self.next in self._variables:
            sign = self._take() if self.next in ("*", "/") else ""
            if has_divided and sign != "*":  # 1/2(3) and 1/2 / 3/4 are meant either way
                raise _Unclear
            if sign == "/":
                has_divided = True
                value = _bounded(value / self._signed())
            else:
                value = _bounded(value * self._signed())
        return value

    def _signed(self) -> Number:
        first = self.next
        if first == "-":
            self._take()
            return -self._signed()
        value = self._atom()
        while self.next in ("^", "!", "%", "°", "²", "³"):
            value = self._with_suffix(value)
        if first in self._variables and self.next == "(":
            has_one_argument = self._ahead(2) == ")"
            if first not in _NEVER_FUNCTIONS or has_one_argument:
                raise _Unclear  # a function, as in f^{-1}(x + 1) and a(2)
        return value

    def _with_suffix(self, value: Number) -> Number:
        match self._take():
            case "%":
                return value * self._percent
            case "°":
                return value * self._degree
            case "^":
                return _power(value, self._exponent())
            case "²":
                return _power(value, Fraction(2))
            case "³":
                return _power(value, Fraction(3))
            case "!" if self.next != "!":
                return Fraction(math.factorial(_whole(value, LARGEST_FACTORIAL)))
        raise _Unclear

    def _exponent(self) -> Number:
        if self.next == "-":
            self._take()
            return -self._exponent()
        is_bracketed = self.next == "("
        value = Fraction(self._take()) if self.next.isdigit() else self._atom()
        # 2^13^1 is 2 times 3 in LaTeX, and 2^(1+2)/2 is sometimes meant as a root.
        if self.next in ("^", "!") or (is_bracketed and self.next == "/"):
            raise _Unclear
        return value

    def _atom(self) -> Number:
        token = self._take()
        if token[0].isdigit() or token[0] == ".":
            return self._number(token)
        if token in self._variables:
            return _stand_in(token) if self._variable is None else self._variable
        if token in _CLOSING:
            value = self.sum()
            self._take(_CLOSING[token])
            if token in _ROUNDINGS:
                return _rounded(token, value)
            return -value if token == "|" and value < 0 else value
        if token == "pi" and self.next != "(":  # which would make it a function
            return math.pi
        return self._function(token)

    def _function(self, name: str) -> Number:
        match name:
            case "sqrt":
                return _power(self._atom(), Fraction(1, 2))
            case "root":
                index = _whole(self._atom())
                self._take(")")
                return _power(self._braced(), Fraction(1, index))
            case "floor" | "ceil" if self.next == "(":
                return _rounded(name, self._atom())
            case "sin" | "cos" | "tan":
                return self._of_angle(name)
            case "ln":
                return math.log(self._argument())
            case "log":
                self._take("_")
                base = self._atom()
                return math.log(self._argument(), base)
            case "frac":
                return _bounded(self._braced() / self._braced())
            case "binom":
                return _binomial(self._braced(), self._braced())
            case "comb":
                numbers = self._arguments()
                return _binomial(Fraction(numbers[0]), Fraction(numbers[-1]))
            case "gcd":
                return _bounded(Fraction(math.gcd(*self._arguments())))
            case "lcm":
                return _bounded(Fraction(math.lcm(*self._arguments())))
        raise _Unclear

    def _arguments(self) -> list[int]:
        """Reads two or more whole numbers in brackets."""
        self._take("(")
        if self._ahead(1) == ")" and re.fullmatch(r"\d+,\d+", self.next):  # gcd(136,289)
            first, second = self._take().split(",")
            self._rest += [second, ",", first]
        unread = self._rest.copy()
        numbers = [_whole(self.sum())]
        while self._take() == ",":
            numbers.append(_whole(self.sum()))
        read = unread[len(self._rest) :]
        # The comma of 1,000 may part two arguments.
        has_thousands = any("," in token[1:] for token in read)
        if len(numbers) < 2 or has_thousands:
            raise _Unclear
        return numbers

    def _of_angle(self, name: str) -> Number:
        """The angle must show its unit, by a degree sign or by pi."""
        power = 1
        if self.next == "^":
            self._take()
            power = _whole(self._exponent())
        unread = self._rest.copy()
        outer_degree = self._degree
        self._degree = math.pi / 180
        angle = float(self._argument())
        self._degree = outer_degree
        read = unread[len(self._rest) :]

        value = _OF_ANGLES[name](angle)
        units = {"°", "pi"}.intersection(read)
        if len(units) != 1 or max(abs(angle), abs(value)) > 1e5:
            raise _Unclear
        if abs(value) <= 1e-10:  # sin(pi) is 0, but not as a float
            value = 0.0
        return value**power

    def _argument(self) -> Number:
        """Without brackets, it must be clear where the argument ends."""
        if self.next in ("(", "{"):
            value = self._atom()
            if self.next in ("^", "°"):
                raise _Unclear
            return value
        value = self._signed()
        goes_on = self.next == "*" and self._ahead(1).isdigit()
        if goes_on or self.next in ("(", "pi", "sqrt", "frac", "/", *self._variables):
            raise _Unclear
        return value

    def _braced(self) -> Number:
        if self.next != "{":
            raise _Unclear
        return self._atom()

    def _number(self, token: str) -> Number:
        if len(token) > LONGEST_NUMBER or re.match(r"0\d", token):
            raise _Unclear
        if not token.isdigit():
            return Fraction(re.sub(r"[^\d.]", "", token))
        value = Fraction(int(token))
        if self.next != "frac":
            return value
        following = "".join(self._ahead(distance) for distance in range(7))
        mixed = re.fullmatch(r"frac\{(\d+)\}\{(\d+)\}", following)
        if mixed is None:
            return value
        if int(mixed[1]) >= int(mixed[2]):  # two and three halves, or two times that?
            raise _Unclear
        return value + self._atom()


def _stand_in(name: str) -> Fraction:
    return Fraction(2**VARIABLE_BITS + zlib.crc32(name.encode()) ** 2)


def _binomial(top: Number, bottom: Number) -> Fraction:
    return Fraction(math.comb(_whole(top, LARGEST_BINOMIAL), _whole(bottom, LARGEST_BINOMIAL)))


def _rounded(way: str, value: Number) -> Fraction:
    if isinstance(value, float) and abs(value - round(value)) <= NOISE * abs(value):
        if abs(value) > 1000:  # it may be the root of a number next to a power
            raise _Unclear
        return Fraction(round(value))
    return Fraction(_ROUNDINGS[way](value))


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
