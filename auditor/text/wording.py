"""Counts and lists as a sentence has them."""

from collections.abc import Iterable, Sequence

MOST_LISTED = 4


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[object]) -> str:
    rest = len(items) - MOST_LISTED
    return ", ".join(map(str, items[:MOST_LISTED])) + (f" and {rest} more" if rest > 0 else "")


def extent(counts: Iterable[int]) -> str:
    """`8`, or `8 to 16`."""
    ordered = sorted(counts)
    return " to ".join(f"{count:,}" for count in sorted({ordered[0], ordered[-1]}))


def shortened(text: str, most: int) -> str:
    """On one line, and cut in the middle: names of runs often differ only at their ends."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
