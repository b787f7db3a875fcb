"""Cut a step into short pieces, so that showing part of it converts and wraps only that part."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from auditor.text.controls import visible
from auditor.text.maths import LONGEST_FORMULA, convert_formula, formula_spans
from auditor.text.steps import Span

PIECE_LENGTH = 2000

_CUT_AFTER = ("\n", ". ", "。", " ")  # best first: any but a newline leaves one short row


class Forms:
    """A text in its two forms, raw and with readable maths, and the way from one to the other."""

    def __init__(self, parts: Iterable[tuple[str, str]]) -> None:
        """Take the text as consecutive (readable, raw) parts."""
        self.parts = list(parts)

    def text(self, raw: bool) -> str:
        return "".join(part[raw] for part in self.parts)

    def translate(self, span: Span, to_raw: bool) -> Span:
        """Find `span` in the other form. Any part of a formula stands for the whole of it."""
        old, new = self._bounds[not to_raw], self._bounds[to_raw]
        start, end = span
        first = bisect_right(old, start, hi=len(self.parts)) - 1
        last = max(first, bisect_left(old, end, hi=len(self.parts)) - 1)
        return (
            new[first] if self._differs(first) else new[first] + start - old[first],
            new[last + 1] if self._differs(last) else new[last] + end - old[last],
        )

    def _differs(self, index: int) -> bool:
        readable, raw = self.parts[index]
        return readable != raw

    @cached_property
    def _bounds(self) -> list[list[int]]:
        return [[0, *accumulate(map(len, form))] for form in zip(*self.parts, strict=True)]


@dataclass
class Piece:
    """The characters from `start` to `end` of a step's text; `formulas` lie wholly inside."""

    step_text: str
    start: int
    end: int
    formulas: list[Span]

    @property
    def is_last(self) -> bool:
        return self.end == len(self.step_text)

    def text(self, raw: bool) -> str:
        return visible(self.step_text[self.start : self.end]) if raw else self.forms.text(False)

    @cached_property
    def forms(self) -> Forms:
        return Forms(self._parts())

    def _parts(self) -> Iterator[tuple[str, str]]:
        done = self.start
        for start, end in self.formulas:
            if converted := convert_formula(self.step_text, (start, end)):
                prose = visible(self.step_text[done:start])
                yield prose, prose
                yield visible(converted), visible(self.step_text[start:end])
                done = end
        prose = visible(self.step_text[done : self.end])
        yield prose, prose


def cut_into_pieces(text: str) -> Iterator[Piece]:
    """Yield at least one piece, never cutting a formula that could be converted."""
    spans = (span for span in formula_spans(text) if span[1] - span[0] <= LONGEST_FORMULA)
    formula = next(spans, None)
    start = 0
    while True:
        end = _cut_after(text, start)
        inside = []
        while formula and formula[0] < end:
            inside.append(formula)
            if formula[1] > end:
                end = _cut_after(text, formula[1], PIECE_LENGTH // 4)
                end = end if end - start < 2 * PIECE_LENGTH else formula[1]
            formula = next(spans, None)
        yield Piece(text, start, end, inside)
        if end == len(text):
            return
        start = end


def _cut_after(text: str, start: int, length: int = PIECE_LENGTH) -> int:
    limit = start + length
    if limit >= len(text):
        return len(text)
    for mark in _CUT_AFTER:
        if (found := text.rfind(mark, start, limit)) >= 0:
            return found + len(mark)
    return limit + (text[limit] == "\n")
