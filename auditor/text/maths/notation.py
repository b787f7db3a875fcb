"""One-line forms of what LaTeX sets in two dimensions."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from auditor.text.maths.atoms import Atom, Kind, NotUnderstood, is_factor, outermost
from auditor.text.maths.line import write
from auditor.text.maths.scripts import in_alphabet
from auditor.text.maths.symbols import FONTS, SUPERSCRIPTS

Table = Sequence[Sequence[Sequence[Atom]]]

_RADICALS = {"": "√", "3": "∛", "4": "∜"}
_LINES = {"overline": "\u0305", "underline": "\u0332"}  # which combine with the character before
_VULGAR_FRACTIONS = {
    unicodedata.normalize("NFKC", glyph).replace("⁄", "/"): glyph for glyph in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅐⅛⅜⅝⅞⅑⅒"
}


def fraction(numerator: Sequence[Atom], denominator: Sequence[Atom]) -> Atom:
    above = write(numerator)
    below = write(denominator)
    factors = _factors(numerator)
    if not factors or (len(factors) > 1 and any(atom.after_space for atom in factors[1:])):
        above = f"({above})"
    if len(_factors(denominator)) != 1:
        below = f"({below})"
    return Atom(f"{above}/{below}", Kind.FRACTION, guarded=f"({above}/{below})")


def mixed_number(whole: Atom, part: Atom) -> Atom:
    """`2\\frac34` may be a sum or a product, and only `2¾` leaves that open."""
    if part.text not in _VULGAR_FRACTIONS:
        raise NotUnderstood("mixed number")
    return whole._replace(text=whole.text + _VULGAR_FRACTIONS[part.text], kind=Kind.MIXED)


def root(index: Sequence[Atom], radicand: Sequence[Atom]) -> Atom:
    inside = write(radicand)
    degree = write(index, compact=True)
    is_bare = len(outermost(radicand)) == 1 and radicand[0].kind in (Kind.NUMBER, Kind.SYMBOL)
    enclosed = f"({inside})"
    shortest = inside if is_bare and not radicand[0].suffix else enclosed
    if sign := _RADICALS.get(degree):
        return Atom(sign + shortest, Kind.ROOT, guarded=sign + enclosed)
    if raised := in_alphabet(degree, SUPERSCRIPTS):
        return Atom(f"({raised}√{shortest})", Kind.ENCLOSED)
    raise NotUnderstood("degree of a root")


def call(name: str, *arguments: Sequence[Atom]) -> Atom:
    if len(arguments) > 1:
        _refuse_commas(arguments)
    else:
        outermost(arguments[0])  # refuses unbalanced brackets
    inside = ", ".join(map(write, arguments))
    if name in _LINES and inside.isascii() and inside.isalnum():
        return Atom("".join(character + _LINES[name] for character in inside), Kind.CALL)
    return Atom(f"{name}({inside})", Kind.CALL)


def matrix(rows: Table, brackets: str) -> Atom:
    if len(rows) < 2:
        raise NotUnderstood("one row would read as a tuple")
    for row in rows:
        _refuse_commas(row)
    inside = "; ".join(", ".join(map(write, row)) for row in rows)
    return Atom(brackets[0] + inside + brackets[1], Kind.ENCLOSED)


def cases(rows: Table) -> Atom:
    lines = ("    ".join(map(write, row)) for row in rows)
    return Atom("{\n" + "".join(f"  {line}\n" for line in lines) + "}", Kind.ENCLOSED)


def stack(rows: Table) -> Atom:
    """Writes aligned equations, one a line. Columns come in pairs: a left and a right side."""
    lines = []
    for row in rows:
        equations = []
        for column in range(0, len(row), 2):
            sides = row[column : column + 2]
            equations.append(write(list(chain(*sides))))
        indent = "" if row[0] else "  "  # a line with no left side goes on with the one before
        lines.append(indent + "    ".join(equations))
    return Atom("\n".join(lines), Kind.ENCLOSED)


def in_font(command: str, atom: Atom) -> Atom:
    if atom.kind is Kind.NUMBER and command == r"\mathbf":
        return atom
    case = "CAPITAL" if atom.text.isupper() else "SMALL"
    if atom.text.isascii() and len(atom.text) == 1:
        for font in FONTS[command]:
            with suppress(KeyError):
                return atom._replace(text=unicodedata.lookup(f"{font} {case} {atom.text}"))
    raise NotUnderstood("no such letter in this font")


def _factors(atoms: Sequence[Atom]) -> list[Atom]:
    """Returns the factors of a product written with no operator, and none for anything else."""
    outer = outermost(atoms)
    if len(outer) == 2 and outer[0].kind is Kind.FUNCTION and outer[1].text == ")":
        return outer[1:]
    return outer if all(map(is_factor, outer)) else []


def _refuse_commas(items: Sequence[Sequence[Atom]]) -> None:
    for item in items:
        if not item or any(atom.kind is Kind.COMMA for atom in outermost(item)):
            raise NotUnderstood("commas could not tell the items apart")
