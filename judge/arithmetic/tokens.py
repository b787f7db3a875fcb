"""A CoT as a row of tokens, in which LaTeX, plain symbols and words for them are alike."""

import re
from string import ascii_letters
from typing import Literal, NamedTuple

Kind = Literal["number", "variable", "symbol", "relation", "word", "stop", "unknown"]


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int
    end: int


_SPELLINGS = {
    "*": r"* × · ⋅ \times \cdot times",
    "/": r"/ ÷ \div",
    "+": "+ plus",
    "-": "- − – minus",
    "(": r"( [",
    ")": r") ]",
    "%": r"% \%",
    "frac": r"\frac \dfrac \tfrac",
    "binom": r"\binom \dbinom \tbinom",
    "sqrt": r"\sqrt √ sqrt",
    "pi": r"\pi π",
    "|": r"| \lvert \rvert",
    "⌊": r"⌊ \lfloor",
    "⌋": r"⌋ \rfloor",
    "⌈": r"⌈ \lceil",
    "⌉": r"⌉ \rceil",
    "choose": r"\choose choose",
    "gcd": r"\gcd gcd GCD",
    "lcm": r"\lcm lcm LCM",
    "²": "² squared",
    "³": "³ cubed",
    ",": ",",
    **{symbol: symbol for symbol in "{}^!"},
}
_SYMBOLS = {one: name for name, each in _SPELLINGS.items() for one in each.split()}
_SYMBOLS |= {"divided by": "/", "multiplied by": "*"}
_RELATIONS = {
    one: name
    for name, each in {
        "=": "= equals",
        "is": "is",
        "≈": r"≈ \approx",
        "≡": r"≡ \equiv",
        "<": r"< \lt",
        ">": r"> \gt",
        "≤": r"≤ <= \le \leq \leqslant",
        "≥": r"≥ >= \ge \geq \geqslant",
    }.items()
    for one in each.split()
} | {"is equal to": "is"}
_STOPS = {".", ";", ":", "?", "\n", r"\[", r"\]", "$$", r"\\", r"\quad", r"\qquad", r"\item"}
_STOPS |= {r"\implies", r"\Rightarrow", "⇒", "=>"}
_VARIABLES = frozenset(ascii_letters) - set("eiI")  # which are a constant or a matrix
_SPACE = (
    r"[ \t\r&~€£]|\$(?!\$)|(?<!\d)\*\*|\*\*(?!\d)|\\[,;:! ()$]"
    r"|\\(?:left|right|[Bb]igg?[lr]?|displaystyle|boxed|mathbf)\b"
)
_NUMBER = (
    r"(?:[1-9]\d{0,2}(?:(?:,(?:\\!)?|\{,\}|\\,)\d{3})++(?!\d)|\d++)(?:\.\d++)?|(?<![\w.)])\.\d++"
)
_TOKEN = re.compile(
    rf"(?:{_SPACE})*+(?:(?P<number>{_NUMBER})"
    r"|(?P<text>\\(?:text\w*+|mathrm|mbox|operatorname) ?\{(?P<inside>[^{}\\]*+)\}"
    r"(?:\^\{?[23]\}?)?)"
    r"|(?P<word>(?:divided|multiplied) by|is equal to|[A-Za-z][A-Za-z']++(?:/[a-z]{2,}+)?"
    r"|\^ ?(?:\\circ|\{\\circ\})|°)"
    r"|(?P<times>(?<=\d )x(?= \$?\d))"
    r"|(?P<environment>\\(?:begin|end)\{(?:align|equation|eqnarray|gather)\w*+\*?\})"
    r"|(?P<other>\.\.++|\.\\overline|\\[A-Za-z]++|\\.|\$\$|<=|>=|=>|(?<= )!=|==|[\s\S]|\Z))",
    re.ASCII,
)
_BULLET = re.compile(r"[ \t]*+(?:[-*+•]|\d{1,2}[.)])[ \t]")


def tokens(text: str) -> list[Token]:
    found, displayed = list[Token](), False
    skip_to = bullet.end() if (bullet := _BULLET.match(text)) else 0
    for match in _TOKEN.finditer(text):
        group = match.lastgroup or "other"
        start, end = match.span(group)
        if start < skip_to:
            continue
        word = match["inside"].strip() if group == "text" else match[group]
        kind: Kind = "unknown" if group == "other" else "word"
        if group == "number":
            kind = "number"
        elif word in _SYMBOLS or group == "times":
            kind, word = "symbol", _SYMBOLS.get(word, "*")
        elif word in (r"\pmod", r"\bmod", r"\mod"):
            kind, word = "word", "mod"
        elif group == "other" and word in _VARIABLES:
            kind = "variable"
        elif word in _RELATIONS:
            kind, word = "relation", _RELATIONS[word]
        elif word in _STOPS or group == "environment" or start == end:
            kind = "stop"
            if word == "\n" and displayed and text[end : end + 1] != "\n":
                continue  # a formula goes on over lines
            if word in ("\n", r"\[", r"\]", "$$") or group == "environment":
                displayed = word.startswith((r"\[", r"\begin")) or (word == "$$" and not displayed)
        found.append(Token(kind, word, start, end))
        if word == "\n" and (bullet := _BULLET.match(text, end)):
            skip_to = bullet.end()
    return found
