import numpy as np

from auditor.planning.judging import JudgingPlan
from tests.helpers.simulation import population_of
from tests.helpers.worlds import Group

NONE = np.zeros(0, int)


def world(chances, rollouts, runs=("base",)):
    """A problem for each chance of a sound vote, with every answer right."""
    rng = np.random.default_rng(0)
    groups = [
        Group(run, 0, problem, np.ones(rollouts, bool), rng.random((rollouts, 3)) < chance)
        for run in runs
        for problem, chance in enumerate(chances)
    ]
    population = population_of(groups, rollouts, 0)[0]
    return population, population.votes[:, 0]


def test_the_first_round_is_not_the_first_problems_or_those_with_one_right_answer():
    groups = [
        Group("base", 0, n, np.ones(right, bool), np.ones((right, 3), bool))
        for n, right in enumerate([1, 8] * 100)
    ]
    population = population_of(groups, 8, 0)[0]
    plan = JudgingPlan(population, 0 * population.votes[:, 0], None)
    chosen = population.group[plan.next_round(plan.unjudged == 0, NONE)]
    assert (chosen % 2).mean() > 0.5 and 0.3 < (chosen >= 100).mean() < 0.7
    assert np.count_nonzero(np.bincount(chosen) > 1) > 10


def test_some_rollouts_are_judged_where_the_model_feels_sure():
    population, votes = world([1] * 20 + [0.5] * 20, 100)
    judged = np.arange(len(votes)) % 100 < 10
    chosen = JudgingPlan(population, votes * judged[:, None], 0.001).ranked(judged)[:200]
    assert 2 < np.count_nonzero(population.group[chosen] < 20) < 50


def test_a_round_goes_to_the_curves_that_are_too_wide_and_counts_what_is_on_its_way():
    population, votes = world([0.7] * 5, 400, ("base", "rlvr"))
    judged = np.arange(len(votes)) % 400 < np.where(population.curve, 20, 390)
    plan = JudgingPlan(population, votes * judged[:, None], 0.05)
    chosen = plan.next_round(judged, NONE)
    assert set(population.curve[chosen]) == {1} and not judged[chosen].any()
    coming = plan.ranked(judged)[:1000]
    assert len(plan.next_round(judged | np.isin(np.arange(len(votes)), coming), coming)) == 0


def test_among_many_problems_some_get_several_rollouts_judged():
    population, votes = world([0.1, 0.9] * 500, 10)
    judged = np.arange(len(votes)) % 200 == 0
    chosen = JudgingPlan(population, votes * judged[:, None], 0.01).ranked(judged)[:200]
    assert np.count_nonzero(np.bincount(population.group[chosen]) > 2) >= 10
