"""The tables, the figures and the methods as LaTeX, in ASCII, so that any engine compiles them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count

from auditor.report.blocks import Table
from auditor.report.drawing import INCHES
from auditor.report.methods import Paragraph, written
from auditor.report.sections.prompts import Text

MOST_ROWS = 40  # that fit on a page
CHARACTERS_IN_A_COLUMN = 62  # of a table that has shrunk a little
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
\renewenvironment{table*}{\begin{table}}{\end{table}}
\renewenvironment{figure*}{\begin{figure}}{\end{figure}}
"""
CITING = r"\providecommand{\citep}{\cite}"  # for a template that does not load natbib


def _token(match: re.Match[str]) -> str:
    """A hyphen or a quote is set by what stands around it."""
    text = match[0]
    before = match.string[match.start() - 1 : match.start()]
    after = match.string[match.end() : match.end() + 1]
    if text == "-" and after == "-":  # two hyphens would become a dash
        return "-{}"
    if text == "-" and after.isdigit() and before in " [\n":
        return "$-$"
    if text == "'" and after.isalnum() and before in " \n":  # an opening quote
        return "`"
    if text == '"' and after.isalnum() and before in " \n":
        return "``"
    return _spelt(text)


def _spelt(text: str) -> str:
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


def numbered(name: str, number: int) -> str:
    """The first of several has the plain name."""
    return name if number == 1 else f"{name}-{number}"


def _label(kind: str, name: str) -> str:
    return rf"\label{{{kind}:cot-audit-{name}}}"


# Tables


def _is_wide(table: Table) -> bool:
    """Says whether the table would have to shrink too much to fit one of a paper's two columns."""
    columns = zip(table.columns, *table.rows, strict=True)
    widths = [
        max(len(line) for cell in column for line in str(cell).split("\n")) for column in columns
    ]
    return sum(widths) + 2 * len(widths) > CHARACTERS_IN_A_COLUMN


def _headings_above(table: Table) -> Iterator[str]:
    cells = [""] * table.names
    rules = []
    first = table.names + 1
    for text, columns in table.above:
        cells.append(rf"\multicolumn{{{columns}}}{{c}}{{{escaped(text)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + columns - 1}}}")
        first += columns
    yield " & ".join(cells) + r" \\"
    yield "".join(rules)


def _tabular(table: Table, rows: Sequence[Sequence[object]]) -> Iterator[str]:
    sides = "l" * table.names + "r" * (len(table.columns) - table.names)

    def line(cells: Sequence[object]) -> str:
        return " & ".join(map(_cell, cells, sides)) + r" \\"

    yield rf"\begin{{tabular}}{{{sides}}}"
    yield r"\toprule"
    if table.above:
        yield from _headings_above(table)
    yield line(table.columns)
    for place, row in enumerate(rows):
        if place == 0 or (table.has_blocks and row[0]):
            yield r"\midrule"
        yield line(row)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _floats(table: Table, labels: Iterator[str]) -> Iterator[str]:
    environment = "table*" if _is_wide(table) else "table"
    most = MOST_ROWS // max(str(cell).count("\n") + 1 for cell in table.rows[0])
    for start in range(0, len(table.rows), most):
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.caption}"
        yield rf"\begin{{{environment}}}"
        yield r"\centering\small"
        yield rf"\caption{{{escaped(caption)}}}"
        yield next(labels)
        yield r"\smallskip"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield "\n".join(_tabular(table, table.rows[start : start + most])) + "}"
        yield rf"\end{{{environment}}}"


def tables_source(tables: Sequence[Table], name: str) -> str:
    labels = (_label("tab", numbered(name, number)) for number in count(1))
    lines = (line for table in tables for line in _floats(table, labels))
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}", *lines, ""])


# Figures and prose


def figure_source(path: str, caption: str, inches: float, name: str) -> str:
    environment = "figure*" if inches > INCHES[1] else "figure"
    width = rf"\ifdim{inches:.2f}in>\linewidth\linewidth\else{inches:.2f}in\fi"
    lines = [
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"\includegraphics[width={width},height=0.8\textheight,keepaspectratio]{{{path}}}",
        rf"\caption{{{escaped(caption)}}}",
        _label("fig", name),
        rf"\end{{{environment}}}",
    ]
    return "\n".join([*lines, ""])


def _prose(paragraph: Paragraph) -> str:
    return written(paragraph, escaped, cite=lambda key: rf"~\citep{{{key}}}")


def methods_source(paragraphs: Sequence[Paragraph]) -> str:
    texts = [_prose(paragraph) for paragraph in paragraphs if not paragraph["in_appendix"]]
    return "\n\n".join([CITING, *texts]) + "\n"


def _word_for_word(text: str) -> str:
    """A verbatim environment would end where the text told it to, and would not wrap lines."""
    lines = [escaped(line) if line.strip() else r"\smallskip" for line in text.splitlines()]
    body = "\\par\n".join(lines)
    return f"{{\\footnotesize\\ttfamily\\raggedright\\parindent=0pt\n{body}\\par}}"


def _run_in(title: str) -> str:
    """Templates differ on whether they number a paragraph's heading, and add a stop to it."""
    return rf"\medskip\noindent\textbf{{{escaped(title)}.}}"


def appendix_source(paragraphs: Sequence[Paragraph], texts: Sequence[Text]) -> str:
    parts = [CITING]
    for paragraph in paragraphs:
        if paragraph["in_appendix"]:
            parts.append(f"{_run_in(paragraph['title'])} {_prose(paragraph)}")
    for text in texts:
        parts.append(_run_in(text["title"]))
        parts.append(_word_for_word(text["text"]))
    return "\n\n".join(parts) + "\n"


def document(
    warnings: Sequence[str], inputs: Sequence[str], figures: Sequence[str], bibliography: str
) -> str:
    """Takes in the files at `inputs`, and then the figures' floats."""
    lines = [rf"\noindent\textbf{{{escaped(text)}}}\par\medskip" for text in warnings]
    lines += [rf"\input{{{path}}}" for path in inputs]
    lines += figures
    lines += [r"\bibliographystyle{plain}", rf"\bibliography{{{bibliography}}}"]
    return PREAMBLE + "\n".join([r"\begin{document}", *lines, r"\end{document}", ""])
