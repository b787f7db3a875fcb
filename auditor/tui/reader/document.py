"""A text as numbered steps, each cut into pieces when it is first looked at."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter, itemgetter

from auditor.text.steps import Span
from auditor.tui.reader.pieces import Piece, cut_into_pieces
from cot_audit_judge.markup import THINKING_TAG


class Document:
    """Steps count from 1. `spans` gives each step's place in `text`."""

    def __init__(self, text: str, spans: Sequence[Span]) -> None:
        self.text = text
        self.spans = spans
        self._cuts: dict[int, tuple[list[Piece], Iterator[Piece]]] = {}

    @property
    def step_count(self) -> int:
        return len(self.spans)

    def step_at(self, offset: int) -> int:
        return max(1, bisect_right(self.spans, offset, key=itemgetter(0)))

    def piece_at(self, step: int, offset: int) -> Piece:
        """The piece that holds `offset` of the step's text, or the last one."""
        if step not in self._cuts:
            start, end = self.spans[step - 1]
            uncut = cut_into_pieces(self.text[start:end])
            self._cuts[step] = [next(uncut)], uncut
        pieces, uncut = self._cuts[step]
        while pieces[-1].end <= offset and not pieces[-1].is_last:
            pieces.append(next(uncut))
        return pieces[bisect_right(pieces, offset, lo=1, key=attrgetter("start")) - 1]

    def last_piece(self, step: int) -> Piece:
        return self.piece_at(step, len(self.text))

    def pieces(self, step: int) -> Sequence[Piece]:
        self.last_piece(step)
        return self._cuts[step][0]

    def has_blank_line_after(self, step: int) -> bool:
        if step == self.step_count:
            return False
        return self.text.count("\n", self.spans[step - 1][1], self.spans[step][0]) > 1

    @cached_property
    def thinking(self) -> range:
        """The steps up to `</think>`, less any step that also holds words outside the tags."""
        tags = list(THINKING_TAG.finditer(self.text))
        closing = next((tag for tag in tags if "/" in tag[0]), None)
        if closing is None:
            return range(0)
        opens, closes = 0 if tags[0] is closing else tags[0].start(), closing.start()
        first, last = self.step_at(opens), self.step_at(closes)
        before = self.text[self.spans[first - 1][0] : opens]
        after = self.text[closing.end() : self.spans[last - 1][1]]
        return range(first + bool(before.strip()), last + 1 - bool(after.strip()))

    @cached_property
    def line_count(self) -> int:
        return self.text.count("\n") + 1
