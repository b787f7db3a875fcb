"""Tell the opening bar of |x| from the closing one."""

from auditor.text.maths.atoms import ENDS_VALUE, Atom, Kind, NotUnderstood, last_visible

_LOOK_BACK = 100  # atoms; keeps a formula of nothing but bars cheap


def bar_after(before: list[Atom], bar: str) -> Atom:
    closes = last_visible(before).kind in ENDS_VALUE and _unclosed(before[-_LOOK_BACK:], bar) > 0
    return Atom(bar, Kind.CLOSE if closes else Kind.OPEN)


def check_bars(atoms: list[Atom]) -> None:
    """Which bars open is a guess; where it failed, a fraction beside one may lack brackets."""
    if any(atom.guarded for atom in atoms) and (_unclosed(atoms, "|") or _unclosed(atoms, "‖")):
        raise NotUnderstood("unpaired bars")


def _unclosed(atoms: list[Atom], bar: str) -> int:
    kinds = [atom.kind for atom in atoms if atom.text[0] == bar]
    return kinds.count(Kind.OPEN) - kinds.count(Kind.CLOSE)
