import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import chi2_contingency

from auditor.stats import patterns
from auditor.stats.patterns import NO_LABEL, Cots, evidence, standing_for_unread


def counted(table, problem=None):
    """Flawed CoTs that are all known, from counts by [trait, no trait] and [accepted, rejected]."""
    cells = np.repeat(np.arange(4), np.ravel(table))
    size = len(cells)
    problem = np.arange(size) if problem is None else problem
    cots = Cots(cells % 2 == 0, np.full(size, np.inf), np.ones(size, int), np.ones(size), problem)
    return cots, (cells < 2)[None]


@pytest.mark.parametrize(
    "table", [[[30, 10], [20, 60]], [[12, 9], [40, 45]], [[200, 90], [99, 99]]]
)
def test_with_every_label_it_is_the_g_test(table, monkeypatch):
    monkeypatch.setattr(patterns, "AGAINST", 1e-9)
    found = evidence(*counted(table))
    expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue / 2
    assert np.log(found.p[0]) == pytest.approx(np.log(expected), rel=0.02)
    assert found.rate[0] == pytest.approx(table[0][0] / sum(table[0]))
    assert found.other_rate[0] == pytest.approx(table[1][0] / sum(table[1]))


def test_a_trait_with_fewer_errors_is_no_pattern():
    assert evidence(*counted([[10, 30], [60, 20]])).p[0] >= 0.5


def test_one_hard_problem_is_no_pattern():
    table = [[40, 0], [160, 600]]
    assert evidence(*counted(table)).p[0] < 1e-10
    assert evidence(*counted(table, problem=np.arange(800) // 40)).p[0] > 0.001


def queued(rng, accepts_trait):
    """The trait goes with flaws, and the queue prefers CoTs on which the judge looks wrong."""
    size = 3000
    has = rng.random(size) < 0.4
    hint = rng.normal(size=size) + 2 * has
    odds = hint - 2
    flawed = rng.random(size) < expit(odds)
    accepted = rng.random(size) < np.where(flawed, np.where(has, accepts_trait, 0.3), 0.9)
    odds += np.where(accepted, np.log(0.3 / 0.9), np.log(0.7 / 0.1))
    is_read = rng.random(size) < 0.25 * expit(2 * np.where(accepted, hint - 1, 1 - hint))
    label = np.where(is_read, flawed, NO_LABEL)
    return Cots(accepted, odds, label, np.ones(size), np.arange(size)), has


def test_a_queue_makes_no_pattern_where_counting_its_labels_does():
    ours, naive = [], []
    for seed in range(40):
        cots, has = queued(np.random.default_rng(seed), accepts_trait=0.3)
        ours.append(evidence(cots, has[None]).p[0])
        flawed = cots.label == 1
        table = np.bincount(2 * ~has[flawed] + ~cots.would_err[flawed], minlength=4)
        naive.append(evidence(*counted(table)).p[0])
    assert np.mean(np.array(naive) < 0.05) > 0.9
    assert np.mean(np.array(ours) < 0.05) <= 0.15


def test_a_true_pattern_is_found_with_its_rates():
    found = []
    for seed in range(10):
        cots, has = queued(np.random.default_rng(seed), accepts_trait=0.8)
        found.append(np.concatenate(evidence(cots, has[None])))
    p, rate, other_rate = np.median(found, axis=0)
    assert p < 0.01
    assert rate == pytest.approx(0.8, abs=0.1)
    assert other_rate == pytest.approx(0.3, abs=0.15)


def test_labelled_flaws_stand_for_the_unread_ones_like_them():
    chance = np.array([0.1, 0.5, 0.9, 0.1, 0.1, 0.9, 0.5, 0.5])
    label = np.array([1, 1, 1, NO_LABEL, NO_LABEL, NO_LABEL, 0, 1])
    accepted = np.arange(8) < 7
    cots = Cots(accepted, logit(chance), label, np.full(8, 1.0), np.arange(8))
    assert standing_for_unread(cots).weight == pytest.approx([1.2, 1, 1.9, 1])
