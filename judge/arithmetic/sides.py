"""Finding where the numbers on each side of a relation begin and end, amid prose and algebra."""

import re
from fractions import Fraction
from typing import NamedTuple

from cot_audit_judge.arithmetic.tokens import EDGE, LINE_BREAKS, Token
from cot_audit_judge.arithmetic.values import MOST_TOKENS, Number, value_of

OPERATORS = ("+", "-", "*", "/", "±")
_OPENING = ("(", "{", "⌊", "⌈", "root")
_CLOSING = (")", "}", "⌋", "⌉")
_MOST_LAYOUT = 4  # tokens of layout between a side and a sign on the next line
_LONGEST_UNIT = 3  # words
_LAYOUT = ("\n", "\\\\", r"\[", r"\]", "$$")
# Beside a number, these words do something to it. So may two letters, which are often variables.
_ACTS = re.compile(
    r"\b(?:twice|double|triple|half|thirds?|quarter|mod|modulo|over|from|than|root|power|factorial"
    r"|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|exp|base|less|more|divides?|negative|percent"
    r"|max|min|(?!so|as|if|be|in|at|or|we|us|me|up|it|[ckm]m|kg|ft|ml|lb|oz)[a-z]{2}"
    r"|[a-z]'+)(?![\w'])",
    re.IGNORECASE,
)
# These act in "5 by 3 + 1" and "3 sets of 5 * 20", but not in "a total of 3 + 1".
_BETWEEN = ("of", "by", "to", "on", "from", "than", "per")
_NAMES_RESULT = re.compile(
    r"total|sum|area|volume|length|cost|price|profit|value|term|factor|probability|rate|speed"
    r"|distance|multiple|divisible|given|equal|equivalent|up|comes|amounts|leads|simplifies|reduces"
    r"|more|less|greater"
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
    modulus: int = 0  # as in 17 mod 5

    @property
    def is_bare(self) -> bool:
        """It is one number or simple fraction, with no computation."""
        kept = [
            token.text
            for token in self.tokens
            if token.kind != "word" and token.text not in "-{}()%"
        ]
        if len(kept) == 1:
            return True
        return len(kept) == 3 and kept[0] == "frac" and bool(self.units)

    @property
    def is_in_phrase(self) -> bool:
        """A word stands beside it, other than one such as "so" that joins clauses."""
        return self.outside.kind == "word" and not JOINS.match(self.outside.text)

    @property
    def is_named(self) -> bool:
        """It may be part of a name, as the 2 is in "cost on day 2 = 3 * 4"."""
        return bool(self.units) or self.is_in_phrase

    @property
    def units(self) -> set[str]:
        words = (token.text for token in self.tokens if token.kind == "word")
        return {word.lower().removesuffix("s") for word in words}

    @property
    def variables(self) -> set[str]:
        return {token.text for token in self.tokens if token.kind == "variable"}

    @property
    def numbers(self) -> list[str]:
        return [token.text for token in self.tokens if token.kind == "number"]

    @property
    def is_polynomial(self) -> bool:
        """It is a polynomial or a ratio of two, so its value at one large number identifies it."""
        if not isinstance(self.value, Fraction) or self.units or self.modulus:
            return False
        return not self.has("|", "⌊", "⌈", "floor", "ceil", "gcd", "lcm", "sqrt", "%", "±")

    @property
    def shape(self) -> list[str]:
        return [token.text for token in self.tokens if token.kind in ("symbol", "variable")]

    @property
    def has_decimals(self) -> bool:
        return "." in "".join(self.numbers)

    @property
    def is_chained(self) -> bool:
        """It has a relation on its other side too, as the b of a = b = c has."""
        return self.outside.kind == "relation"

    def has(self, *symbols: str) -> bool:
        return any(token.text in symbols for token in self.tokens)


class Relation(NamedTuple):
    """A sign such as = or <, with its sides. A side that cannot be computed is None."""

    place: int  # in the row of tokens
    sign: str
    left: Side | None
    right: Side | None


def relations(row: list[Token]) -> list[Relation]:
    """Returns every relation in a row of tokens, which must have a stop at each end."""
    return [
        Relation(place, token.text, _left_of_sign(row, place), _right_side(row, place))
        for place, token in enumerate(row)
        if token.kind == "relation"
    ]


def _left_of_sign(row: list[Token], sign: int) -> Side | None:
    """A line may start with its sign, and the left side is then on the line before."""
    end = sign
    if row[sign].text != "is":
        while row[end - 1].text in _LAYOUT and sign - end < _MOST_LAYOUT:
            end -= 1
    left = _left_side(row, end)
    is_on_earlier_line = end < sign
    if left and is_on_earlier_line and left.is_bare and not left.is_chained:
        return None
    return left


def _left_side(row: list[Token], end: int) -> Side | None:
    """Reads the side that stops just before `end`."""
    modulus = 0
    if row[end - 1].text.isdigit() and row[end - 2].text == "mod":
        modulus = int(value_of([row[end - 1]]) or 0)
        end -= 2
    edge = _left_edge(row, end)
    if edge is None:
        return None
    tokens = row[edge + 1 : end]
    if not tokens:
        return None
    beyond = row[edge - 1] if edge > 0 else EDGE
    is_free = _opens_formula(tokens, row[edge]) or _ends_heading(row, edge)
    if not is_free and _may_go_on_leftwards(tokens[0], row[edge], beyond):
        return None
    return _computed(tokens, row[edge], modulus)


def _right_side(row: list[Token], sign: int) -> Side | None:
    """Reads the side that starts just after `sign`."""
    edge = _right_edge(row, sign)
    if edge is None:
        return None
    tokens = row[sign + 1 : edge]
    while tokens and _is_remark(tokens[-1]):
        tokens.pop()
    if not tokens:
        return None
    beyond = row[edge + 1] if edge + 1 < len(row) else EDGE
    is_free = _closes_formula(tokens, row[edge], beyond)
    if not is_free and _may_go_on_rightwards(tokens[-1], row[edge], beyond):
        return None
    return _computed(tokens, row[edge])


def _computed(tokens: list[Token], outside: Token, modulus: int = 0) -> Side | None:
    texts = [token.text for token in tokens]
    if "of" in texts:
        rest = texts[texts.index("of") :]
        if "+" in rest or "-" in rest:  # 1/2 of 10 + 4 can be read in two ways
            return None
        tokens = [_of_as_times(token) for token in tokens]
    value = value_of(tokens)
    if value is None:
        return None
    return Side(tokens, value, outside, modulus)


def _of_as_times(token: Token) -> Token:
    return token._replace(kind="symbol", text="*") if token.text == "of" else token


def _is_remark(token: Token) -> bool:
    return token.kind == "word" and token.text.startswith("(")


def _left_edge(row: list[Token], end: int) -> int | None:
    """Returns the place of the nearest token before `end` that is no part of the side."""
    depth = 0
    has_bar = False
    for place in range(end - 1, end - MOST_TOKENS, -1):
        token = row[place]
        if token.kind == "unknown":
            return None
        if token.kind in ("stop", "relation"):
            return place
        if token.text == "|" and not has_bar:
            if row[place + 1].kind == "number":  # the bar of a table
                return place
            has_bar = True
        if token.kind == "word" and not (_is_unit(row, place) or _is_share(row, place)):
            return place
        if token.kind != "symbol":
            continue
        if token.text in _CLOSING:
            depth += 1
        elif token.text in _OPENING:
            depth -= 1
        if depth < 0 or (depth == 0 and token.text == ","):
            return place
    return None


def _right_edge(row: list[Token], sign: int) -> int | None:
    """Returns the place of the nearest token after `sign` that is no part of the side.

    Returns None if the side cannot be told apart from what follows it.
    """
    depth = 0
    no_formula_has_opened = True
    for place in range(sign + 1, sign + MOST_TOKENS):
        token = row[place]
        if token.opens_maths:
            no_formula_has_opened = False
        if no_formula_has_opened and place > sign + 1 and _leaves_formula(row, place):
            return place
        if token.kind == "unknown":
            return None
        if token.kind in ("stop", "relation"):
            return place
        if token.kind == "word" and not _is_unit(row, place):
            return place
        if token.kind != "symbol":
            continue
        if token.text in _OPENING:
            depth += 1
        elif token.text in _CLOSING:
            depth -= 1
        if depth == 1 and token.text == "(" and row[place + 1].kind == "word":
            # After a space it opens a remark. Otherwise it is a factor, as in 3(AB).
            return place if token.gap else None
        if depth < 0 or (depth == 0 and token.text == ","):
            return place
    return None


def _leaves_formula(row: list[Token], place: int) -> bool:
    """Says whether an inline formula ends before this token, with no operator to carry it on."""
    token = row[place]
    if not token.follows_maths or token.gap.count("$") >= 2:
        return False
    if token.kind != "symbol":
        return True
    # A word such as "times" goes on with the side only if a number follows.
    is_one_character = token.end - token.start == 1
    return not (is_one_character or row[place + 1].kind == "number")


def _opens_formula(tokens: list[Token], edge: Token) -> bool:
    """Says whether a left side starts where its inline formula does."""
    if _crosses_formulas(tokens[1:]):
        return False
    return tokens[0].opens_maths and edge.kind != "word"


def _closes_formula(tokens: list[Token], edge: Token, beyond: Token) -> bool:
    """Says whether a right side ends where its inline formula does."""
    if _crosses_formulas(tokens):
        return False
    return edge.follows_maths and (edge.kind != "word" or beyond.kind != "number")


def _crosses_formulas(tokens: list[Token]) -> bool:
    return any(token.opens_maths or "$" in token.gap for token in tokens)


def _ends_heading(row: list[Token], place: int) -> bool:
    """The colon ends a heading in "n=3:4*3=12" and in "from20:20-5=15"."""
    if row[place].text != ":" or row[place - 1].kind != "number":
        return False
    if row[place - 2].kind == "relation":
        return row[place - 3].kind == "variable"
    return row[place - 2].kind == "word" and not row[place - 1].gap


def _is_share(row: list[Token], place: int) -> bool:
    """The "of" takes a share in 20% of 50 and in 3/4 of 8."""
    if row[place].text != "of" or row[place + 1].kind != "number":
        return False
    before = row[place - 1]
    return before.text in ("%", "}") or (row[place - 2].text == "/" and before.kind == "number")


def _may_go_on_leftwards(first: Token, edge: Token, beyond: Token) -> bool:
    """Says whether `edge`, which stands before a side's first token, may be part of the side."""
    starts_with_minus = first.text == "-"
    if edge.kind == "word":
        is_call = first.text == "(" and (not first.gap or edge.text == "°")
        if is_call or (starts_with_minus and not first.opens_maths):
            return True
        if edge.text in _BETWEEN:
            return not _NAMES_RESULT.fullmatch(beyond.text)
        last_word = edge.text.rpartition(" ")[2]
        return bool(_ACTS.fullmatch(last_word))
    if starts_with_minus and first.end - first.start > 1:
        return True  # "..., minus 3 * 4 = 12"
    if edge.text in LINE_BREAKS:
        return (starts_with_minus and edge.text != "\n") or _is_operator(beyond)
    if starts_with_minus and edge.text in (".", ":"):
        return True  # a list's bullet, whose line break was lost
    if edge.text == ":":  # a ratio or a time
        return beyond.kind == "number" and len(first.gap) <= len(edge.gap)
    if edge.text == ",":  # a decimal comma
        return beyond.kind == "number" and not first.gap
    return False


def _may_go_on_rightwards(last: Token, edge: Token, beyond: Token) -> bool:
    """Says whether `edge`, which stands after a side's last token, may be part of the side."""
    if edge.kind == "word":
        if _is_glued(last, edge):
            return True
        if edge.text in _BETWEEN and edge.text != "of":
            return beyond.kind != "word"
        return bool(_ACTS.match(edge.text)) and not edge.text.startswith("mod")
    if edge.text in LINE_BREAKS:
        return _is_operator(beyond)
    if edge.text == ":":  # a ratio or a time
        return beyond.kind == "number"
    if edge.text == ",":  # a decimal comma
        return beyond.kind == "number" and not beyond.gap
    return False


def _is_operator(token: Token) -> bool:
    return token.kind == "symbol" and token.text in OPERATORS


def _is_unit(row: list[Token], place: int) -> bool:
    """Says whether a word is among the few that follow a value, up to an operator or a relation."""
    start = place
    while row[start].kind == "word" and place - start <= _LONGEST_UNIT:
        start -= 1
    end = place
    while row[end].kind == "word" and end - place <= _LONGEST_UNIT:
        end += 1
    before = row[start]
    words = row[start + 1 : end]
    after = row[end]

    follows_value = before.kind == "number" or before.text in (")", "}", "%")
    if not follows_value or len(words) > _LONGEST_UNIT:
        return False
    if words[0].text == "°" and row[place].text == "°":
        return True
    if _is_glued(before, words[0]):
        return False
    for word in words:
        if not _is_remark(word) and (JOINS.match(word.text) or _ACTS.search(word.text)):
            return False
    if after.text == "is":
        return False
    return after.kind in ("relation", "stop") or after.text in (*OPERATORS, ")", "}", ",")


def _is_glued(value: Token, word: Token) -> bool:
    """The letters of 2abc are glued to their number, and so are variables."""
    return word.text.isalpha() and word.end == value.end + len(word.text)
