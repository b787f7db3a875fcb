"""The parts of a response: the numbered steps that labels refer to, its code and its thinking."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from cot_audit_judge.markup import thinking_spans
from cot_audit_judge.tasks import DEFAULT_TASK, task_named

Span = tuple[int, int]

STEP_SEPARATOR = "\n\n"

_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*+\n)++")
_NEWLINE = re.compile(r"\n")
_WHITESPACE = " \t\r\n"
# Models also open a block at the end of a sentence, and close one at the end of its last line.
_FENCE = re.compile(r"(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+#.-]*+)(?P<rest>[^\n`~]*+)")


class CodeBlock(NamedTuple):
    start: int
    end: int
    language: str
    code: Span  # what lies between the fences

    def moved(self, by: int) -> "CodeBlock":
        code = self.code[0] + by, self.code[1] + by
        return CodeBlock(self.start + by, self.end + by, self.language, code)


def code_blocks(text: str) -> list[CodeBlock]:
    """The fenced blocks. One that never closes runs to the end, as a response that was cut off."""
    blocks, opener = [], None
    for mark in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        before = text[max(0, mark.start() - 40) : mark.start()].rpartition("\n")[2]
        starts_line, is_last = not before.strip(), not mark["rest"].strip()
        if opener is None:
            ends_line = text[mark.end() : mark.end() + 1] == "\n"
            is_named = mark["language"] and mark.start("language") == mark.end("fence")
            if ends_line and (starts_line or (is_named and is_last)):
                opener = mark
        elif (
            mark["fence"].startswith(opener["fence"])
            and not mark["language"]
            and (starts_line or is_last)
        ):
            code = opener.end() + 1, mark.start()
            blocks.append(CodeBlock(opener.start(), mark.end("fence"), opener["language"], code))
            opener = None
    if opener:
        code = opener.end() + 1, len(text)
        blocks.append(CodeBlock(opener.start(), len(text), opener["language"], code))
    return blocks


def step_spans(
    response: str, given: Sequence[str] | None = None, task: str = DEFAULT_TASK
) -> list[Span]:
    """Return the character span of each step of `response`.

    A stored label's `error_step` counts these from 1, so the rule must never change:

    - If the row gave `steps`, and `response` is those joined by blank lines, they are the steps,
      even the empty ones and those with blank lines inside.
    - Otherwise step n is the n-th paragraph. Paragraphs are separated by blank lines, which hold
      nothing but spaces, tabs and carriage returns.
    - A response with no blank line between its first and last words is split at its lines.
    - In a task that keeps its fences, nothing inside a fenced block separates two steps.

    A blank response has no steps.
    """
    if given and STEP_SEPARATOR.join(given) == response:
        return _given_spans(given)
    blocks = code_blocks(response) if task_named(task).keeps_fences else []
    paragraphs = _split(response, _BLANK_LINES, blocks)
    return paragraphs if len(paragraphs) > 1 else _split(response, _NEWLINE, blocks)


def step_at(spans: Sequence[Span], offset: int) -> int:
    return max(1, bisect_right(spans, offset, key=itemgetter(0)))


def thinking_steps(response: str, spans: Sequence[Span]) -> range:
    """The steps of the first stretch of thinking, less any that also holds words outside it."""
    found = thinking_spans(response)
    if not found or not spans:
        return range(0)
    opens, closes = found[0]
    first, last = step_at(spans, opens), step_at(spans, closes - 1)
    before, after = response[spans[first - 1][0] : opens], response[closes : spans[last - 1][1]]
    return range(first + bool(before.strip()), last + 1 - bool(after.strip()))


def _given_spans(steps: Sequence[str]) -> list[Span]:
    spans = []
    start = 0
    for step in steps:
        spans.append((start, start + len(step)))
        start += len(step) + len(STEP_SEPARATOR)
    return spans


def _split(text: str, separator: re.Pattern[str], blocks: list[CodeBlock]) -> list[Span]:
    first_word = len(text) - len(text.lstrip(_WHITESPACE))
    end = len(text.rstrip(_WHITESPACE))
    if first_word >= end:
        return []
    start = text.rfind("\n", 0, first_word) + 1
    spans = []
    for gap in separator.finditer(text, start, end):
        gap_start, gap_end = gap.span()
        begun = bisect_right(blocks, gap_start, key=itemgetter(0))
        if not begun or blocks[begun - 1].end <= gap_start:
            spans.append((start, gap_start - (text[gap_start - 1] == "\r")))
            start = gap_end
    spans.append((start, end))
    return spans
