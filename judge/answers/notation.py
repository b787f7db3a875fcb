"""One spelling for the many ways to write the same answer. Nothing here changes a value."""

import re

_SYMBOLS = str.maketrans(
    {
        **dict.fromkeys("−–—‑‐", "-"),
        **dict.fromkeys("~\u00a0\u2009\u202f", " "),
        **dict.fromkeys("×·⋅", r"\cdot "),
        **dict.fromkeys("€£¥\u200b", ""),
        **dict(zip("，（）：％", ",():%", strict=True)),
        **{"÷": "/", "±": r"\pm ", "∓": r"\mp ", "≈": r"\approx ", "°": r"^\circ "},
        **{"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "∈": r"\in ", "∪": r"\cup "},
        **{"π": r"\pi ", "θ": r"\theta ", "∞": r"\infty ", "∅": r"\emptyset "},
        **{"√": r"\surd ", "ℝ": r"\mathbb{R}", "⟨": "(", "⟩": ")"},
        **{"½": r"\frac{1}{2}", "⅓": r"\frac{1}{3}", "⅔": r"\frac{2}{3}"},
        **{"¼": r"\frac{1}{4}", "¾": r"\frac{3}{4}", "⅛": r"\frac{1}{8}", "⅜": r"\frac{3}{8}"},
    }
)
_SYNONYMS = {
    **dict.fromkeys(["dfrac", "tfrac", "cfrac"], r"\frac"),
    **dict.fromkeys(["dbinom", "tbinom"], r"\binom"),
    **dict.fromkeys(["leq", "leqslant"], r"\le"),
    **dict.fromkeys(["geq", "geqslant"], r"\ge"),
    **dict.fromkeys(["quad", "qquad"], " "),
    **dict.fromkeys(["displaystyle", "textstyle", "left", "right", "bf", "rm", "large"], ""),
    **dict.fromkeys(["big", "Big", "bigl", "bigr", "Bigl", "Bigr", "bigg", "Bigg", "Large"], ""),
    **{"neq": r"\ne", "lt": "<", "gt": ">", "times": r"\cdot", "varnothing": r"\emptyset"},
    **{"lbrace": r"\{", "rbrace": r"\}", "langle": "(", "rangle": ")", "degree": r"^\circ"},
    **{"lor": " or ", "vee": " or ", "%": "%", "$": "", "!": ""},
    **dict.fromkeys("()[]", ""),
    **dict.fromkeys(",;: ", " "),
}
_PHRASES = {
    **dict.fromkeys(["all real numbers", "all reals"], r"\mathbb{R}"),
    **dict.fromkeys(["no solution", "no solutions", "empty set"], r"\emptyset"),
}
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉"
_LEVEL = str.maketrans(_SUPERSCRIPTS + _SUBSCRIPTS, "0123456789-0123456789")

_UPRIGHT = r"text(?:bf|it|rm|sf|tt|normal)?|mathrm|mbox"
_TEXT = re.compile(rf"\\(?:{_UPRIGHT}) ?\{{([^{{}}\\]*+)\}}")
_STYLE = r"math(?:bf|it|sf|tt)|boldsymbol|bm|boxed|fbox|underline|(?:text)?color\{\w++\}"
# Matches a command that only changes the look of its argument, such as \mathbf or \color{red}.
_FONT = re.compile(rf"\\(?!text\{{(?:[^\W\d_]|\\mu|\\Omega))(?:{_UPRIGHT}|{_STYLE}) ?(?=\{{)")
# Matches the start of a unit that holds more LaTeX, as \mathrm{kJ\,mol^{-1}} does.
_COMPOUND_UNIT = re.compile(rf"\\(?:{_UPRIGHT}) ?\{{ ?(?=[A-Za-z]|\\mu|\\Omega)(?![dei]\}})")
_ARGUMENT = r" ?(\{(?:[^{}]|\{[^{}]*+\})*+\}|\\[A-Za-z]++|[^{}\\ ])"
# Matches \frac or \binom with its two arguments, which may lack braces, as in \frac12.
_SHORT_FRACTION = re.compile(rf"(\\frac|\\binom)(?![A-Za-z]{{3}}){_ARGUMENT}{_ARGUMENT}")

# Applied in this order. Each comment gives an example of what goes in and what comes out.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<![\\A-Za-z])(sqrt|pi|sin|cos|tan|ln|log)(?![A-Za-z])", r"\\\1"),  # pi: \pi
        (r"(?<![\\A-Za-z])inf(?:inity|ty)?(?![A-Za-z])", r"\\infty"),  # inf: \infty
        (r"\\surd ?(\d++(?:\.\d++)?)", r"\\sqrt{\1}"),  # √2.5: \sqrt{2.5}
        (r"\\surd ?", r"\\sqrt "),  # √x: \sqrt x
        (r"\\sqrt ?\(((?:[^()]|\([^()]*+\)){1,200}+)\)", r"\\sqrt{\1}"),  # \sqrt(x): \sqrt{x}
        (r"\\sqrt ?(\d++|[A-Za-z]|\\pi)", r"\\sqrt{\1}"),  # \sqrt2: \sqrt{2}
        (r"(?<=\d) ?x ?(?=10\^)", r"\\cdot "),  # 3 x 10^8: 3\cdot 10^8
        (r"(?<=[\w)])\*\*(?=[\w(-])", "^"),  # x**2: x^2
        (r"\^ ?(?:\\circ|\{ ?\\circ ?\})", "°"),  # 30^\circ: 30°
        (r"\^ ?\(([^()]*+)\)", r"^{\1}"),  # 2^(n+1): 2^{n+1}
        (r"([_^]) ?(-?\d++|[A-Za-z])", r"\1{\2}"),  # x^2: x^{2}
        (r"\{ ?, ?\}", ","),  # 1{,}5: 1,5
        (r"(?<![\\_])\{([1-9]\d{0,2}),(\d{3})(?:,(\d{3}))?\}", r"{\1\2\3}"),  # {1,000}: {1000}
        (r"<=", r"\\le "),
        (r">=", r"\\ge "),
        (r"\+/-", r"\\pm "),
        (r"\+ ?(?=\\infty)", ""),  # +\infty: \infty
        (r" +", " "),
        (r"(?<=\W) (?![A-Za-z])| (?=\W)|(?<=[-+*/=<>,;(\[{]) ", ""),  # x + 1: x+1
    ]
]
# Matches the separator in 1{,}000, 1,\!000 and 1\,000.
_TIGHT_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\! ?|\\[, ] ?)(?=\d{3}(?!\d))")
# Matches an answer whose only commas mark thousands, such as "x = 1,000 cm", but not "(1,000)".
_GROUPED_NUMBER = re.compile(r"([^,(\[\d]*+)([1-9]\d{0,2}(?:[, ]\d{3})++)(?!\d)([^,]*+)")
# Matches a space, unless it parts two numbers or two words, as in "now here".
_IDLE_SPACE = re.compile(r" (?!(?<=\d )\d|(?<=[^\W\d_]{2} )[^\W\d_]{2})")
_TEXT_WRAPPER = re.compile(r"\\text\{((?:[^{}]|\{[^{}]*+\})*+)\}")


def normalise(answer: str) -> str:
    """Drop delimiters, spacing and fonts, and use one name for each symbol."""
    text = _TIGHT_THOUSANDS.sub("", " ".join(answer.split())).translate(_SYMBOLS)
    text = _PHRASES.get(text.lower(), text)
    text = text.replace(r"\right.", "").replace(r"\left.", "")
    text = _COMMAND.sub(lambda command: _SYNONYMS.get(command[1], command[0]), text)
    text = re.sub(f"[{_SUPERSCRIPTS}]+", lambda run: f"^{{{run[0].translate(_LEVEL)}}}", text)
    text = re.sub(f"[{_SUBSCRIPTS}]+", lambda run: f"_{{{run[0].translate(_LEVEL)}}}", text)
    text = _TEXT.sub(_tidy_text, text.replace("$", ""))
    text = _FONT.sub("", _COMPOUND_UNIT.sub(r"\\text{", text))
    text = _SHORT_FRACTION.sub(_brace_arguments, " ".join(text.split()))
    # A comma and a space separate the items of a list, so this cannot wait until spaces are gone.
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        text = grouped[1] + re.sub("[, ]", "", grouped[2]) + grouped[3]
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _without_outer_braces(text.strip().removesuffix("."))


def without_text_commands(text: str) -> str:
    return _TEXT_WRAPPER.sub(r" \1 ", text).strip()


def spelling(text: str) -> str:
    """Drops the `\\text` and those spaces of a normalised answer that writers place freely."""
    return _IDLE_SPACE.sub("", " ".join(without_text_commands(text).split()))


def _tidy_text(command: re.Match[str]) -> str:
    """Keep `\\text` around words only: it is how `5\\text{m}` differs from `5m`."""
    content = command[1].strip()
    if content.count(".") == 1:
        content = content.removesuffix(".")
    if phrase := _PHRASES.get(content.lower()):
        return phrase
    is_prose = content[:1].isalpha() and content not in ("i", "e", "and", "or")
    return rf"\text{{{content}}}" if is_prose else f" {content} "


def _brace_arguments(fraction: re.Match[str]) -> str:
    command, *arguments = fraction.groups()
    braced = "".join(text if text.startswith("{") else f"{{{text}}}" for text in arguments)
    return f"{command}{_SHORT_FRACTION.sub(_brace_arguments, braced)}"


def _without_outer_braces(text: str) -> str:
    if not (text.startswith("{") and text.endswith("}")):
        return text
    depth = 0
    for character in text[:-1]:
        if character == "{":
            depth += 1
        elif character == "}":
            depth -= 1
        if depth == 0:
            return text
    return text[1:-1]
