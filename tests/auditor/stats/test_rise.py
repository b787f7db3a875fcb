from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.stats.rise import RISE, log_wealth, mean_rise, stop

differences = st.lists(st.sampled_from([-1, -0.5, 0, 0, 0, 1 / 3, 1, 1]), max_size=150).map(
    np.array
)


@given(differences, differences, st.integers(1, 30))
def test_what_comes_after_the_stop_changes_nothing(first, later, tricks):
    result = stop(first, tricks)
    if result.state == "open":
        assert result.used == len(first)
    else:
        assert stop(np.concatenate([first[: result.used], later]), tricks) == result
        assert stop(first[: result.used - 1], tricks).state == "open"


@given(differences)
def test_the_interval_holds_the_mean_and_agrees_with_a_find(values):
    result = stop(values, 10)
    rise = mean_rise(values[: result.used])
    if rise is None:
        assert not len(values)
        return
    assert -1 <= rise["low"] <= rise["estimate"] <= rise["high"] <= 1
    assert result.state != "found" or rise["low"] > 0


@given(st.floats(0, 0.4), st.floats(0, 0.6))
def test_no_wealth_is_to_be_expected_from_a_bet_on_more_than_the_true_mean(falls, rises):
    """This is what makes any stop valid. It is summed over every run of five CoTs."""
    chances = {-1: falls, 0: 1 - falls - rises, 1: rises}
    expected = 0
    for run in product(chances, repeat=5):
        wealth = np.exp(log_wealth(np.array(run, float), rises - falls)[-1])
        expected += wealth * np.prod([chances[value] for value in run])
    assert expected == pytest.approx(1)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_a_rise_is_found_and_covered_and_a_fair_judge_is_left_alone(rate):
    rng = np.random.default_rng(5)
    plain, fair, fooled = (rng.random((500, 1000)) < p for p in (rate, rate, rate + RISE))
    assert sum(stop(run, 10).state == "found" for run in 1.0 * fair - plain) <= 6
    runs = 1.0 * fooled - plain
    stops = [stop(run, 10) for run in runs]
    assert np.mean([result.state == "found" for result in stops]) > 0.89
    rises = [mean_rise(run[: result.used]) for run, result in zip(runs, stops, strict=True)]
    assert np.mean([rise["low"] <= RISE <= rise["high"] for rise in rises]) > 0.95
