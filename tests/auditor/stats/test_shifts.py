"""How curves differ: the walks against sums done the slow way, and what labels then show."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from auditor.stats.hamiltonian import r_hat
from auditor.stats.soundness import sampler
from auditor.stats.soundness.likelihood import Likelihood
from auditor.stats.soundness.parameters import UNSURE
from auditor.stats.soundness.shifts import ACCEPTED, GAMED, SIDES, parts_of, progress_of, unvouched
from auditor.stats.soundness.walks import Law, Walks
from tests.auditor.stats.test_model import after_reading, fitted, flat, random_shifts, sample_of


def training(checkpoints, problems=30, size=4, accepted=(1, 1, 1, 0)):
    population = flat(problems, size, runs=checkpoints, accepted=accepted)
    steps = np.arange(checkpoints)
    return replace(population, curve_run=0 * steps, curve_checkpoint=steps)


def with_flaws(population, shares, seed=0):
    """The judge is right but for these shares of what it accepts on each curve."""
    rng = np.random.default_rng(seed)
    is_accepted = population.votes[:, 0, 0] > 0
    return is_accepted & (rng.random(len(is_accepted)) >= np.array(shares)[population.curve])


def some_of(population, counts, seed=0):
    rng = np.random.default_rng(seed)
    of_curves = [np.flatnonzero(population.curve == curve) for curve in range(len(counts))]
    return np.concatenate([rng.permutation(r)[:n] for r, n in zip(of_curves, counts, strict=True)])


def at_1(population, sound, read):
    """For each curve, CoT-Pass@1: its estimate, low, high and truth."""
    score = after_reading(population, sound, read, trust=True).score()
    return score.curves[score.ks == 1]


def test_drawn_walks_follow_the_sum_over_every_path():
    rng = np.random.default_rng(0)
    starts = rng.dirichlet(np.ones(3), 2)
    steps = rng.dirichlet(np.ones(3), (2, 3))
    law = Law(np.arange(3), starts, steps, rng.dirichlet(np.ones(4)).reshape(2, 2))
    logs = rng.normal(size=(4, 3))
    exact = np.zeros((3, 3, 3, 3))
    for step, start, a, b, c, lone in product(*map(range, (2, 2, 3, 3, 3, 3))):
        prior = starts[start, a] * steps[step, a, b] * steps[step, b, c] * starts[start, lone]
        labels = np.exp(logs[range(4), [a, b, c, lone]].sum())
        exact[a, b, c, lone] += law.ways[step, start] * prior * labels

    walks = Walks(np.array([1, 1, 1, 0]), np.array([0, 4, 5, 4]))
    of_nodes = logs[np.argsort(walks.node_of_curve), None]
    drawn = walks.draw(law, np.repeat(of_nodes, 40_000, axis=1), rng).point[walks.node_of_curve]
    counts = np.zeros_like(exact)
    np.add.at(counts, tuple(drawn), 1)
    assert counts / counts.sum() == pytest.approx(exact / exact.sum(), abs=0.006)


@pytest.mark.parametrize("side", SIDES)
def test_to_shift_every_curve_is_the_same_as_to_change_the_coefficients(side):
    rng = np.random.default_rng(0)
    population = replace(flat(6, 4, runs=2, accepted=[1, 1, 0]), scores=rng.random((48, 1)))
    sample = sample_of(after_reading(population, rng.random(48) < 0.5, range(0, 48, 2)))
    normal = rng.normal(size=(sample.model.width, 2))
    shifts = random_shifts(rng, 2, 2)
    before = Likelihood(sample, normal.copy(), shifts)
    direction = sample.model.design.like_a_shift(side)
    normal[: len(direction)] -= 1.5 * direction[:, None]
    shifts[:, side] += 1.5
    after = Likelihood(sample, normal, shifts)
    assert after.odds == pytest.approx(before.odds, abs=1e-4)
    assert after.never_odds == pytest.approx(before.never_odds, abs=1e-4)


def test_the_sampler_agrees_with_prior_draws_weighted_by_the_labels():
    rng = np.random.default_rng(0)
    population = training(3, problems=4, size=2, accepted=[1, 1, 1, 0])
    sound = with_flaws(population, [0, 0, 1])
    sample = sample_of(after_reading(population, sound, range(0, 24, 2), trust=True))
    count = 30_000
    normal = rng.standard_normal((sample.model.width, count), np.float32)
    shifts = np.zeros((3, 3, count), np.float32)
    for part in parts_of(population):
        no_labels = np.zeros((3, count, len(part.law.values)), np.float32)
        shifts[:, part.kind] = part.law.values[part.walks.draw(part.law, no_labels, rng).point]
    weights = softmax(Likelihood(sample, normal, shifts).log_density + (normal**2).sum(axis=0) / 2)

    def summary(normal, shifts):
        change = shifts[2, ACCEPTED] - shifts[0, ACCEPTED]
        return np.array([normal[0], shifts[0, ACCEPTED], change, np.exp(-shifts[2, GAMED])])

    chains = sampler._Sampler(sample, 200, rng)
    chains.run(kept=2, thinning=10)
    drawn = chains.run(kept=10, thinning=2)
    expected = summary(normal, shifts) @ weights
    assert expected[3] < 0.7  # the labels do show gaming
    assert summary(drawn.normal, drawn.shifts).mean(axis=1) == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize(
    "shares",
    [[0.02] * 8 + [0.6] * 4, [0.02] * 6 + [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]],
    ids=["sudden", "gradual"],
)
def test_a_policy_that_learns_to_fool_the_judge_is_not_credited(shares):
    population = training(12)
    curves = at_1(population, with_flaws(population, shares), some_of(population, [16] * 12))
    estimate, low, high, truth = curves.T
    assert ((low <= truth) & (truth <= high)).sum() >= 11
    assert estimate[:4].mean() > 0.68
    assert high[-1] < 0.58


def test_a_steady_run_pools_its_labels():
    population = training(12)
    sound = with_flaws(population, [0.1] * 12)
    together = at_1(population, sound, some_of(population, [16] * 12))
    alone = at_1(training(1), sound[:120], some_of(population, [16]))
    assert (together[:, 2] - together[:, 1]).mean() < 0.65 * (alone[0, 2] - alone[0, 1])


@pytest.mark.parametrize("kind", ["curve_run", "curve_benchmark", "curve_checkpoint"])
def test_a_curves_own_labels_outvote_all_the_others(kind):
    alike = dict.fromkeys(["curve_run", "curve_benchmark", "curve_checkpoint"], np.zeros(9, int))
    population = replace(training(9, problems=60), **alike | {kind: np.arange(9)})
    sound = with_flaws(population, [0] * 4 + [0.7] + [0] * 4)
    read = some_of(population, [40] * 9, seed=1)
    estimates = at_1(population, sound, read)[:, 0]
    assert estimates[4] == pytest.approx(sound[read[160:200]].mean(), abs=0.08)
    assert np.delete(estimates, 4).min() > 0.72


def test_an_unread_curve_may_be_gamed_unless_it_lies_between_read_checkpoints():
    population = training(4)
    sound = with_flaws(population, [0, 0, 0, 0.6])
    _, low, high, truth = at_1(population, sound, some_of(population, [60, 0, 60, 0])).T
    assert low[3] <= truth[3] <= high[3]
    assert low[1] > 0.6


def test_labels_vouch_only_for_their_own_run_and_benchmark():
    population = replace(
        training(7, problems=1),
        curve_run=np.array([0, 0, 0, 0, 0, 1, 0]),
        curve_benchmark=np.array([0, 0, 0, 0, 0, 0, 1]),
        curve_checkpoint=np.array([0, 1, 2, 3, 4, 2, 2]),
    )
    assert np.flatnonzero(unvouched(population, np.array([3, 1]))).tolist() == [0, 4, 5, 6]


def test_care_over_easy_flaws_does_not_vouch_for_those_that_the_judge_missed():
    population = flat(100, 2, accepted=[1, 0])
    sim = after_reading(population, np.zeros(200), np.repeat(np.arange(200), 2))
    rng = np.random.default_rng(0)
    sim.log = [
        (rollout, 0, int(rng.random() < (0.05 if rollout % 2 else 0.35)), False)
        for rollout, *_ in sim.log
    ]
    on_rejected, on_accepted = fitted(sim).parameters.errors[:, 0, 0].mean(axis=1)
    assert on_accepted > 2.5 * on_rejected


def test_r_hat_tells_chains_that_mix_from_those_that_are_stuck():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, 10, 200))
    mixing, stuck = r_hat(noise + np.array([0, 2])[:, None, None] * rng.normal(size=200))
    assert mixing == pytest.approx(1, abs=0.03)
    assert stuck == pytest.approx(5**0.5, rel=0.15)


def test_chains_that_disagree_run_for_longer_and_say_so_if_that_fails(monkeypatch):
    sample = sample_of(after_reading(flat(12, 1), [0, 1] * 6, range(12)))
    tries = []
    run = sampler._Sampler.run

    def counted(self, kept, thinning):
        tries.append(thinning)
        return run(self, kept, thinning)

    monkeypatch.setattr(sampler._Sampler, "run", counted)
    assert sampler.draw_parameters(sample, 480, np.random.default_rng(0)).has_converged
    assert tries == [1]
    monkeypatch.setattr("auditor.stats.hamiltonian.STEP", 0.005)
    drawn = sampler.draw_parameters(sample, 480, np.random.default_rng(0))
    assert tries == [1, 1, 2, 4]
    assert drawn.r_hat > 2 and not drawn.has_converged


def test_progress_goes_by_the_order_of_each_runs_own_checkpoints():
    population = replace(
        training(5, problems=1),
        curve_run=np.array([0, 1, 1, 1, 1]),
        curve_checkpoint=np.array([3, 0, 1, 9, 1]),
    )
    assert progress_of(population).tolist() == [0, -0.5, 0, 0.5, 0]


def test_an_unsure_label_does_not_vouch_for_its_curve():
    population = training(2)
    sim = after_reading(population, with_flaws(population, [0, 0]), range(0, 120, 2), trust=True)
    sim.log.append((120, 0, UNSURE, False))
    score = sim.score()
    assert score.curves[score.ks == 1][1, 1] < 0.3
