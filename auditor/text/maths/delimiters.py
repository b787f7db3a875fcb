"""Find the formulas in a text, and tell maths dollars from money."""

import re
from collections.abc import Callable, Iterator

from auditor.text.steps import Span

_OPENER = re.compile(r"\\[(\[\\$]|\\boxed\{|\\begin\{|\$\$?")
DISPLAY_OPENER = re.compile(r"\\[\[\\$]|\\begin\{|\$\$")

# No body runs past the next opener of its own kind, which keeps the search linear.
_FORMULA_AFTER = {
    r"\(": re.compile(r"(?:[^\\]++|\\[^()])*+\\\)"),
    r"\[": re.compile(r"(?:[^\\]++|\\[^\[\]])*+\\\]"),
    "$$": re.compile(r"(?:[^\\$]++|\\.)++\$\$", re.DOTALL),
    "$": re.compile(r"(?:[^\\$\n]++|\\.)++\$"),
}
_NESTING = {
    r"\boxed{": re.compile(r"\\[\\{}]|(?P<opens>\{)|(?P<closes>\})"),
    r"\begin{": re.compile(r"(?P<opens>\\begin\{)|(?P<closes>\\end\{[A-Za-z]+\*?\})"),
}

# Matches what stands between the two dollars of "$5 for adults and $3".
_PROSE_AFTER_AMOUNT = re.compile(r"[\d.][^\\]*?[ /][A-Za-z]{2,}(?![\w(^])[^\\]*\Z")
_SIGN_OF_MATHS = re.compile(r"[\\^_=<>]|\A[A-Za-z]\Z|\A[A-Za-z]\(")
_NEVER_FIRST = ",.;:)"
_NEVER_LAST = "+-*/=(×÷–"


def formula_spans(
    text: str, openers: re.Pattern[str] = _OPENER, accept: Callable[[Span], bool] | None = None
) -> Iterator[Span]:
    """Yield the span of each formula, delimiters included, in order.

    If `accept` turns a span down, the search goes on just after its opener.
    """
    position = 0
    unclosed: set[str] = set()
    while opener := openers.search(text, position):
        position = opener.end()
        mark = opener.group()
        if mark in _FORMULA_AFTER:
            end = _delimited_end(text, opener)
        elif mark in _NESTING and mark not in unclosed:
            end = _nested_end(text, opener)
        else:
            continue
        if end is not None and (accept is None or accept((opener.start(), end))):
            yield opener.start(), end
            position = end
        elif mark in _NESTING:
            # Any later one may be inside it, and looking again would be quadratic.
            unclosed.add(mark)


def formula_body(formula: str) -> str:
    if formula.startswith(tuple(_NESTING)):
        return formula
    return formula[2:-2] if formula[:2] in _FORMULA_AFTER else formula[1:-1]


def _delimited_end(text: str, opener: re.Match[str]) -> int | None:
    rest = _FORMULA_AFTER[opener.group()].match(text, opener.end())
    if rest is None or (opener.group() == "$" and _is_money(text, opener.start(), rest.end())):
        return None
    return rest.end()


def _nested_end(text: str, opener: re.Match[str]) -> int | None:
    depth = 1
    for mark in _NESTING[opener.group()].finditer(text, opener.end()):
        if mark.lastgroup == "opens":
            depth += 1
        elif mark.lastgroup == "closes":
            depth -= 1
        if depth == 0:
            return mark.end()
    return None


def _is_money(text: str, start: int, end: int) -> bool:
    """Says whether the dollars at the ends of `text[start:end]` belong to prices."""
    padded = text[start + 1 : end - 1]
    body = padded.strip()
    if not body or text[end : end + 1].isdigit():  # $5 and $6
        return True
    if text[start - 1 : start].isdigit() and not body.startswith(("\\", "^")):  # 5$ and 6$
        return True
    if not _may_be_formula(body):
        return True
    if "\\" in body:
        return False
    if _PROSE_AFTER_AMOUNT.match(body):
        return True
    if padded == body:
        return False
    # A formula with spaces inside its dollars must look like one, as $ x = 1 $ does.
    is_evenly_padded = padded[0] == padded[-1]
    return not (is_evenly_padded and body[0].isalnum() and _SIGN_OF_MATHS.search(body))


def _may_be_formula(body: str) -> bool:
    """A formula does not start with punctuation or end with an operator, except in .5 and x^+."""
    if body[0] in _NEVER_FIRST and not body[1:2].isdigit():
        return False
    ends_with_operator = len(body) > 1 and body[-1] in _NEVER_LAST
    return not ends_with_operator or body[-2] in "^_"
