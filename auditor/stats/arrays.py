"""Array types, and the few operations that numpy lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

CHUNK_VALUES = 1_000_000
MOST_DRAWS, FEWEST_DRAWS, DRAWN_VALUES = 960, 192, 12_000_000


def sigmoid(x: Floats) -> Floats:
    """Through tanh, which cannot overflow and which numpy vectorises."""
    result: Floats = 0.5 + 0.5 * np.tanh(0.5 * x)
    return result


def logit(p: Any) -> Floats:
    result: Floats = np.log(p) - np.log1p(-p)
    return result


def run_starts(keys: Integers) -> Integers:
    """Where each stretch of equal keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=-1))


def distinct_rows(table: Integers) -> tuple[Integers, Integers]:
    """One position for each distinct row of non-negative numbers, and each row's kind.

    Kinds are numbered in the rows' sorted order. np.unique(axis=0) is 20 times slower.
    """
    key, size = np.zeros(len(table), np.int64), 1
    for column in table.T:
        radix = int(column.max(initial=0)) + 1
        if size * radix >= 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(table)
        key *= radix
        key += column
        size *= radix
    if size > 4 * len(table):
        _, first, kind = np.unique(key, return_index=True, return_inverse=True)
        return first, kind
    holder = np.full(size, -1, np.int32)  # few possible keys: a table does instead of a sort
    holder[key] = np.arange(len(key), dtype=np.int32)
    return holder[holder >= 0], (np.cumsum(holder >= 0, dtype=np.int32) - 1)[key]


def chunks(length: int, width: int) -> Iterator[slice]:
    """Slices of rows that keep temporary arrays small."""
    step = max(1, CHUNK_VALUES // max(1, width))
    return (slice(start, start + step) for start in range(0, length, step))


def draws_for(rows: int) -> int:
    """Large audits take fewer: their figures are sums of many parts, and close to normal."""
    return int(np.clip(DRAWN_VALUES // max(1, rows), FEWEST_DRAWS, MOST_DRAWS))
