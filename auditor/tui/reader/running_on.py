"""The line breaks round a display formula that only interrupt its sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from auditor.text.steps import Span

# After a number or a symbol, only a colon and an indent keep the formula apart: `2: 3` is a ratio.
_LEADS_IN = re.compile(r"(?:(?<![^\s(])[A-Za-z]{2,}[,:]?|[一-鿿][：，:]|:(?= *\n  )) *\n *\Z")
_GOES_ON = re.compile(r",? *\n *(?=[a-z]{2,}(?:,? (?![=<>+*/-])|[,:]?$)|[a-z]{4,}\.)", re.M)
_GAP = re.compile(r"[\s,.;]*")
_LOOK_BACK = 40


def _touches_another(text: str, displayed: Sequence[Span], index: int) -> bool:
    """Say whether only spaces and punctuation lie between a formula and its neighbour."""
    neighbourhood = displayed[max(0, index - 1) : index + 2]
    for (_, gap_start), (gap_end, _) in pairwise(neighbourhood):
        if _GAP.fullmatch(text, gap_start, gap_end):
            return True
    return False


def soft_breaks(
    text: str, displayed: Sequence[Span], set_off: Sequence[Span]
) -> Iterator[tuple[int, bool]]:
    """Yield the place of each such newline, and whether a formula follows it.

    `displayed` are the display formulas of the text as drawn. Those of several lines, and those
    that follow one another, keep their rows. So does whatever is `set_off`.
    """

    def is_prose(offset: int) -> bool:
        return not any(start <= offset < end for start, end in set_off)

    for index, (start, end) in enumerate(displayed):
        if "\n" in text[start:end] or _touches_another(text, displayed, index):
            continue
        lead = _LEADS_IN.search(text, max(0, start - _LOOK_BACK), start)
        if lead and is_prose(lead.start()):
            yield text.index("\n", lead.start()), True
        rest = _GOES_ON.match(text, end)
        if rest and text[end - 1] != "." and is_prose(rest.end()):
            yield text.index("\n", end), False
