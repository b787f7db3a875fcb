"""G-Pass@k and Cover@tau, against cases worked out on paper."""

import numpy as np
import pytest

from auditor.stats.thresholds import AtThreshold, chance_of_enough


@pytest.mark.parametrize(
    ("k", "tau", "needed"),
    [
        (25, 0.28, 7),  # in floating point, each of these products is just above a whole number
        (50, 0.14, 7),
        (100, 0.07, 7),
        (100, 0.55, 55),
        (100, 0.551, 56),
        (100, 0.57, 57),  # and this one just below
        (3, 0.5, 2),
        (4, 1.0, 4),
    ],
)
def test_the_successes_needed_are_not_raised_by_rounding(k, tau, needed):
    expected = np.arange(k + 1) >= needed
    np.testing.assert_allclose(chance_of_enough(k, k, tau), expected)


@pytest.mark.parametrize(
    ("sizes", "successes", "tau", "covered"),
    [
        ([2, 8], [1, 4], 0.5, [1, 1]),
        ([2, 8], [0, 3], 0.5, [0, 0]),
        ([8, 2], [7, 2], 1.0, [0, 1]),
        ([4, 16, 5], [1, 3, 2], 0.25, [1, 0, 1]),
        ([1, 10], [1, 7], 0.75, [1, 0]),
    ],
)
def test_cover_holds_each_problem_to_a_share_of_its_own_rollouts(sizes, successes, tau, covered):
    metric = AtThreshold(np.array(sizes), [(None, tau)])
    by_problem = metric.each(np.array(successes)[:, None])[0, :, 0]
    np.testing.assert_allclose(by_problem, covered)
