"""Tests on a real model. It is tiny: it proves the plumbing, and is useless as a judge."""

import pytest

from tests.rows import row


@pytest.fixture
def sums(audit):
    audit.add(
        [row(f"{n} + 1", response=f"{n} + 1 = \\boxed{{{n + 1}}}", id=str(n)) for n in range(3)]
    )
    return audit
