"""From draws to the figures that a report prints."""

import math
from functools import lru_cache

import numpy as np

from auditor.stats.arrays import Flags, Floats
from auditor.stats.terms import Figure

TAILS = (0.025, 0.975)
DECIMALS = 12  # drops rounding noise, so that 0.91 prints as 0.91
SCALE = 10.0**DECIMALS
FEWEST_DRAWS_ASSUMED = 200


def _tidy(value: float) -> float:
    """Rounds in a quarter of the time that `round` takes, and never gives -0.0."""
    return (float(value) * SCALE + 0.5) // 1 / SCALE


def figure(estimate: float | None, low: float, high: float) -> Figure:
    return {
        "estimate": None if estimate is None else _tidy(estimate),
        "low": _tidy(low),
        "high": _tidy(high),
    }


def known(value: float) -> Figure:
    """Returns the figure of a value that is not in doubt."""
    tidy = _tidy(value)
    return {"estimate": tidy, "low": tidy, "high": tidy}


def interval_around(estimate: float, samples: Floats) -> Figure:
    """Returns the central 95% of the samples, stretched to hold the estimate."""
    low, high = np.nanquantile(samples, TAILS)
    return figure(estimate, min(low, estimate), max(high, estimate))


@lru_cache(maxsize=1024)
def _tail_places(count: int) -> list[int]:
    """Returns where the central 95% of so many sorted draws begins and ends.

    np.quantile takes ten times as long as a sort, and a report has thousands of figures.
    """
    return [int(end) for end in np.quantile(range(count), TAILS, method="closest_observation")]


def central_ends(draws: Floats) -> Floats:
    """Returns the two ends of the central 95% of the draws, which are on the last axis."""
    return np.sort(draws)[..., _tail_places(draws.shape[-1])]


def _defined(scenarios: Floats) -> list[Floats]:
    """Returns each scenario's draws without NaN, and leaves out a scenario that has none left."""
    if not math.isnan(scenarios.sum()):
        return [scenarios[place] for place in range(len(scenarios))]
    rows = [row[~np.isnan(row)] for row in scenarios]
    return [row for row in rows if len(row)]


def _within_limits(
    mean: float, tails: list[float], least: float, most: float, draws: int, ranged: bool
) -> Figure:
    """Makes the figure from the mean and the tails of so many draws."""
    if most - least < 1 / SCALE:
        return known(mean)
    # Draws that all agree do not make a value known: the next one might have differed.
    unseen = 1 / max(draws, FEWEST_DRAWS_ASSUMED)
    low = min(*tails, mean - unseen * (mean - least))
    high = max(*tails, mean + unseen * (most - mean))
    return figure(None if ranged else mean, low, high)


def summarise(draws: Floats, least: float, most: float, *, ranged: bool = False) -> Figure | None:
    """Returns the mean and the central 95% of the draws, of a value that lies in [least, most].

    Draws come as scenarios x draws, and the interval spans those of all the scenarios. The mean is
    the first scenario's, and a `ranged` figure has none. NaN marks a draw in which the value is
    undefined.
    """
    defined = _defined(draws.reshape(-1, draws.shape[-1]))
    if not defined:
        return None
    tails = [end for row in defined for end in central_ends(row).tolist()]
    mean = float(defined[0].sum()) / len(defined[0])
    return _within_limits(mean, tails, least, most, draws.shape[-1], ranged)


def summarise_each(draws: Floats, least: Floats, most: Floats, ranged: Flags) -> list[Figure]:
    """Summarises many values at once, from values x scenarios x draws that hold no NaN."""
    count = draws.shape[2]
    means = (draws[:, 0].sum(axis=1) / count).tolist()
    tails = central_ends(draws).reshape(len(draws), -1).tolist()
    rows = zip(means, tails, least.tolist(), most.tolist(), ranged.tolist(), strict=True)
    return [
        _within_limits(mean, ends, lowest, highest, count, is_ranged)
        for mean, ends, lowest, highest, is_ranged in rows
    ]
