"""Numbers and lists as a sentence has them."""

from collections.abc import Sequence
from typing import Any

MOST_LISTED = 4
NO_FIGURE = "–"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[object]) -> str:
    rest = len(items) - MOST_LISTED
    return ", ".join(map(str, items[:MOST_LISTED])) + (f" and {rest} more" if rest > 0 else "")


def shown(figure: Any, form: str = "z.1f", scale: float = 100, *, interval: bool = True) -> str:
    """A figure in percent: `33.0` if known, `33.0 [31.2, 35.1]`, or a range `31.2 to 35.1`."""
    if figure is None:
        return NO_FIGURE
    low, high = (format(scale * figure[end], form) for end in ("low", "high"))
    if figure["low"] == figure["high"]:
        return low
    if figure["estimate"] is None:
        return f"{low} to {high}"
    estimate = format(scale * figure["estimate"], form)
    return f"{estimate} [{low}, {high}]" if interval else f"~{estimate}"
