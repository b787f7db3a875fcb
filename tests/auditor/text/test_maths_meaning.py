"""Random expressions keep their value on the way from LaTeX to Unicode.

The generator knows each expression's value, and the reader below knows nothing of the converter.
"""

import math
import random
import re
import unicodedata
from typing import NamedTuple

import pytest

from auditor.text.maths import readable

VARIABLES = {"a": 1.37, "n": 2.11, "x": 0.73, "z": 1.93, "π": math.pi}
SUM, QUOTIENT, PRODUCT, POWER, ATOM = range(5)


class Expression(NamedTuple):
    latex: str
    value: float
    binding: int

    def at(self, binding):
        return self.latex if self.binding >= binding else rf"\left({self.latex}\right)"


def generate(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        name = rng.choice([*VARIABLES, "2", "3", "12", "0.5"])
        return Expression(name.replace("π", r"\pi "), VARIABLES.get(name) or float(name), ATOM)
    a, b = generate(rng, depth - 1), generate(rng, depth - 1)
    fraction = rf"\frac{{{a.latex}}}{{{b.latex}}}", lambda: a.value / b.value, ATOM
    latex, value, binding = rng.choice(
        [
            fraction,
            fraction,
            (f"{a.latex}+{b.at(QUOTIENT)}", lambda: a.value + b.value, SUM),
            (f"{a.latex}-{b.at(QUOTIENT)}", lambda: a.value - b.value, SUM),
            (f"-{a.at(QUOTIENT)}", lambda: -a.value, SUM),
            (rf"{a.at(QUOTIENT)}\cdot {b.at(PRODUCT)}", lambda: a.value * b.value, QUOTIENT),
            (rf"{a.at(QUOTIENT)}\div {b.at(POWER)}", lambda: a.value / b.value, QUOTIENT),
            (f"{a.at(QUOTIENT)}/{b.at(POWER)}", lambda: a.value / b.value, QUOTIENT),
            (side_by_side(a, b), lambda: a.value * b.value, PRODUCT),
            (f"{a.at(ATOM)}^{{{b.latex}}}", lambda: math.pow(a.value, b.value), POWER),
            (rf"\sqrt{{{a.latex}}}", lambda: math.sqrt(a.value), ATOM),
            (rf"\sqrt[3]{{{a.latex}}}", lambda: math.cbrt(a.value), ATOM),
            (rf"\left\lfloor {a.latex}\right\rfloor ", lambda: math.floor(a.value + 1e-6), ATOM),
            (rf"\arctan\left({a.latex}\right)", lambda: math.atan(a.value), POWER),
        ]
    )
    return Expression(latex, value(), binding)


def side_by_side(a, b):
    left, right = a.at(PRODUCT), b.at(POWER)
    joins_a_number = right[0].isdigit() or (left[-1].isdigit() and right.startswith(r"\frac"))
    return f"{left}({right})" if joins_a_number else left + right


class Reading:
    """Evaluates Unicode with ordinary precedence. People differ on a/bc, so both ways exist."""

    def __init__(self, text, juxtaposition_binds_tighter):
        text = re.sub(r"[⁰¹²³⁴-⁾ⁿᵃˣ]+", lambda raised: f"^({raised[0]})", text)
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
        self.tokens = ["", *reversed(re.findall(r"arctan|[\d.]+|\S", text))]
        self.tight = juxtaposition_binds_tighter

    def take(self, *wanted):
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def factor_follows(self):
        return self.tokens[-1] not in ("", "+", "-", "·", "/", "÷", ")", "⌋")

    def sum(self):
        value = -self.product() if self.take("-") else self.product()
        while sign := self.take("+", "-"):
            value += self.product() * (1 if sign == "+" else -1)
        return value

    def product(self):
        value = self.power()
        while (operator := self.take("·", "/", "÷")) or self.factor_follows():
            operand = self.power()
            while self.tight and self.factor_follows():
                operand *= self.power()
            value = value / operand if operator in ("/", "÷") else value * operand
        return value

    def power(self):
        if radical := self.take("√", "∛"):
            is_bare = self.tokens[-1] != "("
            radicand = self.atom()
            assert self.tokens[-1] != "^", "is the root raised, or the radicand?"
            assert not (is_bare and self.factor_follows()), "where does the radicand end?"
            return math.sqrt(radicand) if radical == "√" else math.cbrt(radicand)
        base = self.atom()
        return math.pow(base, self.atom()) if self.take("^") else base

    def atom(self):
        token = self.tokens.pop()
        if token == "arctan":
            return math.atan(self.atom())
        if token in ("(", "⌊"):
            value = self.sum()
            assert self.take(")", "⌋")
            return value if token == "(" else math.floor(value + 1e-6)
        return VARIABLES.get(token) or float(token)


def expressions(count):
    rng = random.Random(0)
    while count:
        try:
            expression = generate(rng, rng.randint(1, 4))
        except (ArithmeticError, ValueError):
            continue
        count -= 1
        yield expression


def test_conversion_keeps_the_value():
    for latex, value, _ in expressions(5000):
        shown = readable(rf"\({latex}\)")
        assert "\\" not in shown
        for tight in (False, True):
            reading = Reading(shown, tight)
            assert reading.sum() == pytest.approx(value, rel=1e-6, abs=1e-9), (latex, shown)
            assert reading.tokens == [""]
