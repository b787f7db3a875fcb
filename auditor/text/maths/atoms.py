"""The pieces that a formula is parsed into, and what can be said about a run of them."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple


class NotUnderstood(Exception):
    """The formula has no Unicode form that is certain to mean the same."""


class Kind(IntEnum):
    NUMBER = auto()
    SYMBOL = auto()
    TEXT = auto()
    CALL = auto()  # binom(n, k): a name with its own brackets
    ENCLOSED = auto()  # a matrix
    FRACTION = auto()
    MIXED = auto()  # 2¾
    ROOT = auto()
    OPEN = auto()
    CLOSE = auto()
    FUNCTION = auto()  # sin
    BIG = auto()  # ∑, lim
    SIGN = auto()  # + and -, binary or not
    TIMES = auto()
    OPERATOR = auto()  # any other; it may bind more tightly than a slash
    SLASH = auto()
    RELATION = auto()
    COMMA = auto()
    DOT = auto()
    SPACE = auto()


class Atom(NamedTuple):
    text: str
    kind: Kind
    guarded: str = ""  # the form to use where a neighbour could be read as part of it
    suffix: str = ""  # the scripts, primes and factorials at the end of `text`
    after_space: bool = False


SPACE = Atom(" ", Kind.SPACE)

VALUES = frozenset(
    {Kind.NUMBER, Kind.SYMBOL, Kind.TEXT, Kind.CALL, Kind.ENCLOSED}
    | {Kind.FRACTION, Kind.MIXED, Kind.ROOT}
)
ENDS_VALUE = VALUES | {Kind.CLOSE}
STARTS_VALUE = VALUES | {Kind.OPEN, Kind.FUNCTION, Kind.BIG}
WORDS = frozenset({Kind.TEXT, Kind.CALL, Kind.FUNCTION, Kind.BIG})

_LOOK_BACK = 100  # atoms; keeps a formula of nothing but bars cheap
_FACTORS = frozenset({Kind.NUMBER, Kind.CALL, Kind.ENCLOSED, Kind.ROOT, Kind.CLOSE})


def outermost(atoms: Sequence[Atom]) -> list[Atom]:
    """Returns the atoms outside all brackets. A bracketed run stands as its closing bracket."""
    outer = []
    depth = 0
    for atom in atoms:
        if atom.kind is Kind.OPEN:
            depth += 1
        elif atom.kind is Kind.CLOSE:
            depth -= 1
        if depth < 0:
            break
        if depth == 0:
            outer.append(atom)
    if depth != 0:
        raise NotUnderstood("unbalanced brackets")
    return outer


def is_factor(atom: Atom) -> bool:
    """Says whether an outermost atom holds together beside a slash."""
    if atom.kind is Kind.SYMBOL:  # problems define operators of their own, such as a#b
        return atom.text[0].isalpha() or atom.text == "∞"
    return atom.kind in _FACTORS or (atom.kind is Kind.TEXT and atom.text.isalpha())


def last_visible(atoms: Sequence[Atom]) -> Atom:
    """Returns the last atom, looking past thin spaces but not past wide ones."""
    return next((atom for atom in reversed(atoms) if atom.text != " "), SPACE)


def bar_after(before: list[Atom], bar: str) -> Atom:
    """Tells the opening bar of |x| from the closing one."""
    closes = last_visible(before).kind in ENDS_VALUE and _unclosed(before[-_LOOK_BACK:], bar) > 0
    return Atom(bar, Kind.CLOSE if closes else Kind.OPEN)


def check_bars(atoms: list[Atom]) -> None:
    """Which bars open is a guess; where it failed, a fraction beside one may lack brackets."""
    if any(atom.guarded for atom in atoms) and (_unclosed(atoms, "|") or _unclosed(atoms, "‖")):
        raise NotUnderstood("unpaired bars")


def _unclosed(atoms: list[Atom], bar: str) -> int:
    kinds = [atom.kind for atom in atoms if atom.text[0] == bar]
    return kinds.count(Kind.OPEN) - kinds.count(Kind.CLOSE)
