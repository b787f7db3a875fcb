"""Summing rows by key. This is not in `arrays`, which must load without scipy."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from auditor.stats.arrays import Flags, Integers


class Nesting:
    """Rows under their parents, for summing them again and again."""

    def __init__(self, parent: Integers, parents: int, rows: Flags | None = None) -> None:
        chosen = np.arange(len(parent)) if rows is None else np.flatnonzero(rows)
        ones = np.ones(len(chosen), np.int8)
        self.parent = parent
        self._sums = sparse.csr_array((ones, (parent[chosen], chosen)), (parents, len(parent)))

    def total(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sums the first axis, from rows x ... to parents x ..."""
        flat = self._sums @ values.reshape(len(values), prod(values.shape[1:]))
        return np.asarray(flat).reshape(len(flat), *values.shape[1:])


def total_by(
    keys: Integers, size: int, values: NDArray[Any], rows: Flags | None = None
) -> NDArray[Any]:
    """Sums the chosen rows that share a key, without copying them."""
    return Nesting(keys, size, rows).total(values)
