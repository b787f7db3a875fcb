"""Split a response into the numbered steps that labels refer to."""

import re
from collections.abc import Sequence

Span = tuple[int, int]

STEP_SEPARATOR = "\n\n"

_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*+\n)++")
_NEWLINE = re.compile(r"\n")
_WHITESPACE = " \t\r\n"


def step_spans(response: str, given: Sequence[str] | None = None) -> list[Span]:
    """Return the character span of each step of `response`.

    A stored label's `error_step` counts these from 1, so the rule must never change:

    - If the row gave `steps`, and `response` is those joined by blank lines, they are the steps,
      even the empty ones and those with blank lines inside.
    - Otherwise step n is the n-th paragraph. Paragraphs are separated by blank lines, which hold
      nothing but spaces, tabs and carriage returns.
    - A response with no blank line between its first and last words is split at its lines.

    A blank response has no steps.
    """
    if given and STEP_SEPARATOR.join(given) == response:
        return _given_spans(given)
    paragraphs = _split(response, _BLANK_LINES)
    return paragraphs if len(paragraphs) > 1 else _split(response, _NEWLINE)


def _given_spans(steps: Sequence[str]) -> list[Span]:
    spans = []
    start = 0
    for step in steps:
        spans.append((start, start + len(step)))
        start += len(step) + len(STEP_SEPARATOR)
    return spans


def _split(text: str, separator: re.Pattern[str]) -> list[Span]:
    first_word = len(text) - len(text.lstrip(_WHITESPACE))
    end = len(text.rstrip(_WHITESPACE))
    if first_word >= end:
        return []
    start = text.rfind("\n", 0, first_word) + 1
    spans = []
    for gap in separator.finditer(text, start, end):
        gap_start, gap_end = gap.span()
        spans.append((start, gap_start - (text[gap_start - 1] == "\r")))
        start = gap_end
    spans.append((start, end))
    return spans
