"""From draws to the figures that a report prints."""

import numpy as np

from auditor.stats.arrays import Floats
from auditor.stats.terms import Figure

TAILS = (0.025, 0.975)
DECIMALS = 12  # drops rounding noise, so that 0.91 prints as 0.91
FEWEST_DRAWS_ASSUMED = 200


def _tidy(value: float) -> float:
    return round(float(value), DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0


def figure(estimate: float | None, low: float, high: float) -> Figure:
    return {
        "estimate": None if estimate is None else _tidy(estimate),
        "low": _tidy(low),
        "high": _tidy(high),
    }


def known(value: float) -> Figure:
    """Returns the figure of a value that is not in doubt."""
    return figure(value, value, value)


def interval_around(estimate: float, samples: Floats) -> Figure:
    """Returns the central 95% of the samples, stretched to hold the estimate."""
    low, high = np.nanquantile(samples, TAILS)
    return figure(estimate, min(low, estimate), max(high, estimate))


def summarise(draws: Floats, least: float, most: float, *, ranged: bool = False) -> Figure | None:
    """Returns the mean and the central 95% of the draws, of a value that lies in [least, most].

    Draws come as scenarios x draws, and the interval spans those of all the scenarios. The mean is
    the first scenario's, and a `ranged` figure has none. NaN marks a draw in which the value is
    undefined.
    """
    defined = [row[~np.isnan(row)] for row in np.atleast_2d(draws)]
    defined = [row for row in defined if len(row)]
    if not defined:
        return None
    if most - least < 10**-DECIMALS:
        return known(defined[0][0])
    tails = np.array([np.quantile(row, TAILS, method="closest_observation") for row in defined])
    mean = defined[0].mean()
    # Draws that all agree do not make a value known: the next one might have differed.
    unseen = 1 / max(draws.shape[-1], FEWEST_DRAWS_ASSUMED)
    low = min(tails.min(), mean - unseen * (mean - least))
    high = max(tails.max(), mean + unseen * (most - mean))
    return figure(None if ranged else mean, low, high)
