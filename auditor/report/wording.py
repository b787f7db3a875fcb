"""Numbers and lists as a sentence has them."""

from collections.abc import Iterable, Sequence
from typing import Any

MOST_LISTED = 4
NO_FIGURE = "–"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[object]) -> str:
    rest = len(items) - MOST_LISTED
    return ", ".join(map(str, items[:MOST_LISTED])) + (f" and {rest} more" if rest > 0 else "")


def extent(counts: Iterable[int]) -> str:
    """`8`, or `8 to 16`."""
    ordered = sorted(counts)
    return " to ".join(f"{count:,}" for count in sorted({ordered[0], ordered[-1]}))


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


def decimal(figure: Any) -> str:
    return shown(figure, "z.2f", 1)


def in_words(figure: Any, unit: str = "%", form: str = "z.1f", scale: float = 100) -> str:
    """`33.0%`, `33.0% [31.2, 35.1]`, or `between 31.2 and 35.1%`."""
    text = shown(figure, form, scale)
    if " to " in text:
        return f"between {text.replace(' to ', ' and ')}{unit}"
    return text.replace(" [", f"{unit} [") if " [" in text else text + unit


def shortened(text: str, most: int) -> str:
    """On one line, and cut in the middle: names of runs often differ only at their ends."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
