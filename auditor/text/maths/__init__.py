"""LaTeX shown as Unicode that means the same. What is not fully understood stays as source."""

import re
from functools import lru_cache

from auditor.text.maths.atoms import NotUnderstood
from auditor.text.maths.delimiters import formula_body, formula_spans
from auditor.text.maths.parser import to_unicode
from auditor.text.steps import Span

__all__ = ["DISPLAYED", "LONGEST_FORMULA", "convert_formula", "formula_spans", "readable"]

LONGEST_FORMULA = 2000

DISPLAYED = (r"\[", "$$", r"\begin")
_LOOK_AROUND = 12
_TOUCHES_BEFORE = re.compile(r"(?:[A-Za-z0-9$^_√]|\d[.,]|\\[)\]])\Z")
_TOUCHES_AFTER = re.compile(r"[A-Za-z0-9$^_!%(°²³]|[.,]\d|\\[(\[]")
_DIVIDES_BEFORE = re.compile(r"(?:[/÷^]|\\div) *(?:\$|\\\))? *\Z")
_MULTIPLIES_AFTER = re.compile(r" *(?:\$|\\\(|\^)")


def readable(text: str) -> str:
    """Return `text` with its formulas in Unicode, and everything else untouched."""
    parts = []
    done = 0
    for start, end in formula_spans(text):
        if converted := convert_formula(text, (start, end)):
            parts += [text[done:start], converted]
            done = end
    return "".join(parts) + text[done:]


def convert_formula(text: str, span: Span) -> str | None:
    """Return the formula at `span` in Unicode, or None if it must stay as source."""
    start, end = span
    if end - start > LONGEST_FORMULA:
        return None
    converted = _convert(text[start:end])
    if not converted:
        return None
    before = text[max(0, start - _LOOK_AROUND) : start]
    after = text[end : end + _LOOK_AROUND]
    if "/" in converted and _DIVIDES_BEFORE.search(before):
        return None
    if not _would_merge(before, converted, after):
        return converted
    if not text.startswith(DISPLAYED, start):
        return None
    # TeX gives a displayed formula a line of its own too.
    if before and not before.endswith("\n"):
        converted = "\n" + converted
    if after and not after.startswith(("\r", "\n")):
        converted += "\n"
    return converted


@lru_cache(maxsize=4096)
def _convert(formula: str) -> str | None:
    try:
        return to_unicode(formula_body(formula))
    except NotUnderstood:
        return None


def _would_merge(before: str, converted: str, after: str) -> bool:
    """Says whether the delimiters are all that keeps `2$\\frac12$` from reading as `21/2`."""
    if converted.isalpha():
        return False
    if _TOUCHES_BEFORE.search(before):
        return True
    if _TOUCHES_AFTER.match(after) and not (converted.isdigit() and after[0].isalpha()):
        return True
    return "/" in converted and bool(_MULTIPLIES_AFTER.match(after))
