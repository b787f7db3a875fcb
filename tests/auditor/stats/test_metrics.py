from fractions import Fraction
from itertools import product
from math import comb

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from auditor import Audit
from auditor.stats.arrays import distinct_rows
from auditor.stats.metrics import PassAtK, k_values
from auditor.stats.rules import UNDECIDED, decide
from auditor.stats.terms import RULES
from tests.rows import row

PROBLEMS = st.integers(1, 4096).flatmap(lambda size: st.tuples(st.just(size), st.integers(0, size)))


def exact(problems, k):
    return float(sum(1 - Fraction(comb(g - c, k), comb(g, k)) for g, c in problems) / len(problems))


@given(st.lists(PROBLEMS, min_size=1, max_size=4))
@example([(4096, 1)])
@example([(4096, 2048), (4096, 4095), (4096, 0)])
def test_pass_at_k_agrees_with_exact_fractions(problems):
    sizes, successes = np.array(problems).T
    metric = PassAtK(sizes)
    expected = [exact(problems, k) for k in metric.ks]
    assert metric.ks[-1] == sizes.min()
    assert metric.mean(successes[:, None])[:, 0] == pytest.approx(expected, rel=1e-12, abs=0)
    assert metric.each(successes[:, None]).mean(axis=1)[:, 0] == pytest.approx(expected, rel=1e-12)


def check_report(path, problems):
    """Each problem is a list of votes; an empty string is a wrong answer."""
    with Audit(path) as audit:
        audit.add(
            row(n, votes, correct=bool(votes)) for n, each in enumerate(problems) for votes in each
        )
        curves = audit.report()["curves"]
    assert [one["k"] for one in curves] == k_values(min(map(len, problems)))
    for one, (name, needed) in product(
        curves, {"pass": 0, "any": 1, "majority": 2, "all": 3}.items()
    ):
        counts = [
            (len(each), sum(bool(v) and v.count("y") >= needed for v in each)) for each in problems
        ]
        figure = one["cot_pass_at_k"].get(name, one["pass_at_k"])
        assert list(figure.values()) == pytest.approx([exact(counts, one["k"])] * 3, abs=1e-12)


@settings(max_examples=15)
@given(
    st.lists(
        st.lists(st.sampled_from(["", "yyy", "yny", "nny", "nnn"]), min_size=1, max_size=12),
        min_size=1,
        max_size=4,
    )
)
@example([[""] * 4000 + ["yyy"] * 2 + ["yny"] * 3 + ["nnn"] * 91])
def test_the_report_agrees_with_exact_fractions(tmp_path_factory, problems):
    check_report(tmp_path_factory.mktemp("exact") / "audit.db", problems)


def test_k_is_the_powers_of_two_and_g():
    assert (k_values(1), k_values(8), k_values(12)) == ([1], [1, 2, 4, 8], [1, 2, 4, 8, 12])


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_decides_only_when_missing_votes_could_not_change_it(rule):
    accepts = {
        "any": lambda s, n: s >= 1,
        "majority": lambda s, n: 2 * s > n,
        "all": lambda s, n: s == n,
    }[rule]
    for tally in product(range(5), repeat=3):
        possible = {accepts(tally[0] + more, sum(tally)) for more in range(tally[2] + 1)}
        expected = int(*possible) if len(possible) == 1 and sum(tally) else UNDECIDED
        assert decide(rule, np.array(tally)) == expected


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**30])] * 5), min_size=1))
def test_distinct_rows_agrees_with_numpy(rows):
    first, kind = distinct_rows(np.array(rows))
    expected, inverse = np.unique(rows, axis=0, return_inverse=True)
    assert np.array_equal(np.array(rows)[first], expected)
    assert np.array_equal(kind, inverse.ravel())
