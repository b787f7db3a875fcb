"""Write atoms in one line, with the brackets that their loss of height calls for."""

from collections.abc import Sequence

from auditor.text.maths.atoms import ENDS_VALUE, STARTS_VALUE, WORDS, Atom, Kind, NotUnderstood

_EDGE = Atom("", Kind.RELATION)
_TIGHTER_THAN_SLASH = frozenset({Kind.OPERATOR, Kind.SLASH})
_BINDS_ON_LEFT = ENDS_VALUE | _TIGHTER_THAN_SLASH | {Kind.FUNCTION, Kind.BIG, Kind.DOT}
_CONTINUES_ARGUMENT = STARTS_VALUE - {Kind.FUNCTION, Kind.BIG, Kind.TEXT}
_ALWAYS_SPACED = frozenset({Kind.RELATION, Kind.TIMES, Kind.OPERATOR})
_PLAIN = frozenset({Kind.NUMBER, Kind.SYMBOL})


def write(atoms: Sequence[Atom], compact: bool = False) -> str:
    """Join atoms. `compact`, for scripts, puts no spaces round signs and relations."""
    if len(atoms) == 1:
        return atoms[0].text.strip()
    solid, spaces = _without_spaces(atoms)
    parts = []
    for index in range(2, len(solid) - 2):
        atom = solid[index]
        if index > 2:
            is_spaced = _is_spaced(solid[index - 2], solid[index - 1], atom, compact)
            parts.append(spaces[index] or " " * is_spaced)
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
    atom, right, later = atoms[index : index + 3]
    dot_follows = right.kind is Kind.DOT and later.kind in STARTS_VALUE  # decimal point or product
    value_follows = right.kind in STARTS_VALUE
    if atom.kind is Kind.ROOT:
        return dot_follows or (value_follows and right.kind is not Kind.TEXT)
    if atom.kind is not Kind.FRACTION:
        return dot_follows
    left = _left_of_signs(atoms, index)
    if left.kind is Kind.FUNCTION and right.kind in _CONTINUES_ARGUMENT and not space_after:
        raise NotUnderstood("sin(π/2)x would end the argument early")
    is_remark = right.kind is Kind.TEXT and len(space_after) > 1
    binds_on_right = (value_follows and not is_remark) or right.kind in _TIGHTER_THAN_SLASH
    return left.kind in _BINDS_ON_LEFT or binds_on_right or dot_follows


def _left_of_signs(atoms: list[Atom], index: int) -> Atom:
    """The left neighbour, looking past unary signs: in `a/-x` that of x is the slash."""
    index -= 1
    while atoms[index].kind is Kind.SIGN and atoms[index - 1].kind not in ENDS_VALUE:
        index -= 1
    return atoms[index]


def _is_spaced(earlier: Atom, left: Atom, right: Atom, compact: bool) -> bool:
    if left.kind is Kind.OPEN or right.kind is Kind.CLOSE or right.kind is Kind.COMMA:
        return False
    if left.kind in _ALWAYS_SPACED or right.kind in _ALWAYS_SPACED:
        operator = left if left.kind in _ALWAYS_SPACED else right
        return not (compact and operator.kind is Kind.RELATION and len(operator.text) == 1)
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
        return right.after_space
    return _values_are_spaced(left, right)


def _values_are_spaced(left: Atom, right: Atom) -> bool:
    if left.kind is Kind.FUNCTION:
        return right.kind not in (Kind.OPEN, Kind.FRACTION) or "_" in left.suffix
    if left.suffix and left.guarded:  # only a space ends the subscript of x_b
        return True
    if right.kind is Kind.CALL and "." in left.text and left.kind is Kind.NUMBER:
        return False  # 0.1 with a repeating 6 is one number
    if left.kind in WORDS or right.kind in WORDS:
        is_unit = left.kind is Kind.NUMBER and right.text[0].isalpha()
        is_call = left.kind is Kind.TEXT and right.kind is Kind.OPEN
        return right.after_space or not (is_call or (is_unit and right.kind is Kind.TEXT))
    if left.suffix:  # x³√2 would read as x times a cube root
        return right.kind is Kind.ROOT or right.kind is Kind.NUMBER
    if right.kind in (Kind.NUMBER, Kind.MIXED) and left.kind in (Kind.NUMBER, Kind.MIXED):
        return True
    return right.after_space and left.kind in _PLAIN and right.kind in _PLAIN
