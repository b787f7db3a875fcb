"""The rule for a lead, on arrays."""

import numpy as np
import pytest
from scipy import stats

from auditor.stats.curves import Successes
from auditor.stats.leads import Counted, Lead, tail_allowed
from auditor.stats.population import Groups

G = 8


def counted(drawn, unchecked=0):
    """`drawn` has the sound rollouts of each problem, or a column of them for each draw."""
    drawn = np.reshape(drawn, (len(drawn), -1))
    zeros = np.zeros(len(drawn), int)
    most = drawn.max(axis=1)
    groups = Groups(zeros, np.arange(len(drawn)), zeros + G, most, zeros + unchecked)
    return Counted(groups, Successes.between(drawn, drawn.min(axis=1), most))


def lead(own, rival, choices=1):
    return Lead([(counted(own), counted(rival))], [1], choices)


@pytest.mark.parametrize("choices", [1, 4])
def test_looking_without_end_crosses_in_under_one_audit_in_forty(choices):
    rng = np.random.default_rng(0)
    information = np.geomspace(0.02, 1, 400)
    bounds = stats.norm.isf(tail_allowed(information, choices)) * np.sqrt(information)
    walk = np.zeros((choices, 12_000))
    crossed = np.zeros(walk.shape, bool)
    for step, bound in zip(np.diff(information, prepend=0), bounds, strict=True):
        walk += np.sqrt(step) * rng.standard_normal(walk.shape)
        crossed |= walk > bound
    assert 0.015 < crossed.any(axis=0).mean() < 0.025


def test_the_interval_is_that_of_the_manual():
    rng = np.random.default_rng(0)
    own = rng.binomial(G, rng.beta(2, 1, (50, 1)) * rng.beta(20, 2, 400))
    rival = rng.binomial(G, 0.3, 50)
    differences = (own - rival[:, None]) / G
    means = differences.mean(axis=0)
    of_problems = differences.var(axis=0, ddof=1).mean() / 50
    information = of_problems / (of_problems + means.var())
    tail = 0.008 * information**2 / (6 * (1 + 0.2 * np.log(6)))
    below = max(means.std(), (means.mean() - np.quantile(means, 0.025)) / 1.96)
    margin = np.hypot(stats.t.isf(tail, 49) * of_problems**0.5, stats.norm.isf(tail) * below)
    figure = lead(own, rival, choices=6).figures()[1]
    assert figure["estimate"] == pytest.approx(means.mean())
    assert figure["low"] == pytest.approx(means.mean() - margin, abs=0.002)
    assert figure["estimate"] - figure["low"] > figure["high"] - figure["estimate"]
    mirrored = lead(rival, own, choices=6).figures()[1]
    assert [mirrored["low"], mirrored["high"]] == pytest.approx([-figure["high"], -figure["low"]])


@pytest.mark.parametrize(("problems", "is_shown"), [(2, False), (5, False), (8, True)])
def test_a_few_problems_that_all_agree_show_nothing(problems, is_shown):
    assert (lead([G] * problems, [0] * problems).figures()[1]["low"] > 0) == is_shown


def test_benchmarks_count_alike_whatever_their_size():
    small = (counted([G] * 10), counted([0] * 10))
    large = (counted([4] * 90), counted([4] * 90))
    assert Lead([small, large], [1], 1).figures()[1]["estimate"] == 0.5


def test_unchecked_answers_count_against_whichever_curve_would_lead():
    own = counted([4] * 40)
    assert Lead([(own, counted([0] * 40))], [1], 1).figures()[1]["low"] > 0
    figure = Lead([(own, counted([0] * 40, unchecked=4))], [1], 1).figures()[1]
    assert figure["low"] < 0 < figure["estimate"] == 0.5
    assert Lead([(counted([0] * 40, unchecked=4), own)], [1], 1).figures()[1]["high"] > 0


def test_the_problems_that_it_asks_for_would_just_do():
    own = [8, 8, 0, 4, 6] * 4
    rival = [0, 4, 8, 4, 4] * 4
    times = lead(own, rival).problems_to_settle() / len(own)
    more = int(np.ceil(times))
    assert lead(own * more, rival * more).figures()[1]["low"] > 0
    assert lead(own * (more - 2), rival * (more - 2)).figures()[1]["low"] < 0
    assert lead(own, own).problems_to_settle() is None
