"""How labels change the model's odds, and how its parameters are drawn from many labels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from auditor.stats.population import Readings
from auditor.stats.soundness import sampler
from auditor.stats.soundness.posterior import CERTAIN, Belief, Posterior
from auditor.stats.terms import UNREAD
from tests.auditor.stats.test_model import after_reading, flat, sample_of


@pytest.mark.parametrize(
    ("verdict", "sampled", "certain", "model", "labels", "expected"),
    [
        (0, True, False, 5, -3, 2),
        (1, True, False, -5, 3, -2),
        (0, False, False, 5, -3, -3),  # picked by hand, so the labels alone decide
        (1, False, False, -5, 3, 3),
        (UNREAD, False, False, 5, -1, 4),  # unless they decide nothing
        (0, True, True, 5, -3, -CERTAIN),
        (1, False, True, -5, 3, CERTAIN),
    ],
)
def test_the_odds_of_a_labelled_cot(verdict, sampled, certain, model, labels, expected):
    read = Readings(
        rollout=np.array([0]),
        said=None,
        verdict=np.array([verdict]),
        certain=np.array([certain]),
        sampled=np.array([sampled]),
        as_disputed=np.array([False]),
    )
    if_flawed = np.array([[-4.0]])
    before = Belief(np.array([[model]]), np.ones((1, 1)))
    after = before.after_labels(read, if_flawed + labels, if_flawed)
    np.testing.assert_allclose(after, [[[expected]], [[1]]])


@pytest.mark.parametrize("labels", [-3, 0, 5])
def test_labels_on_a_cot_that_may_be_gamed_follow_bayes_rule(labels):
    read = after_reading(flat(1, 1), [1], [0]).readings()
    before = Belief(np.array([[1.5]]), np.array([[0.6]]))
    after = before.after_labels(read, np.array([[labels - 4.0]]), np.array([[-4.0]]))
    expected = expit(logit(0.6 * expit(1.5)) + labels)
    assert after.ceiling * expit(after.odds) == pytest.approx(expected)


@pytest.mark.parametrize(("sampled", "moved"), [(True, 7), (False, 0)])
def test_a_problems_effect_moves_a_sampled_cot_and_not_a_picked_one(sampled, moved):
    sim = after_reading(flat(2, 2), np.zeros(4), [0])
    readings = replace(sim.readings(), sampled=np.array([sampled]))
    posterior = Posterior(sim.design, readings, 6, sim.rng)
    read = np.array([0])
    change = posterior.belief(read, 7).odds - posterior.belief(read).odds
    np.testing.assert_allclose(change, moved, atol=1e-4)


@pytest.mark.parametrize(
    ("mode", "root"),
    [
        ([0, 0], [[1, 0], [0, 1]]),
        ([3, -2], [[0.1, 0], [0, 0.5]]),
        ([1, 1], [[0.5, 0], [0.4, 0.1]]),
    ],
)
def test_with_many_readings_the_draws_spread_as_the_laplace_approximation(monkeypatch, mode, root):
    sample = sample_of(after_reading(flat(2, 2), np.ones(4), range(4)))
    centre = np.zeros((sample.model.width, 1))
    centre[:2, 0] = mode
    spread = np.eye(sample.model.width)
    spread[:2, :2] = root
    monkeypatch.setattr(sampler, "NORMAL_FROM", 3)
    monkeypatch.setattr(sampler, "laplace", lambda _: (centre, spread))
    draws = sampler.draw_parameters(sample, 20_000, np.random.default_rng(0)).normal[:2]
    np.testing.assert_allclose(draws.mean(axis=1), mode, atol=0.03)
    np.testing.assert_allclose(np.cov(draws), np.dot(root, np.transpose(root)), 0.05, 0.02)
