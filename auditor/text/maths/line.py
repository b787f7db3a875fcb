"""Write atoms in one line, with the brackets that their loss of height calls for."""

from collections.abc import Sequence

from auditor.text.maths.atoms import ENDS_VALUE, STARTS_VALUE, Atom, Kind, NotUnderstood

_EDGE = Atom("", Kind.RELATION)
_TIGHTER_THAN_SLASH = frozenset({Kind.OPERATOR, Kind.SLASH})
_BINDS_ON_LEFT = ENDS_VALUE | _TIGHTER_THAN_SLASH | {Kind.FUNCTION, Kind.BIG, Kind.DOT}
_BINDS_ON_RIGHT = STARTS_VALUE | _TIGHTER_THAN_SLASH
_ALWAYS_SPACED = frozenset({Kind.RELATION, Kind.TIMES, Kind.OPERATOR})
_WORDS = frozenset({Kind.TEXT, Kind.CALL, Kind.FUNCTION, Kind.BIG})
_PLAIN = frozenset({Kind.NUMBER, Kind.SYMBOL})


def write(atoms: Sequence[Atom], compact: bool = False) -> str:
    """Join atoms. `compact`, for scripts, puts no spaces round operators."""
    if len(atoms) == 1:
        return atoms[0].text.strip()
    solid, spaces = _without_spaces(atoms)
    parts = []
    for index in range(2, len(solid) - 2):
        atom = solid[index]
        if index > 2:
            parts.append(spaces[index] or _space(solid[index - 2], solid[index - 1], atom, compact))
        guard = atom.guarded and _needs_guard(solid, index, spaces[index + 1])
        parts.append(atom.guarded if guard else atom.text)
    return "".join(parts)


def _without_spaces(atoms: Sequence[Atom]) -> tuple[list[Atom], list[str]]:
    """The visible atoms between two edges on each side, and the space asked for before each."""
    solid, spaces = [_EDGE, _EDGE], ["", "", ""]
    for atom in atoms:
        if atom.kind is Kind.SPACE:
            spaces[-1] = max(spaces[-1], atom.text)
        else:
            solid.append(atom)
            spaces.append("")
    return [*solid, _EDGE, _EDGE], spaces


def _needs_guard(atoms: list[Atom], index: int, space_after: str) -> bool:
    earlier, left, atom, right, later = atoms[index - 2 : index + 3]
    # A wide space separates two statements, and a dot with more after it may be a product.
    value_follows = (right.kind in STARTS_VALUE and len(space_after) < 2) or (
        right.kind is Kind.DOT and later.kind in STARTS_VALUE
    )
    if atom.kind is not Kind.FRACTION:
        return value_follows and right.kind is not Kind.TEXT
    if (
        left.kind is Kind.FUNCTION
        and value_follows
        and not space_after
        and right.kind not in _WORDS
    ):
        raise NotUnderstood("sin(π/2)x would end the argument early")
    if left.kind is Kind.SIGN and earlier.kind not in ENDS_VALUE:
        left = earlier
    return left.kind in _BINDS_ON_LEFT or right.kind in _BINDS_ON_RIGHT or value_follows


def _space(earlier: Atom, left: Atom, right: Atom, compact: bool) -> str:
    return " " if _is_spaced(earlier, left, right, compact) else ""


def _is_spaced(earlier: Atom, left: Atom, right: Atom, compact: bool) -> bool:
    if left.kind is Kind.OPEN or right.kind is Kind.CLOSE or right.kind is Kind.COMMA:
        return False
    if left.kind in _ALWAYS_SPACED or right.kind in _ALWAYS_SPACED:
        return not compact or any(a.text.isalpha() for a in (left, right) if a.kind not in _PLAIN)
    if left.kind is Kind.COMMA:
        in_number = earlier.kind is right.kind is Kind.NUMBER and not earlier.suffix
        return right.after_space if in_number else not compact
    if right.kind is Kind.SIGN:
        return not compact and left.kind is not Kind.SLASH
    if left.kind is Kind.SIGN:
        return not compact and earlier.kind in ENDS_VALUE
    if left.kind is Kind.SLASH or right.kind is Kind.SLASH:
        return right.after_space
    if left.kind is Kind.DOT or right.kind is Kind.DOT:
        return right.after_space and left.kind is Kind.DOT
    return _values_are_spaced(left, right)


def _values_are_spaced(left: Atom, right: Atom) -> bool:
    if left.kind is Kind.FUNCTION:
        return right.kind not in (Kind.OPEN, Kind.FRACTION) or "_" in left.suffix
    if left.kind in _WORDS or right.kind in _WORDS:
        is_unit = left.kind is Kind.NUMBER or left.suffix.endswith("°")
        return right.after_space or not (is_unit and right.kind is Kind.TEXT)
    if left.suffix:  # x³√2 would read as x times a cube root
        return right.kind is Kind.ROOT or right.kind is Kind.NUMBER
    if right.kind in (Kind.NUMBER, Kind.MIXED) and left.kind in (Kind.NUMBER, Kind.MIXED):
        return True
    return right.after_space and left.kind in _PLAIN and right.kind in _PLAIN
