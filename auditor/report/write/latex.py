"""The tables and the methods paragraph as LaTeX, in ASCII, so that any engine compiles them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from auditor.report.blocks import Table

MOST_ROWS = 40  # that fit on a page
MATHS = {
    "α": r"\alpha",
    "β": r"\beta",
    "τ": r"\tau",
    "σ": r"\sigma",
    "~": r"{\sim}",
    "<": "<",
    ">": ">",
    "|": "|",
}
ESCAPES = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\, these would be its argument
    **{mark: f"${name}$" for mark, name in MATHS.items()},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "–": "--",
    "…": r"\dots{}",
    "\n": " ",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
PHRASES = {"p_c": "$p_c$", "p^n": "$p^n$"}
TOKEN = re.compile(r"(?<!\w)p(?:_c|\^n)(?!\w)|.", re.DOTALL)

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.2cm]{geometry}
\usepackage{booktabs,float,graphicx}
\floatplacement{table}{H}
\floatplacement{figure}{H}
"""


def _token(match: re.Match[str]) -> str:
    text = match[0]
    before = match.string[match.start() - 1 : match.start()]
    after = match.string[match.end() : match.end() + 1]
    if text == "-" and after == "-":  # two hyphens would become a dash
        return "-{}"
    if text == "-" and after.isdigit() and before in " [\n":
        return "$-$"
    if text == "'" and after.isalnum() and before in " \n":  # an opening quote
        return "`"
    if text in PHRASES:
        return PHRASES[text]
    if text in ESCAPES:
        return ESCAPES[text]
    if " " <= text <= "~":
        return text
    decomposed = unicodedata.normalize("NFD", text)
    letter = decomposed[0]
    accent = decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in ACCENTS:
        return f"\\{ACCENTS[accent]}{{{letter}}}"
    return f"{{[U+{ord(text):04X}]}}"


def escaped(text: object) -> str:
    return TOKEN.sub(_token, str(text))


def _cell(value: object, side: str) -> str:
    lines = r" \\ ".join(map(escaped, str(value).split("\n")))
    stacked = rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"
    return stacked if "\n" in str(value) else lines


def _floats(table: Table) -> Iterator[str]:
    sides = "l" * table.names + "r" * (len(table.columns) - table.names)

    def line(cells: Sequence[object]) -> str:
        return " & ".join(map(_cell, cells, sides)) + r" \\"

    most = MOST_ROWS // max(str(cell).count("\n") + 1 for cell in table.rows[0])
    for start in range(0, len(table.rows), most):
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.caption}"
        yield from (r"\begin{table}", r"\centering\small", rf"\caption{{{escaped(caption)}}}")
        yield r"\smallskip"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield from (rf"\begin{{tabular}}{{{sides}}}", r"\toprule", line(table.columns), r"\midrule")
        yield from map(line, table.rows[start : start + most])
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def tables_source(tables: Sequence[Table]) -> str:
    lines = (line for table in tables for line in _floats(table))
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}", *lines, ""])


def document(
    warnings: Sequence[str], inputs: Sequence[str], figures: Sequence[tuple[str, str, float]]
) -> str:
    """Takes in the files at `inputs`, and each figure's path, caption and width in inches."""
    lines = [rf"\noindent\textbf{{{escaped(text)}}}\par\medskip" for text in warnings]
    lines += [rf"\input{{{path}}}" for path in inputs]
    for path, caption, inches in figures:
        size = rf"width={min(inches / 6.75, 1):.2f}\linewidth,height=0.8\textheight,keepaspectratio"
        lines += [r"\begin{figure}", r"\centering", rf"\includegraphics[{size}]{{{path}}}"]
        lines += [rf"\caption{{{escaped(caption)}}}", r"\end{figure}"]
    return PREAMBLE + "\n".join([r"\begin{document}", *lines, r"\end{document}", ""])
