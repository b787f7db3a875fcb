"""Write atoms in one line, with the brackets that their loss of height calls for."""

from collections.abc import Sequence

from auditor.text.maths.atoms import ENDS_VALUE, STARTS_VALUE, WORDS, Atom, Kind, NotUnderstood

_EDGE = Atom("", Kind.RELATION)
_MARGIN = (_EDGE, _EDGE)  # so that every atom has two neighbours on each side
_TIGHTER_THAN_SLASH = frozenset({Kind.OPERATOR, Kind.SLASH})
_BINDS_ON_LEFT = ENDS_VALUE | _TIGHTER_THAN_SLASH | {Kind.FUNCTION, Kind.BIG, Kind.DOT}
_CONTINUES_ARGUMENT = STARTS_VALUE - {Kind.FUNCTION, Kind.BIG, Kind.TEXT}
_ALWAYS_SPACED = frozenset({Kind.RELATION, Kind.TIMES, Kind.OPERATOR})
_SPACED_AS_WRITTEN = frozenset({Kind.SLASH, Kind.DOT})
_PLAIN = frozenset({Kind.NUMBER, Kind.SYMBOL})
_NUMERIC = frozenset({Kind.NUMBER, Kind.MIXED})


def write(atoms: Sequence[Atom], compact: bool = False) -> str:
    """Join atoms. `compact`, for scripts, puts no spaces round signs and relations."""
    if len(atoms) == 1:
        return atoms[0].text.strip()
    visible, spaces = _without_spaces(atoms)
    first = len(_MARGIN)
    parts = []
    for index in range(first, len(visible) - len(_MARGIN)):
        atom = visible[index]
        if index > first:
            if spaces[index]:
                parts.append(spaces[index])
            elif _is_spaced(visible[index - 2], visible[index - 1], atom, compact):
                parts.append(" ")
        if atom.guarded and _needs_guard(visible, index, spaces[index + 1]):
            parts.append(atom.guarded)
        else:
            parts.append(atom.text)
    return "".join(parts)


def _without_spaces(atoms: Sequence[Atom]) -> tuple[list[Atom], list[str]]:
    """Returns the visible atoms between two margins, and the space asked for before each."""
    visible = list(_MARGIN)
    spaces = ["", "", ""]  # before the margin's two edges, and before the first atom
    for atom in atoms:
        if atom.kind is Kind.SPACE:
            spaces[-1] = max(spaces[-1], atom.text)
        else:
            visible.append(atom)
            spaces.append("")
    visible += _MARGIN
    return visible, spaces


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
    """Returns the left neighbour, looking past unary signs: in `a/-x` that of x is the slash."""
    index -= 1
    while atoms[index].kind is Kind.SIGN and atoms[index - 1].kind not in ENDS_VALUE:
        index -= 1
    return atoms[index]


def _is_spaced(earlier: Atom, left: Atom, right: Atom, compact: bool) -> bool:
    """Says whether a space goes between `left` and `right`. `earlier` stands before both."""
    if left.kind is Kind.OPEN or right.kind is Kind.CLOSE or right.kind is Kind.COMMA:
        return False
    if left.kind in _ALWAYS_SPACED:
        return not (compact and _is_short_relation(left))
    if right.kind in _ALWAYS_SPACED:
        return not (compact and _is_short_relation(right))
    if left.kind is Kind.COMMA:
        may_be_in_number = earlier.kind is right.kind is Kind.NUMBER and not earlier.suffix
        return right.after_space if may_be_in_number else not compact
    if right.kind is Kind.SIGN:
        return not compact and left.kind is not Kind.SLASH
    if left.kind is Kind.SIGN:
        is_binary = earlier.kind in ENDS_VALUE
        return is_binary and not compact
    if left.kind in _SPACED_AS_WRITTEN or right.kind in _SPACED_AS_WRITTEN:
        return right.after_space
    return _values_are_spaced(left, right)


def _is_short_relation(atom: Atom) -> bool:
    return atom.kind is Kind.RELATION and len(atom.text) == 1


def _values_are_spaced(left: Atom, right: Atom) -> bool:
    if left.kind is Kind.FUNCTION:
        return right.kind not in (Kind.OPEN, Kind.FRACTION) or "_" in left.suffix
    if left.suffix and left.guarded:  # only a space ends the subscript of x_b
        return True
    if left.kind in WORDS or right.kind in WORDS:
        return _words_are_spaced(left, right)
    if left.suffix:  # x³√2 would read as x times a cube root
        return right.kind is Kind.ROOT or right.kind is Kind.NUMBER
    if left.kind in _NUMERIC and right.kind in _NUMERIC:
        return True
    return right.after_space and left.kind in _PLAIN and right.kind in _PLAIN


def _words_are_spaced(left: Atom, right: Atom) -> bool:
    if left.kind is Kind.NUMBER:
        if right.kind is Kind.CALL and "." in left.text:
            return False  # 0.1 with a repeating 6 is one number
        if right.kind is Kind.TEXT and right.text[0].isalpha():
            return right.after_space  # a unit, as in 5cm
    if left.kind is Kind.TEXT and right.kind is Kind.OPEN:
        return right.after_space  # a call, as in area(ABC)
    return True
