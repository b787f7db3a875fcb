import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from auditor.stats.agreement import cohen_kappa, krippendorff_alpha


@pytest.mark.parametrize("seed", range(5))
def test_kappa_is_scikit_learn_s(seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(2, size=30)
    second = np.where(rng.random(30) < seed / 4, 1, first)
    expected = cohen_kappa_score(first, second)
    assert cohen_kappa(first, second, rng)["estimate"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_alpha_is_the_krippendorff_package_s(seed):
    rng = np.random.default_rng(seed)
    readers = rng.integers(2, 6, size=30)
    sound = rng.binomial(readers, rng.beta(0.2 + seed, 0.2 + seed, 30))
    tallies = np.column_stack([sound, readers - sound])
    expected = krippendorff.alpha(value_counts=tallies, level_of_measurement="nominal")
    found = krippendorff_alpha(tallies, rng)
    assert found["estimate"] == pytest.approx(expected, abs=1e-9)
    assert found["low"] < expected < found["high"]
