"""Find plain text in a document, in its source or in its readable maths."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from auditor.text.controls import visible
from auditor.text.steps import Span
from auditor.tui.reader.document import Document, Forms
from auditor.tui.reader.layout import Place, Row

_REDRAWN = re.compile(r"[\\$*#]")  # without these, a step reads the same in both forms


class Highlight(NamedTuple):
    start: int
    end: int
    match: int


class Search:
    """The matches of `query`, as places in the form on show, and which of them is current."""

    def __init__(
        self, document: Document, query: str | re.Pattern[str] = "", raw: bool = False
    ) -> None:
        self.query = query
        self.matches: list[Place] = []
        self.current = 0
        self._highlights: dict[tuple[int, int], list[Highlight]] = defaultdict(list)
        if isinstance(query, str) and not query.strip():
            return
        is_typed = isinstance(query, str)
        pattern = re.compile(re.escape(visible(query)), re.I) if isinstance(query, str) else query
        for step, (start, end) in enumerate(document.spans, 1):
            source = document.text[start:end]
            if (is_typed and _REDRAWN.search(source)) or pattern.search(visible(source)):
                self._search_step(document, step, pattern, raw)

    def select_from(self, step: int) -> Place:
        """Make the first match in or after `step` current, going round at the end."""
        self.current = bisect_left(self.matches, Place(step)) % len(self.matches)
        return self.matches[self.current]

    def select_next(self, step: int, backwards: bool) -> Place:
        """Go on from the current match, or from `step` if the cursor has left that match."""
        if self.matches[self.current].step == step:
            index = self.current + (-1 if backwards else 1)
        else:
            index = bisect_left(self.matches, Place(step)) - backwards
        self.current = index % len(self.matches)
        return self.matches[self.current]

    def highlights(self, row: Row) -> Iterator[Highlight]:
        """The matches in a row, counted from its first character."""
        step, piece, offset = row.place
        in_piece = self._highlights.get((step, piece), []) if not row.is_fold else []
        for start, end, match in in_piece[bisect_right(in_piece, offset, key=itemgetter(1)) :]:
            if start >= offset + len(row.text):
                return
            yield Highlight(max(0, start - offset), min(len(row.text), end - offset), match)

    def _search_step(
        self, document: Document, step: int, pattern: re.Pattern[str], raw: bool
    ) -> None:
        pieces = document.pieces(step)
        spans = _find(pattern, Forms(part for piece in pieces for part in piece.forms.parts), raw)
        if not spans:
            return
        bounds = [0, *accumulate(len(piece.text(raw)) for piece in pieces)]
        for start, end in spans:
            first = bisect_right(bounds, start) - 1
            for index in range(first, bisect_left(bounds, end)):
                highlight = Highlight(start - bounds[index], end - bounds[index], len(self.matches))
                self._highlights[step, pieces[index].start].append(highlight)
            self.matches.append(Place(step, pieces[first].start, start - bounds[first]))


def _find(pattern: re.Pattern[str], forms: Forms, raw: bool) -> list[Span]:
    """Matches in the form on show, and those in the other form that overlap none of them."""
    shown, other = forms.text(raw), forms.text(not raw)
    spans = [match.span() for match in pattern.finditer(shown)]
    if other == shown:
        return spans
    for match in pattern.finditer(other):
        start, end = forms.translate(match.span(), to_raw=raw)
        index = bisect_right(spans, start, key=itemgetter(1))
        if index == len(spans) or end <= spans[index][0]:
            spans.insert(index, (start, end))
    return spans
