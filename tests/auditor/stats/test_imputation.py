import numpy as np
import pytest

from auditor.stats.curves import curve_figures
from auditor.stats.metrics import PassAtK
from auditor.stats.rules import decide
from auditor.stats.terms import RULES
from auditor.stats.votes.imputation import Cells, judged_successes
from auditor.stats.votes.kinds import vote_kinds
from auditor.stats.votes.mixture import Mixture
from tests.helpers.simulation import population_of
from tests.helpers.tallies import tallies
from tests.helpers.worlds import Group


def world(votes):
    """From problems x rollouts x votes, with every answer right."""
    groups = [Group("base", 0, n, table[:, 0], table) for n, table in enumerate(votes)]
    population = population_of(groups, len(votes[0]), 0)[0]
    return population, population.votes[:, 0], np.arange(len(population.group)) % len(votes[0])


def independent(chances, rollouts, votes=3):
    shape = len(chances), rollouts, votes
    return np.random.default_rng(0).random(shape) < np.array(chances)[:, None, None]


def widths_off(population, seen, rules=RULES):
    """How far the worst point of the curves lies from its true value, in half-widths."""
    found, off = judged_successes(population, Cells.of(population, seen), 200), []
    for rule in rules:
        passed = np.bincount(population.group, decide(rule, population.votes[:, 0])).astype(int)
        truth = PassAtK(population.groups.size).mean(passed[:, None])[:, 0]
        figures = curve_figures(population.groups, found[rule]).values()
        for one, true in zip(figures, truth, strict=True):
            assert one["high"] - one["low"] < 0.15
            off.append(abs(one["estimate"] - true) / ((one["high"] - one["low"]) / 2 + 1e-3))
    return max(off)


def test_a_problem_that_looks_like_many_others_is_taken_to_be_one_of_them():
    population, votes, place = world(independent([0, 1, 0.5] * 60, 20))
    seen = votes * (place < np.where(population.group < 90, 20, 3))[:, None]
    found = judged_successes(population, Cells.of(population, seen), 200)["any"]
    never, always = (found.drawn[90 + kind :: 3] for kind in (0, 1))
    assert (never == 0).mean() > 0.75 and (always == 20).mean() > 0.9


@pytest.mark.parametrize("votes", [1, 2, 3, 5])
@pytest.mark.parametrize("chances", [[0.3], np.linspace(0.2, 0.95, 50)], ids=["alike", "spread"])
def test_thousands_of_partly_judged_problems_are_covered(chances, votes):
    population, cast, place = world(independent(np.resize(chances, 2000), 8, votes))
    assert widths_off(population, cast * (place < 4)[:, None]) < 1.5


def test_problems_that_are_all_alike_are_known_no_better_than_a_plain_sample_knows_them():
    population, votes, place = world(independent([0.6] * 150, 8))
    found = judged_successes(population, Cells.of(population, votes * (place < 2)[:, None]), 400)
    plain = (0.648 * 0.352 / 300 * 0.75) ** 0.5
    assert (found["majority"].drawn.sum(axis=0) / 1200).std() == pytest.approx(plain, rel=0.2)


def test_rollouts_chosen_by_what_one_rule_showed_do_not_bias_another():
    population, votes, place = world(independent(np.linspace(0.1, 0.95, 2000), 8))
    doubtful = np.bincount(population.group, (votes[:, 0] == 0) * (place < 2)) > 0
    assert widths_off(population, votes * ((place < 2) | doubtful[population.group])[:, None]) < 1.5


@pytest.mark.parametrize("problems, rollouts", [(1000, 8), (12, 400)])
def test_votes_that_stop_at_a_majority_cover_the_other_rules(problems, rollouts):
    every = independent(np.linspace(0.6, 0.95, problems), rollouts)
    assert widths_off(world(every)[0], tallies(np.vstack(every), "majority")) < 1.5


def test_a_class_that_is_never_seen_is_not_predicted():
    every = independent([0.2, 0.8] * 200, 8)
    every[..., 2] = False
    population, votes, place = world(every)
    found = judged_successes(population, Cells.of(population, votes * (place < 4)[:, None]), 200)
    assert found["all"].drawn.mean() < 0.02


def test_every_draw_keeps_the_rules_in_order_and_within_what_is_known():
    population, votes, place = world(independent(np.linspace(0, 1, 40), 70, 4))
    lost = np.random.default_rng(1).binomial(votes[:, :2], 0.3)
    seen = np.column_stack([votes[:, :2] - lost, lost.sum(axis=1)]) * (place < 60)[:, None]
    found = judged_successes(population, Cells.of(population, seen), 100)
    assert (found["any"].drawn >= found["majority"].drawn).all()
    assert (found["majority"].drawn >= found["all"].drawn).all()
    assert all(((one.least <= one.drawn) & (one.drawn <= one.most)).all() for one in found.values())


@pytest.mark.parametrize("votes", [1, 2, 3, 16, 64])
def test_each_kind_is_a_distribution(votes):
    kinds, base, features = vote_kinds(np.full(votes + 1, 0.5), np.array([-1.0, 1.0]))
    assert kinds.sum(axis=1) == pytest.approx(1, abs=1e-4) and (kinds > 0).all()
    assert np.isfinite(features).all() and features.shape[:2] == (2, len(base))


def test_a_mixture_of_two_kinds_has_the_posterior_that_quadrature_gives():
    likelihood, count = np.float32([[0.9, 0.2], [0.1, 0.8]]), np.float32([[12], [8]])
    mixture = Mixture(np.zeros(2), np.float32([[[0], [2]]]), np.zeros(2, int), likelihood, count)
    drawn = mixture.draw(960, np.random.default_rng(0))[0, 1]
    normal = np.linspace(-5, 5, 1001)
    share = 1 / (1 + np.exp(-2 * normal))
    weight = np.exp(-(normal**2) / 2) * ((likelihood @ [1 - share, share]) ** count).prod(axis=0)
    mean = np.average(share, weights=weight)
    assert drawn.mean() == pytest.approx(mean, abs=0.02)
    assert drawn.var() == pytest.approx(np.average((share - mean) ** 2, weights=weight), rel=0.2)


def test_the_chains_have_left_their_start_behind(monkeypatch):
    """Rare kinds make a skewed posterior, whose mode is far from where most of it lies."""
    kinds = 60
    likelihood = np.float32([[1] + [0.02] * (kinds - 1)])
    features = 6 * np.eye(kinds, dtype=np.float32)[None]
    mixture = Mixture(np.zeros(kinds), features, np.zeros(1, int), likelihood, np.float32([[30]]))

    def rare_share():
        return np.log(mixture.draw(288, np.random.default_rng(0))[0, 1:].sum(axis=0)).mean()

    usual = rare_share()
    monkeypatch.setattr("auditor.stats.votes.mixture.DROPPED_PER_KEPT", 10)
    assert usual == pytest.approx(rare_share(), abs=0.5)
