"""Keeps the samplers to one thread of linear algebra, whatever program has called them."""

from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_pools = ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Their matrices are small, so threads gain nothing. On a busy machine they lose manyfold."""
    with _pools.limit(limits=1, user_api="blas"):
        yield
