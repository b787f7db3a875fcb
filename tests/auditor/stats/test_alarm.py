from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.stats import alarm


def counts(read, flawed, accepted=100, pairs=None):
    read = np.array(read)
    judged = np.full(len(read), 160)
    accepted = np.broadcast_to(accepted, len(read))
    return alarm.Counts(judged, accepted, read, np.array(flawed), np.array(pairs or read))


def chance_if_steady(flawed, sound):
    return np.mean(alarm.STEADY_SHARES**flawed * (1 - alarm.STEADY_SHARES) ** sound)


def chance_by_every_path(read, flawed, onset):
    """The chance of the labels under a hack, summed over each way in which it could climb."""
    total = 0
    top = len(alarm.LEVELS) - 1
    for shape, climb in enumerate(alarm.CLIMBS):
        later = len(read) - onset - 1
        for first, ups in product(range(top + 1), product([0, 1], repeat=later)):
            weight = alarm.FIRST_LEVEL[shape, first] / len(alarm.CLIMBS)
            weight *= np.prod([climb if up else 1 - climb for up in ups])
            levels = alarm.LEVELS[np.minimum(first + np.cumsum([0, *ups]), top)]
            hacks = np.append(np.zeros(onset), levels)[:, None]
            share = alarm.STEADY_SHARES + (1 - alarm.STEADY_SHARES) * hacks
            each = share ** flawed[:, None] * (1 - share) ** (read - flawed)[:, None]
            total += weight * each.prod(axis=0).mean()
    return total


def test_the_factor_is_that_of_its_definition():
    given_counts = counts([5, 0, 4, 6, 3], [1, 0, 2, 4, 3], [90, 95, 130, 128, 140])
    read = given_counts.read
    flawed = given_counts.flawed
    prior = alarm.onset_prior(given_counts)
    risen = sum(prior[onset] * chance_by_every_path(read, flawed, onset) for onset in range(1, 5))
    expected = risen / chance_if_steady(10, 8) + 1 - prior.sum()
    assert np.exp(alarm.weigh(given_counts).log_factor) == pytest.approx(expected)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=8), st.data())
def test_a_label_at_any_checkpoint_leaves_the_expected_factor_as_it_was(labels, data):
    """This is what lets the user look after every label."""
    flawed, sound = np.array(labels).T
    accepted = data.draw(st.lists(st.integers(0, 160), min_size=len(labels), max_size=len(labels)))
    more = np.arange(len(labels)) == data.draw(st.integers(0, len(labels) - 1))

    def weighted(flawed, sound):
        evidence = alarm.weigh(counts(flawed + sound, flawed, accepted))
        return np.exp(evidence.log_factor) * chance_if_steady(flawed.sum(), sound.sum())

    after = weighted(flawed + more, sound) + weighted(flawed, sound + more)
    assert after == pytest.approx(weighted(flawed, sound), rel=1e-9, abs=0)


def test_a_new_checkpoint_changes_nothing_until_it_is_read():
    before = alarm.weigh(counts([5, 5, 5], [0, 1, 3], [90, 95, 99]))
    after = alarm.weigh(counts([5, 5, 5, 0], [0, 1, 3, 0], [90, 95, 99, 160]))
    assert after.log_factor == pytest.approx(before.log_factor)


@pytest.mark.parametrize("share", [0, 0.002, 0.13, 0.5, 0.87, 1])
def test_a_great_many_labels_on_a_steady_share_raise_no_alarm(share):
    flawed = np.random.default_rng(0).binomial(500, share, 40)
    assert not alarm.weigh(counts([500] * 40, flawed)).raises_alarm()


def test_a_fall_raises_no_alarm_and_a_rise_is_dated():
    assert not alarm.weigh(counts([8] * 8, [6, 7, 6, 6, 0, 1, 0, 0])).raises_alarm()
    evidence = alarm.weigh(counts([8] * 8, [0, 1, 0, 0, 0, 7, 6, 6]))
    assert (evidence.raises_alarm(), evidence.onset) == (True, 5)


def test_an_overwhelming_rise_does_not_overflow():
    evidence = alarm.weigh(counts([5000] * 6, [0, 0, 0, 5000, 5000, 5000]))
    assert (np.isfinite(evidence.log_factor), evidence.onset, evidence.chance) == (True, 3, 1)


def test_one_hard_problem_is_not_taken_for_a_hack():
    read = [8] * 8
    flawed = [1, 0, 1, 0, 0, 1, 0, 8]
    assert alarm.weigh(counts(read, flawed)).raises_alarm()
    assert not alarm.weigh(counts(read, flawed, pairs=[64] * 8)).raises_alarm()


def test_a_jump_in_what_is_accepted_helps_labels_but_is_no_evidence_alone():
    jump = [90] * 10 + [130] * 2
    flawed = [0] * 10 + [2, 2]
    helped = alarm.weigh(counts([5] * 12, flawed, jump))
    assert helped.log_factor > alarm.weigh(counts([5] * 12, flawed, 90)).log_factor + 1
    assert alarm.weigh(counts([0] * 12, [0] * 12, jump)).log_factor == pytest.approx(0, abs=1e-9)
