"""Array types, and the few operations that numpy lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

CHUNK_VALUES = 1_000_000
DRAWN_VALUES = 12_000_000  # rows x draws
FEWEST_DRAWS = 192
MOST_DRAWS = 960


def sigmoid(x: Floats) -> Floats:
    """Returns 1 / (1 + exp(-x)) through tanh, which cannot overflow and is vectorised."""
    result: Floats = 0.5 + 0.5 * np.tanh(0.5 * x)
    return result


def logit(p: Any) -> Floats:
    result: Floats = np.log(p) - np.log1p(-p)
    return result


def draw_index(weights: Floats, rng: np.random.Generator, axis: int = -1) -> Integers:
    """Draws a place along one axis in proportion to the weights, for each place on the others."""
    cumulative = np.cumsum(weights, axis=axis)
    total = cumulative.take([-1], axis=axis)
    threshold = rng.random(total.shape, np.float32) * total
    return np.asarray(np.count_nonzero(cumulative < threshold, axis=axis))


def run_starts(keys: Integers) -> Integers:
    """Returns where each stretch of equal keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=-1))


def _row_keys(table: Integers) -> tuple[Integers, int]:
    """Reads each row as the digits of one number, and returns those and a bound on them."""
    key = np.zeros(len(table), np.int64)
    bound = 1
    for column in table.T:
        radix = int(column.max(initial=0)) + 1
        if bound * radix >= 2**62:  # the keys would overflow, so their ranks take their place
            _, key = np.unique(key, return_inverse=True)
            bound = len(table)
        key *= radix
        key += column
        bound *= radix
    return key, bound


def distinct_rows(table: Integers) -> tuple[Integers, Integers]:
    """Returns one position for each distinct row of non-negative numbers, and each row's kind.

    Kinds are numbered in the rows' sorted order. np.unique(axis=0) is 20 times slower.
    """
    key, bound = _row_keys(table)
    if bound > 4 * len(table):
        _, first, kind = np.unique(key, return_index=True, return_inverse=True)
        return first, kind
    # There are few possible keys, so a table does instead of a sort.
    row_of_key = np.full(bound, -1, np.int32)
    row_of_key[key] = np.arange(len(key), dtype=np.int32)
    is_used = row_of_key >= 0
    kind_of_key = np.cumsum(is_used, dtype=np.int32) - 1
    return row_of_key[is_used], kind_of_key[key]


def chunks(length: int, width: int) -> Iterator[slice]:
    """Cuts rows of `width` values into slices that keep temporary arrays small."""
    step = max(1, CHUNK_VALUES // max(1, width))
    return (slice(start, start + step) for start in range(0, length, step))


def draws_for(rows: int) -> int:
    """Returns how many draws to take. A large audit's figures are near normal, and need fewer."""
    return int(np.clip(DRAWN_VALUES // max(1, rows), FEWEST_DRAWS, MOST_DRAWS))
