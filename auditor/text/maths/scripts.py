"""Attach superscripts, subscripts, primes and factorials."""

from collections.abc import Sequence

from auditor.text.maths.atoms import WORDS, Atom, Kind, NotUnderstood, outermost
from auditor.text.maths.line import write
from auditor.text.maths.symbols import SUBSCRIPTS, SUPERSCRIPTS

_TAKES_SUFFIX = frozenset(
    {Kind.NUMBER, Kind.SYMBOL, Kind.CALL, Kind.ENCLOSED, Kind.CLOSE, Kind.FUNCTION, Kind.BIG}
)
_RAISED = (*SUPERSCRIPTS.values(), "°")


def superscript(base: Atom, script: Sequence[Atom]) -> Atom:
    if "^" in base.suffix or base.suffix.endswith(_RAISED):
        raise NotUnderstood("two superscripts")
    text = _write_script(script)
    if text == "∞" and base.kind is Kind.BIG:
        return with_suffix(base, "^∞")
    has_words = any(atom.kind in WORDS for atom in script)  # raised, they read as products
    raised = "" if has_words else in_alphabet(text, SUPERSCRIPTS)
    return with_suffix(base, raised or f"^({text})")


def subscript(base: Atom, script: Sequence[Atom]) -> Atom:
    if base.suffix.strip("′"):
        raise NotUnderstood("a subscript after another script")
    text = _write_script(script)
    is_word = len(text) > 2 and text.isalpha()
    if not is_word and (lowered := in_alphabet(text, SUBSCRIPTS)):
        return with_suffix(base, lowered)
    enclosed = with_suffix(base, f"_({text})")
    if text.isalnum() and not any(atom.suffix for atom in script):
        return with_suffix(base, f"_{text}")._replace(guarded=enclosed.text)
    return enclosed


def with_suffix(base: Atom, suffix: str) -> Atom:
    """Attach `suffix` so that it applies to the whole of `base`."""
    text = base.guarded or base.text
    kind = base.kind
    if kind in (Kind.ROOT, Kind.FRACTION):
        text = f"({base.text})"
        kind = Kind.ENCLOSED
    elif not _takes_suffix(base, suffix):
        raise NotUnderstood("nothing to attach to")
    return Atom(text + suffix, kind, "", base.suffix + suffix, base.after_space)


def in_alphabet(text: str, alphabet: dict[str, str]) -> str:
    """Returns `text` in raised or lowered characters, or nothing if one of them is missing."""
    try:
        return "".join([alphabet[character] for character in text])
    except KeyError:
        return ""


def _takes_suffix(base: Atom, suffix: str) -> bool:
    if "^" in base.suffix:  # x^(π)! could be a factorial in the exponent
        return False
    if base.kind is Kind.TEXT:  # cm², and m/s² as it is set
        return bool(base.suffix) or base.text.replace("/", "").replace(" ", "").isalpha()
    return base.kind in _TAKES_SUFFIX or (base.kind is Kind.MIXED and suffix in ("%", "°"))


def _write_script(script: Sequence[Atom]) -> str:
    outermost(script)  # refuses unbalanced brackets, which would end the script early
    return write(script, compact=True)
