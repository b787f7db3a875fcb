"""Display formulas that run over several steps, as they do where each line is a step."""

import re
from collections.abc import Iterator, Sequence

from auditor.text.maths import LONGEST_FORMULA, convert_formula, readable
from auditor.text.maths.delimiters import DISPLAY_OPENER, formula_spans
from auditor.text.steps import Span, step_at

# Matches \[, \], $$, \begin{align*} and \begin{alignat}{2}.
_DELIMITER = re.compile(
    r"(?<!\\)\\[\[\]]|\$\$|\\(?:begin|end)\{(?:align|gather|split|equation|eqnarray)[a-z]*\*?\}"
    r"(?:(?<=alignat\})\{\d+\}|(?<=alignat\*\})\{\d+\})?"
)
# After a stray `$$`, what seems to be a formula is the text between two formulas.
_PROSE = re.compile(r"^ *(?:[A-Za-z]{2,},? [a-z]{2,}|[A-Z]?[a-z]{3,}[,:]?\s*$)", re.M)


def split_formulas(text: str, steps: Sequence[Span]) -> Iterator[Span]:
    """Yield the span of each formula that opens in one step and closes in another."""

    def is_split(span: Span) -> bool:
        start, end = span
        _, step_end = steps[step_at(steps, start) - 1]
        return end > step_end

    def is_formula(span: Span) -> bool:
        if not is_split(span):
            return True
        start, end = span
        return end - start <= LONGEST_FORMULA and not _PROSE.search(text[start:end])

    if len(steps) > 1:
        yield from filter(is_split, formula_spans(text, DISPLAY_OPENER, is_formula))


def convert_parts(text: str, parts: Sequence[Span]) -> list[str] | None:
    """Returns each step's part of one formula in Unicode. A part of only delimiters is empty.

    Returns None if the formula must stay as source, or if it is not clear what belongs to which
    step.
    """
    whole = convert_formula(text, (parts[0][0], parts[-1][1]))
    if whole is None or whole != whole.strip("\n"):
        return None
    bodies = [_DELIMITER.sub("", text[start:end]).strip() for start, end in parts]
    shares = _share_out(whole, [body for body in bodies if body])
    if not shares:
        return shares
    return [shares.pop(0) if body else "" for body in bodies]


def _share_out(whole: str, bodies: list[str]) -> list[str] | None:
    """Divides the converted formula among the parts of its source."""
    if len(bodies) == 1:
        return [whole]
    lines = whole.split("\n")
    breaks_within_a_part = any("\\\\" in body[:-2] for body in bodies)
    if len(lines) == len(bodies) and not breaks_within_a_part:
        return lines
    alone = [readable(rf"\begin{{aligned}}{body} \end{{aligned}}") for body in bodies]
    # A part may read otherwise without its neighbours: `a /` and `\frac{b}{c}` would lose brackets.
    if _without_spaces("".join(alone)) != _without_spaces(whole):
        return None
    return alone


def _without_spaces(text: str) -> str:
    return "".join(text.split())
