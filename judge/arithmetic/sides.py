"""Finding where the numbers on each side of a relation begin and end, amid prose and algebra."""

import re
from typing import NamedTuple

from cot_audit_judge.arithmetic.tokens import Token
from cot_audit_judge.arithmetic.values import MOST_TOKENS, Number, value_of

OPERATORS = ("+", "-", "*", "/")
_BRACKETS = "({⌊⌈", ")}⌋⌉"
_LINE_BREAKS = ("\n", "\\\\", r"\quad", r"\qquad")
# Beside a number, these words do something to it. So may two letters, which are often variables.
_ACTS = re.compile(
    r"\b(?:twice|double|triple|half|third|quarter|mod|modulo|over|from|than|root|power|factorial"
    r"|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|exp|base|less|more|divides?|negative|percent"
    r"|floor|ceil|max|min|(?!so|as|if|be|in|at|or|we|[ckm]m|kg|ft|ml|lb|oz)[a-z]{2}"
    r"|[a-z]'+)(?![\w'])",
    re.IGNORECASE,
)
JOINS = re.compile(
    r"(?:and|or|so|then|but|which|since|because|if|when|where|for|with|as|gives?|get|have|thus"
    r"|hence|therefore|that|we)\b",
    re.IGNORECASE,
)


class Side(NamedTuple):
    tokens: list[Token]
    value: Number
    outside: Token  # what stands next to it, away from the relation

    @property
    def is_bare(self) -> bool:
        """One number or simple fraction, with no computation."""
        kept = [one.text for one in self.tokens if one.kind != "word" and one.text not in "-{}%"]
        return len(kept) == 1 or (len(kept) == 3 and kept[0] == "frac" and bool(self.units))

    @property
    def units(self) -> set[str]:
        return {one.text.lower().removesuffix("s") for one in self.tokens if one.kind == "word"}

    @property
    def variables(self) -> set[str]:
        return {token.text for token in self.tokens if token.kind == "variable"}

    def has(self, *symbols: str) -> bool:
        return any(token.text in symbols for token in self.tokens)


def side_of(row: list[Token], relation: int, way: int) -> Side | None:
    """Reads rightwards if `way` is 1, leftwards if -1. `row` has a stop at each end."""
    deeper, higher = _BRACKETS[::way]
    at, depth = relation + way, 0
    while True:
        kind, text = row[at][:2]
        if kind == "unknown" or abs(at - relation) > MOST_TOKENS:
            return None
        if kind in ("stop", "relation") or (kind == "word" and not _is_unit(row, at)):
            break
        if kind == "symbol":
            depth += (text in deeper) - (text in higher)
            is_remark = way > 0 and depth == 1 and text == "(" and row[at + 1].kind == "word"
            if depth < 0 or (depth == 0 and text == ",") or is_remark:
                break
        at += way
    found = row[relation + 1 : at] if way > 0 else row[at + 1 : relation]
    if not found or _is_attached(row[at], row[min(max(at + way, 0), len(row) - 1)], found, way):
        return None
    value = value_of(found)
    return None if value is None else Side(found, value, row[at])


def _is_attached(edge: Token, beyond: Token, found: list[Token], way: int) -> bool:
    """Whether what ends a side may yet be part of it."""
    first, last = found[0], found[-1]
    if edge.kind == "word" and way > 0:
        if edge.text == "by" and beyond.kind == "word":  # "by the formula", but not "2 by 3"
            return _is_glued(last, edge)
        return _is_glued(last, edge) or (
            bool(_ACTS.match(edge.text)) and not edge.text.startswith("mod")
        )
    if edge.kind == "word":
        is_call = first.text == "(" and edge.end == first.start
        return first.text == "-" or is_call or bool(_ACTS.fullmatch(edge.text.rpartition(" ")[2]))
    if way < 0 and first.text == "-" and first.end - first.start > 1:
        return True  # "..., minus 3 * 4 = 12"
    if edge.text in _LINE_BREAKS:
        continues = way < 0 and first.text == "-" and edge.text != "\n"
        return continues or (beyond.kind == "symbol" and beyond.text in OPERATORS)
    if way < 0 and first.text == "-" and edge.text in (".", ":"):
        return True  # a list's bullet, whose line break was lost
    if edge.text == ":":  # a ratio or a time
        return beyond.kind == "number" and (
            way > 0 or first.start - edge.end <= edge.start - beyond.end
        )
    if edge.text == ",":  # a decimal comma
        return beyond.kind == "number" and edge.end == (beyond if way > 0 else first).start
    return False


def _is_unit(row: list[Token], at: int) -> bool:
    """Whether a word is among the few that follow a value, up to an operator or a relation."""
    first = last = at
    while row[first].kind == "word" and at - first < 4:
        first -= 1
    while row[last].kind == "word" and last - at < 4:
        last += 1
    before, words, after = row[first], row[first + 1 : last], row[last]
    if not (before.kind == "number" or before.text in (")", "}", "%")) or len(words) > 3:
        return False
    if _is_glued(before, words[0]):
        return False
    if any(JOINS.match(word.text) or _ACTS.search(word.text) for word in words):
        return False
    ends = after.kind in ("relation", "stop") or after.text in (*OPERATORS, ")", "}", ",")
    return ends and after.text != "is"


def _is_glued(value: Token, word: Token) -> bool:
    """As the variables of 2abc are."""
    return word.text.isalpha() and word.end == value.end + len(word.text)
